//go:build llama

package llamacpp

import (
	"fmt"
	"slices"
	"testing"

	"edgesoak/trace"
)

func TestDecisionsAloneBesideAStreamAndPastTheLimit(t *testing.T) {
	f := newFolder(t)
	f.write("pump.json", `{"state": "The pump rattles.", "questions": {"fault": {"type": "noul", "instructions": "Is it broken?"}}}`)
	o := f.run(engineTable + fmt.Sprintf(`
[engines.decider]
kind = "ardana"
binary = [%q, "sim", "ardana"]
model = "decider:2b"
args = ["--sim-row", "20ms"]
env = { ARDANA_HOME = %q }

[workload]
prompts = "prompts.jsonl"
decisions = ["pump.json"]

[[group]]
name = "decisions"
engine = "decider"
requests = 10

[[group]]
name = "answer"
classes = ["short"]
max_tokens = 600
length = "fixed"
duration = "2s"
with = ["decisions"]

[[group]]
name = "sweep"
engine = "decider"
rate = [10, 200]
arrival = "constant"
duration = "1500ms"

[[criterion]]
group = "answer/decisions"
metric = "latency_ms.p50"
max = 60000

[[criterion]]
group = "sweep/10"
metric = "latency_ms.p50"
max = 60000
`, binary, f.path("ardana"))).wantExit(0)

	alone, beside, answer := o.group("decisions"), o.group("answer/decisions"), o.group("answer")
	if alone.LatencyMS.N != 10 || alone.SharedWith != nil || beside.LatencyMS.Min < 20 ||
		!slices.Equal(beside.SharedWith, []string{"answer"}) || answer.TTFTMS == nil {
		t.Errorf("alone %+v\nbeside %+v\nanswer %+v", alone, beside, answer)
	}
	duringAStream := func(decision trace.Request) bool {
		return slices.ContainsFunc(o.requestsOf("answer"), func(stream trace.Request) bool {
			return *stream.FirstContentMS < decision.DoneMS && decision.SentMS < *stream.LastContentMS
		})
	}
	if !slices.ContainsFunc(o.requestsOf("answer/decisions"), duringAStream) || slices.ContainsFunc(o.requestsOf("decisions"), duringAStream) {
		t.Error("the decisions did not overlap the streams in the one group, and only there")
	}
	if past := o.group("sweep/200"); past.Dropped == 0 || past.Started+past.Dropped != past.Scheduled || o.summary.Verdict != "accepted" {
		t.Errorf("%s with %d started and %d dropped at four times the limit", o.summary.Verdict, past.Started, past.Dropped)
	}
}
