package driver

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"strings"
	"unicode/utf8"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

var speculationOptions = []llamaOption{
	{[]string{"--model-draft", "-md", "--spec-draft-model"}, "LLAMA_ARG_MODEL_DRAFT"},
	{[]string{"--hf-repo-draft", "-hfd", "-hfrd"}, "LLAMA_ARG_HFD_REPO"},
	{[]string{"--spec-type"}, "LLAMA_ARG_SPEC_TYPE"},
	{[]string{"--spec-default"}, ""},
}

func (l *llama) Speculation(ctx context.Context, running bool) string {
	for _, option := range speculationOptions {
		if value, given := l.option(option); given && value != "none" {
			return option.flags[0]
		}
	}
	var slots []struct{ Speculative bool }
	if running && l.client.JSON(ctx, "/slots"+l.router.Load().query(), nil, &slots) == nil && len(slots) > 0 && slots[0].Speculative {
		return "the server's own setting, which /slots shows"
	}
	return ""
}

// Render puts in the prefix that a server with no switch for its cache was sent, so that its answer can be scored.
func (l *llama) Render(ctx context.Context, call Call) (string, error) {
	call, err := call.withMissPrefix()
	if err != nil {
		return "", err
	}
	var reply struct{ Prompt string }
	err = l.client.JSON(ctx, "/apply-template", l.chatFields(call), &reply)
	if err == nil && reply.Prompt == "" {
		err = wire.Faultf(trace.ErrorInvalidBody, "/apply-template gave no prompt")
	}
	return reply.Prompt, explainMissingRoute("/apply-template", err)
}

// withModel names the model, which a router needs on every route.
func (l *llama) withModel(fields map[string]any) map[string]any {
	if name := l.RequestModel(); name != "" {
		fields["model"] = name
	}
	return fields
}

func (l *llama) Split(ctx context.Context, text string, start bool) ([]Token, error) {
	var reply struct {
		Tokens []struct {
			ID    int32
			Piece json.RawMessage // a text, or the bytes of part of a character
		}
	}
	question := l.withModel(map[string]any{"content": text, "add_special": start, "with_pieces": true})
	if err := l.client.JSON(ctx, "/tokenize", question, &reply); err != nil {
		return nil, explainMissingRoute("/tokenize", err)
	}
	tokens := make([]Token, len(reply.Tokens))
	for i, listed := range reply.Tokens {
		var part []byte
		if tokens[i].ID = listed.ID; json.Unmarshal(listed.Piece, &tokens[i].Text) != nil && json.Unmarshal(listed.Piece, &part) == nil {
			tokens[i].Text = string(part)
		}
	}
	return tokens, nil
}

// Predict generates one token. Which one does not matter to the probabilities, but it must be whole characters:
// for a part of one, b9222 answers 500 and b11669 leaves the probabilities out. A letter is forced in its place.
func (l *llama) Predict(ctx context.Context, prefix Prefix) (Prediction, error) {
	const letter = "a"
	force := prefix.Force
	switch {
	case force == nil:
		prediction, err := l.complete(ctx, prefix, nil)
		refusal, refused := errors.AsType[*wire.StatusError](err)
		if splitCharacter := errors.Is(err, ErrNoProbabilities) || refused && refusal.Code == http.StatusInternalServerError; !splitCharacter {
			return prediction, err
		}
	case force.ID != NoID && !strings.ContainsRune(force.Text, utf8.RuneError):
		return l.complete(ctx, prefix, force.ID)
	}
	return l.complete(ctx, prefix, letter)
}

// complete forces a token, by its id or its text, unless that is nil.
func (l *llama) complete(ctx context.Context, prefix Prefix, force any) (Prediction, error) {
	// The server's own defaults for the sampler must not move the choice away from the likeliest token.
	fields := l.withModel(map[string]any{
		"prompt": prefix.Text, "cache_prompt": !prefix.Fresh, "n_predict": 1, "n_probs": prefix.Top,
		"temperature": 0, "samplers": []string{"temperature"}, "ignore_eos": false, "post_sampling_probs": false,
		"response_fields": []string{"completion_probabilities", "tokens_evaluated", "stop_type"},
	})
	if len(prefix.IDs) > 0 {
		fields["prompt"] = prefix.IDs
	}
	if force != nil {
		fields["logit_bias"] = [][]any{{force, 1000}}
	}
	var reply struct {
		Probabilities []listedToken `json:"completion_probabilities"`
		PrefixTokens  int           `json:"tokens_evaluated"`
		StopType      string        `json:"stop_type"`
	}
	if err := l.client.JSON(ctx, "/completion", fields, &reply); err != nil {
		return Prediction{}, explainMissingRoute("/completion", err)
	}
	if len(reply.Probabilities) == 0 {
		return Prediction{}, ErrNoProbabilities
	}
	chosen := reply.Probabilities[0]
	top, err := chosen.top()
	if err != nil {
		return Prediction{}, err
	}
	prediction := Prediction{Top: top, Forced: math.NaN(), PrefixTokens: reply.PrefixTokens, Ends: force == nil && reply.StopType == "eos"}
	if token, err := chosen.token(); err == nil && prefix.Force != nil && token.ID == prefix.Force.ID {
		prediction.Forced = token.LogProb
	}
	return prediction, l.nameControlTokens(ctx, top)
}

// nameControlTokens gives tokens such as <|im_end|> their text, which llama-server lists as empty and Ollama does not.
func (l *llama) nameControlTokens(ctx context.Context, tokens []Token) error {
	for i, token := range tokens {
		if token.Text != "" {
			continue
		}
		text, known := l.controlTexts.Load(token.ID)
		if !known {
			var reply struct{ Content string }
			if err := l.client.JSON(ctx, "/detokenize", l.withModel(map[string]any{"tokens": []int32{token.ID}}), &reply); err != nil {
				return err
			}
			text, _ = l.controlTexts.LoadOrStore(token.ID, reply.Content)
		}
		tokens[i].Text = text.(string)
	}
	return nil
}
