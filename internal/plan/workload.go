package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

const (
	maxDecisionBytes = 32 << 20 // Ardana's own limit for a body
	maxDecisionFiles = 1000
	maxWorkloadBytes = 64 << 20
	maxSystemBytes   = 256 << 10
)

// requestSettings is what a group takes from [workload] unless it says otherwise.
type requestSettings struct {
	maxTokens int
	fixed     bool
	order     string
	sampling  map[string]any
	timeout   time.Duration

	// named holds the keys that name input files, even if those have faults.
	named map[string]bool
}

func (l *loader) readWorkload(t *table) {
	prompts, decisions := t.text("prompts", ""), t.texts("decisions")
	referencePath := t.text("reference", "")
	columns := readColumns(t.table("columns"))
	if !t.has("prompts") {
		t.refuse("names the columns of a prompt file, and there is none; add prompts", "columns")
	}
	l.readSystem(t)
	l.workload = requestSettings{maxTokens: 128, timeout: 5 * time.Minute}.override(t)
	if l.workload.sampling == nil {
		l.workload.sampling = map[string]any{"temperature": int64(0)}
	}
	t.finish()
	l.workload.named = map[string]bool{"prompts": t.has("prompts") || t.misspelt, "decisions": len(decisions) > 0 || t.misspelt}
	l.workload.named["reference"] = t.has("reference") || t.misspelt
	l.plan.everyChat = manifest.Group{Kind: manifest.KindFidelity, MaxTokens: l.workload.maxTokens, Sampling: l.workload.sampling}
	if prompts != "" {
		l.readPrompts(t, prompts, columns)
	}
	if referencePath != "" {
		l.readReference(t, referencePath)
	}
	l.readDecisions(t, decisions)
}

func (l *loader) readSystem(t *table) {
	system := t.text("system", "")
	if len(system) > maxSystemBytes {
		t.fault("system", "system may hold at most %d KiB", maxSystemBytes>>10)
	}
	if path := t.text("system_file", ""); path != "" {
		t.refuse("cannot go with system_file; keep one of them", "system")
		if file := l.readWorkloadFile(t, "system_file", path, maxSystemBytes); file != nil {
			if system = strings.TrimSpace(file.Text); system == "" {
				t.fault("system_file", "system_file: %s is empty; write the system message in it", file.Path)
			}
			l.plan.Files["system.txt"] = file.Raw
		}
	}
	l.plan.Inputs.System, l.plan.Test.System = system, system
}

func (l *loader) readPrompts(t *table, path string, columns map[string]string) {
	file := l.readWorkloadFile(t, "prompts", path, workload.MaxPromptFileBytes)
	if file == nil {
		return
	}
	if l.makingClips {
		l.plan.MissingClips = workload.MissingClips(file, columns)
		return
	}
	prompts, faults := workload.ReadPrompts(file, columns)
	for _, fault := range faults {
		l.fault(place{file: file.Path, line: fault.Line}, "%s", fault.Message)
	}
	if prompts == nil {
		return
	}
	for _, doubt := range prompts.Doubts {
		l.warn(file.Path, doubt)
	}
	l.plan.Inputs.Prompts = prompts
	if len(prompts.Reading) > 0 {
		l.plan.Test.PromptReading = prompts.Reading
	}
	if len(columns) > 0 {
		l.plan.Test.PromptColumns = columns
	}
	l.plan.Test.Prompts, l.plan.Test.Images = new(identify(file)), prompts.Images()
	l.plan.Test.Attached = prompts.Attached()
	l.plan.Files["prompts"+prompts.Extension] = file.Raw
}

func (l *loader) warn(path string, doubt workload.Fault) {
	if warning := (Fault{path, doubt.Line, doubt.Message}); !slices.Contains(l.plan.Warnings, warning) {
		l.plan.Warnings = append(l.plan.Warnings, warning)
	}
}

func (l *loader) readDecisions(t *table, paths []string) {
	if len(paths) > maxDecisionFiles {
		t.fault("decisions", "decisions may list at most %d files", maxDecisionFiles)
		return
	}
	total := 0
	for _, path := range paths {
		file := l.readWorkloadFile(t, "decisions", path, maxDecisionBytes)
		if file == nil {
			continue
		}
		if total += len(file.Raw); total > maxWorkloadBytes {
			t.fault("decisions", "the decisions may hold at most %d MiB together", maxWorkloadBytes>>20)
			return
		}
		if fault := l.plan.Inputs.AddDecision(file); fault != nil {
			l.fault(place{file: file.Path, line: fault.Line}, "%s", fault.Message)
		}
		l.plan.Test.Decisions = append(l.plan.Test.Decisions, identify(file))
		l.keep("decision-", file.Path, ".json", file.Raw)
	}
}

// override reads the keys that [workload] and a group share.
func (w requestSettings) override(t *table) requestSettings {
	w.maxTokens = t.integer("max_tokens", w.maxTokens, 1, workload.MaxOutputTokens)
	if length := t.choice("length", "", "natural", "fixed"); length != "" {
		w.fixed = length == "fixed"
	}
	// The file's order is the empty one, so that it does not enter the test's id.
	if order := t.choice("order", "", "file", manifest.OrderSpread); order != "" {
		w.order = strings.TrimPrefix(order, "file")
	}
	if sampling := t.table("sampling"); sampling.present() {
		w.sampling = readSampling(sampling)
	}
	w.timeout = t.duration("timeout", w.timeout, time.Millisecond, 24*time.Hour)
	return w
}

func readSampling(t *table) map[string]any {
	fields := map[string]any{}
	for _, key := range t.keys() {
		if err := workload.CheckField(key, "sampling"); err != nil {
			t.fault(key, "%v", err)
		} else if word, isWord := t.fields[key].value.(string); key == "seed" && isWord {
			if word != "none" {
				t.fault(key, `seed must be a number, or "none" to leave it out of the requests`)
			}
		} else if slices.Contains([]string{"temperature", "top_k", "top_p", "min_p", "seed"}, key) {
			t.optionalNumber(key, -1, 1<<32)
		}
		fields[key] = t.orderedValue(key, t.fields[key])
	}
	return fields
}

func readSLO(t *table, slo manifest.SLO) manifest.SLO {
	for _, bound := range []struct {
		key string
		ms  **float64
	}{{"ttft", &slo.TTFTMS}, {"max_gap", &slo.MaxGapMS}, {"deadline", &slo.DeadlineMS}} {
		if n := t.get(bound.key); n != nil && n.value == "none" {
			*bound.ms = nil
		} else if d := t.duration(bound.key, 0, time.Microsecond, 24*time.Hour); d > 0 {
			*bound.ms = new(trace.Millis(d))
		}
	}
	t.finish()
	return slo
}

func (l *loader) readWorkloadFile(t *table, key, path string, limit int64) *usertext.File {
	// Messages name the file as it is reached from where the user stands.
	if strings.HasPrefix(path, "~/") || filepath.IsAbs(path) {
		path = t.absolute(key, path)
	} else {
		path = filepath.Join(l.shownDir, path)
	}
	l.notePrivate(path)
	file, err := l.readFile(path, limit)
	if err != nil {
		t.fault(key, "%s: %v", key, err)
	}
	return file
}

func identify(file *usertext.File) trace.File {
	sum := sha256.Sum256([]byte(file.Raw))
	return trace.File{Name: filepath.Base(file.Path), Bytes: int64(len(file.Raw)), SHA256: hex.EncodeToString(sum[:])}
}
