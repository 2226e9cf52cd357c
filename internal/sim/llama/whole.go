package llama

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"strings"

	"edgesoak/internal/format/systemone"
	"edgesoak/internal/sim/ardana"
)

const embeddingSize = 16

// prefill runs texts through the slots as the real server does, a task for each,
// and returns their tokens. It reports false if the request has been dealt with otherwise.
func (x *exchange) prefill(r *http.Request, texts []string) (tokens int, ok bool) {
	s, w := x.server, x.writer
	x.id = int(s.requests.Add(1))
	var err error
	if x.faults, err = faultsFor(s.options.faults, strings.Join(texts, " "), x.id); err != nil || len(texts) == 0 {
		refuse(w, http.StatusBadRequest, "invalid_request_error", fmt.Sprint("nothing to work on: ", err))
		return 0, false
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer x.freeMemory()
	var tasks []*task
	for _, text := range texts {
		prompt := tokenize(text, true)
		if len(prompt) >= s.slotContext {
			refuse(w, http.StatusBadRequest, "exceed_context_size_error",
				fmt.Sprintf("input (%d tokens) is larger than the max context size (%d tokens)", len(prompt), s.slotContext))
			return 0, false
		}
		x.task = &task{ctx: ctx, prompt: prompt, length: 1, holdAt: -1, steps: make(chan progress, 1)}
		tasks, tokens = append(tasks, x.task), tokens+len(prompt)
	}
	// With no tokens to count, every fault strikes at once.
	for i := range x.faults {
		if x.faults[i].after = 0; x.faults[i].kind == "hang" {
			x.task.holdAt = 0
		}
	}
	if !x.strike(0) {
		return 0, false
	}
	for _, t := range tasks {
		s.engine.submit(t)
	}
	for _, t := range tasks {
		select {
		case <-t.steps:
		case <-ctx.Done():
			return 0, false
		}
	}
	return tokens, true
}

// score gives a number from -1 to 1 that follows from its arguments alone.
func score(parts ...any) float64 {
	return float64(crc32.ChecksumIEEE(fmt.Append(nil, parts...))%2001)/1000 - 1
}

func (x *exchange) embed(input string) []float64 {
	vector := make([]float64, embeddingSize)
	for _, f := range x.faults {
		switch f.kind {
		case "garbage":
			return vector
		case "salad":
			input = ""
		}
	}
	for i := range vector {
		vector[i] = score(input, i)
	}
	return vector
}

func (s *server) embeddings(w http.ResponseWriter, r *http.Request) {
	var request struct{ Input json.RawMessage }
	if !decode(w, r, &request) {
		return
	}
	inputs := make([]string, 1)
	if json.Unmarshal(request.Input, &inputs[0]) != nil && json.Unmarshal(request.Input, &inputs) != nil {
		inputs = nil
	}
	x := &exchange{server: s, writer: w}
	tokens, ok := x.prefill(r, inputs)
	if !ok {
		return
	}
	var data []object
	for i, input := range inputs {
		data = append(data, object{"object": "embedding", "index": i, "embedding": x.embed(input)})
	}
	reply(w, http.StatusOK, object{
		"object": "list", "model": s.name(), "data": data, "usage": object{"prompt_tokens": tokens, "total_tokens": tokens},
	})
}

func (s *server) rerank(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Query     string
		Documents []string
	}
	if !decode(w, r, &request) {
		return
	}
	var pairs []string
	var results []object
	for i, document := range request.Documents {
		pairs = append(pairs, request.Query+" "+document)
		results = append(results, object{"index": i, "relevance_score": score(pairs[i])})
	}
	x := &exchange{server: s, writer: w}
	if tokens, ok := x.prefill(r, pairs); ok {
		reply(w, http.StatusOK, object{
			"object": "list", "model": s.name(), "results": results, "usage": object{"prompt_tokens": tokens, "total_tokens": tokens},
		})
	}
}

func (s *server) decide(w http.ResponseWriter, r *http.Request) {
	var body json.RawMessage
	if !decode(w, r, &body) {
		return
	}
	request, fault := systemone.ParseRequest(body)
	if fault != nil {
		refuse(w, http.StatusBadRequest, "invalid_request_error", fault.Error())
		return
	}
	var prompts []string
	for _, question := range request.Questions {
		prompts = append(prompts, string(request.State)+" "+question.ID)
	}
	x := &exchange{server: s, writer: w}
	if _, ok := x.prefill(r, prompts); ok {
		reply(w, http.StatusOK, ardana.Answer(s.name(), request))
	}
}
