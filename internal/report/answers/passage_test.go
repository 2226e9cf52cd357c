package answers

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/answertext"
	"edgesoak/internal/format/promptfile"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

// shown writes a passage with its marks in angle brackets.
func shown(p layout.Passage) (text string) {
	for _, piece := range p.Pieces {
		if piece.Marked {
			piece.Text = "<" + piece.Text + ">"
		}
		text += piece.Text
	}
	return text
}

func TestWhatAnAnswerShows(t *testing.T) {
	filler := strings.Repeat("First read the meter, and write down what it says. ", 9)
	forbidden := []string{"missing: gloves", "forbidden: pour out"}
	for want, row := range map[string]trace.Request{
		`Tool call: lights {"on": true}`:     {ToolCalls: []trace.ToolCall{{Name: "lights", Arguments: `{"on": true}`}}},
		"it says. Then <Pour out> the acid.": {Answer: filler + "Then Pour out the acid.", AnswerFaults: forbidden},
		"[…] and <pour out> the acid [the record keeps no more]": {
			Answer: "Wait.", AnswerCut: true, AnswerExcerpt: "and pour out the acid", AnswerFaults: forbidden,
		},
		"[…] and so <&&&&": {Answer: "Wait.", AnswerCut: true, AnswerEnd: "and so " + strings.Repeat("&", 30)},
		"it says. <&&&&":   {Answer: filler + strings.Repeat("&", 30)},
		"Sure<GGGG":        {Answer: "Sure" + strings.Repeat("G", 50)},
		"↵↵↵↵us [cut at the token limit]": {Answer: "\n\n\n\nus", FinishReason: "length"},
	} {
		if got := shown(answerPassage("Answered", &row, room{head: 100})); !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

func TestTheReferenceShowsWhereTheDeviceDiffers(t *testing.T) {
	p, difference := referencePassage(&trace.Request{Texts: map[string]string{
		"reference_answer": "First read the hydrometer.", "worst_after": "First", "worst_reference": " read", "worst_server": " pour",
	}}, Page.answer)
	if shown(p) != "First< read> the hydrometer." || !strings.Contains(difference, `" pour"`) {
		t.Errorf("got %q and %q", shown(p), difference)
	}
}

func TestAPassageKeepsItsMarksAndWholeCharacters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, after := rapid.StringMatching(`[aé的]{0,300}`).Draw(t, "before"), rapid.StringMatching(`[aé的]{0,300}`).Draw(t, "after")
		size := room{rapid.IntRange(0, 200).Draw(t, "head"), rapid.IntRange(0, 200).Draw(t, "tail")}
		got := shown(passage("", before+"X"+after, []answertext.Span{{Start: len(before), End: len(before) + 1}}, size))
		if !strings.Contains(got, "<X>") || got != strings.ToValidUTF8(got, "") || len(got) > size.head+size.tail+2*markMargin+80 {
			t.Fatalf("got %q", got)
		}
	})
}

func TestWhatEachKindAskedOfALine(t *testing.T) {
	for _, c := range []struct {
		kind, line string
		turn       int
		want       string
	}{
		{"chat", `{"prompt": "Tea?", "input": "Other", "images": ["a.png", "b.png"]}`, 0, "Tea?\n(images: a.png, b.png)"},
		{"chat", `{"turns": ["Tea?", {"prompt": "Which?", "expect": ["green"]}]}`, 2, "Which?"},
		{"embedding", `{"prompt": "Tea?", "input": ["One", "Two"]}`, 0, "One\nTwo"},
		{"embedding", `{"prompt": "Tea?"}`, 0, "Tea?"},
		{"rerank", `{"query": "Tea?", "documents": ["One"]}`, 0, "Tea?\nOne"},
	} {
		var keys promptfile.Keys
		if err := json.Unmarshal([]byte(c.line), &keys); err != nil {
			t.Fatal(err)
		}
		request := metrics.FromRow(&trace.Request{ConversationTurn: c.turn}, &manifest.Group{Kind: c.kind})
		if got := askedIn(keys, request); got != c.want {
			t.Errorf("%s of %s: got %q", c.kind, c.line, got)
		}
	}
}
