package chat

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"edgesoak/trace"
)

func TestReasoningInTagsIsTimedAsReasoningSentApart(t *testing.T) {
	line := func(text string) string { return `{"message":{"content":"` + text + `"},"done":false}` + "\n" }
	for name, texts := range map[string][]string{
		"whole tags":          {"<think>", "Red?", "</think>", `\n\n`, "Blue."},
		"split tags":          {`\u003cth`, "ink>Red?<", "/thi", "nk>", "Blue."},
		"opened by the model": {"Red", "?", `\n`, "</think>", "Blue."},
	} {
		var events, lines []string
		for _, text := range texts {
			events, lines = append(events, says(text)), append(lines, line(text))
		}
		var native trace.Request
		if err := ReadOllama(&script{paced(append(lines, `{"done":true,"done_reason":"stop"}`+"\n"), 99, 99), io.EOF}, &native); err != nil {
			t.Fatal(err)
		}
		for _, row := range []trace.Request{read(paced(append(events, finish("stop")), 99, 99), io.EOF), native} {
			if row.Error != "" || row.Answer != "Blue." || *row.FirstTokenMS != 10 || *row.FirstContentMS != 50 || row.Reasoning == "" {
				t.Errorf("%s: %+v", name, row)
			}
		}
	}
}

func TestReasoningIsKeptOnlyWhereNoAnswerFollows(t *testing.T) {
	for text, want := range map[string]string{`<think>\nGGG`: "GGG", "<think>GGG</think>": "GGG", "<think>Hm</think>Yes": "", "Yes": ""} {
		row := read([]piece{{[]byte(says(text)), 10}, {[]byte(finish("length")), 20}}, io.EOF)
		if got := row.Texts[trace.ReasoningText]; got != want {
			t.Errorf("%q: kept %q, want %q", text, got, want)
		}
	}
}

func TestRepliesThatOnlyLookLikeAnswers(t *testing.T) {
	const nothing, two = `,"usage":{"prompt_tokens":0,"completion_tokens":0}`, `,"usage":{"prompt_tokens":9,"completion_tokens":2}`
	for name, c := range map[string]struct {
		texts     [2]string
		end       string
		silenceMS float64
		want      trace.ErrorCode
	}{
		"an answer":                       {[2]string{`\n`, "Yes"}, finish("stop", two), 0, ""},
		"white space":                     {[2]string{`\n`, " "}, finish("stop", two), 0, trace.ErrorEmpty},
		"characters of no width":          {[2]string{`\ufeff`, "\u200b"}, finish("stop", two), 0, trace.ErrorEmpty},
		"reasoning that is cut short":     {[2]string{"<think>", "Hm"}, finish("length", two), 0, trace.ErrorEmpty},
		"a silent worker":                 {[2]string{"Yes", ","}, finish("stop", nothing), 300, trace.ErrorTruncated},
		"a server that never counts":      {[2]string{"Yes", "."}, finish("stop", nothing), 0, ""},
		"a late end, which has its count": {[2]string{"Yes", "."}, finish("stop", two), 300, ""},
	} {
		row := read([]piece{{[]byte(says(c.texts[0])), 10}, {[]byte(says(c.texts[1])), 20}, {[]byte(c.end), 30 + c.silenceMS}}, io.EOF)
		if row.ErrorCode != c.want {
			t.Errorf("%s: %q (%s), want %q", name, row.ErrorCode, row.Error, c.want)
		}
	}
}

func TestACharacterOfNoWidthIsNotTheFirstText(t *testing.T) {
	for first, wantMS := range map[string]float64{`\u200b`: 500, "\ufeff": 500, `\u200bY`: 10, "是": 10} {
		row := read([]piece{{[]byte(says(first)), 10}, {[]byte(says("es")), 500}, {[]byte(finish("stop")), 510}}, io.EOF)
		if *row.FirstTokenMS != 10 || *row.FirstContentMS != wantMS {
			t.Errorf("after %q the answer began at %v ms, want %v", first, *row.FirstContentMS, wantMS)
		}
	}
}

func TestCachedTokensAreReadUnderEachName(t *testing.T) {
	for fields, want := range map[string]int{
		`"prompt_cache_hit_tokens":80,"prompt_cache_miss_tokens":20`:               80,
		`"prompt_cache_hit_tokens":0,"prompt_cache_miss_tokens":100`:               0,
		`"prompt_cache_hit_tokens":80,"prompt_tokens_details":{"cached_tokens":0}`: 80,
		`"prompt_tokens_details":{"cached_tokens":80},"cached_tokens":null`:        80,
		`"cached_tokens":80`: 80,
	} {
		end := finish("stop", `,"usage":{"prompt_tokens":100,"completion_tokens":1,`+fields+`}`)
		row := read([]piece{{[]byte(says("Yes")), 10}, {[]byte(end), 20}}, io.EOF)
		if row.CachedTokens == nil || *row.CachedTokens != want || *row.InputTokens != 100 {
			t.Errorf("%s: %+v", fields, row)
		}
	}
}

func TestTheStartAndTheEndOfLongReasoningAreKept(t *testing.T) {
	var events []string
	var whole string
	for i := range 5000 {
		word := fmt.Sprint(i, " ")
		events, whole = append(events, `data: {"choices":[{"delta":{"reasoning_content":"`+word+`"}}]}`+"\n\n"), whole+word
	}
	kept := read(paced(append(events, finish("length")), 99, 99), io.EOF).Texts[trace.ReasoningText]
	if !strings.HasPrefix(kept, whole[:reasoningStart]) || !strings.HasSuffix(kept, whole[len(whole)-reasoningEnd:]) || len(kept) > 4096 {
		t.Errorf("kept %q", kept)
	}
}
