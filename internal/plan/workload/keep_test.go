package workload

import (
	"strings"
	"testing"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// longProse returns about 6 KiB with no loop in it.
func longProse() string {
	return strings.Repeat("Close the inlet valve, let the pressure out, and turn the cartridge to the left. ", 75)
}

func TestALongReplyIsJudgedToItsEnd(t *testing.T) {
	prose, garbage := longProse(), strings.Repeat("G", 60)
	reasoned := func(text string) trace.Request {
		return trace.Request{Status: trace.StatusError, ErrorCode: trace.ErrorEmpty, Texts: map[string]string{trace.ReasoningText: text}}
	}
	for name, c := range map[string]struct {
		row             trace.Request
		broken, looping bool
	}{
		"healthy":                {row: trace.Request{Answer: prose}},
		"a late breakdown":       {row: trace.Request{Answer: prose + garbage}, broken: true},
		"just past the start":    {row: trace.Request{Answer: prose[:startBytes] + garbage}, broken: true},
		"a late loop":            {row: trace.Request{Answer: prose + strings.Repeat("and again ", 400)}, looping: true},
		"a loop in the middle":   {row: trace.Request{Answer: prose + strings.Repeat("and again ", 9) + prose}, looping: true},
		"a loop from the start":  {row: trace.Request{Answer: strings.Repeat("的", 3000)}, broken: true},
		"a row ends the start":   {row: trace.Request{Answer: prose[:startBytes-30] + garbage[:30] + prose}},
		"healthy reasoning":      {row: reasoned(prose)},
		"in the reasoning":       {row: reasoned(prose + garbage), broken: true},
		"in a tool call":         {row: trace.Request{ToolCalls: []trace.ToolCall{{Name: "f", Arguments: prose + garbage}}}, broken: true},
		"in a call's name":       {row: trace.Request{ToolCalls: []trace.ToolCall{{Name: garbage}}}, broken: true},
		"before a call":          {row: trace.Request{Answer: garbage, ToolCalls: []trace.ToolCall{{Name: "f", Arguments: "{}"}}}, broken: true},
		"a healthy call":         {row: trace.Request{Answer: prose, ToolCalls: []trace.ToolCall{{Name: "f", Arguments: "{}"}}}},
		"a call after much text": {row: trace.Request{Answer: prose, ToolCalls: []trace.ToolCall{{Arguments: garbage}}}, broken: true},
	} {
		group, row := manifest.Group{Kind: manifest.KindChat, FixedLength: true}, c.row
		if row.Status == "" {
			row.Status = trace.StatusSuccess
		}
		sourceOf(t, "p", `{"prompt": "How?"}`, group).Client().Next().Finish(&row)
		kept := len(row.Answer) + len(row.AnswerEnd) + len(row.Texts[trace.ReasoningText])
		if r := metrics.FromRow(&row, &group); r.Broken != c.broken || r.Looping != c.looping || kept > startBytes+endBytes {
			t.Errorf("%s: broken %v, looping %v, and %d bytes kept", name, r.Broken, r.Looping, kept)
		}
	}
}

func TestSomeLongAnswersAreKeptWholeForScoring(t *testing.T) {
	client := sourceOf(t, "p", `{"prompt": "How?"}`, manifest.Group{Kind: manifest.KindChat, Via: manifest.ViaServer}).Client()
	prose, whole := longProse(), 0
	for i := range 440 {
		row := trace.Request{Status: trace.StatusSuccess, Answer: prose}
		if client.Next().Finish(&row); row.Answer == prose && !row.AnswerCut {
			whole++
		} else if i < 100 {
			t.Fatalf("answer %d was cut", i)
		}
	}
	if whole != 120 {
		t.Errorf("%d answers were kept whole", whole)
	}
}
