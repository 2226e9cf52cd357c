//go:build llama

package llamacpp

import (
	"strings"
	"testing"

	"edgesoak/internal/sim/tinymodel"
)

func TestTheGateFailsASlowerModel(t *testing.T) {
	f := newFolder(t)
	if err := tinymodel.WriteDeep(f.path("deep.gguf"), 100); err != nil {
		t.Fatal(err)
	}
	f.write("plan.toml", engineTable+workload+"[[group]]\nname = \"B\"\nclasses = [\"short\"]\nrequests = 8\n")
	f.write("deep.toml", "[engine]\nmodel = \"deep.gguf\"\n")
	for range 3 {
		f.start("run", "plan.toml", "--out", "baseline").wait().wantExit(0)
		f.start("run", "plan.toml", "--out", "new", "--site", "deep.toml").wait().wantExit(0)
	}
	gate := f.start("compare", "baseline", "new", "--gate", "10%").wait().wantExit(1)
	if t.Log(gate.stdout); !strings.Contains(gate.stdout, "GATE FAILED") || !strings.Contains(gate.stdout, "deep.gguf") {
		t.Error("it does not name the cause")
	}
	if o := f.start("compare", "baseline", "new").wait().wantExit(0); !strings.Contains(o.stdout, "tiny is ") {
		t.Errorf("the comparison does not say who leads:\n%s", o.stdout)
	}
}
