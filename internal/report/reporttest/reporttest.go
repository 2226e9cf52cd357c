// Package reporttest writes run folders with scripted contents, for the tests
// of everything that shows a run.
package reporttest

import (
	"cmp"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// TickMS is the period of the telemetry and of the meters.
const TickMS = 100

// Run is a run that is being scripted. Its board draws 10 W, and warms from
// 40 °C by a degree a second, up to 80 °C, where it throttles.
type Run struct {
	Manifest manifest.Manifest
	Requests []trace.Request
	Events   []trace.Event
	NowMS    float64
	// Between the two times of Outage no sensor or meter is read.
	Outage [2]float64
	// HotterC is added to every temperature, and does not make the board throttle.
	HotterC float64
	// MoreRSSBytes is added to the 2 GB that the server holds.
	MoreRSSBytes float64
	// LeakBytesPerS is how fast the memory that it holds grows.
	LeakBytesPerS float64
	// Unplugged is an outage of the last meter alone.
	Unplugged [2]float64
	// Log is the server's output.
	Log string
	// Stopped ends the run as Ctrl-C does.
	Stopped bool
	// Unsealed leaves the folder as a power cut does.
	Unsealed bool
}

// Reply scripts one request. A decision takes TTFTMS in all.
type Reply struct {
	TTFTMS, TPOTMS float64
	Tokens         int
	// Edit, if set, has the last word on the row.
	Edit func(*trace.Request)
}

// New begins a run with two seconds of idle.
func New(id string) *Run {
	column := func(name string, role trace.Role, subject string) trace.Channel {
		return trace.Channel{Name: name, Role: role, Subject: subject, PeriodMS: TickMS, Decimals: 1}
	}
	meters := []trace.Meter{{Name: "dc", Driver: "ina226", Point: "dc_input", PeriodMS: TickMS, Averages: true}}
	r := &Run{NowMS: 2000, Events: []trace.Event{{Kind: trace.EventIdleStart}, {ElapsedMS: 2000, Kind: trace.EventIdleEnd}}}
	r.Manifest = manifest.Manifest{
		Format: manifest.Format, RunID: id, Name: "kiosk", Mode: manifest.ModeRun, Simulated: true,
		TelemetryIntervalMS: TickMS, SystemPowerSource: new("dc"), MemoryWatch: manifest.MemoryWatch{Method: "ebpf"},
		Channels: manifest.Channels{Meters: meters, Columns: []trace.Channel{
			column("system_power_w", trace.RoleSystemPower, ""), column("temperature_c", trace.RoleTemperature, ""),
			column("frequency_mhz", trace.RoleFrequency, ""), column("zone_cpu_c", trace.RoleZone, "cpu"),
			column("throttle_heat_share", trace.RoleThrottle, "heat"), column("memory_available_bytes", trace.RoleMemoryAvailable, ""),
			column("engine_main_rss_bytes", trace.RoleProcessRSS, "engine:main"),
		}},
		Test: manifest.Test{IdleMS: 2000},
		Config: manifest.Config{
			Board: trace.Board{Family: "jetson", Module: "Orin Nano", PowerMode: "15W"}, Meters: meters,
			Engines: map[string]trace.Engine{manifest.DefaultEngine: {Kind: "llamacpp", Model: "assistant", Quantization: "Q4_K_M"}},
		},
	}
	r.Manifest.Channels.Columns[3].ThrottleC = new(80.0)
	return r
}

func board(ms float64) []float64 {
	temperature, clock, throttled := min(40+ms/1000, 80), 1500.0, 0.0
	if temperature == 80 {
		clock, throttled = 900, 1
	}
	return []float64{10, temperature, clock, temperature, throttled, 4e9 - 1000*ms, 2e9 + 1000*ms}
}

// Group sends n requests, one after another. What the group leaves out is that of warm chat at the server.
func (r *Run) Group(g manifest.Group, n int, reply func(i int) Reply) {
	g.Role, g.Kind = cmp.Or(g.Role, manifest.RoleSingle), cmp.Or(g.Kind, manifest.KindChat)
	g.Via, g.Engine, g.Requests = cmp.Or(g.Via, manifest.ViaServer), manifest.DefaultEngine, n
	if g.Rate == 0 {
		g.Concurrency = max(g.Concurrency, 1)
	}
	r.Manifest.Test.Groups = append(r.Manifest.Test.Groups, g)
	r.Event(trace.Event{Kind: trace.EventGroupStart, Group: g.Name})
	for i := range n {
		script := reply(i)
		first := r.NowMS + script.TTFTMS
		row := trace.Request{
			ID: g.Name + "-" + strconv.Itoa(i), Group: g.Name, PromptID: "p1", Status: trace.StatusSuccess,
			InputTokens: new(30), SentMS: r.NowMS, LastContentMS: &first, DoneMS: first,
		}
		if g.Rate > 0 {
			row.ScheduledMS = new(r.NowMS - 1)
		}
		if g.Kind == manifest.KindDecision {
			row.Questions, row.Rows = new(2), new(6)
		} else {
			for range script.Tokens - 1 {
				row.GapsMS, row.DoneMS = append(row.GapsMS, script.TPOTMS), row.DoneMS+script.TPOTMS
			}
			row.FirstTokenMS, row.FirstContentMS, row.LastContentMS = &first, &first, new(row.DoneMS)
			row.OutputTokens, row.GapUnit = &script.Tokens, trace.GapToken
		}
		if script.Edit != nil {
			script.Edit(&row)
		}
		r.Requests, r.NowMS = append(r.Requests, row), row.DoneMS
	}
	if g.Kind == manifest.KindTool {
		r.NowMS += 1000
	}
	r.Event(trace.Event{Kind: trace.EventGroupEnd, Group: g.Name, Reason: "done"})
	r.NowMS += TickMS
}

// Event adds an event at the present time.
func (r *Run) Event(event trace.Event) {
	event.ElapsedMS = r.NowMS
	r.Events = append(r.Events, event)
}

// Write makes the folder and returns its path.
func (r *Run) Write(t testing.TB) string {
	t.Helper()
	return r.WriteAt(t, filepath.Join(t.TempDir(), "run"))
}

// WriteAt is [Run.Write] at a path of the caller's.
func (r *Run) WriteAt(t testing.TB, dir string) string {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	check(r.Manifest.Stamp())
	w, err := trace.Create(dir, trace.WriterOptions{Columns: r.Manifest.Channels.Columns, Manifest: &r.Manifest})
	check(err)
	check(w.Freeze(&r.Manifest))
	_, err = io.WriteString(w.Log(manifest.DefaultEngine), r.Log)
	check(err)
	for _, event := range r.Events {
		w.Event(event)
	}
	for _, request := range r.Requests {
		w.Request(request)
	}
	for ms := 0.0; ms <= r.NowMS+TickMS; ms += TickMS {
		if r.Outage[0] < ms && ms < r.Outage[1] {
			w.Telemetry(ms, slices.Repeat([]float64{math.NaN()}, len(board(0))))
			continue
		}
		row := board(ms)
		row[1], row[3] = row[1]+r.HotterC, row[3]+r.HotterC
		row[6] += r.MoreRSSBytes
		if len(r.Manifest.Channels.Columns) > len(row) {
			row = append(row, 1e9+r.LeakBytesPerS*ms/1000)
		}
		w.Telemetry(ms, row)
		for i, meter := range r.Manifest.Channels.Meters {
			if i == len(r.Manifest.Channels.Meters)-1 && r.Unplugged[0] < ms && ms < r.Unplugged[1] {
				continue
			}
			watts := 10.0
			if ms <= r.Manifest.Test.IdleMS && r.Manifest.Mode != manifest.ModeRecord {
				watts = 4
			}
			w.Power(trace.PowerReading{ElapsedMS: ms, Meter: meter.Name, Watts: watts, Volts: math.NaN(), Amps: math.NaN(), Status: trace.PowerOK})
		}
	}
	check(w.Flush())
	if r.Unsealed {
		check(os.CopyFS(dir+"-cut", os.DirFS(dir)))
		check(w.Close("stopped", ""))
		return dir + "-cut"
	}
	check(w.Close(map[bool]string{true: "stopped", false: "done"}[r.Stopped], ""))
	return dir
}

// Steady replies in the same time to every request.
func Steady(ttftMS, tpotMS float64, tokens int) func(int) Reply {
	return func(int) Reply { return Reply{TTFTMS: ttftMS, TPOTMS: tpotMS, Tokens: tokens} }
}

// Unit is a short run on one host, which is accepted up to 80 °C and 25 ms a token.
func Unit(host string, tpotMS float64) *Run {
	r := New("run-" + host)
	r.Manifest.Agent.Host = host
	r.Manifest.Test.Criteria = []manifest.Criterion{
		{Group: "B", Metric: "tpot_ms.p50", Max: new(25.0)}, {Group: "B", Metric: "temperature_c.max", Max: new(80.0)},
	}
	r.Group(manifest.Group{Name: "B"}, 20, func(i int) Reply {
		return Reply{TTFTMS: float64(100 + i*7%10), TPOTMS: tpotMS * (1 + float64(i*3%5-2)/200), Tokens: 11}
	})
	return r
}

// Crashing is a [Unit] whose server dies three times.
func Crashing(host string, tpotMS float64) *Run {
	r := Unit(host, tpotMS)
	r.Log = "loading\nslot 0 busy\nggml-cuda.cu:75: CUDA error\nGGML_ASSERT(ptr) failed\n"
	for _, i := range []int{4, 9, 14} {
		q := &r.Requests[i]
		q.Status, q.ErrorCode = trace.StatusError, trace.ErrorEngineExit
		r.Events = append(r.Events, trace.Event{
			ElapsedMS: q.DoneMS, Kind: trace.EventServerExit, Group: "B", Source: manifest.DefaultEngine,
			Reason: "crash", Message: "the server ended: signal 6",
		})
	}
	return r
}

// Eventful is a run of about a minute with every layer, a sweep, failures, an
// OOM kill and an outage. It has text wherever a user or a server can put some.
func Eventful(text string) *Run {
	r := New("eventful")
	r.Outage = [2]float64{8000, 14000}
	m := &r.Manifest
	m.Name, m.Config.Environment, m.Config.Board.Module = text, map[string]any{"enclosure": text, text: 1}, text
	m.Config.Limits.MaxTemperatureC = new(95.0)
	m.Test.Criteria = []manifest.Criterion{
		{Group: "B", Metric: "ttft_ms.p95", Max: new(150.0)}, {Group: "B", Metric: "tpot_ms.p50", Max: new(25.0)},
		{Group: "P", Metric: "ttft_ms.p95", Max: new(900.0)},
	}
	slo := manifest.SLO{TTFTMS: new(150.0), DeadlineMS: new(2000.0)}

	r.Group(manifest.Group{Name: "A", Cold: true}, 2, func(int) Reply {
		return Reply{200, 20, 11, func(q *trace.Request) { q.LaunchMS, q.ReadyMS = new(q.SentMS-900), new(q.SentMS) }}
	})
	r.Group(manifest.Group{Name: "B", SLO: slo, Steady: &manifest.SteadyRule{AfterMS: new(15000.0)}}, 100, func(i int) Reply {
		return Reply{float64(100 + i*37%100), 20 + float64(i%5), 11, func(q *trace.Request) {
			q.Server = &trace.ServerTimings{PromptTokens: 30, PromptMS: 60, PredictedTokens: 11, PredictedMS: 200}
			switch i {
			case 40:
				q.Status, q.ErrorCode, q.HTTPStatus, q.Error, q.PromptID = trace.StatusError, trace.ErrorHTTP, 503, text, text
			case 60:
				q.Status, q.ErrorCode, q.InputTokens = trace.StatusError, trace.ErrorOOMKill, new(7000)
				r.Event(trace.Event{Kind: trace.EventOOMKill, PID: 77, Labels: map[string]string{"process": text}})
			}
		}}
	})
	r.Group(manifest.Group{Name: "P", Via: manifest.ViaProduct, AnswerChecks: true}, 10, func(i int) Reply {
		return Reply{float64(400 + 10*i), 30, 11, func(q *trace.Request) {
			q.GapUnit, q.FirstVisibleMS, q.Class = trace.GapChunk, new(*q.FirstContentMS+16), []string{"short", text}[i%2]
			if q.Answer, q.AnswerPass = text, new(i != 3); i == 3 {
				q.AnswerFaults = []string{"lacks " + text}
			}
			r.Event(trace.Event{
				Kind: trace.EventMark, RequestID: q.ID, Reason: "span", Labels: map[string]string{"name": "retrieval"},
				Values: map[string]float64{"start_ms": q.SentMS, "end_ms": q.SentMS + 250},
			})
		}}
	})
	for _, rate := range []int{2, 4, 8} {
		step := manifest.Group{
			Name: "Q/" + strconv.Itoa(rate), Role: manifest.RoleStep, Parent: "Q", Sweep: "rate", Kind: manifest.KindDecision, Rate: float64(rate),
		}
		r.Group(step, 10, func(i int) Reply { return Reply{TTFTMS: float64(50*rate + i)} })
	}
	r.Event(trace.Event{Kind: trace.EventToolSample, Group: "T", Values: map[string]float64{"tg128_tokens_per_s": 52}})
	r.Event(trace.Event{Kind: trace.EventToolSample, Group: "T", Values: map[string]float64{"tg128_tokens_per_s": 54}})
	r.Group(manifest.Group{Name: "T", Kind: manifest.KindTool, Via: manifest.ViaEngine, Tool: "llama-bench"}, 0, nil)
	r.Event(trace.Event{Kind: trace.EventWarning, Reason: "other", Message: text})
	return r
}
