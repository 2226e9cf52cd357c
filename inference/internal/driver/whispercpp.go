package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

var whisperOwned = append(slices.Clone(addressFlags),
	OwnedFlag{Names: []string{"--inference-path", "--request-path"}, Advice: "edgesoak has the server take OpenAI's route"})

// whisperRoute is the one that the server has unless it is told another.
const whisperRoute = "/inference"

// whisper drives whisper.cpp's whisper-server.
type whisper struct {
	audioServer

	mu        sync.Mutex
	ownRoute  string
	simulated bool
	log       whisperLog
}

// whisperLog is what the server prints of its latest launch.
type whisperLog struct {
	lines                 int
	backend, quantization string
	loaded                bool
}

func newWhisper(config Config) (Driver, error) {
	w := &whisper{audioServer: audioServer{config, TranscriptionRoute}}
	return w, w.checkModel()
}

func (w *whisper) Files() []string {
	files := w.audioServer.Files()
	for i, arg := range w.config.Args {
		if (arg == "-vm" || arg == "--vad-model") && i+1 < len(w.config.Args) && !w.config.Attached {
			files = append(files, w.config.path(w.config.Args[i+1]))
		}
	}
	return files
}

func (w *whisper) Launch(_ context.Context, port int) (args, env []string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log, w.ownRoute = whisperLog{}, TranscriptionRoute
	args = []string{
		"--model", w.config.path(w.config.Model), "--host", "127.0.0.1", "--port", strconv.Itoa(port), "--inference-path", w.ownRoute,
	}
	return append(args, w.config.Args...), nil, nil
}

// Restart forgets the last process of a server that the plan's own command starts.
func (w *whisper) Restart() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log = whisperLog{}
}

func (w *whisper) Ready(ctx context.Context) error {
	var health struct{ Simulated bool }
	err := w.config.Client.JSON(ctx, "/health", nil, &health)
	if notThisKind(err) {
		return Fatal{fmt.Errorf(`it does not answer /health as whisper-server does (%w); for another server set kind = "openai"`, err)}
	} else if err != nil {
		return err
	}
	route := w.currentRoute()
	if route == "" {
		if route, err = w.findRoute(ctx); err != nil {
			return err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ownRoute, w.simulated = route, health.Simulated
	return nil
}

// findRoute sends a request with no clip, which the server's own route refuses as bad and any other as not found.
func (w *whisper) findRoute(ctx context.Context) (string, error) {
	for _, route := range []string{whisperRoute, TranscriptionRoute} {
		_, err := w.config.Client.Fetch(ctx, route, []byte("{}"))
		if refusal, refused := errors.AsType[*wire.StatusError](err); err != nil && !refused {
			return "", err
		} else if !refused || refusal.Code != http.StatusNotFound {
			return route, nil
		}
	}
	return "", Fatal{fmt.Errorf("it serves neither %s nor %s; start it without --inference-path", whisperRoute, TranscriptionRoute)}
}

func (w *whisper) currentRoute() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ownRoute
}

func (w *whisper) Do(ctx context.Context, call Call) trace.Request {
	return w.post(ctx, call, w.currentRoute(), call.Fields)
}

// WaitIdle sends a request with no clip. The server takes one at a time, so it refuses that only when its work is done.
func (w *whisper) WaitIdle(ctx context.Context) error {
	_, _ = w.config.Client.Fetch(ctx, w.currentRoute(), []byte("{}"))
	return ctx.Err()
}

// whisperTypes names the weights' types by the number in the model file.
var whisperTypes = map[string]string{
	"0": "F32", "1": "F16", "2": "Q4_0", "3": "Q4_1", "7": "Q8_0", "8": "Q5_0", "9": "Q5_1",
	"10": "Q2_K", "11": "Q3_K", "12": "Q4_K", "13": "Q5_K", "14": "Q6_K",
}

func (w *whisper) LogLine(line string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log.lines++
	switch words := strings.Fields(line); {
	case len(words) < 4:
	case words[0] == "whisper_init_state:":
		w.log.loaded = true
	case words[0] != "whisper_model_load:":
	case words[1] == "ftype":
		w.log.quantization = whisperTypes[words[3]]
	case words[2] == "total" && (w.log.backend == "" || w.log.backend == "CPU"): // as in "CUDA0 total size = 77.11 MB"
		w.log.backend, _, _ = strings.Cut(wire.Brief(strings.TrimRight(words[1], "0123456789")), "_")
	}
}

func (w *whisper) Identify(ctx context.Context, engine *trace.Engine) error {
	awaitLog(ctx, w.config, func() (int, bool) {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.log.lines, w.log.loaded
	})
	w.describe(engine)
	w.mu.Lock()
	defer w.mu.Unlock()
	engine.Backend, engine.Quantization = cmp.Or(w.log.backend, trace.Unknown), cmp.Or(w.log.quantization, trace.Unknown)
	engine.Slots, engine.Simulated = new(1), w.simulated
	return nil
}
