package headless

import (
	"net"
	"os"
	"strconv"
	"time"
)

// notifier speaks sd_notify(3). Outside a service it does nothing.
type notifier struct {
	socket   string
	watchdog time.Duration
}

// newNotifier takes systemd's variables out of the environment: a server that
// found them there would speak for the service.
func newNotifier() notifier {
	take := func(name string) string {
		defer os.Unsetenv(name)
		return os.Getenv(name)
	}
	n := notifier{socket: take("NOTIFY_SOCKET")}
	microseconds, _ := strconv.ParseInt(take("WATCHDOG_USEC"), 10, 64) // unset is no watchdog
	if pid := take("WATCHDOG_PID"); pid == "" || pid == strconv.Itoa(os.Getpid()) {
		n.watchdog = time.Duration(microseconds) * time.Microsecond
	}
	return n
}

// send drops a notice that cannot be delivered: the run matters more.
func (n notifier) send(notice string) {
	if n.socket == "" {
		return
	}
	conn, err := net.Dial("unixgram", n.socket)
	if err != nil {
		return
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write([]byte(notice))
}

func (n notifier) feedWatchdog(ended <-chan struct{}, statusLine func() string) {
	if n.socket == "" || n.watchdog <= 0 {
		return
	}
	ticker := time.NewTicker(min(n.watchdog/4, 30*time.Second))
	defer ticker.Stop()
	for {
		select {
		case <-ended:
			return
		case <-ticker.C:
			n.send("WATCHDOG=1\n" + statusLine())
		}
	}
}
