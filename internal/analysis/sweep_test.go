package analysis

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// rateSweep offers 200 Poisson arrivals at each rate to one worker that takes 100 ms, through 16 slots.
func rateSweep(t *testing.T, seed uint64, rates ...float64) *fixture {
	f, random := newFixture(t), rand.New(rand.NewPCG(seed, 0))
	var freeMS float64
	for _, rate := range rates {
		name := fmt.Sprint("Q/", rate)
		f.plan(name, decisions, sweepStep(0, rate))
		atMS := freeMS + 1000
		for range 200 {
			if atMS += 1000 * random.ExpFloat64() / rate; freeMS-atMS > 1500 {
				f.event(trace.Event{ElapsedMS: atMS, Kind: trace.EventDropped, Group: name})
				continue
			}
			freeMS = max(freeMS, atMS) + 100
			f.decision(name, atMS, freeMS-atMS).ScheduledMS = new(atMS)
		}
	}
	return f
}

func TestASweepPastTheLimitFindsItAndRejectsNothing(t *testing.T) {
	for seed := range uint64(10) {
		f := rateSweep(t, seed, 2, 5, 15, 30)
		f.atMost("Q/2", "latency_ms.p95", 600)
		r := f.analyse()
		r.expectVerdict(summary.Accepted)
		r.expectLeads()
		r.expect("", figures{"sweeps.0.highest_passing": "Q/5", "sweeps.0.queue_grows_at": "Q/15", "sweeps.0.steps.2.result": "fail"})
	}
}

func TestACriterionOnASweepBindsEveryStep(t *testing.T) {
	f := rateSweep(t, 1, 2, 30)
	f.atMost("Q", "latency_ms.p95", 600)
	r := f.analyse()
	r.expectVerdict(summary.Rejected, "Q/30 latency_ms.p95 fail", "Q/30 dropped fail")
	r.expectLeads("concurrency")
}

func TestAQueueGrowsBeforeAnyArrivalIsDropped(t *testing.T) {
	f := newFixture(t)
	f.plan("Q/12", decisions, sweepStep(0, 12.5))
	for i := range 30 {
		f.decision("Q/12", 80*float64(i), 100+20*float64(i))
	}
	f.analyse().expect("", figures{"sweeps.0.queue_grows_at": "Q/12"})
}

func TestMoreClientsThanWorkersOnlyWait(t *testing.T) {
	f := newFixture(t)
	for i, clients := range []int{1, 2, 4} {
		name, latencyMS := fmt.Sprint("D/", clients), 100*max(1, float64(clients)/2) // two workers
		f.plan(name, decisions, sweepStep(clients, 0))
		for n := range 10 * clients {
			f.decision(name, 5000*float64(i)+latencyMS*float64(n/clients), latencyMS)
		}
	}
	f.analyse().expect("", figures{"sweeps.0.queue_grows_at": "D/4", "sweeps.0.highest_passing": "D/4"})
}

func TestATrialProjectsThePlan(t *testing.T) {
	f := newFixture(t)
	f.m.Mode, f.m.Test.IdleMS, f.endMS = manifest.ModeTrial, 30e3, 20e3
	f.idle(2000)
	f.plan("B", func(g *manifest.Group) { g.Requests = 60 })
	f.plan("D", func(g *manifest.Group) { g.DurationMS, g.Concurrency, g.TimeoutMS = 50e3, 4, 3500 })
	f.plan("E", repeat(&manifest.SteadyRule{AfterMS: new(400e3)}), func(g *manifest.Group) { g.DurationMS = 500e3 })
	f.plan("E/B", inside(manifest.RolePart))
	f.plan("E/D", inside(manifest.RolePart), func(g *manifest.Group) { g.Concurrency = 4 })
	for i, name := range []string{"B", "D", "E/B", "E/D"} {
		f.replies(name, 4000+2000*float64(i), 2)
	}
	f.atMost("B", "ttft_ms.p95", 1)
	f.atMost("D", "ttft_ms.p95", 1)
	f.atMost("E/B", "steady.ttft_ms.p50", 1)
	r := f.analyse()
	// Beside the groups' 610 s and 30 s of idle, the trial spent 10 s on neither.
	r.expect("", figures{
		"verdict": nil, "criteria": "[]", "warnings": "[]", "trial.projected_duration_s": 650,
		"trial.groups.0.projected_duration_s": 60, "trial.groups.1.expected_n": 50, "trial.groups.3.expected_n": 100,
		"trial.groups.4.expected_n": 400,
		"trial.criteria.0.need":     59, "trial.criteria.0.enough": true, "trial.criteria.1.enough": false, "trial.criteria.2.expected_n": 20,
		"trial.timeouts.0.group": "D", "trial.timeouts.1": nil,
	})
	info, err := os.Stat(filepath.Join(f.dir, trace.TelemetryFile))
	if f.must(err); *r.Trial.DiskBytes < 32*info.Size() {
		t.Errorf("%d bytes for a run 32 times as long as one with %d of telemetry", *r.Trial.DiskBytes, info.Size())
	}
}

func TestATrialKnowsThatAGroupWaitsForItsReply(t *testing.T) {
	f := newFixture(t)
	f.m.Mode = manifest.ModeTrial
	f.plan("B", func(g *manifest.Group) { g.Requests, g.Concurrency, g.DurationMS = 0, 1, 200 })
	f.replies("B", 0, 2)
	f.analyse().expect("", figures{"trial.groups.0.projected_duration_s": 1})
}

func TestATrialWeighsItsRequestsByTheMix(t *testing.T) {
	f := newFixture(t)
	f.m.Mode = manifest.ModeTrial
	f.plan("D", func(g *manifest.Group) { g.Requests, g.Mix = 10, map[string]float64{"short": 4, "long": 1} })
	f.reply("D", 0, 100, 100, 10)
	f.reply("D", 1000, 10100, 100, 10).Class = "long"
	f.analyse().expect("", figures{"trial.groups.0.projected_duration_s": 8*1 + 2*11})
}

func TestATrialHasNoSteadyWindowAndExpectsARequestOfEachClient(t *testing.T) {
	f := newFixture(t)
	f.m.Mode = manifest.ModeTrial
	f.plan("D", func(g *manifest.Group) {
		g.Concurrency, g.DurationMS, g.Steady = 2, 1200, &manifest.SteadyRule{AfterMS: new(500.0)}
	})
	f.replies("D", 1000, 2)
	f.analyse().expect("", figures{"groups.0.steady": nil, "groups.0.drift": nil, "trial.groups.0.expected_n": 2})
}

func TestATrialExpectsNoSampleOfWhatItCouldNotMeasure(t *testing.T) {
	f := newFixture(t)
	f.m.Mode = manifest.ModeTrial
	for _, name := range []string{"B", "C"} {
		f.plan(name, func(g *manifest.Group) { g.Requests = 60 })
	}
	id := f.replies("B", 0, 2)[0].ID
	f.event(trace.Event{ElapsedMS: 50, Kind: trace.EventMark, RequestID: id, Reason: "span",
		Labels: map[string]string{"name": "retrieval"}, Values: map[string]float64{"start_ms": 10, "end_ms": 40}})
	f.failure("C", 3000, 3010, trace.StatusError, trace.ErrorHTTP)
	f.atMost("B", "spans.retrieval.p50", 100)
	f.atMost("B", "spans.retreival.p50", 100)
	f.atMost("C", "ttft_ms.p50", 100)
	f.atMost("C", "failure_rate", 0.5)
	f.analyse().expect("", figures{
		"trial.criteria.0.enough": true, "trial.criteria.3.enough": true, "trial.groups.1.projected_duration_s": nil,
		"trial.criteria.1.expected_n": 0, "trial.criteria.1.reason": "the product did not mark that span; it marked retrieval",
		"trial.criteria.2.enough": false, "trial.criteria.2.reason": "no request succeeded",
	})
}

func TestATrialDrawsNoConclusionFromASweep(t *testing.T) {
	f := newFixture(t)
	f.m.Mode = manifest.ModeTrial
	f.plan("R/100", inside(manifest.RoleStep), func(g *manifest.Group) { g.Rate, g.Sweep, g.Requests = 100, "rate", 60 })
	f.replies("R/100", 0, 2)
	f.analyse().expect("", figures{"sweeps": "[]", "groups.0.success": 2})
}

func TestAShareOfSuccessesOnFewRequestsIsInconclusive(t *testing.T) {
	for n, warnings := range map[int][]string{29: {"share_unproven"}, 30: nil} {
		f := newFixture(t)
		f.plan("B", slo(manifest.SLO{DeadlineMS: new(2000.0)}))
		f.replies("B", 0, n)
		f.atLeast("B", "deadline_attainment", 0.9)
		f.analyse().expectBlocked(warnings, "B deadline_attainment")
	}
}

func TestARecordsEnergyCoversAllOfItsWork(t *testing.T) {
	f := newFixture(t)
	f.m.Mode, f.endMS = manifest.ModeRecord, 20_010
	f.column(trace.RoleTemperature, "", always(44))
	f.meter("dc", "dc_input", 2000, always(10))
	f.event(trace.Event{ElapsedMS: 19_500, Kind: trace.EventWorkEnd})
	f.analyse().expect("", figures{"run.power.energy_j": 195})
}

func TestAStepMustMeetItsSLOAndCarryItsCompanion(t *testing.T) {
	f := newFixture(t)
	for i, name := range []string{"D/1", "D/2", "D/3"} {
		f.plan(name, sweepStep(i+1, 0), slo(manifest.SLO{TTFTMS: new(200.0)}))
		f.plan(name+"/Q", inside(manifest.RoleCompanion), decisions)
		fromMS := 30e3 * float64(i)
		for n := range 25 {
			ttftMS := 100.0
			if name == "D/2" && n >= 3 {
				ttftMS = 300
			}
			f.reply(name, fromMS+1000*float64(n), ttftMS, 10, 10)
		}
		if name == "D/3" {
			f.failure(name+"/Q", fromMS, fromMS+10, trace.StatusError, trace.ErrorHTTP)
		} else {
			f.decision(name+"/Q", fromMS, 10)
		}
	}
	r := f.analyse()
	r.expect("D/2", figures{"slo_attainment": 0.12})
	r.expect("", figures{
		"sweeps.0.highest_passing": "D/1",
		"sweeps.0.steps.1.result":  "fail", "sweeps.0.steps.1.reason": "slo_attainment is 0.12, under 0.95",
		"sweeps.0.steps.2.result": "fail", "sweeps.0.steps.2.reason": "failure_rate of D/3/Q is 1, over 0",
	})
}
