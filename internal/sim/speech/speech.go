// Package speech stands in for whisper-server and for Piper's HTTP server, in the demo and in tests.
// Its voice only hums, but its recogniser hears in that the text which was spoken.
package speech

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"edgesoak/internal/sim/pace"
)

// Main runs one server with the routes of both, until it is signalled. It returns its exit code.
func Main(args []string) int {
	if err := serve(args); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "error:", err)
		return 1
	}
	return 0
}

func serve(args []string) error {
	routes := NewRoutes(nil)
	flags := flag.NewFlagSet("a simulated speech server", flag.ContinueOnError)
	host, port := flags.String("host", "127.0.0.1", "the address to listen on"), flags.String("port", "8080", "the port")
	path := flags.String("inference-path", "/inference", "the route that recognises")
	for _, name := range []string{"m", "model", "t", "threads", "l", "language"} {
		flags.String(name, "", "makes no difference here")
	}
	flags.Bool("nf", false, "makes no difference here")
	for _, name := range []string{"ac", "audio-ctx"} {
		flags.IntVar(&routes.AudioContext, name, 0, "frames of 20 ms to listen to; 0 is all 1,500")
	}
	load := flags.Duration("sim-load", 100*time.Millisecond, "time to load the model")
	flags.DurationVar(&routes.Listen, "sim-listen", routes.Listen, "time to recognise a clip with the whole audio context")
	flags.DurationVar(&routes.Speak, "sim-speak", routes.Speak, "time to make a second of audio")
	flags.BoolVar(&routes.Mute, "sim-mute", false, "make only silence")
	flags.Func("sim-mishear", "`WORD=OTHER` hears one for the other; may be repeated", func(pair string) error {
		word, other, _ := strings.Cut(pair, "=")
		routes.Mishear = append(routes.Mishear, word, other)
		return nil
	})
	board := flags.String("sim-board", "", "write the load to `DIR`/load-PID; divide the pace by DIR/speed")
	err := flags.Parse(args)
	if err == nil {
		routes.Board, err = pace.Open(*board)
	}
	if err != nil {
		return err
	}
	defer routes.Board.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	// Both real servers open their port only once the model is in.
	routes.work(*load)
	fmt.Fprintln(os.Stderr, "whisper_model_load: CPU total size = 0.00 MB\nwhisper_init_state: SIMULATED, with no buffers")
	listener, err := net.Listen("tcp", net.JoinHostPort(*host, *port))
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	for _, route := range []string{"GET /health", "GET /info"} {
		mux.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) {
			reply(w, map[string]any{"status": "ok", "simulated": true})
		})
	}
	mux.HandleFunc("POST "+*path, routes.Transcribe)
	mux.HandleFunc("POST /synthesize", routes.synthesize)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}
