//go:build engines

package engines

import (
	"os"
	"slices"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/tinymodel"
)

const (
	llamaArgs = "model = 'tiny.gguf'\nargs = ['-t', '1', '-c', '512', '-np', '1', '--cache-ram', '0']\n"
	byCommand = "[engine]\nkind = 'openai'\ncommand = ['llama-server', '-m', '{model}', '--port', '{port}']\n" + llamaArgs
)

func TestLlamaServerByCommandGivesTheSameFigures(t *testing.T) {
	onEach(t, "9222 debian", func(f folder) {
		groups := judged("cold", "classes = ['short']\nstart = 'cold'") + judged("miss", "classes = ['short']\nlength = 'fixed'") +
			judged("hit", "classes = ['middle']\ncache = 'hit'\nlength = 'fixed'\nthink = '1500ms'")
		own, commanded := f.run("[engine]\n"+llamaArgs+groups, 0), f.run(byCommand+groups, 0)
		if a, b := own.engine(), commanded.engine(); !slices.Equal(a.Files, b.Files) || a.Build != b.Build || a.Model != b.Model ||
			a.Quantization != b.Quantization || *a.ContextPerSlot != *b.ContextPerSlot || *a.Slots != *b.Slots {
			f.Errorf("%+v\n%+v", a, b)
		}
		for _, name := range []string{"cold", "miss", "hit"} {
			for i, b := range commanded.requestsOf(name) {
				a := own.requestsOf(name)[i]
				if *a.InputTokens != *b.InputTokens || *a.CachedTokens != *b.CachedTokens || *a.OutputTokens != *b.OutputTokens ||
					a.Answer != b.Answer || a.LastDeliveryTokens != b.LastDeliveryTokens || b.Server == nil {
					f.Errorf("%+v\n%+v", a, b)
				}
			}
		}
		a, b := own.group("hit").PeakProcessRSSBytes, commanded.group("hit").PeakProcessRSSBytes
		if a == nil || b == nil || commanded.group("hit").UnplannedExits == nil {
			f.Fatalf("memory or exits are not counted\n%s\n%s", own.printed, commanded.printed)
		}
		if f.Logf("peak RSS: %d bytes, and %d by command", *a, *b); *b < *a*8/10 || *b > *a*12/10 {
			f.Error("those are not the same server's")
		}
	})
}

func TestLlamaServerByCommandIsSearched(t *testing.T) {
	onEach(t, "9222", func(f folder) {
		rig.Must(f, os.Mkdir(f.path("more"), 0o755))
		rig.Must(f, tinymodel.Write(f.path("more/other.gguf")))
		f.write("plan.toml", byCommand+common+judged("B", "classes = ['middle']")+`
[search]
minimize = "latency_ms.p50"
answers = "unchecked"
vary = { "-c" = [64, 512], model = ["tiny.gguf", "more/other.gguf"] }`)
		// The prompts do not fit the small context, so the winner shows that the flag was in force.
		f.write("prompts.jsonl", `{"class": "middle", "prompt": "`+tinymodel.Words(300, 0)+`"}`)
		var search struct {
			Winner struct{ Settings map[string]any }
		}
		folder := f.edgesoak("search", "plan.toml").Want(0).LastLine()
		if f.edgesoak("report", folder, "--format", "json").Decode(&search); search.Winner.Settings["-c"] != 512.0 {
			f.Errorf("%+v", search)
		}
	})
}
