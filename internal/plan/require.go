package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// Require is what the set-up has to be before hours are spent on it. An empty
// field asks nothing.
type Require struct {
	Board, PowerMode, Governor string
	// These describe an engine.
	Backend, Quantization, ModelSHA256 string
}

func readRequire(t *table) Require {
	r := Require{
		Board:        t.text("board", ""),
		PowerMode:    t.text("power_mode", ""),
		Governor:     t.text("governor", ""),
		Backend:      t.text("backend", ""),
		Quantization: t.text("quantization", ""),
		ModelSHA256:  strings.ToLower(t.text("model_sha256", "")),
	}
	t.finish()
	if hash := r.ModelSHA256; hash != "" && (len(hash) < 12 || len(hash) > 64 || strings.Trim(hash, "0123456789abcdef") != "") {
		t.fault("model_sha256", "model_sha256 must be the first 12 to 64 hex digits that sha256sum prints")
	}
	return r
}

// UnmetByBoard says which requirements the board does not meet.
func (r Require) UnmetByBoard(board trace.Board) []string {
	var unmet []string
	names := slices.DeleteFunc([]string{board.Family, board.Module, board.Model}, func(name string) bool {
		return name == "" || name == trace.Unknown
	})
	if name := strings.Join(names, " "); !strings.Contains(usertext.Fold(name), usertext.Fold(r.Board)) {
		unmet = append(unmet, mismatch("board", r.Board, name))
	}
	unmet = appendUnequal(unmet, "power_mode", r.PowerMode, board.PowerMode)
	return appendUnequal(unmet, "governor", r.Governor, board.Governor)
}

// UnmetByEngines says which requirements the engines, by name, do not meet.
// They concern the plan's [engine], or else every engine that it has, but not the speech servers beside a model.
func (r Require) UnmetByEngines(engines map[string]trace.Engine) []string {
	if main, ok := engines[manifest.DefaultEngine]; ok || len(engines) == 0 {
		return r.unmetByEngine(main)
	}
	hasOther := slices.ContainsFunc(slices.Collect(maps.Values(engines)), func(e trace.Engine) bool { return onlyRequest[e.Kind] == "" })
	var unmet []string
	for _, name := range slices.Sorted(maps.Keys(engines)) {
		if onlyRequest[engines[name].Kind] == "" || !hasOther {
			unmet = append(unmet, r.unmetByEngine(engines[name])...)
		}
	}
	return unmet
}

func (r Require) unmetByEngine(engine trace.Engine) []string {
	var unmet []string
	// A backend can be several, as in "CUDA,BLAS".
	backends := strings.FieldsFunc(engine.Backend, func(r rune) bool { return r == ',' || r == '+' || r == ' ' })
	meets := func(name string) bool {
		// An Ollama that is attached to tells only that it uses a GPU.
		anyGPU := strings.EqualFold(r.Backend, "GPU") && !slices.Contains([]string{"CPU", "BLAS", trace.Unknown}, name)
		return anyGPU || strings.EqualFold(name, r.Backend)
	}
	if !slices.ContainsFunc(backends, meets) {
		unmet = appendUnequal(unmet, "backend", r.Backend, engine.Backend)
	}
	unmet = appendUnequal(unmet, "quantization", r.Quantization, engine.Quantization)
	if r.ModelSHA256 != "" && !slices.ContainsFunc(engine.Files,
		func(file trace.File) bool { return strings.HasPrefix(file.SHA256, r.ModelSHA256) }) {
		found := ""
		if len(engine.Files) > 0 {
			found = engine.Files[0].SHA256
		}
		unmet = append(unmet, mismatch("model_sha256", r.ModelSHA256, found))
	}
	return unmet
}

func appendUnequal(unmet []string, key, wanted, found string) []string {
	if wanted == "" || usertext.Fold(wanted) == usertext.Fold(found) {
		return unmet
	}
	return append(unmet, mismatch(key, wanted, found))
}

func mismatch(key, wanted, found string) string {
	if found == "" || found == trace.Unknown {
		return fmt.Sprintf("[require] asks for %s = %q, which cannot be found out here", key, wanted)
	}
	return fmt.Sprintf("[require] asks for %s = %q, but it is %q", key, wanted, found)
}
