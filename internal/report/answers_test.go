package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/report/reporttest"
	"edgesoak/trace"
)

// wronglyAnswered has 60 prompts that fail their checks, and quotes the word "private" wherever a run can.
func wronglyAnswered(t *testing.T) string {
	r := reporttest.New("wrong")
	r.Log = "slot 0: private text\n"
	r.Group(manifest.Group{Name: "B", AnswerChecks: true}, 62, func(i int) reporttest.Reply {
		return reporttest.Reply{TTFTMS: 50, TPOTMS: 5, Tokens: 4, Edit: func(q *trace.Request) {
			switch q.PromptID, q.Answer = fmt.Sprint(i+1), fmt.Sprintf("A private answer to %d.", i+1); i {
			case 60:
				q.Answer = strings.Repeat("private ", 20)
			case 61:
				q.Status, q.ErrorCode, q.Error = trace.StatusError, trace.ErrorInvalidBody, "an event is not a JSON object: private"
			default:
				q.AnswerPass, q.AnswerFaults = new(false), []string{"forbidden: private"}
			}
		}}
	})
	r.Event(trace.Event{Kind: trace.EventServerExit, Source: "main", Reason: "crash", Message: "it ended: private"})
	r.Event(trace.Event{Kind: trace.EventFailure, Group: "B", Reason: "warmup", Message: "HTTP 500: private"})
	r.Event(trace.Event{Kind: trace.EventWarning, Reason: "product_output", Message: `the first was "private"`})
	dir := r.Write(t)
	prompts := `{"messages": [{"role": "system", "content": "Be brief."}, {"role": "user", ` +
		`"content": [{"type": "text", "text": "A private chat?"}]}]}` + "\n" +
		strings.Repeat(`{"prompt": "A private <b>question</b>?"}`+"\n", 61)
	if err := os.WriteFile(filepath.Join(dir, "prompts.jsonl"), []byte(prompts), 0o644); err != nil {
		t.Fatal(err)
	}
	return dir
}

func written(t *testing.T, o Options, dir, format string) string {
	t.Helper()
	var out strings.Builder
	r, err := o.Read(dir, format)
	if err == nil {
		err = r.Write(&out, format, layout.Screen{})
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestThePageShowsWhatWasAskedAndAnswered(t *testing.T) {
	page := written(t, Options{}, wronglyAnswered(t), "html")
	for _, want := range []string{
		"Broken answers", "Prompts that failed their checks (20 of 60)", "A private chat?", "A private &lt;b&gt;question",
		"A <mark>private</mark> answer to 1.",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

func TestNoTextLeavesItOutOfEveryFormatAndKeepsTheVerdict(t *testing.T) {
	dir := wronglyAnswered(t)
	for _, format := range Formats {
		if with := written(t, Options{}, dir, format); !strings.Contains(with, "private") {
			t.Errorf("%s has no text to leave out", format)
		}
		if without := written(t, Options{NoText: true}, dir, format); strings.Contains(without, "private") {
			t.Errorf("%s holds text:\n%s", format, without)
		}
	}
	if s, _, err := (Options{NoText: true}).Summarize(dir); err != nil || s.Group("B").BrokenAnswers != 1 {
		t.Errorf("without its text, the broken answer is not counted: %v", err)
	}
}
