package llama

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"

	"edgesoak/internal/sim/speech"
)

// build is how a client tells that this server is not a real one.
const build = "b0-simulated"

const maxRequest = 64 << 20

type object = map[string]any

type server struct {
	options options
	engine  *engine
	audio   *speech.Routes
	// slotContext and trained are set before ready is.
	slotContext, trained int
	ready                atomic.Bool
	requests             atomic.Int64
	// promptTexts holds the prompts that are being stepped through, by a checksum of their ids.
	promptTexts sync.Map
	promptCache promptCache
}

func (s *server) name() string { return cmp.Or(s.options.alias, filepath.Base(s.options.model)) }

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route := r.Method + " " + r.URL.Path
	open := route == "GET /health" || route == "GET /v1/models"
	key := s.options.key
	switch {
	case !s.ready.Load():
		refuse(w, http.StatusServiceUnavailable, "unavailable_error", "Loading model")
	case !open && key != "" && r.Header.Get("Authorization") != "Bearer "+key && r.Header.Get("X-Api-Key") != key:
		refuse(w, http.StatusUnauthorized, "authentication_error", "Invalid API Key")
	default:
		s.route(route, w, r)
	}
}

func (s *server) route(route string, w http.ResponseWriter, r *http.Request) {
	var question struct {
		Messages   []message
		Content    string
		AddSpecial bool `json:"add_special"`
		WithPieces bool `json:"with_pieces"`
	}
	switch route {
	case "GET /health":
		reply(w, http.StatusOK, object{"status": "ok"})
	case "GET /props":
		reply(w, http.StatusOK, object{
			"build_info": build, "model_path": s.options.model, "model_alias": s.name(), "total_slots": s.options.slots,
			"default_generation_settings": object{"n_ctx": s.slotContext}, "is_sleeping": false,
			"endpoint_slots": !s.options.noSlots, "endpoint_metrics": s.options.metrics,
		})
	case "GET /v1/models":
		meta := object{"n_ctx": s.slotContext, "n_ctx_train": s.trained, "simulated": true}
		reply(w, http.StatusOK, object{
			"object": "list", "data": []object{{"id": s.name(), "object": "model", "owned_by": "llamacpp", "meta": meta}},
		})
	case "GET /slots":
		s.slots(w)
	case "GET /metrics":
		s.metrics(w)
	case "POST /apply-template":
		if decode(w, r, &question) {
			reply(w, http.StatusOK, object{"prompt": applyTemplate(question.Messages)})
		}
	case "POST /tokenize":
		switch {
		case !decode(w, r, &question):
		case question.WithPieces:
			reply(w, http.StatusOK, object{"tokens": s.tokenizeAndKeep(question.Content, question.AddSpecial)})
		default:
			reply(w, http.StatusOK, object{"tokens": tokenize(question.Content, question.AddSpecial)})
		}
	case "POST /completion":
		s.complete(w, r)
	case "POST /v1/chat/completions", "POST /chat/completions":
		s.chat(w, r)
	case "POST /v1/embeddings":
		s.embeddings(w, r)
	case "POST /v1/rerank", "POST /rerank":
		s.rerank(w, r)
	case "POST /v1/systemone":
		s.decide(w, r)
	case "POST /v1/audio/transcriptions":
		s.audio.Transcribe(w, r)
	case "POST /v1/audio/speech":
		s.audio.Stream(w, r)
	default:
		refuse(w, http.StatusNotFound, "not_found_error", "File Not Found")
	}
}

func (s *server) slots(w http.ResponseWriter) {
	if s.options.noSlots {
		refuse(w, http.StatusNotImplemented, "not_supported_error", "The slots route is off")
		return
	}
	busy, _, _ := s.engine.state()
	slots := make([]object, len(busy))
	for id := range busy {
		slots[id] = object{"id": id, "n_ctx": s.slotContext, "speculative": false, "is_processing": busy[id]}
	}
	reply(w, http.StatusOK, slots)
}

func (s *server) metrics(w http.ResponseWriter) {
	if !s.options.metrics {
		refuse(w, http.StatusNotImplemented, "not_supported_error", "The metrics route is off")
		return
	}
	busy, waiting, sums := s.engine.state()
	processing := 0
	for _, working := range busy {
		if working {
			processing++
		}
	}
	metric := func(kind, name string, value any) {
		fmt.Fprintf(w, "# TYPE llamacpp:%s %s\nllamacpp:%[1]s %[3]v\n", name, kind, value)
	}
	metric("counter", "prompt_tokens_total", sums.promptTokens)
	metric("counter", "prompt_seconds_total", sums.promptMS/1000)
	metric("counter", "tokens_predicted_total", sums.predictedTokens)
	metric("counter", "tokens_predicted_seconds_total", sums.predictedMS/1000)
	metric("gauge", "requests_processing", processing)
	metric("gauge", "requests_deferred", waiting)
}

func decode(w http.ResponseWriter, r *http.Request, into any) bool {
	// The body is read to its end, or net/http would not notice a client that leaves.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		refuse(w, http.StatusInternalServerError, "server_error", err.Error())
	}
	return err == nil
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have left
}

func errorBody(status int, kind, message string) object {
	return object{"error": object{"code": status, "message": message, "type": kind}}
}

func refuse(w http.ResponseWriter, status int, kind, message string) {
	reply(w, status, errorBody(status, kind, message))
}
