package analysis

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// The groups of the full record all run over the same time, so that one moment cuts them all.
const (
	fullStartMS  = 3000
	fullSteadyMS = 12000
	fullEndMS    = 39000
)

// fullRecord is a healthy run that has every figure of the table.
func fullRecord(t *testing.T) *fixture {
	f := newFixture(t)
	f.endMS, f.m.MemoryWatch.Method = fullEndMS+1000, "vmstat"
	f.m.Config.Product = &manifest.Product{Kind: "http"}
	f.m.Config.Environment = map[string]any{"battery_wh": 99, "requests_per_hour": 2000, "ambient_c": 23}
	f.idle(2000)
	f.frames(0, 0, fullEndMS)
	common := func(g *manifest.Group) {
		g.Rate, g.Concurrency, g.Classes, g.AnswerChecks = 1, 0, []string{"short"}, true
		g.SLO.DeadlineMS, g.Steady = new(5000.0), &manifest.SteadyRule{AfterMS: new(float64(fullSteadyMS - fullStartMS))}
		g.DurationMS = fullEndMS - fullStartMS
		g.FixedLength, g.MaxTokens = metrics.KindOf(g.Kind).Streams, 8
	}
	f.plan("warm", common, func(g *manifest.Group) { g.Turns = 2 })
	f.plan("cold", common, func(g *manifest.Group) { g.Cold = true })
	f.plan("product", viaProduct, common)
	f.plan("decisions", decisions, common)
	f.plan("embeddings", func(g *manifest.Group) { g.Kind, g.Cache = "embedding", "" }, common)
	f.plan("fidelity", fidelityChecks, common)
	f.plan("impatient", common, func(g *manifest.Group) { g.Rate, g.Concurrency, g.Cancel = 0, 1, &manifest.Cancel{Share: 0.5} })
	f.plan("load/1", common, sweepStep(0, 1), func(g *manifest.Group) {
		g.Sweep, g.Range = "rate", &manifest.Range{From: 1, To: 1, Attainment: 0.5}
	})
	f.plan("tool", benchTool, func(g *manifest.Group) { g.Requests = 6 })
	for sentMS := float64(fullStartMS); sentMS < fullEndMS; sentMS += 1500 {
		for _, name := range []string{"warm", "cold", "product", "impatient", "load/1"} {
			row := f.reply(name, sentMS, 600, 100, 8)
			row.MaxTokens, row.FinishReason, row.AnswerPass, row.ScheduledMS = 8, "length", new(true), new(sentMS-1)
			row.Server = &trace.ServerTimings{PromptTokens: 100, PromptMS: 590, PredictedTokens: 8, PredictedMS: 700}
			switch name {
			case "warm":
				row.ConversationTurn = 1
			case "impatient":
				if row.ScheduledMS = nil; int(sentMS)%3000 == 0 {
					row.Status, row.Abandoned, row.ServerIdleMS = trace.StatusCancelled, true, new(row.DoneMS+50)
				}
			case "cold":
				row.LaunchMS, row.ReadyMS = new(sentMS-150), new(sentMS-10)
			case "product":
				f.event(trace.Event{
					ElapsedMS: sentMS, Kind: trace.EventMark, RequestID: row.ID, Reason: "first_visible",
					Values: map[string]float64{"at_ms": sentMS + 650},
				})
				f.event(trace.Event{ElapsedMS: sentMS, Kind: trace.EventMark, RequestID: row.ID, Reason: "span",
					Labels: map[string]string{"name": "search"}, Values: map[string]float64{"start_ms": sentMS, "end_ms": sentMS + 50}})
			}
		}
		f.stepped("fidelity", sentMS, fmt.Sprint("p", int(sentMS)%7), 19).ScheduledMS = new(sentMS - 1)
		f.decision("decisions", sentMS, 1300).ScheduledMS = new(sentMS - 1)
		row := f.decision("embeddings", sentMS, 1300)
		row.ScheduledMS, row.Questions, row.Rows, row.Inputs = new(sentMS-1), nil, nil, new(4)
	}
	for edge, total := range []float64{0, 192} {
		f.event(trace.Event{ElapsedMS: []float64{fullStartMS, fullEndMS}[edge], Kind: trace.EventCounters,
			Group: "warm", Reason: []string{"start", "end"}[edge],
			Values: map[string]float64{"prompt_tokens": total, "prompt_seconds": total, "predicted_tokens": total, "predicted_seconds": total}})
	}
	for _, g := range f.m.Test.Groups {
		f.edges(g.Name, fullStartMS, fullEndMS, "done")
	}
	for i := range 6 {
		f.event(trace.Event{
			ElapsedMS: fullEndMS - 6000*float64(5-i), Kind: trace.EventToolSample, Group: "tool",
			Values: map[string]float64{"decode_tokens_per_s": 20},
		})
	}

	f.meter("dc", "dc_input", 100, during(0, 2000, 3, 9))
	f.column(trace.RoleTemperature, "", always(70))
	f.column(trace.RoleZone, "hot", always(70)).ThrottleC = new(90.0)
	f.column(trace.RoleZone, "cool", always(40)).ThrottleC = new(90.0)
	f.column(trace.RoleProbe, "case", always(35))
	f.column(trace.RoleLoad, "cpu", always(20))
	for _, cause := range []string{"heat", "over_current", "under_voltage", "cap"} {
		f.column(trace.RoleThrottle, cause, during(11800, 11900, 1, 0)) // after the baseline of the drift, and before the steady window
	}
	for _, role := range []trace.Role{trace.RoleFrequency, trace.RoleMemoryAvailable, trace.RoleGPUMemory} {
		f.column(role, "", always(1000))
	}
	for _, role := range []trace.Role{trace.RoleSwapUsed, trace.RoleSwapOut, trace.RoleSwapIn, trace.RoleOOMKills} {
		f.column(role, "", always(0))
	}
	for _, role := range processRoles {
		f.column(role, "engine:main", always(1000))
		f.column(role, "tool", always(1000))
	}
	f.column(trace.RoleProcessHeld, "engine:main", perHour(100*gib)) // only a leak gives hours_to_full a value
	f.column(trace.RoleProcessFiles, "engine:main", always(10))
	return f
}

var processRoles = []trace.Role{
	trace.RoleProcessRSS, trace.RoleProcessPSS, trace.RoleProcessCPU, trace.RoleProcessMajorFaults, trace.RoleProcessDiskRead,
}

// A spoiler harms one source from a moment on.
type spoiler func(f *fixture, fromMS float64)

// spoilers are the ways to harm a source. Missing is lose from the very start, and cut short is lose from the middle.
type spoilers struct {
	lose, falsify spoiler
	// in says which groups have the source; nil is all.
	in func(*manifest.Group) bool
}

func streamedGroup(g *manifest.Group) bool { return metrics.KindOf(g.Kind).Streams }
func serverGroup(g *manifest.Group) bool   { return g.Via == manifest.ViaServer }

func rowsFrom(change func(*trace.Request)) spoiler {
	return func(f *fixture, fromMS float64) {
		for _, row := range f.requests {
			if row.SentMS >= fromMS {
				change(row)
			}
		}
	}
}

func dropEvents(kind trace.EventKind) spoiler {
	return func(f *fixture, fromMS float64) {
		f.events = slices.DeleteFunc(f.events, func(e trace.Event) bool { return e.Kind == kind && e.ElapsedMS >= fromMS })
	}
}

func setValues(kind trace.EventKind, value float64) spoiler {
	return func(f *fixture, fromMS float64) {
		for _, e := range f.events {
			for key := range e.Values {
				if e.Kind == kind && e.ElapsedMS >= fromMS && key != "start_ms" {
					e.Values[key] = value
				}
			}
		}
	}
}

func both(first, second spoiler) spoiler {
	return func(f *fixture, fromMS float64) { first(f, fromMS); second(f, fromMS) }
}

func crash(f *fixture, fromMS float64) {
	f.endMS, f.endReason = max(fromMS, 100), "crash"
	f.requests = slices.DeleteFunc(f.requests, func(row *trace.Request) bool { return row.DoneMS >= fromMS })
	f.events = slices.DeleteFunc(f.events, func(e trace.Event) bool { return e.ElapsedMS >= fromMS })
}

// reads makes the chosen columns give a value.
func reads(value float64, chosen func(trace.Channel) bool) spoiler {
	return func(f *fixture, fromMS float64) {
		for i, channel := range f.m.Channels.Columns {
			if healthy := f.columns[i]; chosen(channel) {
				f.columns[i] = func(ms float64) float64 { return map[bool]float64{true: value, false: healthy(ms)}[ms >= fromMS] }
				if !known(value) {
					f.event(trace.Event{ElapsedMS: fromMS, Kind: trace.EventSensorFault, Source: channel.Name})
				}
			}
		}
	}
}

func ofRole(roles ...trace.Role) func(trace.Channel) bool {
	return func(c trace.Channel) bool { return slices.Contains(roles, c.Role) }
}

func channels(impossible float64, roles ...trace.Role) spoilers {
	return spoilers{lose: reads(nan, ofRole(roles...)), falsify: reads(impossible, ofRole(roles...))}
}

// hottestZone leaves a cooler zone to stand for the chip, unless no zone was ever read.
func hottestZone(value float64) spoiler {
	return func(f *fixture, fromMS float64) {
		if fromMS == 0 {
			reads(nan, ofRole(trace.RoleZone, trace.RoleTemperature))(f, 0)
			return
		}
		both(reads(value, func(c trace.Channel) bool { return c.Subject == "hot" }), reads(40, ofRole(trace.RoleTemperature)))(f, fromMS)
	}
}

func meterReads(watts float64) spoiler {
	return func(f *fixture, fromMS float64) {
		healthy := f.meters[0]
		f.meters[0] = func(ms float64) (float64, string) {
			if ms >= fromMS {
				return watts, trace.PowerOK
			}
			return healthy(ms)
		}
	}
}

func failWith(code trace.ErrorCode) spoiler {
	return rowsFrom(func(r *trace.Request) { r.Status, r.ErrorCode = trace.StatusError, code })
}

func stopShort(r *trace.Request) {
	r.OutputTokens, r.GapsMS, r.FinishReason = new(3), []float64{350, 350}, "stop"
}

var lengthSpoilers = spoilers{
	in:      streamedGroup,
	lose:    rowsFrom(func(r *trace.Request) { stopShort(r); r.OutputTokens, r.FinishReason = nil, "" }),
	falsify: rowsFrom(stopShort),
}

var spoilersOf = map[metrics.Source]spoilers{
	metrics.Probabilities: {lose: rowsFrom(func(row *trace.Request) { row.Numbers = nil })},
	metrics.Work: {lose: crash, falsify: func(f *fixture, fromMS float64) {
		for i := range f.m.Test.Groups {
			if g := &f.m.Test.Groups[i]; g.Cold || g.Kind == manifest.KindTool {
				f.event(trace.Event{ElapsedMS: fromMS, Kind: trace.EventVoid, Group: g.Name})
			} else {
				g.Classes = []string{"short", "long"}
			}
		}
	}},
	metrics.Timing: {
		lose:    rowsFrom(func(r *trace.Request) { r.FirstTokenMS, r.FirstContentMS, r.LastContentMS = nil, nil, nil }),
		falsify: rowsFrom(func(r *trace.Request) { r.LastContentMS = new(r.SentMS - 1) }),
	},
	metrics.Schedule: {
		in:      func(g *manifest.Group) bool { return g.Rate > 0 },
		lose:    rowsFrom(func(r *trace.Request) { r.ScheduledMS = nil }),
		falsify: rowsFrom(func(r *trace.Request) { r.ScheduledMS = new(r.SentMS + 500) }),
	},
	metrics.TokenCounts: {
		in:   streamedGroup,
		lose: both(rowsFrom(func(r *trace.Request) { r.OutputTokens = nil }), dropEvents(trace.EventCounters)),
		// A product may ignore max_tokens.
		falsify: rowsFrom(func(r *trace.Request) { r.OutputTokens = new(map[bool]int{true: 0, false: 400}[r.Group == "product"]) }),
	},
	metrics.PromptCounts: {
		lose:    rowsFrom(func(r *trace.Request) { r.InputTokens = nil }),
		falsify: rowsFrom(func(r *trace.Request) { r.InputTokens = new(-1) }),
	},
	metrics.CacheCounts: {
		lose:    rowsFrom(func(r *trace.Request) { r.CachedTokens = nil }),
		falsify: rowsFrom(func(r *trace.Request) { r.CachedTokens = new(101) }),
	},
	metrics.ServerTimers: {
		lose: rowsFrom(func(r *trace.Request) { r.Server = nil }),
		falsify: rowsFrom(func(r *trace.Request) {
			r.Server = &trace.ServerTimings{PromptTokens: 100, PromptMS: 1, PredictedTokens: 8}
		}),
	},
	metrics.Length:       lengthSpoilers,
	metrics.Deadline:     lengthSpoilers,
	metrics.Marks:        {lose: dropEvents(trace.EventMark), falsify: setValues(trace.EventMark, 1)},
	metrics.FrameMarks:   {lose: dropEvents(trace.EventFrames), falsify: setValues(trace.EventFrames, -1)},
	metrics.Answers:      {lose: rowsFrom(func(r *trace.Request) { r.AnswerPass = nil })}, // a yes or no cannot be impossible
	metrics.ServerTotals: {lose: dropEvents(trace.EventCounters), falsify: setValues(trace.EventCounters, 0)},
	metrics.ToolOutput:   {lose: dropEvents(trace.EventToolSample), falsify: setValues(trace.EventToolSample, 0)},

	metrics.SensorMeter:       {lose: meterReads(nan), falsify: meterReads(0)},
	metrics.SensorTemperature: {lose: hottestZone(nan), falsify: hottestZone(0)},
	metrics.SensorTrip:        {lose: hottestZone(nan), falsify: hottestZone(-40)},
	metrics.SensorProbe:       channels(-40, trace.RoleProbe),
	metrics.SensorClock:       channels(0, trace.RoleFrequency),
	metrics.SensorLoad:        channels(-5, trace.RoleLoad),
	metrics.SensorThrottle:    channels(-1, trace.RoleThrottle),
	metrics.SensorProcess:     channels(-1, processRoles...),
	metrics.SensorHeld:        channels(-1, trace.RoleProcessHeld),
	metrics.SensorFiles:       channels(-1, trace.RoleProcessFiles),
	metrics.SensorMemory:      channels(-1, trace.RoleMemoryAvailable),
	metrics.SensorGPUMemory:   channels(-1, trace.RoleGPUMemory),
	metrics.SensorSwapUsed:    channels(-1, trace.RoleSwapUsed),
	metrics.SensorSwap:        channels(-1, trace.RoleSwapOut, trace.RoleSwapIn),
	metrics.SensorOOM:         {lose: reads(nan, ofRole(trace.RoleOOMKills)), falsify: failWith(trace.ErrorOOMKill), in: serverGroup},
	metrics.SensorExits:       {lose: crash, falsify: failWith(trace.ErrorEngineExit), in: serverGroup},
}

// subject is one path in one group.
type subject struct {
	group  *manifest.Group
	metric metrics.Metric
}

// check has no bound, so only the evidence can keep it from passing.
func (s subject) check(run *Run) summary.Criterion {
	return run.Check(manifest.Criterion{Metric: s.metric.String()}, s.group.Name)
}

func (f *fixture) read() *Run {
	run, err := Read(f.write())
	f.must(err)
	return run
}

// passingSubjects lists every path of every group that passes on the full record.
func passingSubjects(t *testing.T) (subjects []subject) {
	run := fullRecord(t).read()
	test := &run.Manifest.Test
	for i := range test.Groups {
		group := &test.Groups[i]
		groupTraits := metrics.TraitsOf(test, group)
		groupTraits.Meters, groupTraits.Probes, groupTraits.Tasks = []string{"dc"}, []string{"case"}, []string{"camera"}
		names := strings.NewReplacer("by_turn.NAME", "by_turn.1", "spans.NAME", "spans.search", "tool.NAME",
			"tool.decode_tokens_per_s", "processes.NAME", "processes."+mainProcess(test, group), "NAME", "503")
		for _, path := range metrics.Paths(groupTraits) {
			metric, err := metrics.Parse(names.Replace(path))
			if s := (subject{group, metric}); err == nil && path != "capacity" && s.check(run).Result == summary.Pass {
				subjects = append(subjects, s)
			}
		}
	}
	// Capacity belongs to a range, and to none of its steps.
	capacity, _ := metrics.Parse("capacity")
	if s := (subject{&manifest.Group{Name: "load"}, capacity}); s.check(run).Result == summary.Pass {
		subjects = append(subjects, s)
	}
	return subjects
}

func TestNoFigurePassesOnSpoiledEvidence(t *testing.T) {
	t.Parallel()
	subjects := passingSubjects(t)
	for i := range metrics.Table {
		row := &metrics.Table[i]
		// A cold start has no tokens of its own, so that field of its phase is always null.
		if row.Name != "power.cold_start.j_per_token" && !slices.ContainsFunc(subjects, func(s subject) bool { return s.metric.Row == row }) {
			t.Errorf("%s passes nowhere in the healthy record; give fullRecord what it needs", row.Name)
		}
		if len(row.Evidence) == 0 {
			t.Errorf("%s states no evidence", row.Name)
		}
		for _, source := range row.Evidence {
			if spoilersOf[source].lose == nil {
				t.Errorf("%s rests on %s, which spoilersOf does not know how to spoil", row.Name, source)
			}
		}
	}
	for seed, source := range slices.Sorted(maps.Keys(spoilersOf)) {
		t.Run(string(source), func(t *testing.T) {
			t.Parallel()
			random, ways := rand.New(rand.NewPCG(uint64(seed), 13)), spoilersOf[source]
			middleMS := func() float64 { return 15000 + 17000*random.Float64() }
			expectNoPass(t, subjects, source, "missing", ways.lose, 0)
			expectNoPass(t, subjects, source, "cut short", ways.lose, middleMS())
			if ways.falsify != nil {
				expectNoPass(t, subjects, source, "impossible", ways.falsify, middleMS())
			}
		})
	}
}

func expectNoPass(t *testing.T, subjects []subject, source metrics.Source, how string, spoil spoiler, fromMS float64) {
	f := fullRecord(t)
	spoil(f, fromMS)
	run := f.read()
	in := spoilersOf[source].in
	var wrong []string
	for _, s := range subjects {
		// A count of samples and a coverage are true of whatever evidence there is.
		aboutEvidence := s.metric.Statistic() == "n" || s.metric.Statistic() == "coverage"
		if !s.metric.Needs(source) || aboutEvidence || in != nil && !in(s.group) {
			continue
		}
		if c := s.check(run); c.Result != summary.Undecided || c.Reason == "" {
			wrong = append(wrong, fmt.Sprintf("%s %s", s.group.Name, s.metric))
		}
	}
	if len(wrong) > 0 {
		t.Errorf("%s from %.0f ms, and yet %d are not inconclusive with a reason, such as %q",
			how, fromMS, len(wrong), wrong[:min(len(wrong), 6)])
	}
}
