package ardana

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"edgesoak/internal/format/systemone"
	"edgesoak/internal/sim/pace"
)

const (
	maxBody          = 32 << 20
	maxRequestRows   = 1024
	maxRowTokens     = 36_864
	maxRequestTokens = 1 << 20
	playground       = "<!doctype html><title>Playground</title>"
)

type server struct {
	queue
	answered atomic.Int64
}

func newServer(o options, board *pace.Board) *server {
	return &server{queue: queue{options: o, board: board, workers: map[string]*worker{}}}
}

func serve(o options) error {
	if _, err := find(o.defaultModel); err != nil {
		return err
	}
	board, err := pace.Open(o.board)
	if err != nil {
		return err
	}
	defer board.Close()
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	listener, err := net.Listen("tcp", net.JoinHostPort(o.host, strconv.Itoa(o.port)))
	if err != nil {
		return err
	}
	note := "models " + o.defaultModel
	if o.key != "" {
		note += "; API key required"
	}
	fmt.Fprintf(os.Stderr, "ardana serve: listening on http://%[1]s (%s)\nardana serve: playground at http://%[1]s/\n", listener.Addr(), note)

	s := newServer(o, board)
	web := &http.Server{Handler: s}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err = <-failed:
	case <-stopping.Done():
		// Like the real one, it runs every queued job first, however long that takes.
		err = web.Shutdown(context.Background())
		s.jobs.Wait()
	}
	return err
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	method := map[string]string{"/v1/models": http.MethodGet, "/v1/systemone": http.MethodPost}[r.URL.Path]
	switch authorization := r.Header.Get("Authorization"); {
	case r.URL.Path == "/health":
		temperatures := map[string]any{}
		for _, m := range pulled {
			temperatures[m.name] = map[string]float64{"choice": 1, "noul": 1, "score": 1}
		}
		reply(w, http.StatusOK, map[string]any{
			"status": "ok", "x_loaded": s.loadedNow(), "x_temperature_by_type": temperatures, "x_simulated": true,
		})
	case !strings.HasPrefix(r.URL.Path, "/v1/"):
		fmt.Fprint(w, playground)
	case s.key != "" && strings.TrimSpace(strings.TrimPrefix(authorization, "Bearer")) == "":
		refuse(w, http.StatusForbidden, "authentication_error", "an API key is required")
	case s.key != "" && authorization != "Bearer "+s.key:
		refuse(w, http.StatusUnauthorized, "authentication_error", "the API key is wrong")
	case method == "":
		reply(w, http.StatusNotFound, map[string]string{"detail": "Not Found"})
	case method != r.Method:
		reply(w, http.StatusMethodNotAllowed, map[string]string{"detail": "Method Not Allowed"})
	case method == http.MethodGet:
		s.list(w)
	default:
		s.decide(w, r)
	}
}

func (s *server) list(w http.ResponseWriter) {
	var models []map[string]any
	for _, m := range pulled {
		entry := map[string]any{"name": m.name, "description": "simulated", "release_date": nil, "x_pulled": true}
		if m.name == s.defaultModel {
			entry["x_default"] = true
		}
		models = append(models, entry)
	}
	if os.Getenv("ARDANA_LIBRARY") != "off" {
		models = append(models, map[string]any{
			"name": catalogued, "description": "simulated", "release_date": nil, "x_pulled": false, "x_size": cataloguedBytes,
		})
	}
	reply(w, http.StatusOK, map[string]any{"models": models})
}

// decide checks in the real order: body, top-level fields, model, questions, size, admission.
func (s *server) decide(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if errors.As(err, new(*http.MaxBytesError)) {
		refuse(w, http.StatusRequestEntityTooLarge, "request_too_large", "the body is over 32 MiB")
		return
	} else if err != nil {
		refuse(w, http.StatusBadRequest, "invalid_request_error", "the body cannot be read")
		return
	}
	request, fault := systemone.ParseRequest(body)
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "" && kind != "application/json" &&
		!strings.HasSuffix(kind, "+json") {
		request, fault = nil, &systemone.Fault{Location: []string{"body"}, Message: "the body must be JSON", Type: "model_attributes_type"}
	}
	var m model
	if request != nil {
		if systemone.MeansDefault(request.Model) {
			request.Model = s.defaultModel
		}
		if m, err = find(request.Model); err != nil {
			refuse(w, http.StatusNotFound, "not_found_error", err.Error())
			return
		}
	}
	if fault != nil {
		reply(w, http.StatusUnprocessableEntity, map[string]any{"detail": []*systemone.Fault{fault}})
		return
	}
	rows := request.Rows(m.isolated)
	if rows > maxRequestRows || tokens(request) > maxRowTokens || rows*tokens(request) > maxRequestTokens {
		refuse(w, http.StatusRequestEntityTooLarge, "request_too_large", "the request has too many rows or tokens")
		return
	}
	done := s.admit(r.Context(), m.name, rows)
	if done == nil {
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusServiceUnavailable, "overloaded_error", "too many rows are queued")
		return
	}
	select {
	case <-done:
		s.play(w, m.answer(request))
	case <-r.Context().Done():
	}
}

var scripted = []string{"ok", "html", "missing-score", "null-score", "probability", "option", "cut", "drop", "error"}

// play sends an answer, spoilt as the script says.
func (s *server) play(w http.ResponseWriter, answer response) {
	step := "ok"
	if n := int(s.answered.Add(1)) - 1 - s.skip; n >= 0 && len(s.script) > 0 {
		step = s.script[n%len(s.script)]
	}
	for _, fields := range answer.Answers {
		switch kind := fields["type"]; {
		case step == "missing-score":
			delete(fields, systemone.Score)
		case step == "null-score" && kind == systemone.Score:
			fields[systemone.Score] = nil
		case step == "probability" && kind == systemone.Noul:
			fields[systemone.Noul] = 1.5
		case step == "option" && kind == systemone.Choice:
			fields[systemone.Choice] = "none of these"
		}
	}
	switch step {
	case "html":
		fmt.Fprint(w, playground)
	case "error":
		refuse(w, http.StatusInternalServerError, "api_error", "the decode failed")
	case "cut":
		body, _ := json.Marshal(answer) // numbers and text always encode
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body[:len(body)/2]) // net/http closes the connection after a short body
	case "drop":
		panic(http.ErrAbortHandler)
	default:
		reply(w, http.StatusOK, answer)
	}
}

func refuse(w http.ResponseWriter, status int, kind, message string) {
	reply(w, status, map[string]any{"detail": map[string]string{"error_type": kind, "message": message}})
}

func reply(w http.ResponseWriter, status int, value any) {
	body, _ := json.Marshal(value) // numbers and text always encode
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client may have left
}
