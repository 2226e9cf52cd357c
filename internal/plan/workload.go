package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"edgesoak/internal/format/systemone"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

const (
	maxPromptFileBytes = 16 << 20
	maxDecisionBytes   = 32 << 20 // Ardana's own limit for a body
	maxDecisionFiles   = 1000
	maxWorkloadBytes   = 64 << 20
	maxOutputTokens    = 1 << 20
)

// Decision is one request body for a decision server.
type Decision struct {
	ID   string // the file's name without its ending
	Body []byte

	model string // the one that the body names, if any
	path  string
}

// workload is what a group takes from [workload] unless it says otherwise.
type workload struct {
	maxTokens int
	fixed     bool
	sampling  map[string]any
	timeout   time.Duration

	// These are set when the plan names the files, even if they have faults.
	hasPrompts, hasDecisions bool
}

func (l *loader) readWorkload(t *table) {
	prompts, decisions := t.text("prompts", ""), t.texts("decisions")
	l.workload = workload{maxTokens: 128, timeout: 5 * time.Minute}.override(t)
	if l.workload.sampling == nil {
		l.workload.sampling = map[string]any{"temperature": int64(0)}
	}
	t.finish()
	l.workload.hasPrompts = t.has("prompts") || t.misspelt
	l.workload.hasDecisions = len(decisions) > 0 || t.misspelt

	if prompts != "" {
		if file := l.readWorkloadFile(t, "prompts", prompts, maxPromptFileBytes); file != nil {
			l.plan.Prompts = l.parsePrompts(file)
			l.classes = classesOf(l.plan.Prompts)
			l.plan.Test.Prompts = new(identify(file))
			l.plan.Files["prompts.jsonl"] = file.Raw
		}
	}
	if len(decisions) > maxDecisionFiles {
		t.fault("decisions", "decisions may list at most %d files", maxDecisionFiles)
		return
	}
	total := 0
	for _, path := range decisions {
		if file := l.readWorkloadFile(t, "decisions", path, maxDecisionBytes); file != nil {
			if total += len(file.Raw); total > maxWorkloadBytes {
				t.fault("decisions", "the decisions may hold at most %d MiB together", maxWorkloadBytes>>20)
				return
			}
			l.addDecision(file)
		}
	}
}

// override reads the keys that [workload] and a group share.
func (w workload) override(t *table) workload {
	w.maxTokens = t.integer("max_tokens", w.maxTokens, 1, maxOutputTokens)
	if length := t.choice("length", "", "natural", "fixed"); length != "" {
		w.fixed = length == "fixed"
	}
	if sampling := t.table("sampling"); sampling.present() {
		w.sampling = readSampling(sampling)
	}
	w.timeout = t.duration("timeout", w.timeout, time.Millisecond, 24*time.Hour)
	return w
}

// ownedFields are the parts of a request that the measurement depends on, with
// the plan key that sets each.
var ownedFields = map[string]string{
	"max_tokens": "max_tokens", "max_completion_tokens": "max_tokens", "n_predict": "max_tokens", "num_predict": "max_tokens",
	"ignore_eos": "length", "cache_prompt": "cache", "model": "the engine's model", "messages": "prompts", "prompt": "prompts",
	"stream": "", "stream_options": "", "n": "", "timings_per_token": "", "return_progress": "", "id_slot": "",
}

// samplingNames are the common ones. Servers ignore a name that they do not
// know, so a near miss of these is refused; any other name is passed on.
var samplingNames = []string{
	"temperature", "top_k", "top_p", "min_p", "top_a", "typical_p", "top_n_sigma", "tfs_z", "seed", "stop", "stop_token_ids", "samplers",
	"repeat_penalty", "repetition_penalty", "repeat_last_n", "presence_penalty", "frequency_penalty", "length_penalty",
	"mirostat", "mirostat_tau", "mirostat_eta", "logit_bias", "grammar", "grammar_lazy", "json_schema", "response_format",
	"min_keep", "min_tokens", "n_keep", "logprobs", "top_logprobs", "tools", "tool_choice", "parallel_tool_calls",
	"chat_template", "chat_template_kwargs", "reasoning_format", "reasoning_effort", "reasoning_budget",
}

func readSampling(t *table) map[string]any {
	for _, key := range t.keys() {
		setBy, owned := ownedFields[key]
		nearest := usertext.Nearest(key, samplingNames)
		switch {
		case owned && setBy == "":
			t.fault(key, "%s cannot be set, because the timings depend on it", key)
		case owned:
			t.fault(key, "%s is set through %s, outside sampling", key, setBy)
		case nearest != "" && nearest != key && len(key) <= len(nearest)+2:
			t.fault(key, "a server would ignore the unknown name %q; did you mean %q?", key, nearest)
		case slices.Contains([]string{"temperature", "top_k", "top_p", "min_p", "seed"}, key):
			t.optionalNumber(key, -1, 1<<32)
		}
	}
	return t.free()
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
	file, err := l.readFile(path, limit)
	if err != nil {
		t.fault(key, "%s: %v", key, err)
	}
	return file
}

func identify(file *usertext.File) trace.File {
	sum := sha256.Sum256(file.Raw)
	return trace.File{Name: filepath.Base(file.Path), Bytes: int64(len(file.Raw)), SHA256: hex.EncodeToString(sum[:])}
}

func (l *loader) addDecision(file *usertext.File) {
	// JSON on the wire is UTF-8 with no mark, so only a file saved otherwise is converted.
	body := file.Raw
	if !utf8.Valid(body) || !json.Valid(body) {
		body = []byte(file.Text)
	}
	at := place{file: file.Path, line: 1}
	if line, problem := jsonFault(file.Text); problem != "" {
		at.line = line
		l.fault(at, "%s", problem)
		return
	}
	request, fault := systemone.ParseRequest(body)
	switch {
	case fault != nil:
		if id := fault.Question(); id != "" {
			quoted, _ := json.Marshal(id) // text always encodes
			from := max(strings.Index(file.Text, `"questions"`), 0)
			at.line = usertext.LineAt(file.Text, from+strings.Index(file.Text[from:], string(quoted)))
		}
		l.fault(at, "this is not a decision request: %v", fault)
		return
	case len(request.Questions) == 0:
		l.fault(at, "the request asks no question, so there would be no decision to time")
	}
	id := strings.TrimSuffix(filepath.Base(file.Path), filepath.Ext(file.Path))
	if slices.ContainsFunc(l.plan.Decisions, func(d Decision) bool { return d.ID == id }) {
		l.fault(at, "another decision file is also named %q, and requests are recorded by that name; rename one", id)
	}
	l.plan.Decisions = append(l.plan.Decisions, Decision{ID: id, Body: body, model: request.Model, path: file.Path})
	l.plan.Test.Decisions = append(l.plan.Test.Decisions, identify(file))
	l.keep("decision-", file.Path, ".json", file.Raw)
}
