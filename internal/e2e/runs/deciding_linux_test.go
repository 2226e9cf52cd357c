package runs

import (
	"path/filepath"
	"strings"
	"testing"
)

const shortGroup = `
[[group]]
name = "B"
classes = ["short"]
requests = 6
[[criterion]]
group = "B"
metric = "tpot_ms.p50"
max = 5000
`

func TestTheVerdictQuotesTheServerThatDiedAndNotItsSuccessor(t *testing.T) {
	b := newBench(t)
	r := b.run(1, base("--sim-fault", "die,request=6,exit=134")+shortGroup)
	brief := b.edgesoak("report", r.dir, "--brief").Want(1, "A server died").Stdout
	if !strings.Contains(brief, "> CUDA error: out of memory (simulated)\n    Next: ") {
		t.Error(brief)
	}
}

func TestAFolderOfRunsIsABatchOrTheSideOfAGate(t *testing.T) {
	b := newBench(t)
	first := b.run(0, base()+shortGroup, "--out", "rack/one")
	b.write("site.toml", `name = "with a fan"`)
	described := strings.Replace(shortGroup, "requests", "description = 'One person asks'\nrequests", 1)
	second := b.run(0, base()+described, "--out", "rack/two", "--site", "site.toml")
	second.want(second.TestID == first.TestID && second.ConfigID == first.ConfigID, "a name or description entered an id")
	b.edgesoak("report", second.dir).Want(0, "with a fan", "B: One person asks")
	b.edgesoak("report", "rack").Want(0, "2 of 2 accepted")
	b.edgesoak("report", "rack", "--expect", "one,two", "--expect", "three").Want(3, "2 of 3 accepted, 1 missing")
	b.edgesoak("report", "rack/one").Want(0, "ACCEPTED", filepath.Base(first.dir))
	b.edgesoak("verify", "rack").Want(0, "rack/one", "rack/two")
	b.edgesoak("compare", "rack", "--rank", "B:tpot_ms.p50").Want(0, "Ranking")
	b.edgesoak("compare", "rack/one").Want(2, "only one")
	b.edgesoak("compare", "rack/one", "rack/two", "--gate", "10%").Want(3, "one run a side")

	b.run(1, base("--sim-fault", "refuse,request=6")+shortGroup, "--out", "rack/three")
	b.edgesoak("report", "rack", "--expect", "four").Want(1, "2 of 4 accepted, 1 rejected, 1 missing", "http 503")
	b.edgesoak("compare", "rack/one", "rack/three").Want(0)
	b.edgesoak("compare", "rack/one", "rack/three", "--gate", "10%", "--format", "junit").Want(1, "<failure")
}
