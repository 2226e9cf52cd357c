package inference_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

// byScript has a shell start the simulated server, with SERVER for its command.
func byScript(t *testing.T, kind, script string) inference.Spec {
	t.Helper()
	spec := simulated(t)
	server := strings.Join(spec.Command, " ") + ` -m {model} --port {port} "$@"`
	spec.Kind, spec.WholeCommand, spec.Model = kind, true, filepath.Join(spec.Dir, spec.Model)
	spec.Command = []string{"sh", "-c", strings.ReplaceAll(script, "SERVER", server), "sh"}
	return spec
}

func TestACommandStartsAnyKindAndItsServerIsFound(t *testing.T) {
	for _, kind := range []string{"openai", "llamacpp"} {
		spec := byScript(t, kind, "SERVER; sleep 600")
		spec.Stop = []string{"sh", "-c", "echo {port} >>stopped"}
		server := newServer(t, spec)
		launch := start(t, server)
		engine := identify(t, server)
		if engine.Attached || engine.Model != "tiny.gguf" || len(engine.Files) != 1 || !strings.Contains(engine.Settings["command"], "{port}") ||
			slices.Contains(launch.Command, "--metrics") {
			t.Errorf("%s: %+v from %q", kind, engine, launch.Command)
		}
		call := inference.Call{Chat: inference.Chat{Text: "How are you?", MaxTokens: 4, Cache: "miss"}}
		tokens, _ := server.CountTokens(t.Context(), call)
		if row := server.Do(t.Context(), call); row.Status != trace.StatusSuccess || *row.InputTokens != tokens {
			t.Errorf("%s: %d tokens, and %+v", kind, tokens, row)
		}

		// The script outlives its server, which is an exit all the same.
		found, err := server.Processes(t.Context())
		if err != nil || found.PID == launch.PID || !procfs.Descends(found.PID, launch.PID) {
			t.Fatalf("%s: %+v under %d: %v", kind, found, launch.PID, err)
		}
		_ = syscall.Kill(found.PID, syscall.SIGKILL)
		<-server.Exited()
		if description, _ := server.Exit(); !strings.Contains(description, "the process that served is gone") {
			t.Errorf("%s: %s", kind, description)
		}
		start(t, server)
		server.Stop()
		stopped, _ := os.ReadFile(filepath.Join(spec.Dir, "stopped"))
		if ports := strings.Fields(string(stopped)); len(ports) != 2 || !strings.HasSuffix(server.URL(), ":"+ports[1]) {
			t.Errorf("%s at %s was stopped with %q", kind, server.URL(), ports)
		}
	}
}

// The server on the port stands for the user's proxy, which answers whatever happens behind it.
func TestADeathBehindTheUsersOwnProxyIsAnExit(t *testing.T) {
	t.Parallel()
	spec := byScript(t, "openai", `sleep 600 & echo $! >helper
		(while :; do SERVER --port 0 >log 2>&1 & echo $! >behind; wait; done) &
		until grep -qs listening log; do sleep 0.05; done; exec SERVER`)
	server := newServer(t, spec)
	start(t, server)
	kill := func(name string) {
		text, _ := os.ReadFile(filepath.Join(spec.Dir, name))
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		if err != nil || syscall.Kill(pid, syscall.SIGKILL) != nil {
			t.Fatalf("%s is %q", name, text)
		}
	}
	server.AwaitWatch()
	kill("helper")
	if time.Sleep(50 * time.Millisecond); server.Died() {
		t.Error("a helper's end is taken for the server's")
	}
	kill("behind")
	select {
	case <-server.Exited():
	case <-time.After(time.Minute):
	}
	if description, _ := server.Exit(); !strings.Contains(description, "the process that served is gone") {
		t.Errorf("the exit is %q", description)
	}
}

func TestAProcessThatLeftItsParentCountsForTheServer(t *testing.T) {
	spec := byScript(t, "openai", "(sleep 600 & echo $! >behind); exec SERVER")
	server := newServer(t, spec)
	var tracked []string
	server.TrackWith(func(pid int) { tracked = append(tracked, fmt.Sprintln(pid)) })
	start(t, server)
	if behind, err := os.ReadFile(filepath.Join(spec.Dir, "behind")); !slices.Contains(tracked, string(behind)) {
		t.Errorf("%q is not among %q: %v", behind, tracked, err)
	}
}

func TestAScriptWhoseDaemonHoldsThePortIsNotRunAgain(t *testing.T) {
	spec := byScript(t, "openai", "while [ ! -e bound ]; do sleep 0.05; done # {port}")
	server, launches := newServer(t, spec), 0
	_, err := server.Start(t.Context(), func(int) {
		launches++
		if daemon, err := net.Listen("tcp4", strings.TrimPrefix(server.URL(), "http://")); err == nil {
			t.Cleanup(func() { daemon.Close() })
		}
		_ = os.WriteFile(filepath.Join(spec.Dir, "bound"), nil, 0o600)
	})
	wantError(t, err, "must stay in the foreground", "still listens on port")
	if launches != 1 {
		t.Errorf("%d launches", launches)
	}
}

func TestAScriptThatEndsUnderAReadyServerIsToldToStay(t *testing.T) {
	spec := byScript(t, "openai", "SERVER & while [ ! -e ready ]; do sleep 0.05; done")
	server := newServer(t, spec)
	start(t, server)
	if err := os.WriteFile(filepath.Join(spec.Dir, "ready"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	<-server.Exited()
	if description, _ := server.Exit(); !strings.Contains(description, "must stay in the foreground") {
		t.Error(description)
	}
}

func TestACommandThatCannotServeSaysWhy(t *testing.T) {
	elsewhere := byScript(t, "openai", "sleep 600 # {port}")
	elsewhere.ReadyTimeout = 200 * time.Millisecond
	_, notReady := newServer(t, elsewhere).Start(t.Context(), nil)
	wantError(t, notReady, "passes the port on")

	_, err := newServer(t, byScript(t, "openai", "SERVER --sim-load 1h &")).Start(t.Context(), nil)
	wantError(t, err, "must stay in the foreground")

	spec := byScript(t, "openai", "exec SERVER")
	spec.Port = listen(t, hangUp).Addr().(*net.TCPAddr).Port
	_, err = newServer(t, spec).Start(t.Context(), nil)
	wantError(t, err, fmt.Sprintf("port %d is taken", spec.Port))

	spec.Stop = []string{"./no-such-script"}
	_, err = inference.New(spec, trace.NewClock())
	wantError(t, err, "stop: ", "no-such-script")
}

func TestTheFolderOfAModelIsHashed(t *testing.T) {
	spec := byScript(t, "openai", "exec SERVER")
	spec.Model = spec.Dir
	for _, name := range []string{".cache/lock", "more/tokenizer.json"} {
		path := filepath.Join(spec.Dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, nil, 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	want := []string{filepath.Join(spec.Dir, "more/tokenizer.json"), filepath.Join(spec.Dir, "tiny.gguf")}
	if files := newServer(t, spec).Files(); !slices.Equal(files, want) {
		t.Errorf("%q", files)
	}
}

func TestNoFlagOrVariableMayDownload(t *testing.T) {
	for _, flag := range strings.Fields("-hfd -hfrd --hf-repo-draft --spec-draft-hf --mmproj-url -mmu --mmproj_url=x -hfv -hffv -hf " +
		"--fim-qwen-1.5b-default --fim-qwen-7b-spec --gpt-oss-20b-default --embd-gemma-default --vision-gemma-4b-default") {
		wantError(t, inference.CheckArgs("llamacpp", []string{flag, "x"}), "download the file")
	}
	for _, name := range strings.Fields("LLAMA_ARG_HFD_REPO LLAMA_ARG_SPEC_DRAFT_HF_REPO LLAMA_ARG_MMPROJ_URL") {
		wantError(t, inference.CheckEnv("llamacpp", map[string]string{name: "x"}), "download the file")
		wantError(t, inference.CheckEnv("ollama", map[string]string{name: "x"}), "download the file")
	}
	if err := inference.CheckArgs("llamacpp", strings.Fields("-md d.gguf --mmproj p.gguf --embd-normalize 2 --spec-default")); err != nil {
		t.Error(err)
	}
}

func TestAProbeFindsAServerThatCutsPrompts(t *testing.T) {
	const context = 256
	// Each server has its own way from the words of each turn to the count that it reports. 0 is none, and -1 a refusal.
	sum := func(turns []int) (tokens int) {
		for _, words := range turns {
			tokens += words*13/10 + 5
		}
		return tokens
	}
	dropsTurns := func(turns []int) int {
		for len(turns) > 1 && sum(turns) > context {
			turns = turns[1:]
		}
		return sum(turns)
	}
	refuses := func(turns []int) int {
		if sum(turns) > context {
			return -1
		}
		return sum(turns)
	}
	cutsToFit := func(turns []int) int { return min(sum(turns), context) }
	for name, c := range map[string]struct {
		count       func(turns []int) int
		turns       []int
		cut, unsure bool
	}{
		"whole":                 {count: sum, turns: []int{900}},
		"fits":                  {count: cutsToFit, turns: []int{170}},
		"a little too long":     {count: cutsToFit, turns: []int{200}, cut: true},
		"loses whole blocks":    {count: func(turns []int) int { return sum(turns) % context }, turns: []int{450}, cut: true},
		"loses a short turn":    {count: dropsTurns, turns: []int{10, 10, 170}, cut: true},
		"refuses":               {count: refuses, turns: []int{900}},
		"refuses a longer one":  {count: refuses, turns: []int{185}},
		"gives no count":        {count: func([]int) int { return 0 }, turns: []int{900}, unsure: true},
		"gives a made-up count": {count: func([]int) int { return 10 }, turns: []int{900}, unsure: true},
	} {
		address := scripted(t, map[string]string{"/v1/models": `{"data":[{"id":"m"}]}`}, func(w http.ResponseWriter, r *http.Request) {
			var chat struct{ Messages []struct{ Content string } }
			_ = json.NewDecoder(r.Body).Decode(&chat)
			var turns []int
			for _, message := range chat.Messages {
				turns = append(turns, len(strings.Fields(message.Content)))
			}
			if c.count(turns) < 0 {
				http.Error(w, "too long", http.StatusBadRequest)
				return
			}
			fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":"a"},"finish_reason":"length"}],`+
				`"usage":{"prompt_tokens":%d,"completion_tokens":1}}`+"\n\ndata: [DONE]\n\n", c.count(turns))
		})
		var messages []map[string]string
		for _, words := range c.turns {
			messages = append(messages, map[string]string{"role": "user", "content": strings.Repeat("word ", words)})
		}
		chat, _ := json.Marshal(messages)
		server := started(t, inference.Spec{Kind: "openai", URL: address})
		if cut, err := server.ProbeCut(t.Context(), inference.Call{Chat: inference.Chat{Messages: chat}}); cut != c.cut ||
			(err != nil) != c.unsure {
			t.Errorf("%s: cut is %v, with %v", name, cut, err)
		}
	}
}
