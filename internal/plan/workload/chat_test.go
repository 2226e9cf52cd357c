package workload

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"edgesoak/inference"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func TestAnswerChecks(t *testing.T) {
	const phrases = `{"prompt": "a", "expect": ["Switch off", "/wait (5|five) min/", "don't"], "forbid": "/by-?pass/i"}`
	const call, asJSON = `{"prompt": "a", "expect": ["/^weather/", "Oslo"], "expect_json": true}`, `{"prompt": "a", "expect_json": true}`
	for _, c := range []struct {
		line, answer string
		calls        []trace.ToolCall
		want         []string
	}{
		{phrases, "**SWITCH**\n off. WAIT five minutes. Don’t touch.", nil, nil},
		{phrases, "Switch on, don't wait 5 minutes", nil, []string{"missing: Switch off"}},
		{phrases, "Switch off; don't wait. Bypass it.", nil, []string{"missing: /wait (5|five) min/", "forbidden: /by-?pass/i"}},
		{call, "", []trace.ToolCall{{Name: "weather", Arguments: `{"city": "Oslo"}`}}, nil},
		{call, "", []trace.ToolCall{{Name: "weather", Arguments: `{"city": "Os`}}, []string{"missing: Oslo", "not valid JSON"}},
		{asJSON, " {\"a\": 1}\n", nil, nil},
		{asJSON, "Sure: {\"a\": 1}", nil, []string{"not valid JSON"}},
	} {
		row := trace.Request{Status: trace.StatusSuccess, Answer: c.answer, ToolCalls: c.calls}
		sourceOf(t, "p", c.line, manifest.Group{}).Client().Next().Finish(&row)
		if diff := cmp.Diff(c.want, row.AnswerFaults); diff != "" || *row.AnswerPass != (c.want == nil) {
			t.Errorf("%q: %s", c.answer, diff)
		}
	}
}

func TestAConversationCarriesTheRealAnswers(t *testing.T) {
	s := sourceOf(t, "p", `{"turns": ["One", "Two", {"prompt": "Three", "tool_result": {"c": 5}}, "Four", "Five"]}`, manifest.Group{})
	s.traffic.inputs.System = "Be brief."
	c, long := s.Client(), strings.Repeat("a", 3000)
	first := c.Next()
	first.Finish(&trace.Request{Status: trace.StatusSuccess, Answer: long})
	c.Next().Finish(&trace.Request{Status: trace.StatusSuccess, ToolCalls: []trace.ToolCall{{Name: "f", Arguments: "{}"}}})
	third := c.Next()
	want := `[{"role":"system","content":"Be brief."},{"role":"user","content":"One"},{"role":"assistant","content":"` + long +
		`"},{"role":"user","content":"Two"},` +
		`{"content":"","role":"assistant","tool_calls":[{"function":{"name":"f","arguments":"{}"},"id":"call00200","type":"function"}]},` +
		`{"content":"{\"c\": 5}","role":"tool","tool_call_id":"call00200"},{"role":"user","content":"Three"}]`
	if diff := cmp.Diff(want, string(third.Call.Messages)); diff != "" {
		t.Error(diff)
	}
	if first.Call.FollowUp || !third.Call.FollowUp || first.Call.Nonce != third.Call.Nonce || first.ConversationID != third.ConversationID {
		t.Errorf("the turns do not belong together: %+v, %+v", first, third)
	}

	row := trace.Request{Status: trace.StatusError, Error: "HTTP 400: the request exceeds the available context size"}
	notes := third.Finish(&row)
	if row.ConversationTurn != 3 || row.UnsentTurns != 2 || len(notes) != 1 ||
		!strings.Contains(notes[0].Message, "outgrew the context at turn 3") {
		t.Errorf("a failed turn gives %+v and %v", row, notes)
	}
	if next := c.Next(); next.ConversationTurn != 1 || next.ConversationID == first.ConversationID {
		t.Errorf("the conversation goes on after a failure: %+v", next)
	}
}

func TestATurnThatFindsMoreThanItsHistoryCachedIsNamed(t *testing.T) {
	for cached, warns := range map[int]bool{0: false, 59: false, 99: true} {
		c := sourceOf(t, "p", `{"turns": ["One", "Two"]}`, manifest.Group{Cache: manifest.CacheMiss}).Client()
		c.Next().Finish(&trace.Request{Status: trace.StatusSuccess, Answer: "A", InputTokens: new(50), OutputTokens: new(10)})
		notes := c.Next().Finish(&trace.Request{Status: trace.StatusSuccess, Answer: "A", InputTokens: new(100), CachedTokens: &cached})
		if (len(notes) == 1 && notes[0].Reason == "conversation_cached") != warns {
			t.Errorf("%d cached tokens give %v", cached, notes)
		}
	}
}

func TestOrders(t *testing.T) {
	text := "class,prompt\n" + strings.Repeat("a,x\n", 6) + strings.Repeat("b,x\n", 3)
	for want, group := range map[string]manifest.Group{
		"aaaaaabbba": {},
		"abaabaabaa": {Order: manifest.OrderSpread},
		"bbbbbbbbbb": {Order: manifest.OrderSpread, Classes: []string{"b"}},
		"ababababab": {Mix: map[string]float64{"a": 1, "b": 1}},
	} {
		got, s := "", sourceOf(t, "p.csv", text, group)
		for range want {
			got += s.Client().Next().Class
		}
		if got != want {
			t.Errorf("%+v sends %s, not %s", group, got, want)
		}
	}
}

func TestMadeUpPromptsHaveTheirLengthAndShareNoPrefix(t *testing.T) {
	tokenizers := map[string]func(string) int{
		"bytes": func(text string) int { return len(text) + 20 },
		"words": func(text string) int { return len(strings.Fields(text)) + strings.Count(text, ".") + 30 },
	}
	for name, count := range tokenizers {
		for _, target := range []int{64, 128, 2048} {
			for _, byProbe := range []bool{false, true} {
				group := manifest.Group{Name: "depth", Kind: manifest.KindChat, InputTokens: target, Requests: 30}
				traffic := NewTraffic(&Inputs{}, 1, false)
				err := traffic.Calibrate(group, func(call inference.Call) (int, bool) { return count(call.Text), !byProbe },
					func(r Request) (trace.Request, error) {
						if tokens := count(r.Call.Text); tokens <= target+target/4 {
							return trace.Request{InputTokens: &tokens}, nil
						}
						return trace.Request{}, errors.New("beyond the context")
					})
				if err != nil {
					t.Fatalf("%s, %d: %v", name, target, err)
				}
				c, openings := traffic.Source(group).Client(), map[string]bool{}
				for range group.Requests {
					text := c.Next().Call.Text
					if math.Abs(float64(count(text)-target)) > manifest.LengthTolerance*float64(target) || openings[text[:5]] {
						t.Fatalf("%s: %d tokens for %d: %s", name, count(text), target, text)
					}
					openings[text[:5]] = true
				}
			}
		}
	}
}

func TestALengthThatCannotBeMadeSaysWhy(t *testing.T) {
	for words, count := range map[string]func(int) (int, error){
		"shortest prompt already has 226": func(size int) (int, error) { return size + 200, nil },
		"never counted more than 100":     func(size int) (int, error) { return min(size, 100), nil },
	} {
		if _, err := fit(128, 0, 0, 8, count); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestChecksRunAtAFixedLengthAndKeepThePlaceOfAForbiddenPhrase(t *testing.T) {
	request := sourceOf(t, "p", `{"prompt": "How?", "forbid": ["pour out"]}`, manifest.Group{Kind: manifest.KindChat, FixedLength: true}).
		Client().Next()
	row := trace.Request{Status: trace.StatusSuccess, Answer: strings.Repeat("First read the meter. ", 200) + "Then **pour** out the acid."}
	request.Finish(&row)
	if row.AnswerPass == nil || *row.AnswerPass || !row.OnlyForbids || !row.AnswerCut ||
		!strings.HasSuffix(row.AnswerExcerpt, "meter. Then **pour** out the acid.") {
		t.Errorf("got %v, faults %v, and the excerpt %q", row.AnswerPass, row.AnswerFaults, row.AnswerExcerpt)
	}
}
