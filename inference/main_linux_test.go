package inference_test

import (
	"os"
	"path/filepath"
	"testing"

	"edgesoak/inference"
	"edgesoak/internal/sim/llama"
	"edgesoak/internal/sim/tinymodel"
	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

// TestMain lets the test binary stand in for `edgesoak sim llama-server`.
func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "sim" {
		os.Exit(llama.Main(os.Args[3:]))
	}
	os.Exit(m.Run())
}

// simulated describes a fast simulated llama-server, in a folder that holds its model.
func simulated(t *testing.T, args ...string) inference.Spec {
	t.Helper()
	dir := t.TempDir()
	if err := tinymodel.Write(filepath.Join(dir, "tiny.gguf")); err != nil {
		t.Fatal(err)
	}
	return inference.Spec{
		Name: "engine", Kind: "llamacpp", Command: append(child.Self(), "sim", "llama-server"), Dir: dir, Model: "tiny.gguf",
		Args: append([]string{"--sim-load", "10ms", "--sim-token", "1ms", "--sim-prefill", "0s"}, args...),
	}
}

func newServer(t *testing.T, spec inference.Spec) *inference.Server {
	t.Helper()
	server, err := inference.New(spec, trace.NewClock())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}

func start(t *testing.T, server *inference.Server) inference.Launch {
	t.Helper()
	launch, err := server.Start(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return launch
}

func started(t *testing.T, spec inference.Spec) *inference.Server {
	t.Helper()
	server := newServer(t, spec)
	start(t, server)
	return server
}

func identify(t *testing.T, server *inference.Server) trace.Engine {
	t.Helper()
	engine, err := server.Identify(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return engine
}
