package llama

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math"
	"net/http"
	"slices"
	"strings"
)

// The simulated model expects its own chat answer, token by token, and a fixed list of other words after that.
const otherWords = "the a of to in is for with not you that this be or at by as can has was we so if"

// What real SmolLM2 loses to a 4-bit KV cache and to another micro-batch size, as shares of its top tokens.
const (
	damageOfSmallCache = 0.09
	damageOfBatching   = 0.01
)

// piece is a token with its text.
type piece struct {
	ID   int32  `json:"id"`
	Text string `json:"piece"`
}

// split is [tokenize] with each token's text.
func split(text string, addSpecial bool) (pieces []piece) {
	ids := tokenize(text, addSpecial)
	if addSpecial {
		pieces, ids = append(pieces, piece{ID: ids[0]}), ids[1:]
	}
	for _, special := range specialTokens {
		text = strings.ReplaceAll(text, special, " \x00 ")
	}
	for word := range strings.FieldsSeq(text) {
		for space := " "; word != ""; word, space = word[min(wordBytes, len(word)):], "" {
			pieces, ids = append(pieces, piece{ids[0], space + word[:min(wordBytes, len(word))]}), ids[1:]
		}
	}
	return pieces
}

// promptOf cuts token ids after the words with which the template opens the answer.
func promptOf(ids []int32) []int32 {
	opening := tokenize(applyTemplate(nil), false)
	for end := len(ids); end >= len(opening); end-- {
		if slices.Equal(ids[end-len(opening):end], opening) {
			return ids[:end]
		}
	}
	return ids
}

func checksum(parts ...any) uint32 { return crc32.ChecksumIEEE(fmt.Append(nil, parts...)) }

// tokenizeAndKeep keeps a prompt's text, which its ids do not give back, for the steps that follow.
func (s *server) tokenizeAndKeep(text string, addSpecial bool) []piece {
	s.promptTexts.LoadOrStore(checksum(promptOf(tokenize(text, addSpecial))), text)
	return split(text, addSpecial)
}

// expected returns the tokens of the answer to a prompt, the end token last.
func (s *server) expected(prompt string) []piece {
	_, question, _ := strings.Cut(prompt[max(strings.LastIndex(prompt, specialTokens[0]+"user\n"), 0):], "\n")
	question, _, _ = strings.Cut(question, specialTokens[1])
	var answer strings.Builder
	words := answerWords(question)
	for nth := range s.options.answer {
		answer.WriteString(answerPiece(words, nth))
	}
	return append(split(answer.String(), false), endToken())
}

func endToken() piece { return piece{tokenize(specialTokens[1], false)[0], specialTokens[1]} }

// damage is the share of positions at which the top token is wrong.
func (o options) damage() float64 {
	share := o.damaged
	if o.cacheK == "q4_0" || o.cacheV == "q4_0" {
		share += damageOfSmallCache
	}
	if o.ubatch != defaultMicroBatch {
		share += damageOfBatching
	}
	return share
}

// ranking returns what the model may say after ids, the likeliest first.
func (s *server) ranking(ids []int32, prompt string, salad bool) []piece {
	answer := s.expected(prompt)
	best := answer[min(len(ids)-len(promptOf(ids)), len(answer)-1)]
	// A chat that was cut before a full stop ends in the bare word.
	ranked := slices.Concat([]piece{best}, split(strings.TrimRight(best.Text, ".,"), false), split(otherWords, false))
	seen := map[int32]bool{}
	ranked = slices.DeleteFunc(ranked, func(p piece) bool {
		twice := seen[p.ID]
		seen[p.ID] = true
		return twice
	})
	switch {
	case salad:
		slices.Reverse(ranked)
	case float64(checksum(ids)%10_000) < 10_000*s.options.damage():
		ranked[0], ranked[1] = ranked[1], ranked[0]
	}
	return ranked
}

// logProbAt gives 0.6 to the first rank, 0.2 to the second, and half as much to each further one.
func logProbAt(rank int) float64 {
	if rank == 0 {
		return math.Log(0.6)
	}
	return math.Log(0.2) - float64(rank-1)*math.Ln2
}

// complete answers /completion for one token with its probabilities, which is how a client steps through an answer.
func (s *server) complete(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Prompt      json.RawMessage
		Top         int      `json:"n_probs"`
		CachePrompt bool     `json:"cache_prompt"`
		Bias        [][2]any `json:"logit_bias"`
	}
	if !decode(w, r, &request) {
		return
	}
	var ids []int32
	var prompt string
	if json.Unmarshal(request.Prompt, &prompt) == nil {
		ids = tokenize(prompt, true)
	} else if json.Unmarshal(request.Prompt, &ids) == nil {
		kept, _ := s.promptTexts.Load(checksum(promptOf(ids)))
		prompt, _ = kept.(string)
	}
	if len(ids) == 0 || len(ids) >= s.slotContext {
		refuse(w, http.StatusBadRequest, "exceed_context_size_error", fmt.Sprintf(
			"request (%d tokens) is empty or exceeds the available context size (%d tokens)", len(ids), s.slotContext))
		return
	}
	x := &exchange{server: s, writer: w}
	if !x.step(r.Context(), ids, prompt, request.CachePrompt) {
		return
	}
	has := func(kind string) bool {
		return slices.ContainsFunc(x.faults, func(f fault) bool { return f.kind == kind })
	}
	ranked := s.ranking(ids, prompt, has("salad"))
	listed := func(token piece) object {
		rank := slices.IndexFunc(ranked, func(p piece) bool { return p.ID == token.ID })
		if rank < 0 {
			rank = len(ranked)
		}
		if has("garbage") {
			return object{"id": token.ID, "token": token.Text, "logprob": nil}
		}
		return object{"id": token.ID, "token": token.Text, "logprob": logProbAt(rank)}
	}
	chosen, stop := ranked[0], "limit"
	for _, bias := range request.Bias {
		if id, isID := bias[0].(float64); isID {
			chosen = piece{ID: int32(id)}
		} else if pieces := split(fmt.Sprint(bias[0]), false); len(pieces) > 0 {
			chosen = pieces[0]
		}
	}
	if chosen.ID == endToken().ID {
		stop = "eos"
	}
	entry, top := listed(chosen), []object{}
	for _, token := range ranked[:min(max(request.Top, 0), len(ranked))] {
		top = append(top, listed(token))
	}
	entry["top_logprobs"] = top
	reply(w, http.StatusOK, object{"completion_probabilities": []object{entry}, "tokens_evaluated": len(ids), "stop_type": stop})
}

// step takes the time of one token. For faults, all the steps through one answer count as one request.
func (x *exchange) step(ctx context.Context, ids []int32, prompt string, cached bool) bool {
	if x.id = int(x.requests.Load()); !cached {
		x.id = int(x.requests.Add(1))
	}
	x.faults, _ = faultsFor(x.options.faults, prompt, x.id) // a chat reports a faulty marker
	x.task = &task{ctx: ctx, prompt: ids, readCache: cached, length: 1, holdAt: -1, steps: make(chan progress, 1)}
	defer x.freeMemory()
	if !x.strike(len(ids) - len(promptOf(ids))) {
		return false
	}
	x.engine.submit(x.task)
	select {
	case <-x.task.steps:
		return true
	case <-ctx.Done():
		return false
	}
}
