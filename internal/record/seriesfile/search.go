package seriesfile

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/record/manifest"
)

// The files that a search leaves beside series.json. Both follow from the runs.
const (
	BestFile   = "best.site.toml"
	ReportFile = "report.html"
)

// Rules is the version of the rules by which this build decides a search.
const Rules = 2

// MaxCandidates bounds a search's grid.
const MaxCandidates = 10_000

// The stages of a search.
const (
	StageScreen  = "screen"  // the shortened plan
	StageConfirm = "confirm" // the whole plan
)

// Search is what a search was asked. Its candidates are every combination of
// the settings' values, numbered from 0 with the last setting changing fastest.
type Search struct {
	Group    string    `json:"group"`
	Metric   string    `json:"metric"`
	Maximize bool      `json:"maximize"`
	BudgetS  float64   `json:"budget_s,omitempty"`
	Vary     []Setting `json:"vary"`
	// Own is the candidate that equals the plan's own set-up. If none does, it is the number after the last.
	Own int `json:"own"`
	// AnswersUnchecked is the plan's answers = "unchecked".
	AnswersUnchecked bool                 `json:"answers_unchecked,omitempty"`
	Criteria         []manifest.Criterion `json:"criteria"`
	// Rules is the version of the rules by which the search was decided. The first release wrote none.
	Rules int `json:"rules,omitempty"`
	// Absent lists the model files that were missing when the search began. Any other that is missing has gone since.
	Absent []string `json:"absent,omitempty"`
	// Skipped lists the candidates that this board cannot run.
	Skipped []Skip `json:"skipped,omitempty"`
}

// Setting is a key of [search.vary] with its values, as they were written.
type Setting struct {
	Key    string `json:"key"`
	Values []any  `json:"values"`
	// Engine is set if the key begins with the name of an engine, as "ears.-t" does.
	Engine string `json:"engine,omitempty"`
	// Stage is "listen" or "speak" if the setting is that of a speech server.
	Stage string `json:"stage,omitempty"`
}

// Bare returns the setting without the name of its engine.
func (s Setting) Bare() Setting {
	if s.Engine != "" {
		s.Key, s.Engine = strings.TrimPrefix(s.Key, s.Engine+"."), ""
	}
	return s
}

// Skip says why some candidates cannot run.
type Skip struct {
	Candidates []int  `json:"candidates"`
	Reason     string `json:"reason"`
}

// Size is the number of candidates.
func (s *Search) Size() int {
	size := 1
	for _, setting := range s.Vary {
		size = min(size*len(setting.Values), MaxCandidates+1)
	}
	return size
}

// Levels gives a candidate's value of each setting, as an index.
func (s *Search) Levels(candidate int) []int {
	levels := make([]int, len(s.Vary))
	for i, setting := range slices.Backward(s.Vary) {
		levels[i], candidate = candidate%len(setting.Values), candidate/len(setting.Values)
	}
	return levels
}

// Settings gives a candidate's values by their keys.
func (s *Search) Settings(candidate int) map[string]any {
	settings := map[string]any{}
	for i, level := range s.Levels(candidate) {
		settings[s.Vary[i].Key] = s.Vary[i].Values[level]
	}
	return settings
}

// Label names a candidate, as in "q4_k_m, 4 threads, 15W".
func (s *Search) Label(candidate int) string {
	if candidate == s.Size() {
		return "the plan's own set-up"
	}
	var parts []string
	for i, level := range s.Levels(candidate) {
		parts = append(parts, s.Vary[i].Label(level))
	}
	return strings.Join(parts, ", ")
}

// Skip adds a candidate to those that cannot run.
func (s *Search) Skip(candidate int, reason string) {
	at := slices.IndexFunc(s.Skipped, func(skip Skip) bool { return skip.Reason == reason })
	if at < 0 {
		at, s.Skipped = len(s.Skipped), append(s.Skipped, Skip{Reason: reason})
	}
	s.Skipped[at].Candidates = append(s.Skipped[at].Candidates, candidate)
}

// WhySkipped is empty for a candidate that can run.
func (s *Search) WhySkipped(candidate int) string {
	for _, skip := range s.Skipped {
		if slices.Contains(skip.Candidates, candidate) {
			return skip.Reason
		}
	}
	return ""
}

// Label words one of the setting's values.
func (s Setting) Label(level int) string {
	value := s.Values[level]
	text := ValueText(value)
	switch {
	case s.Engine != "":
		return s.Engine + ": " + s.Bare().Label(level)
	case s.Key == "model":
		return s.modelNames()[level]
	case s.Key == "power_mode":
		return text
	case value == true:
		return s.Key
	case value == false:
		return "no " + s.Key
	case (s.Key == "-t" || s.Key == "--threads") && text == "1":
		return "1 thread"
	case s.Key == "-t" || s.Key == "--threads":
		return text + " threads"
	case strings.HasPrefix(s.Key, "env.") || strings.HasPrefix(s.Key, "options."):
		_, name, _ := strings.Cut(s.Key, ".")
		return name + "=" + text
	}
	return s.Key + " " + text
}

// modelNames leaves out the models' folders and endings, unless only those tell them apart.
func (s Setting) modelNames() []string {
	var short, full []string
	for _, value := range s.Values {
		text := ValueText(value)
		short, full = append(short, strings.TrimSuffix(path.Base(text), ".gguf")), append(full, text)
	}
	if len(slices.Compact(slices.Sorted(slices.Values(short)))) < len(short) {
		return full
	}
	return short
}

// ValueText writes a setting's value as it would stand on a command line.
func ValueText(value any) string {
	switch value := value.(type) {
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case []any:
		words := make([]string, len(value))
		for i, word := range value {
			words[i] = ValueText(word)
		}
		return strings.Join(words, " ")
	}
	return fmt.Sprint(value)
}

func (s *Search) check(runs []Run) error {
	if s == nil || len(s.Vary) == 0 || s.Size() < 1 || s.Size() > MaxCandidates || s.Own < 0 || s.Own > s.Size() {
		return errors.New("it does not say what was searched")
	}
	for _, run := range runs {
		screen := run.Stage == StageScreen && run.Round >= 1 && run.Round <= len(runs)
		confirm := run.Stage == StageConfirm && run.Round == 0
		if run.Candidate == nil || *run.Candidate < 0 || *run.Candidate > s.Own && *run.Candidate >= s.Size() || !screen && !confirm {
			return fmt.Errorf("run %s has no known candidate, stage or round", run.ID)
		}
	}
	return nil
}
