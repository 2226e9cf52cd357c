package doctor

import (
	"errors"
	"testing"

	"edgesoak/internal/plan"
	"edgesoak/internal/sim/boardtest"
)

func TestAPlanThatWasSavedFirstGetsTheStarterPrompts(t *testing.T) {
	const own = "[workload]\nprompts = 'prompts.jsonl'\n"
	root, dir := boardtest.Tree(t, "pi5"), t.TempDir()
	boardtest.Write(t, dir, PlanFile, own)
	for _, written := range []int{1, 0} {
		if done, err := Draft(root, plan.KindLlamaCpp, dir); len(done) != written || !errors.Is(err, ErrPlanExists) {
			t.Errorf("got %q and %v, want %d files written", done, err, written)
		}
	}
	if files := contents(t, dir); files[PlanFile] != own || files["prompts.jsonl"] != string(plan.StarterPrompts()) {
		t.Errorf("the folder holds %.200v", files)
	}
}
