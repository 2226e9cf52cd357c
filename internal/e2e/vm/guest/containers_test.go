//go:build vm

package guest

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

const (
	// inImage follows "run" and its port. The greedy prompt needs more than this limit.
	inImage = "--memory 100m --memory-swap 100m -v /bin/edgesoak:/bin/edgesoak:ro -v {model}:{model}:ro localhost/llm:1 " +
		"edgesoak sim llama-server -m {model} --host 0.0.0.0 --sim-token 600ms"
	containerPrompts = `{"id": "plain", "class": "plain", "prompt": "How do I change the filter?"}
{"id": "big", "class": "big", "prompt": "Read a chapter. [[sim:alloc,mib=30,after=1]]"}
{"id": "greedy", "class": "greedy", "prompt": "Read the whole manual. [[sim:alloc,mib=120]]"}
`
	limitGroups = `
  { name = "warm", classes = ["plain"], requests = 2 },
  { name = "big", classes = ["big"], requests = 1 },
  { name = "greedy", classes = ["greedy"], requests = 1 },
`
	// More samples would take the whole emulator.
	sparse  = `telemetry = { interval = "2s", flush = "10s" }` + "\n"
	endless = sparse + `group = [{ name = "B", classes = ["plain"], duration = "1h" }]`
)

// commandEngine writes an engine that a line of words starts.
func commandEngine(line string) string {
	words := strings.ReplaceAll(fmt.Sprintf("%q", strings.Fields(line)), `" "`, `", "`)
	return fmt.Sprintf(`engine = { kind = "openai", model = "tiny.gguf", command = %s }`, words)
}

func TestContainers(t *testing.T) {
	defer func(usualPrompts, usualEngine string) { prompts, engine = usualPrompts, usualEngine }(prompts, engine)
	prompts = containerPrompts
	inDockerGroup := &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: userID, Gid: userID, Groups: []uint32{999}}}

	t.Run("docker", func(t *testing.T) {
		image := startRuntime(t, startDocker)
		t.Run("launched", func(t *testing.T) { testLaunched(t, "docker", image) })
		t.Run("attached", func(t *testing.T) { testAttached(t, image, inDockerGroup) })
		t.Run("killed", func(t *testing.T) { testKilled(t, inDockerGroup) })
		t.Run("no image", func(t *testing.T) {
			engine = commandEngine("docker run -p 127.0.0.1:{port}:8000 localhost/other:1")
			if o := edgesoak(t, nil, "run plan.toml", "", endless, 4); !strings.Contains(o.printed, "never pulls") ||
				strings.Contains(o.printed, "Unable to find image") {
				t.Error(o.printed)
			}
		})
	})
	t.Run("podman", func(t *testing.T) { testLaunched(t, "podman", startRuntime(t, startPodman)) })
}

// testLaunched has a command as makers publish them: with a terminal and a name.
func testLaunched(t *testing.T, runtime, image string) {
	engine = commandEngine(runtime + " run -it --name llm -p 127.0.0.1:{port}:8000 " + inImage + " --port 8000")
	o := edgesoak(t, nil, "run plan.toml", "", sparse+`group = [
  { name = "cold", classes = ["plain"], start = "cold", requests = 1 },`+limitGroups+`
  { name = "after", classes = ["plain"], requests = 1 },
]
criterion = [{ group = "after", metric = "ttft_ms.p50", max = 60000, min_samples = 1 }]`, 1)
	wantCountedAndBlamed(t, o, image)
	var exits []string
	for _, event := range eventsOf(o.events, trace.EventServerExit) {
		exits = append(exits, event.Reason)
	}
	if !slices.Equal(exits, []string{"planned", "planned", "oom_kill", "planned"}) &&
		!slices.Equal(exits, []string{"planned", "oom_kill", "planned"}) {
		t.Errorf("the exits were %q", exits)
	}
	if o.summary.Group("cold").Success != 1 || o.summary.Group("after").Success != 1 || o.summary.OOMKills[0].Process != "edgesoak" {
		t.Error(o.printed)
	}
	wantNothingLeft(t, runtime)
}

// testAttached is run by a plain user, who cannot see the sockets of the proxy or of the server.
func testAttached(t *testing.T, image string, how *syscall.SysProcAttr) {
	must(writeTest("/tmp/attached", "", ""))
	shell(t, "docker run -d --rm -p 127.0.0.1:8000:8000 "+strings.ReplaceAll(inImage, "{model}", "/tmp/attached/tiny.gguf")+" --port 8000")
	engine = `engine = { kind = "openai", url = "http://127.0.0.1:8000", ready_timeout = "45s" }`
	o := edgesoak(t, how, "run plan.toml", "", sparse+"group = ["+limitGroups+`]
criterion = [{ group = "big", metric = "ttft_ms.p50", max = 60000, min_samples = 1 }]`, 1)
	wantCountedAndBlamed(t, o, image)
	wantNothingLeft(t, "docker")
}

func wantCountedAndBlamed(t *testing.T, o *outcome, image string) {
	t.Helper()
	settings := o.manifest.Config.Engines[manifest.DefaultEngine].Settings
	if settings["image_id"] != image || settings["container_memory_limit"] != "104857600" {
		t.Errorf("the image is %s, and the manifest has %v", image, settings)
	}
	greedy := o.requestOf(t, "greedy")
	if greedy.ErrorCode != trace.ErrorOOMKill || len(o.summary.OOMKills) != 1 || o.summary.Group("warm").Success != 2 {
		t.Fatalf("%+v\n%s", greedy, o.printed)
	}
	if blamed := o.summary.OOMKills[0].Requests; len(blamed) != 1 || blamed[0].RequestID != greedy.ID {
		t.Errorf("the kill is blamed on %+v, not on %s", blamed, greedy.ID)
	}
	// Only the server grows with the big prompt, and a sample may catch it half way.
	// With the runtime's client, it would begin at over 30 MiB.
	warm, big := o.summary.Group("warm").PeakProcessRSSBytes, o.summary.Group("big").PeakProcessRSSBytes
	cpu := o.summary.Group("big").Processes["engine:"+manifest.DefaultEngine].CPUPercent
	if warm == nil || big == nil || cpu == nil {
		t.Fatalf("the server's memory or CPU is missing\n%s", o.printed)
	}
	t.Logf("the server's RSS rose from %d to %d MiB, with %.0f %% of a core", *warm>>20, *big>>20, *cpu)
	if *warm > 30<<20 || *big < *warm+15<<20 || *cpu == 0 {
		t.Error("those are not the server's figures")
	}
}

func wantNothingLeft(t *testing.T, runtime string) {
	t.Helper()
	if left := shell(t, runtime+" ps --all --quiet"); left != "" || len(procfs.Find("edgesoak")) > 0 {
		t.Errorf("left behind: containers %q, processes %v", left, procfs.Find("edgesoak"))
	}
}

// testKilled kills edgesoak under load.
func testKilled(t *testing.T, how *syscall.SysProcAttr) {
	startAndKill := func(t *testing.T, script string, withItsShells bool) (dir string) {
		dir = filepath.Join("/tmp", filepath.Base(t.Name()))
		must(writeTest(dir, script, endless))
		run := exec.Command("edgesoak", "run", "plan.toml")
		run.Dir, run.SysProcAttr = dir, how
		must(run.Start())
		shell(t, fmt.Sprintf("until [ -e %s/runs/*/manifest.json ]; do grep -qv ') Z ' /proc/%d/stat; sleep 1; done", dir, run.Process.Pid))
		pids, _ := procfs.PIDs()
		victims := slices.DeleteFunc(pids, func(pid int) bool { return !withItsShells || !procfs.Descends(pid, run.Process.Pid) })
		must(run.Process.Signal(syscall.SIGSTOP))
		for _, pid := range append(victims, run.Process.Pid) {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended with its parent
		}
		_ = run.Wait() // it was killed
		return dir
	}
	t.Run("alone", func(t *testing.T) {
		engine = commandEngine("docker run -p 127.0.0.1:{port}:8000 " + inImage + " --port 8000")
		startAndKill(t, "", false)
		for start := time.Now(); shell(t, "docker ps --all --quiet") != "" && time.Since(start) < 2*time.Minute; {
			time.Sleep(time.Second)
		}
		wantNothingLeft(t, "docker")
	})
	// So systemd ends a unit. The container is also a script's, and shares this machine's ports.
	t.Run("with all its children", func(t *testing.T) {
		engine = commandEngine("./server {model} {port}")
		dir := startAndKill(t, "docker run --rm --network host "+strings.ReplaceAll(inImage, "{model}", "$1")+" --port $2", true)
		if shell(t, "docker ps --quiet") == "" {
			t.Fatal("the container did not outlive the kill, so resume has nothing to show")
		}
		resume := exec.Command("edgesoak", "resume")
		resume.Dir, resume.SysProcAttr = dir, how
		if printed, err := resume.CombinedOutput(); err != nil || !strings.Contains(string(printed), "ended the container") {
			t.Errorf("%v\n%s", err, printed)
		}
		if left := shell(t, "docker ps --quiet"); left != "" {
			t.Errorf("%s still runs", left)
		}
	})
}
