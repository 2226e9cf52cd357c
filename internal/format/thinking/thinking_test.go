package thinking

import (
	"strings"
	"testing"
)

// follow delivers a text in pieces of a size. Each arrives at the offset of its last byte.
func follow(text string, size int) Answer {
	var f Follower
	for end := 0; end < len(text); {
		end = min(end+size, len(text))
		f.Add([]byte(text[:end]), float64(end-1))
	}
	return f.Answer([]byte(text))
}

func TestTheAnswerIsFoundHoweverTheTextIsSplit(t *testing.T) {
	for text, want := range map[string]Answer{
		"Blue.":                            {Text: "Blue."},
		"\n Blue.":                         {Text: "\n Blue."},
		"<think>Red?</think>\n\nBlue.":     {Text: "Blue.", Reasoning: Tags},
		"\n<think>\n\n</think>Blue.":       {Text: "Blue.", Reasoning: Tags},
		"[THINK]Red?[/THINK]Blue.":         {Text: "Blue.", Reasoning: Tags},
		"Red?\n</think>\nBlue.":            {Text: "Blue.", Reasoning: ClosingTag},
		"<think>a</think>Blue</think>.":    {Text: "Blue</think>.", Reasoning: Tags},
		"Blue tags: <think> and </think>.": {Text: "Blue tags: <think> and </think>."},
		"<think>Red? Or":                   {Reasoning: Tags},
		"\ufeff\u200bBlue.":                {Text: "\ufeff\u200bBlue."},
		"\ufeff<think>Red?</think>Blue.":   {Text: "Blue.", Reasoning: Tags},
		"\u200b<think>Red? Or":             {Reasoning: Tags},
		"<think>Red?</think>\u200b":        {Text: "\u200b", Reasoning: Tags},
		"\u2060\ufe0f\u3164\u3000\x00":     {Text: "\u2060\ufe0f\u3164\u3000\x00"},
		"<thi":                             {Reasoning: Tags},
		"<think>Red?</think>\n":            {Reasoning: Tags},
		"\n":                               {Text: "\n"},
	} {
		for size := 1; size <= len(text); size++ {
			if at := strings.Index(text, "Blue"); at >= 0 {
				want.Begun, want.BeganMS = true, float64(min(at/size*size+size, len(text))-1)
			}
			got := follow(text, size)
			if !got.Begun {
				got.BeganMS = 0
			}
			if got != want {
				t.Errorf("%q in pieces of %d gives %+v, want %+v", text, size, got, want)
			}
		}
	}
}

func TestOtherModelsMarkTheirReasoningInOtherWays(t *testing.T) {
	for _, reasoning := range []string{
		"<reasoning>Red?</reasoning>", "<|START_THINKING|>Red?<|END_THINKING|>", "<|begin_of_thought|>Red?<|end_of_thought|>",
		"<thinking>Red?</thinking>", "<thought>\nRed?\n</thought>\n", "<seed:think>Red?</seed:think>", "◁think▷Red?◁/think▷",
		"<|channel>thought\nRed?<channel|>", "<|channel|>analysis<|message|>Red?<|end|><|start|>assistant<|channel|>final<|message|>",
	} {
		want := Answer{Text: "Blue.", Begun: true, BeganMS: float64(len(reasoning)), Reasoning: Tags}
		if got := follow(reasoning+"Blue.", 1); got != want {
			t.Errorf("%q gives %+v", reasoning, got)
		}
		if cut, _, _ := strings.Cut(reasoning, "?"); follow(cut, 1).Begun {
			t.Errorf("%q is taken for an answer", cut)
		}
	}
}

func FuzzSplittingChangesNoAnswer(f *testing.F) {
	f.Add("<think>a</think> b", uint8(3))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		closings := 0
		for _, tag := range tags {
			closings += strings.Count(text, string(tag.closing))
		}
		if closings > 1 {
			t.Skip("one delivery with several closing tags is read in the order of the table")
		}
		if whole, split := follow(text, len(text)), follow(text, int(size)+1); whole.Text != split.Text || whole.Reasoning != split.Reasoning {
			t.Errorf("whole %+v, split %+v", whole, split)
		}
	})
}

func TestEachByteThatIsNoTextLeavesAMark(t *testing.T) {
	if got := new(Follower).Answer([]byte("é\xff\xfe\xff")).Text; got != "é\ufffd\ufffd\ufffd" {
		t.Errorf("got %q", got)
	}
}
