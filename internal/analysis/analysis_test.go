package analysis

import (
	"encoding/json"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sim/runfolder"
	"edgesoak/trace"
)

func marshal(t *testing.T, r result) string {
	t.Helper()
	text, err := json.Marshal(r.Summary)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAHealthyRunIsAcceptedInSilenceAndAlwaysAlike(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	if err := runfolder.Generate(dir, runfolder.Options{Duration: 100 * time.Minute, Requests: 600}); err != nil {
		t.Fatal(err)
	}
	r := analyse(t, dir)
	r.expectVerdict(summary.Accepted)
	r.expectWarnings()
	r.expectLeads()
	// The board settles at 25 °C + 4 °C/W, and the load averages a little over 10 W.
	if steady := r.Group("E").Steady; steady == nil || steady.TemperatureC.Start < 25+4**steady.Power.MeanW-2 {
		t.Errorf("steady window: %+v", steady)
	}
	if marshal(t, r) != marshal(t, analyse(t, dir)) {
		t.Error("two analyses of one folder differ")
	}
}

func TestEachRequestHasItsMarksAndTheOpenOnesComeLast(t *testing.T) {
	f := newFixture(t)
	f.plan("P", viaProduct)
	f.edges("P", 0, 0, "")
	f.event(trace.Event{ElapsedMS: 500, Kind: trace.EventSend, Group: "P", RequestID: "open", Labels: map[string]string{"prompt_id": "q"}})
	f.replies("P", 1000, 1)[0].Answer = "text"
	f.event(trace.Event{Kind: trace.EventMark, RequestID: "r1", Reason: "first_visible", Values: map[string]float64{"at_ms": 1200}})
	opened, err := Read(f.write())
	f.must(err)
	var rows []trace.Request
	f.must(opened.EachRequest(func(row *trace.Request, _ *Request) error {
		rows = append(rows, *row)
		return nil
	}))
	if len(rows) != 2 || rows[0].Answer != "text" || orNaN(rows[0].FirstVisibleMS) != 1200 ||
		rows[1].PromptID != "q" || rows[1].ErrorCode != trace.ErrorInterrupted || rows[1].DoneMS != 3000 {
		t.Errorf("got %+v", rows)
	}
}

func TestAnOpenRequestOfALiveRunHasNotFailed(t *testing.T) {
	f := newFixture(t)
	f.plan("B")
	f.replies("B", 1000, 3)
	f.edges("B", 1000, 0, "")
	f.event(trace.Event{ElapsedMS: 4000, Kind: trace.EventSend, Group: "B", RequestID: "open"})
	f.atMost("B", "failure_rate", 0)
	f.atLeast("B", "slo_attainment", 1)
	f.endMS, f.endReason = 4500, "crash"
	criteria, err := CriteriaSoFar(f.write())
	f.must(err)
	if len(criteria) < 2 || orNaN(criteria[0].Value) != 0 || orNaN(criteria[1].Value) != 1 {
		t.Errorf("got %+v", criteria)
	}
}

// Whatever the rows say, in whatever order, the summary is valid JSON and its counts add up.
func TestAnyRecordGivesASummary(t *testing.T) {
	names := []string{"B", "E", "E/B", "E/B/Q", "S/1", "S/2", "T", "S", "idle", "", "stranger"}
	kinds := []trace.EventKind{
		trace.EventIdleStart, trace.EventIdleEnd, trace.EventGroupStart, trace.EventGroupStart, trace.EventGroupEnd, trace.EventCycleEnd,
		trace.EventSend, trace.EventDropped, trace.EventCooldown, trace.EventVoid, trace.EventFailure, trace.EventAgent, trace.EventServerExit,
		trace.EventCounters, trace.EventMark, trace.EventToolRun, trace.EventToolSample, trace.EventOOMKill, trace.EventSwap,
		trace.EventSensorFault, trace.EventMeterCounter, trace.EventSuspend,
	}
	paths := metrics.Paths(metrics.GroupTraits{
		Kind: "chat", Product: true, Cold: true, OpenLoop: true, Steady: true, Classes: []string{"short"},
	})
	for seed := range uint64(60) {
		random, f := rand.New(rand.NewPCG(seed, 0)), newFixture(t)
		number := func() float64 { return pick(random, 0, -1, 1, 1000, 5000*random.Float64(), 5000*random.Float64()) }
		maybe := func() *float64 { return pick(random, nil, new(number())) }
		tokens := func() *int { return pick(random, nil, new(int(number()))) }
		f.m.Mode, f.endMS = pick(random, manifest.ModeRun, manifest.ModeRun, manifest.ModeTrial), 5000
		f.m.TelemetryIntervalMS, f.endReason = pick(random, 0, 100.0), pick(random, "done", "crash")
		f.plan("B", slo(manifest.SLO{TTFTMS: maybe(), DeadlineMS: maybe()}), func(g *manifest.Group) { g.Cold = seed%2 == 0 })
		f.plan("E", repeat(&manifest.SteadyRule{AfterMS: maybe(), OverMS: number(), HoldMS: number(), SlopeCPerMin: 1e6}))
		f.plan("E/B", inside(manifest.RolePart), viaProduct)
		f.plan("E/B/Q", inside(manifest.RoleCompanion), decisions)
		f.plan("S/1", sweepStep(0, number()))
		f.plan("S/2", sweepStep(2, 0))
		f.plan("T", benchTool)
		for range 30 {
			f.atMost(pick(random, names...), pick(random, paths...), number())
			f.add(&trace.Request{
				Group: pick(random, names...), Turn: random.IntN(3), Status: pick(random, trace.StatusSuccess,
					trace.StatusSuccess, trace.StatusTimeout, "odd"),
				InputTokens: tokens(), CachedTokens: tokens(), OutputTokens: tokens(), LaunchMS: maybe(), ScheduledMS: maybe(), SentMS: number(),
				FirstContentMS: maybe(), LastContentMS: maybe(), DoneMS: number(), GapsMS: pick(random, nil, []float64{number()}),
				Server: pick(random, nil, &trace.ServerTimings{PredictedTokens: int(number()), PredictedMS: number()}),
			})
			f.event(trace.Event{
				ElapsedMS: number(), Kind: pick(random, kinds...), Group: pick(random, names...), Source: "dc", RequestID: pick(random, "r1", "lost"),
				Reason: pick(random, "", "start", "end", "span", "steady", "timeout", "failed"),
				Values: pick(random, nil, map[string]float64{
					"joules": number(), "since_ms": number(), "cpu_ms": number(), "predicted_tokens": number(),
				}),
			})
		}
		sometimes := func(float64) float64 { return pick(random, nan, number()) }
		for _, role := range []trace.Role{
			trace.RoleTemperature, trace.RoleThrottle, trace.RoleProcessRSS, trace.RoleProcessCPU, trace.RoleOOMKills,
		} {
			f.column(role, "engine:main", sometimes).PeriodMS = pick(random, 0, 100.0)
		}
		f.meter("dc", "dc_input", 100, sometimes)
		r := f.analyse()
		marshal(t, r)
		for _, g := range r.Groups {
			if g.Attempts != g.Success+g.Timeout+g.Error+g.Cancelled || g.Scheduled != g.Started+g.Dropped {
				t.Errorf("seed %d: the counts of %s do not add up: %+v", seed, g.Name, g.Requests)
			}
		}
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
