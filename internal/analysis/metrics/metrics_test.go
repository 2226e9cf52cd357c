package metrics

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"edgesoak/internal/analysis/summary"
)

func mustParse(t *testing.T, path string) Metric {
	t.Helper()
	m, err := Parse(path)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestOnlyPathsToANumberParse(t *testing.T) {
	for _, path := range []string{
		"", ".", "ttft_ms", "ttft_ms.p90", "ttft_ms.p95.x", "name", "gap_unit", "steady", "steady.steady.attempts", "errors.htp",
		"classes.short", "classes..attempts", "classes.short.power.mean_w", "power.point", "start_elapsed_ms", "tool.x.values", "TTFT_MS.p95",
	} {
		if _, err := Parse(path); !errors.Is(err, ErrUnknown) {
			t.Errorf("%q: %v", path, err)
		}
	}
}

func TestApplies(t *testing.T) {
	chat := GroupTraits{Kind: "chat", Classes: []string{"short"}, Meters: []string{"dc"}, Probes: []string{}}
	for _, c := range []struct {
		shape GroupTraits
		path  string
		why   string // empty if it applies
	}{
		{chat, "classes.short.ttft_ms.p95", ""},
		{chat, "meters.dc.j_per_token", ""},
		{chat, "classes.long.ttft_ms.p95", "only short"},
		{chat, "meters.wall.mean_w", "only dc"},
		{chat, "probes.case.max", `no probe "case"`},
		{chat, "steady.tpot_ms.p50", "no steady rule"},
		{chat, "drift.tpot_p50", "no steady rule"},
		{chat, "rows_per_s", "only decisions"},
		{chat, "first_visible_ms.p50", "product"},
		{chat, "lateness_ms.max", "open loop"},
		{chat, "startup_ms.p50", "cold"},
		{chat, "deadline_attainment", "no deadline"},
		{chat, "answer_pass_rate", "expect"},
		{chat, "tool.decode.mean", "no engine tool"},
		{GroupTraits{Kind: "chat", Shared: true}, "power.j_per_token", "belongs to both"},
		{GroupTraits{Kind: "chat", Shared: true}, "power.energy_j", ""},
		{GroupTraits{Kind: "decision"}, "ttft_ms.p50", "use latency_ms"},
		{GroupTraits{Kind: "decision"}, "power.j_per_request", ""},
		{GroupTraits{Kind: "repeat", Steady: true}, "steady.latency_ms.p50", "one of its parts"},
		{GroupTraits{Kind: "repeat", Steady: true}, "steady.temperature_c.max", ""},
		{GroupTraits{Kind: "repeat"}, "failure_rate", ""},
		{GroupTraits{Kind: "tool"}, "tokens_per_s", "sends no requests"},
		{GroupTraits{Kind: "idle"}, "power.mean_w", ""},
		{GroupTraits{Kind: "idle"}, "attempts", "no requests"},
	} {
		err := mustParse(t, c.path).Applies(c.shape)
		if (err == nil) != (c.why == "") || err != nil && !strings.Contains(err.Error(), c.why) {
			t.Errorf("%s in a %s group: %v", c.path, c.shape.Kind, err)
		}
	}
	paths := Paths(chat)
	if !slices.Contains(paths, "meters.dc.mean_w") || !slices.Contains(paths, "errors.oom_kill") || slices.Contains(paths, "steady.attempts") {
		t.Errorf("paths: %v", paths)
	}
}

func TestSamplesNeeded(t *testing.T) {
	for _, c := range []struct {
		path  string
		upper float64
		want  int
	}{
		{"ttft_ms.p50", 1, 5}, {"steady.tpot_ms.p95", 1, 59}, {"spans.search.p99", 1, 299}, {"ttft_ms.max", 1, 5},
		{"failure_rate", 0.01, 300}, {"failure_rate", 0.1, 30}, {"failure_rate", 0.07, 43}, {"error_shares.http", 0.05, 60},
		{"failure_rate", 0, 5}, {"tokens_per_s", 1, 5}, {"drift.tpot_p50", 1.1, 5}, {"power.max_w", 1, 0}, {"temperature_c.max", 1, 0},
	} {
		if got := mustParse(t, c.path).SamplesNeeded(&c.upper, nil); got != c.want {
			t.Errorf("%s at most %v needs %d, not %d", c.path, c.upper, c.want, got)
		}
	}
	if got := mustParse(t, "ttft_ms.p99").SamplesNeeded(nil, new(3)); got != 3 {
		t.Errorf("min_samples gave %d", got)
	}
}

func TestLookup(t *testing.T) {
	requests := summary.Requests{
		Attempts: 10, Scheduled: 12, Dropped: 2, Errors: map[string]int{"http": 1}, AnswerPassRate: new(0.5), PromptsChecked: 4,
		TTFTMS: &summary.Distribution{N: 9, P50: 120, Upper95: map[string]float64{"p50": 150}},
	}
	group := &summary.Group{Figures: summary.Figures{Requests: requests,
		Classes: map[string]*summary.Requests{"short": {Attempts: 3, FailureRate: new(0.0)}}, Board: summary.Board{
			Power: &summary.Power{MaxW: new(9.0), Coverage: 0.5, Clipped: true}, SystemAvailableMinBytes: new(int64(7)),
			Coverage: map[string]float64{"system_available_min_bytes": 0.25},
		}}}
	for path, want := range map[string]Reading{
		"ttft_ms.p50":                {Value: new(120.0), N: new(9), Upper95: new(150.0), Coverage: 1},
		"tpot_ms.p50":                {N: new(0), Coverage: 1},
		"steady.ttft_ms.p50":         {N: new(0), Coverage: 1},
		"errors.http":                {Value: new(1.0), N: new(10), Coverage: 1},
		"errors.empty":               {Value: new(0.0), N: new(10), Coverage: 1},
		"dropped":                    {Value: new(2.0), N: new(12), Coverage: 1},
		"answer_pass_rate":           {Value: new(0.5), N: new(4), Coverage: 1},
		"classes.short.failure_rate": {Value: new(0.0), N: new(3), Coverage: 1},
		"classes.long.failure_rate":  {N: new(0), Coverage: 1},
		"power.max_w":                {Value: new(9.0), Coverage: 0.5, Clipped: true},
		"power.coverage":             {Value: new(0.5), Coverage: 1},
		"system_available_min_bytes": {Value: new(7.0), Coverage: 0.25},
	} {
		if diff := cmp.Diff(want, mustParse(t, path).Lookup(group)); diff != "" {
			t.Errorf("%s:\n%s", path, diff)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, path := range Paths(GroupTraits{Kind: "decision", Steady: true})[:20] {
		f.Add(path)
	}
	f.Add("steady.classes.x.spans.y.p95")
	f.Add("meters.dc.prefill.j_per_token")
	f.Fuzz(func(t *testing.T, path string) {
		m, err := Parse(path)
		if err != nil {
			return
		}
		m.Meaning()
		m.Lookup(&summary.Group{Steady: &summary.Steady{}})
		if err := m.Applies(GroupTraits{Kind: "chat", Steady: true}); m.String() != path || err != nil && !strings.HasPrefix(err.Error(), path) {
			t.Errorf("%q became %q: %v", path, m, err)
		}
	})
}
