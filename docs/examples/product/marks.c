/* Sends a mark to edgesoak. Outside a run this does nothing. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

/* what is "first_visible", "begin NAME" or "end NAME". */
static void mark(const char *request, const char *what) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const char *path = getenv("EDGESOAK_MARK_SOCKET");
    if (!path || !request) return;
    struct sockaddr_un to = {.sun_family = AF_UNIX};
    snprintf(to.sun_path, sizeof to.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (connect(fd, (struct sockaddr *)&to, sizeof to) == 0)
        dprintf(fd, "%s %s %lld", request, what, now.tv_sec * 1000000000LL + now.tv_nsec);
    close(fd);
}

int main(void) {
    puts("Hello from C.");
    fflush(stdout);
    mark(getenv("EDGESOAK_REQUEST_ID"), "first_visible");
    return 0;
}
