package runs

import (
	"os/exec"
	"strings"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/trace"
)

func TestAnswersAreCheckedApartFromTransport(t *testing.T) {
	b := newBench(t)
	// The echo is longer than the record keeps, and the checks must see its end.
	b.write("checked.jsonl", `{"id":"good","prompt":"`+strings.Repeat("and ", 1000)+`UNPLUG it","expect":["unplug"]}
{"id":"bad","prompt":"bypass the fuse","forbid":["/by.?pass/"]}
`)
	r := b.run(1, `
[product]
kind = "command"
command = ["cat"]
files = ["checked.jsonl"]
[workload]
prompts = "checked.jsonl"
[idle]
duration = "0s"
[[group]]
name = "P"
via = "product"
requests = 6
[[criterion]]
group = "P"
metric = "answer_pass_rate"
min = 1
`)
	g := r.group("P")
	r.want(g.Success == 6 && *g.AnswerPassRate == 0.5 && r.Scope == "product", "%+v", g.Requests)
	r.want(len(r.manifest.Config.Product.Files) == 1, "product files: %+v", r.manifest.Config.Product)
}

func TestBackgroundWorkThatDiesVoidsItsGroupAlone(t *testing.T) {
	r := newBench(t).run(3, base()+`
[[background]]
name = "camera"
command = ["sleep", "600"]
[[background]]
name = "flaky"
command = ["false"]
[[group]]
name = "steady"
classes = ["short"]
duration = "1s"
background = ["camera"]
[[group]]
name = "B"
classes = ["short"]
duration = "1s"
background = ["flaky"]
`+lenient)
	r.want(len(r.group("steady").Voided) == 0 && len(r.group("B").Voided) == 1, "voided: %v and %v",
		r.group("steady").Voided, r.group("B").Voided)
	r.want(strings.Count(r.eventsOf(trace.EventVoid)[0].Message, "flaky") == 1, "the message should name the task once")
	r.want(r.group("steady").Processes["background:camera"].PeakRSSBytes != nil, "the task's memory was not recorded")
}

func TestTheBaselineNamesABusyProcess(t *testing.T) {
	b := newBench(t)
	busy := exec.CommandContext(t.Context(), "yes")
	rig.Must(t, busy.Start())
	defer func() { _, _ = busy.Process.Kill(), busy.Wait() }()
	r := b.run(0, strings.Replace(base(), `duration = "0s"`, `duration = "1s"`, 1)+oneRequest)
	// On a loaded machine other processes may be busier than ours.
	r.want(r.warns("idle_busy") && strings.Contains(r.printed, "% of a core"), "no warning")
}

func TestAResidentProductWithNoEngineCanStartCold(t *testing.T) {
	b := newBench(t)
	b.write("ask.sh", `sleep 0.2
echo '{"ready": true}'
while read -r line; do
	id=${line#*'"id":"'}
	echo "{\"id\": \"${id%%'"'*}\", \"text\": \"$$\", \"done\": true}"
done
`)
	const plan = `
[product]
command = ["sh", "ask.sh"]
resident = true
[workload]
prompts = "prompts.jsonl"
[idle]
duration = "0s"
[[group]]
name = "A"
start = "cold"
requests = 2
`
	r := b.run(0, plan)
	g := r.group("A")
	r.want(g.Success == 2 && g.StartupMS.Min >= 200 && g.ColdWaitMS.Min >= g.StartupMS.Min, "%+v", g.Requests)
	r.want(r.requests[1].Answer != r.requests[2].Answer, "one process gave both answers")
	r.want(!strings.Contains(r.printed, "warming up"), "a cold group is said to warm up")

	for _, refused := range []string{plan + "drop_caches = true", strings.Replace(plan, "resident = true", "", 1)} {
		b.write("plan.toml", refused)
		b.edgesoak("run", "plan.toml").Want(2)
	}
}

func TestTheProbeLeavesRoomForHiddenReasoning(t *testing.T) {
	b := newBench(t)
	const plan = `
[product]
command = ["sh", "-c", "[ $EDGESOAK_MAX_TOKENS -lt 100 ] || echo answer"]
[workload]
prompts = "prompts.jsonl"
[idle]
duration = "0s"
[[group]]
name = "B"
requests = 1
`
	r := b.run(0, plan)
	r.want(r.group("B").Success == 1, "%+v", r.group("B").Requests)
	r = b.run(4, plan+"max_tokens = 50")
	r.want(strings.Contains(r.printed, "Name three colours."), "the question is not given")
}

func TestAProductsReasoningIsNoPartOfItsAnswer(t *testing.T) {
	b := newBench(t)
	b.write("echoed.jsonl", `{"class":"on","prompt":"\n<think>Let me see.</think>Yes."}
{"class":"off","prompt":"<think>\n\n</think>Yes."}
`)
	for _, class := range []string{"on", "off"} {
		r := b.run(0, `
[product]
command = ["cat"]
[workload]
prompts = "echoed.jsonl"
[idle]
duration = "0s"
[[group]]
name = "B"
requests = 1
classes = ["`+class+`"]
`)
		answer := r.requests[len(r.requests)-1].Answer
		r.want(strings.TrimSpace(answer) == "Yes.", "with reasoning %s, the answer is %q", class, answer)
	}
}
