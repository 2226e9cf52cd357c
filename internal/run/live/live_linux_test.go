package live

import (
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"testing"

	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func begun() *Monitor {
	m := &Monitor{}
	m.Begin(&manifest.Manifest{RunID: "id", Agent: manifest.Agent{Host: "a\"b\\\nc"}, Channels: manifest.Channels{
		Columns: []trace.Channel{
			{Role: trace.RoleZone, Subject: "cpu", PeriodMS: 1e9}, {Role: trace.RoleZone, Subject: "gone", PeriodMS: 100},
			{Role: trace.RoleClock, Subject: "gpu", PeriodMS: 1e9}, {Role: trace.RoleThrottle, Name: "cpu_cap", Subject: "heat"},
		},
		Meters: []trace.Meter{{Name: "wall", PeriodMS: 1e9}, {Name: "clipped", PeriodMS: 1e9}, {Name: "silent"}},
	}}, trace.NewClock())
	return m
}

func TestFiguresComeInBaseUnitsAndNeverStale(t *testing.T) {
	m, nan := begun(), math.NaN()
	m.Sample(-9000, []float64{50, 70, 918, 0})
	m.Sample(-5000, []float64{51.5, nan, nan, 0.25})
	m.Power(trace.PowerReading{Meter: "wall", Watts: 12.5, Status: trace.PowerOK})
	m.Power(trace.PowerReading{Meter: "clipped", Watts: 30, Status: trace.PowerClipped})
	m.Request(&trace.Request{Group: "B", Status: trace.StatusSuccess, SentMS: 100, FirstContentMS: new(350.0), Answer: "private"})
	m.Request(&trace.Request{Group: "B", Status: trace.StatusTimeout, FirstContentMS: new(1.0)})
	m.Request(&trace.Request{Group: "B", Status: trace.StatusCancelled, Abandoned: true})
	m.Request(&trace.Request{Group: trace.WarmupGroup, Status: trace.StatusSuccess})
	m.Event(&trace.Event{Kind: trace.EventDropped, Group: "B"})

	text := string(m.appendText(nil))
	for _, want := range []string{
		`host="a\"b\\\nc"`, `temperature_celsius{zone="cpu"} 51.5`, `clock_hertz{unit="gpu"} 918000000`, `cause="heat"} 1` + "\n",
		`power_watts{meter="wall",point=""} 12.5`, `status="timeout"} 1`, `status="cancelled"} 0`, `status="abandoned"} 1`,
		`le="0.1"} 0`, `le="0.25"} 1`, `ttft_seconds_sum{group="B"} 0.25`, `dropped_arrivals_total{group="B"} 1`, "edgesoak_running 1",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("there is no %s in\n%s", want, text)
		}
	}
	m.end("rejected")
	ended := string(m.appendText(nil))
	for _, unwanted := range []string{"gone", "clipped", "silent", "private", `"warmup"`} {
		if strings.Contains(text+ended, unwanted) {
			t.Errorf("%s is shown", unwanted)
		}
	}
	if strings.Contains(ended, "_watts") || strings.Contains(ended, "_celsius") || !strings.Contains(ended, `verdict="rejected"} 1`) {
		t.Errorf("after the end:\n%s", ended)
	}
}

func TestASampleNeitherAllocatesNorWaits(t *testing.T) {
	m, values := begun(), []float64{1, 2, 3, 0}
	m.mu.Lock()
	defer m.mu.Unlock()
	if n := testing.AllocsPerRun(10, func() { m.Sample(1, values); m.Power(trace.PowerReading{Meter: "wall"}) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestClientsThatNeverFinishLockNobodyOut(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := serve(listener, begun())
	defer s.http.Close()
	for range 4 * maxConnections {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "GET /metrics HTTP/1.1\r\nHost: bo")
	}
	for path, want := range map[string]int{"/metrics": http.StatusOK, "/": http.StatusNotFound} {
		reply, err := http.Get("http://" + listener.Addr().String() + path)
		if err != nil {
			t.Fatal(err)
		}
		if reply.Body.Close(); reply.StatusCode != want {
			t.Errorf("%s: %s", path, reply.Status)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) > maxConnections {
		t.Errorf("%d connections are open", len(s.open))
	}
}
