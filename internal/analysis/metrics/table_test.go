package metrics

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
)

// numberPaths lists the path of every number below a type.
func numberPaths(path string, t reflect.Type) (paths []string) {
	switch t = elem(t); {
	case isNumber(t):
		return []string{path[1:]}
	case t.Kind() == reflect.Map:
		return numberPaths(path+"."+GroupTraits{}.keys(path[strings.LastIndexByte(path, '.')+1:])[0], t.Elem())
	case t.Kind() == reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			if key := metricName(field); key != "" {
				paths = append(paths, numberPaths(path+"."+key, field.Type)...)
			}
		}
	}
	return paths
}

func allRows() []*Figure {
	rows := OwnFigures()
	for i := range Table {
		rows = append(rows, &Table[i])
	}
	return rows
}

func allPaths() []string {
	paths := numberPaths("", reflect.TypeFor[summary.Group]())
	for _, row := range OwnFigures() {
		paths = append(paths, row.ownPaths()...)
	}
	return paths
}

func TestEveryKindIsWellDeclared(t *testing.T) {
	for _, kind := range Kinds {
		if kind.Noun == "" || !kind.Requests || len(kind.Numbers) > MaxNumbers || len(kind.Headline) == 0 {
			t.Errorf("%s needs a noun, Requests, a headline and at most %d numbers", kind.Name, MaxNumbers)
		}
		for _, path := range kind.Headline {
			if err := mustParse(t, path).Applies(GroupTraits{Kind: kind.Name, AnswerChecks: true}); err != nil {
				t.Errorf("the headline of %s: %v", kind.Name, err)
			}
		}
	}
}

func TestTheTableAndTheSummaryHoldTheSameFigures(t *testing.T) {
	reached := map[*Figure]bool{}
	for _, path := range allPaths() {
		m, err := Parse(path)
		if err != nil {
			t.Errorf(`%s has no row: add one, or tag the field metric:"-"`, path)
		}
		reached[m.Row] = true
	}
	for _, row := range allRows() {
		if !reached[row] {
			t.Errorf("%s is no field of the summary, or has two rows", row.Name)
		}
		if row.Label == "" || row.Meaning == "" || row.Advice == "" || len(row.Evidence) == 0 || row.Sample != nil && row.Timed == "" {
			t.Errorf("%s needs a label, a meaning, advice and evidence, and with a Sample also Timed", row.Name)
		}
	}
}

func TestTheManualListsTheFiguresOfTheTable(t *testing.T) {
	text, err := os.ReadFile("../../../docs/figures.md")
	if err != nil {
		t.Fatal(err)
	}
	quoted := regexp.MustCompile("`([^`\n]+)`")
	named := map[string]bool{anyName: true}
	for _, match := range quoted.FindAllStringSubmatch(string(text), -1) {
		for key := range strings.SplitSeq(match[1], ".") {
			named[key] = true
		}
	}
	for _, row := range allRows() {
		for key := range strings.SplitSeq(row.Name, ".") {
			if !named[key] {
				t.Errorf("the manual does not name %s of %s", key, row.Name)
			}
		}
	}
	// The tables that define figures are headed "Figure | Definition" or "Figure | From".
	paths := allPaths()
	for _, table := range regexp.MustCompile(`(?m)^\| Figure \| (Definition|From) .*\n(\|.*\n)+`).FindAllString(string(text), -1) {
		for line := range strings.Lines(table) {
			for _, match := range quoted.FindAllStringSubmatch(strings.Split(line, "|")[1], -1) {
				name := strings.TrimSuffix(strings.TrimSuffix(match[1], ".*"), ".N")
				if !slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path+".", name+".") }) {
					t.Errorf("the manual defines %s, which is no figure", match[1])
				}
			}
		}
	}
}

func TestAStatisticMayHaveItsOwnUnitAndDirection(t *testing.T) {
	for path, want := range map[string]struct {
		unit    Unit
		better  Direction
		meaning string
	}{
		"steady.tpot_ms.p50":            {Millis, Lower, "time per token, median, once steady"},
		"classes.long.ttft_ms.n":        {Count, Neither, "wait for the first answer text, number of samples"},
		"temperature_c.coverage":        {Share, Higher, "hottest zone of the chip, share of the window covered"},
		"meters.dc.decode.j_per_token":  {Joules, Lower, "energy per token after the first token"},
		"tool.decode_tokens_per_s.mean": {PerSecond, Higher, "the engine tool's own figure, mean"},
	} {
		if m := mustParse(t, path); m.Unit() != want.unit || m.Better() != want.better || m.Meaning() != want.meaning {
			t.Errorf("%s: %q, %v, %q", path, m.Unit(), m.Better(), m.Meaning())
		}
	}
}
