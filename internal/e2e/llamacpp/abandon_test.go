//go:build llama

package llamacpp

import "testing"

func TestAbandonedRequestsFailNothingAndTheServerLetsGo(t *testing.T) {
	f := newFolder(t)
	f.write("watched", "#!/bin/sh\nexec llama-server \"$@\"\n")
	f.write("prompts.jsonl", `{"id":"s","class":"short","prompt":"aa"}`+"\n"+`{"id":"l","class":"story","prompt":"bb","max_tokens":8000}`)
	o := f.run(watchedEngine + workload + `
[[group]]
name = "impatient"
classes = ["story"]
requests = 3
cancel = { share = 1, after = "300ms" }

[[group]]
name = "next"
classes = ["short"]
requests = 5

[[criterion]]
group = "next"
metric = "failure_rate"
max = 0
`).wantExit(0)
	g := o.group("impatient")
	if g.Abandoned != 3 || g.Cancelled != 0 || g.BusyAfterAbandonMS == nil || g.BusyAfterAbandonMS.N != 3 || o.summary.Verdict != "accepted" {
		t.Fatalf("%+v\n%s", g.Requests, o.stdout)
	}
	t.Logf("idle again after %+v ms", *g.BusyAfterAbandonMS)
}
