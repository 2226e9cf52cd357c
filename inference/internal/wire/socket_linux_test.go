package wire

import (
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"edgesoak/trace"
)

// The reader is made late on purpose, as it would be with every core busy. The
// chunk is not yet whole, which must not hold its start back either.
func TestAStampIsTheArrivalNotTheRead(t *testing.T) {
	send, sent := make(chan struct{}), make(chan struct{})
	client := serve(t, func(conn net.Conn, _ *http.Request) {
		_, _ = io.WriteString(conn, chunked+"ffff\r\n")
		for range send {
			_, _ = io.WriteString(conn, "x")
			sent <- struct{}{}
		}
	})
	defer close(send)
	row := client.Attempt(t.Context(), Request{Path: "/"}, func(reply *Reply, _ *trace.Request) error {
		// The kernel turns stamps on a moment after it is first asked.
		for range 200 {
			beforeMS := client.clock.Now()
			send <- struct{}{}
			<-sent
			time.Sleep(10 * time.Millisecond)
			readMS := client.clock.Now()
			_, arrivedMS, err := reply.Next()
			if arrivedMS < beforeMS-trace.Millis(wallTolerance) {
				t.Errorf("sent after %v ms, but stamped %v", beforeMS, arrivedMS)
			}
			if err != nil || arrivedMS < readMS-9 {
				return err
			}
		}
		return Faultf(trace.ErrorTransport, "every stamp was the time of the read")
	})
	if row.Status != trace.StatusSuccess {
		t.Errorf("%+v", row)
	}
}

func TestAReadAllocatesNothing(t *testing.T) {
	client := serve(t, func(conn net.Conn, _ *http.Request) {
		_, _ = conn.Write(append([]byte(ok+"\r\n"), make([]byte, 1<<20)...))
	})
	row := client.Attempt(t.Context(), Request{Path: "/"}, func(reply *Reply, _ *trace.Request) (err error) {
		if allocations := testing.AllocsPerRun(50, func() { _, _, err = reply.Next() }); allocations != 0 {
			t.Errorf("%v allocations a read", allocations)
		}
		return err
	})
	if row.Status != trace.StatusSuccess {
		t.Errorf("%+v", row)
	}
}

func TestAWallClockStepMovesNoStamp(t *testing.T) {
	const origin, ms, hour = int64(1_700_000_000e9), int64(time.Millisecond), int64(time.Hour)
	clock := wallClock{originNS: origin}
	for _, c := range []struct {
		name                    string
		stampNS, originNS       int64
		nowMS, earliestMS, want float64
	}{
		{"a late read", origin + 100*ms, origin, 130, 90, 100},
		{"a small step between arrival and read", origin + 200*ms, origin + 5*ms, 230, 100, 230},
		{"the read after that", origin + 305*ms, origin + 5*ms, 330, 230, 300},
		{"a step back", origin + 400*ms, origin - hour, 430, 300, 430},
		{"bytes that waited through it", origin + 401*ms, origin - hour, 431, 430, 431},
		{"a stamp that has wrapped", -origin, origin - hour, 500, 431, 500},
	} {
		if got := clock.place(c.stampNS, c.originNS, c.nowMS, c.earliestMS); got != c.want {
			t.Errorf("%s: %v, want %v", c.name, got, c.want)
		}
	}
}
