package report

import (
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
)

func TestALeakThatThePlanAllowsIsStillShownAtTheEnd(t *testing.T) {
	const message = "product was still growing at the end"
	for code, shown := range map[string]bool{
		summary.CodeMemoryLeak: true, summary.CodeFileLeak: true, summary.CodeMayBeGarbage: true, "another_note": false,
	} {
		r := &run{Summary: &summary.Summary{
			Findings: []summary.Finding{{Code: code, Effect: summary.Note, Message: message}},
			Warnings: []summary.Warning{{Message: message}},
		}}
		if list := r.doubts(); (len(list) == 1 && strings.Contains(list[0].Text, message)) != shown {
			t.Errorf("%s: %+v", code, list)
		}
	}
}

func TestAPassWithNoGrowthIsNotShownAsUnmeasured(t *testing.T) {
	for result, want := range map[summary.Result]string{summary.Pass: "no growth", summary.Undecided: ""} {
		if got, _, _ := ValueAndLimit(summary.Criterion{Metric: "trend.hours_to_full", Min: new(24.0), Result: result}); got != want {
			t.Errorf("%s: the value is %q, want %q", result, got, want)
		}
	}
}
