package trusted

import (
	"fmt"
	"strings"
	"testing"

	"edgesoak/trace"
)

func TestABlankStartIsNoReasoning(t *testing.T) {
	for _, c := range []struct {
		answer, reasoning string
		contentMS         float64
		want              bool
	}{
		{"Yes", "", 1, false}, {"\nYes", "", 9, false}, {"\u200bYes", "", 9, false},
		{"Yes", "", 9, true}, {"Yes", "tags", 1, true}, {"\nYes", trace.ReasoningApart, 9, true},
	} {
		row := trace.Request{Answer: c.answer, Reasoning: c.reasoning, FirstTokenMS: new(1.0), FirstContentMS: &c.contentMS}
		if reasoned(&row) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestLongAnswersAreScoredWholeAndKeepTheirShare(t *testing.T) {
	sample, long := answerSample{}, strings.Repeat("word ", 1000)
	for i := range 1000 {
		row := trace.Request{ID: fmt.Sprint("short", i), Answer: "Yes"}
		if i%10 == 0 {
			row = trace.Request{ID: fmt.Sprint("whole", i), Answer: long}
		} else if i%10 < 8 {
			row = trace.Request{ID: fmt.Sprint("cut", i), Answer: long[:2048], AnswerCut: true}
		}
		sample.offer(&row)
	}
	counts := map[string]int{}
	for id := range sample.choose(100) {
		counts[strings.TrimRight(id, "0123456789")]++
	}
	if counts["cut"] > 0 || counts["whole"] < 70 || counts["short"] < 10 || counts["whole"]+counts["short"] != 100 {
		t.Errorf("chose %v", counts)
	}
}
