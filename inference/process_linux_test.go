package inference_test

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"edgesoak/inference"
	"edgesoak/trace"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want %q in it", err, part)
		}
	}
}

func TestNewRefusesWhatCannotRun(t *testing.T) {
	for want, change := range map[string]func(*inference.Spec){
		"the kinds are llamacpp":           func(s *inference.Spec) { s.Kind = "llama" },
		"is not on the PATH":               func(s *inference.Spec) { s.Command = []string{"no-such-llama-server"} },
		"that folder has tiny.gguf":        func(s *inference.Spec) { s.Model = "tiny-q4.gguf" },
		"is not a file":                    func(s *inference.Spec) { s.Model = "." },
		"no model is named":                func(s *inference.Spec) { s.Model = "" },
		"--port cannot be among the args":  func(s *inference.Spec) { s.Args = []string{"--port=9"} },
		"--api-key cannot be among":        func(s *inference.Spec) { s.Args = []string{"--api_key", "k"} },
		"LLAMA_ARG_MODEL cannot be in env": func(s *inference.Spec) { s.Env = map[string]string{"LLAMA_ARG_MODEL": "x"} },
		"set command to what starts it":    func(s *inference.Spec) { s.Kind = "openai" },
		"http://HOST:PORT":                 func(s *inference.Spec) { s.URL = "localhost:8080" },
	} {
		spec := simulated(t)
		change(&spec)
		_, err := inference.New(spec, trace.NewClock())
		wantError(t, err, `server "engine": `, want)
	}
}

// lines is a log that notes each write.
type lines struct {
	mu     sync.Mutex
	writes []string
}

func (l *lines) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writes = append(l.writes, string(data))
	return len(data), nil
}

func TestALaunchIsTimedLoggedAndShieldedFromTheEnvironment(t *testing.T) {
	t.Setenv("LLAMA_ARG_CTX_SIZE", "512")
	var log lines
	spec := simulated(t, "--sim-load", "150ms", "--sim-backend", "CUDA", "-cram", "64", "-np", "2")
	spec.Log, spec.APIKey = &log, "hunter2"
	server := newServer(t, spec)
	address, told := server.URL(), 0
	launch, err := server.Start(t.Context(), func(pid int) { told = pid })
	if err != nil || told != launch.PID || launch.ReadyMS-launch.LaunchMS < 150 || server.URL() != address {
		t.Fatalf("%+v, told of %d, at %s then %s: %v", launch, told, address, server.URL(), err)
	}
	if command := strings.Join(launch.Command, " "); !strings.Contains(command, " --metrics -lv 4") ||
		strings.Contains(command, "--fit") || strings.Contains(command, "hunter2") {
		t.Errorf("command %s", command)
	}

	engine := identify(t, server)
	if !engine.Simulated || engine.Backend != "CUDA" || engine.Settings["gpu_layers"] != "5/5" || engine.Quantization != "F32" ||
		*engine.ContextPerSlot != 4096 || *engine.Slots != 2 || len(engine.Files) != 1 || len(server.Warnings()) != 0 {
		t.Errorf("%+v", engine)
	}
	if text, _ := json.Marshal(engine); strings.Contains(string(text), spec.Dir) || strings.Contains(string(text), "127.0.0.1") {
		t.Errorf("a path or port in %s", text)
	}
	server.Stop()
	if description, signal := server.Exit(); description != "exit status 0" || signal != 0 {
		t.Errorf("%s, %v", description, signal)
	}
	if len(log.writes) < 5 ||
		slices.ContainsFunc(log.writes, func(write string) bool { return strings.IndexByte(write, '\n') != len(write)-1 }) {
		t.Errorf("the log's writes are not single lines: %q", log.writes)
	}
}

func TestARestartKeepsThePortWhileItIsFree(t *testing.T) {
	server := started(t, simulated(t))
	address := server.URL()
	if description, _ := server.Exit(); description != "" {
		t.Errorf("a running server has ended with %s", description)
	}
	if row := server.Do(t.Context(),
		inference.Call{Chat: inference.Chat{Text: "[[sim:die,after=2]]"}}); row.ErrorCode != trace.ErrorTruncated || *row.OutputTokens != 2 {
		t.Errorf("%+v", row)
	}
	<-server.Exited()
	if _, signal := server.Exit(); signal != syscall.SIGKILL {
		t.Errorf("signal %v", signal)
	}
	if row := server.Do(t.Context(), inference.Call{Chat: inference.Chat{Text: "hi"}}); row.ErrorCode != trace.ErrorTransport ||
		server.WaitIdle(t.Context()) != nil {
		t.Errorf("while it is down: %+v", row)
	}
	if start(t, server); server.URL() != address {
		t.Errorf("it moved from %s to %s", address, server.URL())
	}

	server.Stop()
	squatter, err := net.Listen("tcp", strings.TrimPrefix(address, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer squatter.Close()
	start(t, server)
	if row := server.Do(t.Context(), inference.Call{Chat: inference.Chat{Text: "hi", MaxTokens: 2}}); server.URL() == address ||
		row.Status != trace.StatusSuccess {
		t.Errorf("at %s: %+v", server.URL(), row)
	}
}

func TestACrashQuotesTheLog(t *testing.T) {
	server := started(t, simulated(t))
	server.Do(t.Context(), inference.Call{Chat: inference.Chat{Text: "[[sim:die,exit=7]]"}})
	<-server.Exited()
	if description, signal := server.Exit(); description != `exit status 7, after logging "CUDA error: out of memory (simulated)"` ||
		signal != 0 {
		t.Errorf("%s, %v", description, signal)
	}
}

func TestAFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, c := range []struct {
		args  []string
		limit time.Duration
		ctx   context.Context
		want  []string
	}{
		{[]string{"--sim-fail-load"}, 0, t.Context(), []string{"exit status 1 before it was ready", "unable to allocate"}},
		{[]string{"--threds", "2"}, 0, t.Context(), []string{"invalid argument: --threds"}},
		{[]string{"--sim-load", "1h", "--sim-ignore-term"}, 300 * time.Millisecond, t.Context(),
			[]string{"not ready within 300ms", "ready_timeout"}},
		{[]string{"--sim-load", "1h"}, 0, cancelled, []string{"context canceled"}},
	} {
		spec := simulated(t, c.args...)
		spec.ReadyTimeout = c.limit
		launch, err := newServer(t, spec).Start(c.ctx, func(int) {
			if c.ctx == cancelled {
				cancel()
			}
		})
		wantError(t, err, c.want...)
		if launch.PID == 0 || !errors.Is(syscall.Kill(launch.PID, 0), syscall.ESRCH) {
			t.Errorf("%q: process %d is still there", c.args, launch.PID)
		}
	}
}

// A wrapper script prints the help of a build from before --fit, --cache-ram and log levels.
func TestAnOldBuildIsNotGivenFlagsThatItLacks(t *testing.T) {
	spec := simulated(t)
	script := "#!/bin/sh\n[ \"$1\" = --help ] && exec echo '--ctx-size N  --metrics  -lv N'\nexec '" +
		strings.Join(spec.Command, "' '") + "' \"$@\"\n"
	if err := os.WriteFile(filepath.Join(spec.Dir, "old"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	spec.Command, spec.Args = []string{"./old"}, []string{"--fit", "off", "-np", "1", "--cache-ram", "0"}
	if command := start(t, newServer(t, spec)).Command; !slices.Equal(command[7:], []string{"--metrics", "-np", "1"}) {
		t.Errorf("command %q", command)
	}
}

func TestAttaching(t *testing.T) {
	own := simulated(t)
	own.APIKey = "hunter2"
	address := started(t, own).URL()

	attached := newServer(t, inference.Spec{Kind: "llamacpp", URL: address + "/v1", APIKey: "hunter2"})
	if launch := start(t, attached); launch.PID != 0 || attached.Exited() != nil {
		t.Errorf("%+v", launch)
	}
	engine := identify(t, attached)
	if !engine.Attached || !engine.Simulated || engine.Backend != trace.Unknown || engine.Settings["threads"] != trace.Unknown ||
		engine.Quantization != "F32" || len(engine.Files) != 1 {
		t.Errorf("%+v", engine)
	}
	attached.Stop()
	if loaded, known := attached.Resident(t.Context()); !loaded || !known {
		t.Error("Stop ended a server that was only attached to")
	}

	other := filepath.Join(t.TempDir(), "tiny.gguf") // the same name, but another file
	if err := os.WriteFile(other, []byte("GGUF"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, spec := range map[string]inference.Spec{
		"wants an API key":     {},
		"refused the key":      {APIKey: "wrong"},
		"not the plan's model": {APIKey: "hunter2", Model: other},
	} {
		spec.Kind, spec.URL = "llamacpp", address
		_, err := newServer(t, spec).Start(t.Context(), nil)
		wantError(t, err, want)
	}
	_, err := newServer(t, inference.Spec{Kind: "llamacpp", URL: address + "/wrong", APIKey: "hunter2"}).Start(t.Context(), nil)
	wantError(t, err, `set kind = "openai"`)
}

func TestDropCachesDoesNotClaimWhatItCouldNotDo(t *testing.T) {
	spec := simulated(t)
	server := newServer(t, spec)
	file, err := os.Open(server.Files()[0])
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	mapped, err := syscall.Mmap(int(file.Fd()), 0, 1<<20, syscall.PROT_READ, syscall.MAP_SHARED|syscall.MAP_POPULATE)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Munmap(mapped) }()
	wantError(t, server.DropCaches(), "stayed in memory", "tiny.gguf")
}
