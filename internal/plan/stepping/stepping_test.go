package stepping

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"edgesoak/inference"
	"edgesoak/internal/record/reference"
)

// model says its script, token by token, after the prompt "Q:". It splits a text by the longest match, as real tokenizers roughly do.
type model struct {
	script   []string
	template string
	// noIDs makes it like Ollama. wrongAt is the position at which it prefers another token, or 0.
	noIDs   bool
	wrongAt int
	fault   error
	steps   int
}

var vocabulary = []string{"<end>", "Q", ":", " one", " two", "\n\n", "\n", "\xe4\xbd", "\xa0", " wrong", " unlisted"}

func newModel(script ...string) *model {
	return &model{script: append(script, "<end>"), template: "Q:"}
}

func (m *model) Render(context.Context, inference.Call) (string, error) { return m.template, nil }

func split(text string) (tokens []inference.Token) {
	for text != "" {
		id := slices.IndexFunc(vocabulary, func(piece string) bool { return strings.HasPrefix(text, piece) })
		tokens, text = append(tokens, inference.Token{ID: int32(id), Text: vocabulary[id]}), text[len(vocabulary[id]):]
	}
	return tokens
}

func (m *model) Split(_ context.Context, text string, _ bool) ([]inference.Token, error) {
	if m.noIDs {
		return nil, errors.ErrUnsupported
	}
	return split(text), nil
}

func (m *model) Predict(_ context.Context, prefix inference.Prefix) (inference.Prediction, error) {
	m.steps++
	length := len(prefix.IDs)
	if length == 0 {
		length = len(split(prefix.Text))
	}
	position := min(length-len("Q:"), len(m.script)-1)
	texts := []string{m.script[position], " wrong"}
	if position == m.wrongAt && position > 0 {
		slices.Reverse(texts)
	}
	p := inference.Prediction{PrefixTokens: length, Forced: math.NaN(), Ends: texts[0] == "<end>"}
	for rank := range prefix.Top {
		token := inference.Token{ID: int32(100 + rank), Text: fmt.Sprint(" other", rank), LogProb: math.Log(0.01)}
		if rank < len(texts) {
			token = inference.Token{
				ID: int32(slices.Index(vocabulary, texts[rank])), Text: texts[rank], LogProb: math.Log([]float64{0.6, 0.2}[rank]),
			}
		}
		if m.noIDs {
			token.ID, token.Text = reference.NoID, strings.ToValidUTF8(token.Text, "\ufffd")
		}
		p.Top = append(p.Top, token)
	}
	if prefix.Force != nil && !m.noIDs {
		p.Forced = -9
	}
	return p, m.fault
}

func record(t *testing.T, m *model, maxTokens int) *reference.Answer {
	t.Helper()
	answer, err := Record(t.Context(), m, inference.Call{Chat: inference.Chat{MaxTokens: maxTokens}})
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func compare(t *testing.T, m *model, answer *reference.Answer) Tally {
	t.Helper()
	tally, err := Compare(t.Context(), m, answer, Options{Positions: 99})
	if err != nil {
		t.Fatal(err)
	}
	return tally
}

func TestARecordEndsAtTheEndTokenOrTheLimit(t *testing.T) {
	if answer := record(t, newModel(" one", " two"), 9); !answer.Ended || len(answer.Positions) != 3 || answer.Text(9) != " one two" {
		t.Errorf("with room: %+v", answer)
	}
	if answer := record(t, newModel(" one", " two"), 2); answer.Ended || answer.Text(9) != " one two" {
		t.Errorf("at the limit: %+v", answer)
	}
}

func TestEachKindOfServerIsHeldAgainstEachKindOfReference(t *testing.T) {
	for _, referenceLacksIDs := range []bool{false, true} {
		for _, serverLacksIDs := range []bool{false, true} {
			trusted, server := newModel(" one", " two", " one"), newModel(" one", " two", " one")
			trusted.noIDs, server.noIDs, server.wrongAt = referenceLacksIDs, serverLacksIDs, 1
			tally := compare(t, server, record(t, trusted, 9))
			// Only the swap of 0.6 and 0.2 adds to the divergence.
			if tally.Positions != 4 || tally.SameTop != 3 || math.Abs(tally.KLSum-0.4*math.Log(3)) > 1e-4 || server.steps != 4 {
				t.Errorf("%v, %v: %+v in %d steps", referenceLacksIDs, serverLacksIDs, tally, server.steps)
			}
			if worst := tally.Worst; worst == nil || worst.Position != 1 || worst.Reference != " two" || worst.Server != " wrong" {
				t.Errorf("the worst position is %+v", worst)
			}
		}
	}
}

func TestATextServerIsNotBlamedForWhatTextCannotSay(t *testing.T) {
	for name, c := range map[string]struct {
		script           []string
		compared, stored int
	}{
		"a character of two tokens":       {[]string{" one", "\xe4\xbd", "\xa0", " two"}, 3, 1},
		"two tokens that are read as one": {[]string{" one", "\n", "\n", " two"}, 3, 3},
	} {
		answer, server := record(t, newModel(c.script...), 9), newModel(c.script...)
		if tally := compare(t, server, answer); tally.Positions != 5 || tally.SameTop != 5 {
			t.Errorf("%s, with ids: %+v", name, tally)
		}
		server.noIDs = true
		if tally := compare(t, server, answer); tally.Positions != c.compared || tally.SameTop != c.compared || tally.KLSum > 1e-9 {
			t.Errorf("%s, without ids: %+v", name, tally)
		}
		if got := len(record(t, server, 9).Positions); got != c.stored {
			t.Errorf("%s: a reference without ids has %d positions, want %d", name, got, c.stored)
		}
	}
}

func TestSurprise(t *testing.T) {
	for written, want := range map[string]float64{" one two": 0, " one wrong": math.Log(3), " unlisted two": 9 + math.Log(0.6)} {
		tokens, sum, err := Surprise(t.Context(), newModel(" one", " two"), inference.Call{}, written)
		if tokens != 2 || math.Abs(sum-want) > 1e-4 || err != nil {
			t.Errorf("%q: %v over %d tokens, %v; want %v over 2", written, sum, tokens, err, want)
		}
	}
}

func TestWhatCannotBeComparedIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*model, *reference.Answer)
		says   string
	}{
		"nothing":              {func(*model, *reference.Answer) {}, ""},
		"a template":           {func(m *model, _ *reference.Answer) { m.template = "Q: one" }, `writes "Q: one" where the reference has "Q:"`},
		"other ids":            {func(_ *model, a *reference.Answer) { a.Tokenized = "other" }, "another tokenizer"},
		"a count, without ids": {func(m *model, a *reference.Answer) { m.noIDs, a.PromptTokens = true, 3 }, "another tokenizer"},
		"no probabilities":     {func(m *model, _ *reference.Answer) { m.fault = inference.ErrNoProbabilities }, "edgesoak score"},
		"NaN, which is judged": {func(m *model, _ *reference.Answer) { m.fault = inference.ErrNotNumbers }, ""},
	} {
		m := newModel(" one")
		answer := record(t, m, 9)
		c.change(m, answer)
		err := errors.Join(CheckPrompt(t.Context(), m, inference.Call{}, answer), CheckFirstStep(t.Context(), m, answer))
		if (err == nil) != (c.says == "") || err != nil && !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v, want %q", name, err, c.says)
		}
	}
}

func TestTheDateInATemplateMayDiffer(t *testing.T) {
	for _, days := range [][2]string{{"26 Jul 2024", "3 Aug 2025"}, {"2024-07-26", "2025-08-03"}, {"July 26, 2024", "August 3, 2025"}} {
		m := &model{template: "Today: " + days[0] + "\nHi", noIDs: true}
		if err := CheckPrompt(t.Context(), m, inference.Call{}, &reference.Answer{Prompt: "Today: " + days[1] + "\nHi"}); err != nil {
			t.Error(err)
		}
	}
}
