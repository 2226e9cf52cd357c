package driver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"

	"edgesoak/inference/internal/wire"
)

func (o *ollama) Speculation(context.Context, bool) string {
	const option = "draft_num_predict"
	if value, given := o.config.Options[option]; given && fmt.Sprint(value) != "0" {
		return option
	}
	return ""
}

func (o *ollama) Render(ctx context.Context, call Call) (string, error) {
	fields, err := o.host.chatFields(call)
	if err != nil {
		return "", err
	}
	fields = question(fields)
	fields["_debug_render_only"], fields["truncate"] = true, false
	var reply struct {
		Debug struct {
			Prompt string `json:"rendered_template"`
		} `json:"_debug_info"`
	}
	if err = o.config.Client.JSON(ctx, ollamaChatPath, fields, &reply); err == nil && reply.Debug.Prompt == "" {
		err = fmt.Errorf("%w: this version of Ollama does not show the prompt that it would run", ErrNoProbabilities)
	}
	return reply.Debug.Prompt, err
}

// Predict generates one token. Ollama leaves the probabilities out if that token ends the answer or is part of a
// character, and no token can be forced. So then a token is drawn at random, which leaves the probabilities as they are.
func (o *ollama) Predict(ctx context.Context, prefix Prefix) (Prediction, error) {
	const mostDraws = 16
	prediction, err := o.generate(ctx, prefix, map[string]any{"temperature": 0})
	ends := prediction.Ends
	for draw := 1; errors.Is(err, ErrNoProbabilities) && draw <= mostDraws; draw++ {
		prediction, err = o.generate(ctx, prefix, map[string]any{"temperature": 100, "top_k": 100 * draw, "top_p": 1, "min_p": 0, "seed": draw})
	}
	prediction.Ends = ends
	return prediction, err
}

// generate sets Ends even with ErrNoProbabilities.
func (o *ollama) generate(ctx context.Context, prefix Prefix, sampler map[string]any) (Prediction, error) {
	options := map[string]any{}
	maps.Copy(options, o.host.options)
	maps.Copy(options, map[string]any{
		"num_predict": 1, "stop": []string{}, "repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0,
	})
	maps.Copy(options, sampler)
	fields := o.host.fields()
	maps.Copy(fields, map[string]any{
		"prompt": prefix.Text, "raw": true, "stream": false, "truncate": false,
		"logprobs": true, "top_logprobs": prefix.Top, "options": options,
	})
	o.forbidShift(fields)
	var reply struct {
		LogProbs     []listedToken
		PrefixTokens int    `json:"prompt_eval_count"`
		DoneReason   string `json:"done_reason"`
	}
	err := o.config.Client.JSON(ctx, "/api/generate", fields, &reply)
	if refusal, refused := errors.AsType[*wire.StatusError](err); refused && strings.Contains(refusal.Message, "unsupported value") {
		err = ErrNotNumbers // its runner could not write NaN as JSON
	}
	prediction := Prediction{Forced: math.NaN(), PrefixTokens: reply.PrefixTokens, Ends: reply.DoneReason == "stop"}
	switch {
	case err != nil:
	case len(reply.LogProbs) == 0:
		err = ErrNoProbabilities
	default:
		prediction.Top, err = reply.LogProbs[0].top()
	}
	return prediction, err
}
