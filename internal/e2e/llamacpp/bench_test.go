//go:build llama

package llamacpp

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

const benchGroup = `
[[group]]
name = "engine"
tool = "llama-bench"
tool_args = ["-p", "64"]
max_tokens = 16
requests = 3

[[criterion]]
group = "engine"
metric = "tool.decode_tokens_per_s.mean"
min = %v
`

func TestLlamaBenchAloneNeverAcceptsAProduct(t *testing.T) {
	plan := strings.Replace(engineTable, `"-t", "1"`, `"-t", "1", "-ub", "128"`, 1) + fmt.Sprintf(benchGroup, 0.001)
	o := newFolder(t).run(plan).wantExit(0)
	if o.summary.Verdict != "measured" || o.summary.Scope != "engine" ||
		!strings.Contains(o.stdout, "engine measured; product experience unverified") {
		t.Errorf("%s, scope %s\n%s", o.summary.Verdict, o.summary.Scope, o.stdout)
	}
	group := o.group("engine")
	if group.TTFTMS != nil || group.TokensPerS != nil ||
		slices.ContainsFunc(o.summary.Warnings, func(w summary.Warning) bool { return w.Code == "tool_settings" }) {
		t.Errorf("%+v\n%+v", group, o.summary.Warnings)
	}

	run := slices.IndexFunc(o.events, func(e trace.Event) bool { return e.Kind == trace.EventToolRun })
	stopped := slices.IndexFunc(o.events, func(e trace.Event) bool { return e.Kind == trace.EventServerExit })
	if run < 0 || stopped < 0 || o.events[stopped].ElapsedMS > *group.StartMS {
		t.Fatalf("the tool did not run, or the server still did\n%s", o.stderr)
	}
	// llama-bench's own lines say what it ran with, and what it makes of its repeats.
	settings, tests := o.manifest.Config.Engines[manifest.DefaultEngine].Settings, 0
	for line := range strings.Lines(o.events[run].Labels["output"]) {
		var own struct {
			Generated int     `json:"n_gen"`
			Threads   int     `json:"n_threads"`
			UBatch    int     `json:"n_ubatch"`
			Flash     any     `json:"flash_attn"`
			Mean      float64 `json:"avg_ts"`
		}
		if json.Unmarshal([]byte(line), &own) != nil {
			continue
		}
		tests++
		ours := group.Tool[map[int]string{0: "prefill_tokens_per_s", 16: "decode_tokens_per_s"}[own.Generated]]
		if ours == nil || len(ours.Values) != 3 || math.Abs(ours.Mean/own.Mean-1) > 1e-4 {
			t.Errorf("got %+v, and llama-bench says %v", ours, own.Mean)
		}
		if flash := own.Flash == true || own.Flash == 1.0; own.Threads != 1 || own.UBatch != 128 ||
			flash != (settings["flash_attention"] == "enabled") {
			t.Errorf("llama-bench ran with %+v, and the server with %v", own, settings)
		}
	}
	if tests != 2 {
		t.Errorf("the record has %d lines of llama-bench, want 2", tests)
	}
}

func TestLlamaBenchCanRejectAnEngine(t *testing.T) {
	o := newFolder(t).run(engineTable + fmt.Sprintf(benchGroup, 1e12)).wantExit(1)
	if o.summary.Scope != "engine" || !strings.Contains(o.stdout, "product experience unverified") {
		t.Errorf("scope %s\n%s", o.summary.Scope, o.stdout)
	}
}
