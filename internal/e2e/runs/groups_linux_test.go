package runs

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"edgesoak/inference"
	"edgesoak/internal/e2e/rig"
	"edgesoak/trace"
)

const lenient = `
[[criterion]]
group = "B"
metric = "ttft_ms.max"
max = 60000
min_samples = 1
`

func TestGroupsRunInOrderWithTheirOwnWarmUp(t *testing.T) {
	r := newBench(t).run(0, base()+`
[[group]]
name = "A"
start = "cold"
classes = ["short"]
requests = 2
[[group]]
name = "B"
classes = ["short"]
requests = 3
warmup = 1
[[group]]
name = "D"
mix = { short = 0.75, long = 0.25 }
requests = 4
warmup = 1
`+lenient)
	const want = "warmup:warmup A:s1 A:s2 warmup:warmup B:s1 B:s2 B:s1 warmup:warmup D:s1 D:long D:s2 D:s1"
	r.want(r.order() == want, "requests went\n%s, want\n%s", r.order(), want)
	r.want(r.Verdict == "accepted" && r.Simulated, "verdict %s, simulated %v", r.Verdict, r.Simulated)
	r.want(len(r.eventsOf(trace.EventServerStart)) == 3, "want one server for the set-up and one for each cold request")
	r.want(r.group("A").StartupMS.N == 2 && r.group("A").StartupMS.Min >= 20, "startup: %+v", r.group("A").StartupMS)
	r.want(r.group("B").StartupMS == nil, "a warm group has a startup time")
}

func TestARepeatTakesOneRequestAClientFromEachPart(t *testing.T) {
	r := newBench(t).run(0, base()+`
[[group]]
name = "B"
classes = ["long"]
requests = 1
cache = "hit"
[[group]]
name = "D"
classes = ["short"]
concurrency = 3
requests = 3
[[group]]
name = "E"
repeat = ["B", "D"]
duration = "3s"
`+lenient)
	turns := map[string]map[int]int{"E/B": {}, "E/D": {}}
	for _, request := range r.requests {
		if part, ok := turns[request.Group]; ok {
			part[request.Turn]++
		}
	}
	cycles := len(r.eventsOf(trace.EventCycleEnd))
	r.want(cycles > 0, "no cycle ended")
	for turn := 1; turn <= cycles; turn++ {
		r.want(turns["E/B"][turn] == 1 && turns["E/D"][turn] == 3, "turn %d of %v", turn, turns)
	}
	cache := r.group("E/B").Cache
	r.want(cache.Misses == 0 && cache.Hits >= cycles, "the other part cost the hits: %+v", cache)
}

func TestEachFailureLandsInItsOwnCountAndTheRunGoesOn(t *testing.T) {
	r := newBench(t).run(1, base()+`
[[group]]
name = "B"
classes = ["faults"]
requests = 7
warmup = 1
`+lenient)
	b := r.group("B")
	want := map[string]int{"http": 1, "stream_error": 1, "truncated": 1, "empty": 1, "engine_exit": 1}
	r.want(maps.Equal(b.Errors, want) && b.Success == 2 && b.Attempts == 7, "errors %v with %d successes, want %v with 2",
		b.Errors, b.Success, want)
	r.want(strings.HasSuffix(r.order(), "B:die warmup:warmup B:fine"), "no warm-up after the restart: %s", r.order())
	r.want(*r.Summary.Run.UnplannedExits == 1, "%d unplanned exits", *r.Summary.Run.UnplannedExits)
	for _, request := range r.requests {
		r.want(request.InputTokens != nil, "%s lost its prompt's length", request.PromptID)
	}
}

func TestAGroupOfTimeoutsHasNoLatency(t *testing.T) {
	r := newBench(t).run(1, base()+`
[[group]]
name = "B"
classes = ["hang"]
requests = 3
timeout = "150ms"
[[group]]
name = "after"
classes = ["short"]
requests = 1
`+lenient)
	b := r.group("B")
	r.want(b.Timeout == 3 && b.TTFTMS == nil && b.LatencyMS == nil && *b.FailureRate == 1, "%+v", b.Requests)
	r.want(r.group("after").Success == 1, "the next group did not run")
}

func TestAFailedWarmUpRejects(t *testing.T) {
	r := newBench(t).run(1, base("--sim-fault", "refuse,from=2")+`
[[group]]
name = "B"
classes = ["short"]
requests = 3
`+lenient)
	r.want(r.group("B").Attempts == 0 && strings.Contains(r.printed, "warm-up failed"), "%s", r.order())
}

func TestACompanionRunsAsLongAsItsHost(t *testing.T) {
	r := newBench(t).run(0, base()+`
[engines.second]
kind = "llamacpp"
binary = "./server"
model = "tiny.gguf"
[[group]]
name = "host"
classes = ["short"]
concurrency = [1, 2]
duration = "1s"
with = ["side"]
[[group]]
name = "side"
engine = "second"
classes = ["long"]
requests = 1
`)
	var names []string
	for _, group := range r.Groups {
		names = append(names, group.Name)
		r.want(group.Success > 0 && group.Success == group.Attempts, "group %s: %+v", group.Name, group.Requests)
	}
	r.want(slices.Equal(names, []string{"host/1", "host/1/side", "host/2", "host/2/side", "side"}), "groups %v", names)
	r.want(*r.Group("host/1/side").StartMS < *r.Group("host/1").EndMS && *r.Group("host/1/side").EndMS <= *r.Group("host/2").StartMS,
		"the companion is out of step")
}

func TestATrialSendsTwoRequestsAGroupAndGivesNoVerdict(t *testing.T) {
	r := newBench(t).run(0, base()+`
[[group]]
name = "B"
classes = ["short", "long"]
requests = 500
think = "1h"
[[group]]
name = "slow"
classes = ["short"]
rate = 0.001
duration = "10h"
[[group]]
name = "E"
repeat = ["B"]
duration = "3h"
`+lenient, "--trial")
	for _, name := range []string{"B", "slow", "E/B"} {
		r.want(r.group(name).Attempts == 2, "%s sent %d", name, r.group(name).Attempts)
	}
	r.want(strings.Contains(r.order(), "B:long"), "the longest prompt was not tried: %s", r.order())
	r.want(r.Verdict == "" && *r.Trial.DurationS > (499+13)*3600, "verdict %q, projected %v s", r.Verdict, *r.Trial.DurationS)
}

func TestAnAttachedServerThatDiesIsNamedAsTheCause(t *testing.T) {
	b := newBench(t)
	server, err := inference.New(inference.Spec{
		Kind: "llamacpp", Command: []string{binary, "sim", "llama-server"}, Model: "tiny.gguf", Dir: b.dir,
		Args: []string{"--sim-fault", "die,request=4"},
	}, trace.NewClock())
	rig.Must(t, err)
	defer server.Stop()
	_, err = server.Start(t.Context(), nil)
	rig.Must(t, err)
	r := b.run(1, `
[engine]
url = "`+server.URL()+`"
ready_timeout = "2s"
[workload]
prompts = "prompts.jsonl"
[idle]
duration = "0s"
[[group]]
name = "B"
classes = ["short"]
requests = 5
`)
	g := r.group("B")
	r.want(g.Success == 1 && g.Errors["engine_exit"] == 1 && g.Attempts == 2, "%+v", g.Requests)
	r.want(strings.Contains(r.printed, "did not come back"), "the cause is not given")
}

func TestAFailedArrivalFreesItsSlotAtOnce(t *testing.T) {
	r := newBench(t).run(3, base("--sim-fault", "cut,from=3")+`
[[group]]
name = "open"
classes = ["short"]
rate = 20
arrival = "constant"
max_in_flight = 1
requests = 40
`)
	g := r.group("open")
	r.want(g.Scheduled == 40 && g.Errors["truncated"] == g.Attempts, "%+v", g.Requests)
	// A slot held while a death is ruled out would keep every two sends 100 ms apart.
	slices.SortFunc(r.requests, func(a, b trace.Request) int { return cmp.Compare(a.SentMS, b.SentMS) })
	soonest := math.Inf(1)
	for i := 3; i < len(r.requests); i++ {
		soonest = min(soonest, r.requests[i].SentMS-r.requests[i-1].DoneMS)
	}
	r.want(soonest < 100, "a slot was never free within %.0f ms of a failure", soonest)
}
