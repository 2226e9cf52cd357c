package derived

import (
	"reflect"
	"strings"
	"testing"
)

func TestScoresBelongToTheirRun(t *testing.T) {
	dir := t.TempDir()
	if scores, err := ReadScores(dir, "one"); scores.Answers != nil || err != nil {
		t.Fatalf("a run with no scores has %v, %v", scores, err)
	}
	written := Scores{RunID: "one", Answers: map[string]Score{"r1": {Tokens: 4, SurpriseSum: 0.5}}}
	if _, err := WriteScores(dir, written); err != nil {
		t.Fatal(err)
	}
	if scores, err := ReadScores(dir, "one"); err != nil || !reflect.DeepEqual(scores, written) {
		t.Errorf("read %+v, %v", scores, err)
	}
	if scores, err := ReadScores(dir, "two"); scores.Answers != nil || err == nil || !strings.Contains(err.Error(), "another run") {
		t.Errorf("another run read %+v, %v", scores, err)
	}
}

func FuzzParseScores(f *testing.F) {
	f.Add(`{"run_id": "one", "answers": {"r1": {"tokens": 4, "surprise_sum": 0.5}}}`)
	f.Add(`{"run_id": "one", "answers": {"r1": {"tokens": 0, "surprise_sum": -1}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		scores, _ := parseScores(strings.NewReader(text), "one")
		for _, score := range scores.Answers {
			if !(score.SurpriseSum/float64(score.Tokens) >= 0) {
				t.Errorf("%+v was accepted", score)
			}
		}
	})
}
