package runs

import (
	"math"
	"strings"
	"testing"

	"edgesoak/trace"
)

func TestAbandonedRequestsFailNothing(t *testing.T) {
	b := newBench(t)
	r := b.run(0, base("--sim-token", "60ms")+`
[[group]]
name = "B"
classes = ["short"]
requests = 6
cancel = { share = 0.5, after = "150ms" }
slo = { deadline = "1m" }
[[group]]
name = "all"
classes = ["hang"]
rate = 20
requests = 4
cancel = { share = 1, after = "100ms" }
`+anyTTFT+criterion("B", "slo_attainment", "min = 1"))
	g := r.group("B")
	r.want(g.Abandoned == 3 && g.Success == 3 && g.Cancelled == 0 && *g.FailureRate == 0, "%+v", g.Requests)
	r.want(g.BusyAfterAbandonMS != nil && g.BusyAfterAbandonMS.N == 3, "the server's leftover work: %+v", g.BusyAfterAbandonMS)
	all := r.group("all")
	r.want(all.Abandoned == 4 && all.BusyAfterAbandonMS == nil && strings.Contains(r.report(), "3 abandoned"), "%+v", all.Requests)
	for _, request := range r.requests {
		r.want(request.Abandoned == (request.Status == trace.StatusCancelled), "%+v", request)
	}
}

func TestAReplayKeepsTheProductsOwnTimes(t *testing.T) {
	b := newBench(t)
	const plan = "[[group]]\nname = \"B\"\narrival = \"replay\"\n"
	b.write("plan.toml", base()+plan)
	b.edgesoak("run", "plan.toml").Want(2, "prompts.jsonl:1:", "at_s")

	b.write("prompts.jsonl", `{"id":"late","at_s":1.5,"turns":["Hello","And then?"]}
{"id":"first","at_s":0.2,"prompt":"Where is the serial number?"}
{"id":"second","at_s":0.25,"prompt":"How do I clean the filter?"}
`)
	r := b.run(0, base()+plan+anyTTFT)
	due := map[string]float64{}
	for _, request := range r.requests {
		if request.Group == "B" && request.ConversationTurn <= 1 {
			due[request.PromptID] = *request.ScheduledMS
		}
	}
	r.want(math.Abs(due["second"]-due["first"]-50) < 0.01 && math.Abs(due["late"]-due["first"]-1300) < 0.01, "due at %v", due)
	r.want(r.group("B").Loop == "open" && r.group("B").Success == 4, "%+v", r.group("B").Requests)
}

// oneSlot answers a request in about 50 ms, one at a time.
func oneSlot(group string) string {
	return base("-np", "1", "--sim-token", "7ms", "--sim-prefill", "0s") + "[[group]]\nname = \"load\"\nclasses = [\"short\"]\n" + group + "\n"
}

// How close the answer comes is tested on a virtual clock, in package run.
func TestARangeFindsACapacityAndItsFailingStepsRejectNothing(t *testing.T) {
	r := newBench(t).run(0,
		oneSlot("rate = { from = 2, to = 200, attainment = 0.85 }\narrival = \"constant\"\nslo = { deadline = \"400ms\" }")+
			criterion("load", "capacity", "min = 3"))
	sweep := r.Range("load")
	found := sweep.Capacity
	loads := map[float64]bool{} // a deciding load is tried again
	for _, step := range sweep.Steps {
		loads[step.Load] = true
	}
	r.want(len(loads) <= 12 && *found.Load < 25 && *found.FirstFailing > *found.Load, "%+v", sweep)
	r.want(len(r.eventsOf(trace.EventStall)) > 0 || found.Finished && *found.FirstFailing < 1.1**found.Load, "%+v", sweep)
	r.want(*r.Criteria[0].Value == *found.Load && strings.Contains(r.printed, "load carries"), "%+v", r.Criteria)
}

func TestATrialOfARangeTriesItsLowestLoad(t *testing.T) {
	r := newBench(t).run(0, oneSlot("rate = { from = 0.001, to = 0.1 }")+criterion("load", "capacity", "min = 0.01"), "--trial")
	r.want(r.group("load/0.001").Attempts == 2 && *r.Trial.DurationS > 6000, "%+v", r.Trial)
}
