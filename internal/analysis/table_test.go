package analysis

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
)

var update = flag.Bool("update", false, "rewrite the table in docs/findings.md")

func TestEveryFindingHasARuleAndARemedy(t *testing.T) {
	sentence := regexp.MustCompile(`^[A-Z].*\.$`)
	seen := map[string]bool{}
	for _, d := range detectorTable {
		if !sentence.MatchString(d.remedy) || d.when == "" {
			t.Errorf("%s has the rule %q and the remedy %q; the remedy must be a whole sentence", d.code, d.when, d.remedy)
		}
		if !slices.Contains([]summary.Effect{summary.Note, summary.BlocksPass, summary.ExcusesFailure, summary.Rejects}, d.effect) {
			t.Errorf("%s has the effect %q", d.code, d.effect)
		}
		// A lead may share its code with a warning.
		if key := fmt.Sprint(d.code, d.view == asLead); seen[key] {
			t.Errorf("%s has two rows", d.code)
		} else {
			seen[key] = true
		}
	}
}

// restsOn is written apart from the judge's own, from the metric table and the figure's path.
func restsOn(metric metrics.Metric, source metrics.Source) bool {
	path := metric.String()
	switch source {
	case everyFigure:
		return true
	case steadyState:
		return strings.HasPrefix(path, "steady.") || path == "max_ambient_c" || strings.HasPrefix(path, "drift.")
	case driftBaseline:
		return strings.HasPrefix(path, "drift.")
	case idleBaseline:
		return strings.Contains(path, "above_idle")
	}
	return slices.Contains(metric.Row.Evidence, source)
}

// Each row in turn is made to find something in a healthy record.
func TestAFindingTouchesJustTheCriteriaThatRestOnWhatItWeakens(t *testing.T) {
	t.Parallel()
	subjects, seen := passingSubjects(t), map[string]bool{}
	subjects = slices.DeleteFunc(subjects, func(s subject) bool {
		key := fmt.Sprint(s.metric.Row.Name, s.metric.Steady())
		again := seen[key]
		seen[key] = true
		return again || s.metric.Row.Name == "capacity"
	})
	run := fullRecord(t).read()
	a := run.analyser
	for _, d := range detectorTable {
		switch {
		case d.effect == summary.Note && d.weakens != nil && d.view != asLead:
			t.Errorf("%s weakens %v, and is only a note", d.code, d.weakens)
		case d.effect == summary.Note || d.effect == summary.Rejects || d.looks&^(atVerdict|atMissing) == 0:
			continue
		case d.weakens == nil:
			t.Errorf("%s does not say what it weakens", d.code)
		}
		d.find, d.suppose = func(*analyser, target) findings { return saw("provoked") }, nil
		a.detectors, a.findings = []detector{d}, nil
		a.detect(atRun | atGroup | atStretch)
		touched := 0
		for _, s := range subjects {
			criterion, untouched := manifest.Criterion{Metric: s.metric.String()}, summary.Pass
			if d.effect == summary.ExcusesFailure {
				criterion.Min, untouched = new(1e30), summary.Fail
			}
			c := a.judge(criterion, s.group.Name)
			rests := slices.ContainsFunc(d.weakens, func(source metrics.Source) bool { return restsOn(s.metric, source) })
			if rests {
				touched++
			}
			if rests && (c.Result != summary.Undecided || c.Findings[0].Code != d.code) || !rests && c.Result != untouched {
				t.Errorf("%s weakens %v, and %s %s is %s", d.code, d.weakens, s.group.Name, s.metric, c.Result)
				break
			}
		}
		if touched == 0 {
			t.Errorf("%s weakens %v, on which no figure rests", d.code, d.weakens)
		}
	}
}

// A code with no row would be a mere note, whatever it means.
func TestEveryWarningAndVoidThatARunRecordsHasARow(t *testing.T) {
	emitted := regexp.MustCompile(`(?:Event(?:Warning|Void), [^,\n]+, |\b[wW]arn\((?:[\w."]+, ` +
		`)?|Note\{|EventWarning, Reason: )"([a-z]+(?:_[a-z]+)+)"`)
	a, codes := &analyser{detectors: detectorTable}, 0
	for _, dir := range []string{"../run", "../plan", "../../sensors", "../../power", "../../inference", "../../trace"} {
		err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			for _, match := range emitted.FindAllSubmatch(source, -1) {
				if codes++; a.row(string(match[1])) == nil {
					t.Errorf("%s records %s, which has no row in the table of detectors", path, match[1])
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if codes < 20 {
		t.Errorf("only %d codes were found, so the pattern no longer fits the source", codes)
	}
}

// touches words the figures that rest on some evidence.
func touches(weakens evidence) string {
	var words []string
	for _, set := range []struct {
		word    string
		sources evidence
	}{{"speed", speed}, {"heat", heat}, {"power", meters}, {"the length of replies", replyLength}} {
		if !slices.ContainsFunc(set.sources, func(s metrics.Source) bool { return !slices.Contains(weakens, s) }) {
			words = append(words, set.word)
			weakens = filter(weakens, func(s metrics.Source) bool { return !slices.Contains(set.sources, s) })
		}
	}
	for _, source := range weakens {
		words = append(words, string(source))
	}
	return strings.Join(words, ", ")
}

func TestTheFindingsPageHasTheTableOfDetectors(t *testing.T) {
	const path, head = "../../docs/findings.md", "| Code | Effect | Weakens | When |\n|---|---|---|---|\n"
	table := head
	for _, effect := range []summary.Effect{summary.Rejects, summary.BlocksPass, summary.ExcusesFailure, summary.Note} {
		for _, d := range filter(detectorTable, func(d detector) bool { return d.effect == effect }) {
			if effect == summary.Rejects || effect == summary.Note {
				d.weakens = nil
			}
			table += fmt.Sprintf("| `%s` | `%s` | %s | %s |\n", d.code, d.effect, touches(d.weakens), d.when)
		}
	}
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	opening, _, _ := strings.Cut(string(page), head)
	if *update {
		if err := os.WriteFile(path, []byte(opening+table), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != opening+table {
		t.Error("docs/findings.md is out of date; run: go test ./internal/analysis -run TestTheFindingsPage -update")
	}
}
