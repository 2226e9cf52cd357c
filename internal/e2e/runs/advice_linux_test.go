package runs

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"edgesoak/inference"
	"edgesoak/internal/e2e/rig"
	"edgesoak/trace"
)

// withEngine is a plan of one request, with these keys as its [engine].
func withEngine(keys string) string {
	_, rest, _ := strings.Cut(base(), "[workload]")
	return "[engine]\n" + keys + "\n[workload]" + rest + oneRequest
}

func TestRunAndDoctorAgreeOnAnAttachedServer(t *testing.T) {
	b := newBench(t)
	server, err := inference.New(inference.Spec{
		Kind: "llamacpp", Command: []string{binary, "sim", "llama-server"}, Model: "tiny.gguf", Dir: b.dir, APIKey: "hunter2",
	}, trace.NewClock())
	rig.Must(t, err)
	_, err = server.Start(t.Context(), nil)
	rig.Must(t, err)
	defer server.Stop()
	at := fmt.Sprintf("kind = 'openai'\nurl = %q\n", server.URL())
	for _, c := range []struct {
		keys, says string
		code       int
	}{
		{at + "api_key_env = 'RIGHT'\nmodel = 'tiny'", "", 0},
		{at + "api_key_env = 'RIGHT'\nmodel = 'qwen3:8b'", "it serves tiny.gguf", 4},
		{at + "api_key_env = 'WRONG'", "api_key_env", 4},
		{at, "api_key_env", 4},
		{strings.Replace(at, "http:", "https:", 1), "http://", 4},
	} {
		b.write("plan.toml", withEngine(c.keys))
		for _, verb := range []string{"doctor", "run"} {
			rig.Run(t, b.dir, append(b.env(), "RIGHT=hunter2", "WRONG=hunter3"), binary, verb, "plan.toml").Want(c.code, c.says)
		}
	}
}

func TestDoctorDoesNotAdviseATimeoutThatItIgnores(t *testing.T) {
	b := newBench(t)
	loading := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	b.write("plan.toml", withEngine(fmt.Sprintf("url = %q", loading.URL)))
	said := b.edgesoak("doctor", "plan.toml").Want(4, "503").Stdout
	loading.Close()
	if said += b.edgesoak("doctor", "plan.toml").Want(4, "nothing answers").Stdout; strings.Contains(said, "ready_timeout") {
		t.Error(said)
	}
}

func TestDoctorAndServiceRefuseWhatCannotStart(t *testing.T) {
	b := newBench(t)
	model, err := os.ReadFile(filepath.Join(b.dir, "tiny.gguf"))
	rig.Must(t, err)
	b.write("half.gguf", string(model[:len(model)/2]))
	const server = "binary = './server'\nmodel = "
	for says, plan := range map[string]string{
		"absent.gguf":    withEngine(server + "'absent.gguf'"),
		"GGUF":           withEngine(server + "'prompts.jsonl'"),
		"promises":       withEngine(server + "'half.gguf'"),
		"draft.gguf":     withEngine(server + "'tiny.gguf'\nargs = ['-md', 'draft.gguf']"),
		"no-such-server": withEngine("binary = 'no-such-server'\nmodel = 'tiny.gguf'"),
		"no-such-camera": base() + oneRequest + "\n[[background]]\nname = 'c'\ncommand = ['no-such-camera']",
	} {
		b.write("plan.toml", plan)
		b.edgesoak("doctor", "plan.toml").Want(4, says)
		if unit := b.edgesoak("service", "plan.toml").Want(4, says).Stdout; unit != "" {
			t.Errorf("%s: a unit is printed all the same", says)
		}
	}
}

func TestTheUnitFindsWhatThisShellFinds(t *testing.T) {
	b := newBench(t)
	b.write("plan.toml", withEngine("binary = 'server'\nmodel = 'tiny.gguf'\napi_key_env = 'KEY'"))
	b.write("root/etc/edgesoak.env", "OTHER=1\n")
	service := func(path string, flags ...string) rig.Outcome {
		return rig.Run(t, b.dir, append(b.env(), "PATH="+path),
			append([]string{binary, "service", "plan.toml", "--sysroot", "root"}, flags...)...)
	}
	service(".:/bin").Want(4, "not on the PATH")
	service(".:"+b.dir+":/bin").Want(0, " PATH="+b.dir+":/bin", "add the line KEY=")
	// With no systemctl on this PATH, nothing could be installed.
	service(b.dir, "--install").Want(4, "add the line KEY=")
	b.write("root/etc/edgesoak.env", "KEY=1\n")
	if said := service(b.dir).Want(0).Stderr; strings.Contains(said, "KEY=") {
		t.Error(said)
	}
}

func TestRepeatsThatAreStoppedWhileRestingAreUnfinished(t *testing.T) {
	b := newBench(t)
	// The board warms up as the server starts, and never cools, so the rest does not end.
	b.write("warming", "#!/bin/sh\necho 70000 1<>board/sys/class/thermal/thermal_zone0/temp\nexec ./server \"$@\"\n")
	plan := strings.Replace(base(), "./server", "./warming", 1) + oneRequest
	for code, criterion := range map[int]string{3: "", 1: "\n[[criterion]]\ngroup = 'B'\nmetric = 'success'\nmin = 1000\nmin_samples = 1\n"} {
		b.setTemperature(50)
		b.write("plan.toml", plan+criterion)
		command := exec.CommandContext(t.Context(), binary, "run", "plan.toml", "--repeat", "3", "--sysroot", "board")
		command.Dir, command.Env = b.dir, append(os.Environ(), b.env()...)
		stderr, err := command.StderrPipe()
		rig.Must(t, err)
		rig.Must(t, command.Start())
		var said string
		for lines := bufio.NewScanner(stderr); lines.Scan(); said += lines.Text() + "\n" {
			if strings.Contains(lines.Text(), "waiting for the board to cool") {
				rig.Must(t, command.Process.Signal(os.Interrupt))
			}
		}
		if _ = command.Wait(); command.ProcessState.ExitCode() != code || !strings.Contains(said, "stopped after 1 of 3") {
			t.Errorf("%v, want exit %d\n%s", command.ProcessState, code, said)
		}
	}
}

func TestAWrongCommandLineSaysWhatIsRight(t *testing.T) {
	b := newBench(t)
	for line, says := range map[string]string{
		"report": "needs a RUN", "goodput a b": `"b" is one too many`, "compare": "two or more RUN",
		"compare a b --gate 10": "such as 10%", "verify": "RUN",
		"fetch": "USER@HOST", "power": "FILE", "goodput": "FILE", "mark": "first-visible", "status now": "no arguments",
		"sim": "llama-server", "demo foo": "llamacpp, ardana, voice", "init foo": "openai", "record --duration 5": "such as",
	} {
		b.edgesoak(strings.Fields(line)...).Want(2, says)
	}
	b.edgesoak("sim", "--help").Want(0, "ardana or llama-server")
	b.edgesoak("record", "--duration", "1d", "--interval", "20 ms", "--", "true").Want(0)
	b.edgesoak("goodput", "absent.json", "--window", "1d").Want(2, "absent.json")

	b.setTemperature(50)
	both := rig.Run(t, b.dir, b.env(), "sh", "-c", `"$0" doctor --sysroot board --capture copy 2>&1`, binary).Want(0)
	if !strings.HasSuffix(both.LastLine(), "edgesoak doctor --sysroot copy") {
		t.Errorf("a capture ends with %q", both.LastLine())
	}
}
