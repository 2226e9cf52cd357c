// Package llama stands in for llama.cpp's llama-server, in the demo and in
// tests. It takes the real flags, answers the real routes, and has slots, a
// queue, a prompt cache and a context limit; it sleeps where the real one
// computes. Its --help lists the flags that set its pace and script its faults.
package llama

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"edgesoak/internal/format/gguf"
	"edgesoak/internal/sim/pace"
	"edgesoak/internal/sim/speech"
)

// Main runs the server until it is signalled, and returns its exit code.
func Main(args []string) int {
	o, err := parseOptions(args)
	switch {
	case err != nil:
		logf("error: %v", err)
		return 1
	case o.help:
		fmt.Print(help)
	case o.version:
		logf("version: 0 (simulated)")
	default:
		if err := serve(o); err != nil {
			logf("srv          main: %v", err)
			return 1
		}
	}
	return 0
}

func logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func serve(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if o.ignoreTerm {
		signal.Ignore(syscall.SIGTERM)
	}
	logf("system_info: n_threads = %d (n_threads_batch = %[1]d) / 8 | SIMULATED", o.threads)

	// The port opens before the model loads, and answers 503 meanwhile.
	listener, err := net.Listen("tcp", net.JoinHostPort(o.host, strconv.Itoa(o.port)))
	if err != nil {
		return fmt.Errorf("couldn't bind HTTP server socket: %w", err)
	}
	board, err := pace.Open(o.board)
	if err != nil {
		return err
	}
	defer board.Close()
	s := &server{options: o, engine: newEngine(o, board), audio: speech.NewRoutes(board)}
	failed := make(chan error, 2)
	go func() { failed <- (&http.Server{Handler: s, ReadHeaderTimeout: time.Minute}).Serve(listener) }()
	go func() {
		if err := s.load(); err != nil {
			failed <- fmt.Errorf("failed to load model '%s': %w", o.model, err)
			return
		}
		s.ready.Store(true)
		logf("srv          main: server is listening on http://%s", listener.Addr())
		s.engine.run(ctx)
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

// load reads the whole model, so that a cold start really reads from storage,
// and prints the lines of the real log that say how it was placed.
func (s *server) load() error {
	o, start := s.options, time.Now()
	logf("srv    load_model: loading model '%s'", o.model)
	file, err := os.Open(o.model)
	if err != nil {
		return err
	}
	defer file.Close()
	header, err := gguf.Read(file)
	if err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, file); err != nil {
		return err
	}
	s.engine.board.Work(start, o.load, loadLoading)
	if o.failLoad {
		return errors.New("unable to allocate the backend's buffer")
	}
	s.trained = cmp.Or(header.ContextLength, 8192)
	s.slotContext = o.slotContext(s.trained)

	logf("load_tensors: loading model tensors (mmap = true)")
	if o.backend != "CPU" {
		logf("load_tensors: offloaded 5/5 layers to GPU")
		logf("load_tensors: %12s0 model buffer size =     1.20 MiB", o.backend)
	}
	logf("load_tensors:   CPU_Mapped model buffer size =     0.26 MiB")
	logf("llama_context: n_batch       = %d", o.batch)
	logf("llama_context: n_ubatch      = %d", o.ubatch)
	logf("llama_context: flash_attn    = enabled")
	logf("llama_context: kv_unified    = %t", o.unified)
	logf("llama_kv_cache: size =    4.00 MiB, K (%s):    2.00 MiB, V (%s):    2.00 MiB", o.cacheK, o.cacheV)
	logf("srv    load_model: initializing slots, n_slots = %d", o.slots)
	return nil
}
