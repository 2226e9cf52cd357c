package wire

import (
	"net"
	"testing"
	"time"

	"edgesoak/trace"
)

func TestADeadlineThatPassesWhileConnectingIsATimeout(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	client, err := New("", trace.NewClock())
	if err != nil || client.SetURL("http://"+silent.Addr().String()) != nil {
		t.Fatal(err)
	}
	for timeout := time.Microsecond; timeout <= 100*time.Microsecond; timeout += time.Microsecond {
		if row := client.Attempt(t.Context(), Request{Path: "/", Timeout: timeout}, nil); row.Status != trace.StatusTimeout {
			t.Fatalf("with a timeout of %v: %s, %s", timeout, row.Status, row.Error)
		}
	}
}
