package runs

import (
	"testing"

	"edgesoak/trace"
)

func TestATimedGroupRecordsWhichTasksHaveACollector(t *testing.T) {
	r := newBench(t).run(0, base()+`
[[background]]
name = "go"
command = ["./server", "-m", "tiny.gguf", "--port", "0"]
[[background]]
name = "c"
command = ["sleep", "600"]
[[group]]
name = "B"
classes = ["short"]
duration = "2s"
background = ["go", "c"]`)
	found := r.eventsOf(trace.EventCollector)
	r.want(len(found) == 1 && found[0].Source == "background:go" && found[0].Reason == "go", "the collectors are %+v", found)
}
