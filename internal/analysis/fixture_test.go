package analysis

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

var nan = math.NaN()

// fixture writes a run by hand and analyses it. Its board ticks every 100 ms, unless a test sets another pace.
type fixture struct {
	t        *testing.T
	m        manifest.Manifest
	requests []*trace.Request
	events   []trace.Event
	columns  []func(ms float64) float64
	meters   []func(ms float64) (watts float64, status string)
	tickMS   float64
	// The record ends here, or a second after its last request or event.
	endMS     float64
	endReason string // "crash" leaves the folder unsealed and without an end
	dir       string
}

func newFixture(t *testing.T) *fixture {
	return &fixture{t: t, tickMS: 100, endReason: "done", m: manifest.Manifest{
		Format: 1, RunID: "test", Mode: manifest.ModeRun, TelemetryIntervalMS: 100, MemoryWatch: manifest.MemoryWatch{Method: "ebpf"},
		Config: manifest.Config{Engines: map[string]trace.Engine{"main": {Files: []trace.File{{Bytes: 1 << 30}}}}},
	}}
}

// plan adds a warm chat group with one client, which change may alter.
func (f *fixture) plan(name string, change ...func(*manifest.Group)) {
	g := manifest.Group{
		Name: name, Role: manifest.RoleSingle, Kind: manifest.KindChat, Via: manifest.ViaServer, Engine: "main",
		Cache: manifest.CacheMiss, Concurrency: 1,
	}
	for _, c := range change {
		c(&g)
	}
	f.m.Test.Groups = append(f.m.Test.Groups, g)
}

func inside(role manifest.Role) func(*manifest.Group) {
	return func(g *manifest.Group) {
		cut := strings.LastIndex(g.Name, "/")
		g.Role, g.Parent, g.Source = role, g.Name[:cut], g.Name[cut+1:]
	}
}

func sweepStep(concurrency int, rate float64) func(*manifest.Group) {
	return func(g *manifest.Group) {
		inside(manifest.RoleStep)(g)
		g.Source, g.Concurrency, g.Rate = "", concurrency, rate
	}
}

func repeat(rule *manifest.SteadyRule) func(*manifest.Group) {
	return func(g *manifest.Group) { *g = manifest.Group{Name: g.Name, Role: manifest.RoleRepeat, Steady: rule} }
}

func decisions(g *manifest.Group)  { g.Kind, g.Cache = manifest.KindDecision, "" }
func viaProduct(g *manifest.Group) { g.Via, g.Cache = manifest.ViaProduct, manifest.CacheObserve }
func benchTool(g *manifest.Group)  { g.Kind, g.Via = manifest.KindTool, manifest.ViaEngine }

func slo(bounds manifest.SLO) func(*manifest.Group) {
	return func(g *manifest.Group) { g.SLO = bounds }
}

func (f *fixture) atMost(group, metric string, bound float64) {
	f.m.Test.Criteria = append(f.m.Test.Criteria, manifest.Criterion{Group: group, Metric: metric, Max: &bound})
}

func (f *fixture) atLeast(group, metric string, bound float64) {
	f.m.Test.Criteria = append(f.m.Test.Criteria, manifest.Criterion{Group: group, Metric: metric, Min: &bound})
}

func (f *fixture) add(row *trace.Request) *trace.Request {
	row.ID, row.PromptID, row.Class = fmt.Sprintf("r%d", len(f.requests)+1), "p", "short"
	f.requests = append(f.requests, row)
	return row
}

// reply adds a success that delivers one token at a time.
func (f *fixture) reply(group string, sentMS, ttftMS, paceMS float64, tokens int) *trace.Request {
	firstMS := sentMS + ttftMS
	lastMS := firstMS + paceMS*float64(tokens-1)
	return f.add(&trace.Request{
		Group: group, Status: trace.StatusSuccess, InputTokens: new(100), CachedTokens: new(0), OutputTokens: &tokens,
		SentMS: sentMS, FirstTokenMS: new(firstMS), FirstContentMS: new(firstMS), LastContentMS: &lastMS, DoneMS: lastMS,
		GapsMS: slices.Repeat([]float64{paceMS}, tokens-1), GapUnit: trace.GapToken, FinishReason: "stop",
	})
}

// replies adds n of them back to back, each a second long with 10 tokens.
func (f *fixture) replies(group string, fromMS float64, n int) (rows []*trace.Request) {
	for i := range n {
		rows = append(rows, f.reply(group, fromMS+1000*float64(i), 100, 100, 10))
	}
	return rows
}

func (f *fixture) decision(group string, sentMS, latencyMS float64) *trace.Request {
	return f.add(&trace.Request{
		Group: group, Status: trace.StatusSuccess, Questions: new(3), Rows: new(7),
		SentMS: sentMS, LastContentMS: new(sentMS + latencyMS), DoneMS: sentMS + latencyMS,
	})
}

func (f *fixture) failure(group string, sentMS, doneMS float64, status trace.Status, code trace.ErrorCode) *trace.Request {
	return f.add(&trace.Request{Group: group, Status: status, ErrorCode: code, SentMS: sentMS, DoneMS: doneMS})
}

func (f *fixture) event(e trace.Event) { f.events = append(f.events, e) }

func (f *fixture) edges(group string, startMS, endMS float64, reason string) {
	f.event(trace.Event{ElapsedMS: startMS, Kind: trace.EventGroupStart, Group: group})
	if reason != "" {
		f.event(trace.Event{ElapsedMS: endMS, Kind: trace.EventGroupEnd, Group: group, Reason: reason})
	}
}

func (f *fixture) idle(endMS float64) {
	f.event(trace.Event{Kind: trace.EventIdleStart})
	f.event(trace.Event{ElapsedMS: endMS, Kind: trace.EventIdleEnd})
}

func (f *fixture) column(role trace.Role, subject string, value func(ms float64) float64) *trace.Channel {
	columns := &f.m.Channels.Columns
	*columns = append(*columns, trace.Channel{Name: fmt.Sprint("c", len(*columns)), Role: role, Subject: subject, PeriodMS: 100, Decimals: 3})
	f.columns = append(f.columns, value)
	return &(*columns)[len(*columns)-1]
}

func always(v float64) func(float64) float64 { return func(float64) float64 { return v } }

// during is inside in (fromMS, toMS], and outside at any other time.
func during(fromMS, toMS, inside, outside float64) func(float64) float64 {
	return func(ms float64) float64 {
		if ms > fromMS && ms <= toMS {
			return inside
		}
		return outside
	}
}

// rising is a counter that climbs evenly by amount between two times.
func rising(fromMS, toMS, amount float64) func(float64) float64 {
	return func(ms float64) float64 { return amount * min(1, max(0, (ms-fromMS)/(toMS-fromMS))) }
}

// meter adds an averaging meter. NaN is no reading, and a negative value a clipped one.
func (f *fixture) meter(name, point string, periodMS float64, watts func(ms float64) float64) {
	if f.m.SystemPowerSource == nil {
		f.m.SystemPowerSource = &name
	}
	f.m.Channels.Meters = append(f.m.Channels.Meters, trace.Meter{Name: name, Point: point, PeriodMS: periodMS, Averages: true})
	f.meters = append(f.meters, func(ms float64) (float64, string) {
		if w := watts(ms); w < 0 {
			return -w, trace.PowerClipped
		}
		return watts(ms), trace.PowerOK
	})
}

// addEdges gives each group that has requests and no edges the edges of its requests.
func (f *fixture) addEdges() {
	for _, g := range f.m.Test.Groups {
		startMS, endMS := nan, nan
		for _, row := range f.requests {
			if row.Group == g.Name || strings.HasPrefix(row.Group, g.Name+"/") {
				startMS, endMS = least(startMS, least(row.SentMS, orNaN(row.LaunchMS))), most(endMS, row.DoneMS)
			}
		}
		if known(startMS) &&
			!slices.ContainsFunc(f.events, func(e trace.Event) bool { return e.Kind == trace.EventGroupStart && e.Group == g.Name }) {
			f.edges(g.Name, startMS, endMS, "done")
		}
	}
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) write() string {
	f.addEdges()
	f.dir = filepath.Join(f.t.TempDir(), "run")
	w, err := trace.Create(f.dir, trace.WriterOptions{Columns: f.m.Channels.Columns, Manifest: f.m})
	f.must(err)
	f.must(w.Freeze(f.m))
	var lastMS float64
	for _, row := range f.requests {
		w.Request(*row)
		lastMS = max(lastMS, row.DoneMS)
	}
	for _, e := range f.events {
		w.Event(e)
		lastMS = max(lastMS, e.ElapsedMS)
	}
	values := make([]float64, len(f.columns))
	for ms := 0.0; ms <= f.endMS || f.endMS == 0 && ms <= lastMS+1000; ms += f.tickMS {
		for i, value := range f.columns {
			values[i] = value(ms)
		}
		w.Telemetry(ms, values)
		for i, read := range f.meters {
			meter := f.m.Channels.Meters[i]
			if watts, status := read(ms); known(watts) && math.Mod(ms, meter.PeriodMS) == 0 {
				w.Power(trace.PowerReading{ElapsedMS: ms, Meter: meter.Name, Watts: watts, Volts: nan, Amps: nan, Status: status})
			}
		}
	}
	if f.endReason == "crash" {
		f.must(w.Flush())
		live := f.dir
		f.dir = filepath.Join(f.t.TempDir(), "copy")
		f.must(os.CopyFS(f.dir, os.DirFS(live)))
	}
	f.must(w.Close(f.endReason, ""))
	return f.dir
}

// result is a summary with the checks that tests make of it.
type result struct {
	*summary.Summary
	t *testing.T
}

func (f *fixture) analyse() result { return analyse(f.t, f.write()) }

func analyse(t *testing.T, dir string) result {
	t.Helper()
	s, err := Analyze(dir)
	if err != nil {
		t.Fatal(err)
	}
	return result{s, t}
}

// figures maps a path in summary.json to its value there; nil is null or absent.
type figures map[string]any

// expect checks the JSON of a group, or with no name that of the whole summary.
func (r result) expect(group string, want figures) {
	r.t.Helper()
	var object any = r.Summary
	if group != "" {
		object = r.Group(group)
	}
	text, err := json.Marshal(object)
	if object = nil; err != nil || json.Unmarshal(text, &object) != nil {
		r.t.Fatal(err)
	}
	for path, value := range want {
		got := object
		for key := range strings.SplitSeq(path, ".") {
			if list, ok := got.([]any); ok && len(list) > int(key[0]-'0') {
				got = list[key[0]-'0']
				continue
			}
			fields, _ := got.(map[string]any)
			got = fields[key]
		}
		if n, ok := value.(int); ok {
			value = float64(n)
		}
		x, isNumber := got.(float64)
		y, wantsNumber := value.(float64)
		if isNumber && wantsNumber && math.Abs(x-y) <= 1e-6 || fmt.Sprint(got) == fmt.Sprint(value) {
			continue
		}
		r.t.Errorf("%s %s = %v, want %v", group, path, got, value)
	}
}

// expectVerdict also checks the criteria that did not pass, each as "group metric result".
func (r result) expectVerdict(verdict summary.Verdict, unpassed ...string) {
	r.t.Helper()
	var got []string
	for _, c := range r.Criteria {
		if c.Result != summary.Pass {
			got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s %s", c.Group, c.Metric, c.Result)))
		}
	}
	if r.Verdict != verdict || !slices.Equal(got, unpassed) {
		r.t.Errorf("%s with %q, want %s with %q", r.Verdict, got, verdict, unpassed)
	}
}

func (r result) expectWarnings(codes ...string) {
	r.t.Helper()
	if !slices.EqualFunc(r.Warnings, codes, func(w summary.Warning, code string) bool { return w.Code == code }) {
		r.t.Errorf("warnings %+v, want %q", r.Warnings, codes)
	}
}

func (r result) expectLeads(codes ...string) {
	r.t.Helper()
	if !slices.EqualFunc(r.Leads, codes, func(l summary.Lead, code string) bool { return l.Code == code }) {
		r.t.Errorf("leads %+v, want %q", r.Leads, codes)
	}
}

func (r result) expectText(got, part string) {
	r.t.Helper()
	if !strings.Contains(got, part) {
		r.t.Errorf("%q does not say %q", got, part)
	}
}
