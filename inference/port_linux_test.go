package inference_test

import (
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"edgesoak/inference"
	"edgesoak/trace"
)

// gated makes the server wait, before it binds its port, until open is called.
func gated(t *testing.T, spec *inference.Spec) (open func()) {
	t.Helper()
	script := "#!/bin/sh\ncase \"$*\" in *tiny.gguf*) until [ -e gate ]; do sleep 0.02; done; rm gate ;; esac\n" +
		"exec '" + strings.Join(spec.Command, "' '") + "' \"$@\"\n"
	if err := os.WriteFile(filepath.Join(spec.Dir, "gated"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	spec.Command = []string{"./gated"}
	return func() {
		if err := os.WriteFile(filepath.Join(spec.Dir, "gate"), nil, 0o600); err != nil {
			t.Error(err)
		}
	}
}

// takePort listens where the server is about to. With no handler it never answers.
func takePort(t *testing.T, server *inference.Server, handler http.HandlerFunc) {
	t.Helper()
	listener, err := net.Listen("tcp", strings.TrimPrefix(server.URL(), "http://"))
	if err != nil {
		return // some other program was quicker still, which does as well
	}
	t.Cleanup(func() { listener.Close() })
	if handler != nil {
		go func() { _ = http.Serve(listener, handler) }()
	}
}

func TestAServerThatLosesItsPortGetsAnother(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"to a program that is silent": nil,
		"to a web server":             http.NotFound,
		"to another llama-server":     func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"status":"ok"}`) },
	} {
		t.Run(name, func(t *testing.T) {
			spec := simulated(t)
			open := gated(t, &spec)
			server := newServer(t, spec)
			var pids []int
			var lost string
			launch, err := server.Start(t.Context(), func(pid int) {
				if pids = append(pids, pid); len(pids) == 1 {
					lost = server.URL()
					takePort(t, server, handler)
				}
				open()
			})
			if err != nil || len(pids) < 2 || launch.PID != pids[len(pids)-1] || server.URL() == lost {
				t.Fatalf("%+v after the launches %v, at %s: %v", launch, pids, server.URL(), err)
			}
			if row := server.Do(t.Context(), inference.Call{Chat: inference.Chat{Text: "hi", MaxTokens: 2}}); row.Status != trace.StatusSuccess {
				t.Errorf("%+v", row)
			}
		})
	}
}

// The kernel hands out the same ports to outgoing connections, which do not listen.
func TestAServerThatLosesItsPortWithoutAWordGetsAnother(t *testing.T) {
	spec := simulated(t)
	spec.Command = append([]string{"sh", "-c", `exec "$@" 2>/dev/null`, "quiet"}, spec.Command...)
	open := gated(t, &spec)
	server, launches := newServer(t, spec), 0
	_, err := server.Start(t.Context(), func(int) {
		if launches++; launches == 1 {
			address := netip.MustParseAddrPort(strings.TrimPrefix(server.URL(), "http://"))
			socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { syscall.Close(socket) })
			_ = syscall.Bind(socket, &syscall.SockaddrInet4{Port: int(address.Port()), Addr: address.Addr().As4()}) // as in takePort
		}
		open()
	})
	if err != nil || launches < 2 {
		t.Errorf("after %d launches: %v", launches, err)
	}
}

func TestAServerThatLosesEveryPortSaysSo(t *testing.T) {
	spec := simulated(t)
	open := gated(t, &spec)
	server := newServer(t, spec)
	_, err := server.Start(t.Context(), func(int) {
		takePort(t, server, nil)
		open()
	})
	wantError(t, err, "another program took its port")
}

func TestACrashAtLaunchGetsNoSecondTry(t *testing.T) {
	launches := 0
	_, err := newServer(t, simulated(t, "--sim-fail-load")).Start(t.Context(), func(int) { launches++ })
	if wantError(t, err, "unable to allocate"); launches != 1 {
		t.Errorf("%d launches", launches)
	}
}
