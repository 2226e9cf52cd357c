//go:build bench && linux

package bench

import (
	_ "embed" // the bare script
	"flag"
	"fmt"
	"math"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"edgesoak/inference"
	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/internal/sim/speech"
	"edgesoak/internal/sim/tinymodel"
	"edgesoak/trace"
)

var (
	speechModels = flag.String("speech-models", "", "the folder of Whisper's model and Piper's voice")
	speechPython = flag.String("speech-python", "", "a Python that has Piper")
	whisper      = flag.String("whisper", "", "whisper-server")
	voiceRounds  = flag.Int("voice-rounds", 8, "how many rounds of turns the voice benchmark compares")
)

//go:embed voice.py
var bareVoice string

func TestVoice(t *testing.T) {
	t.Run("turns", compareVoiceTurns)
	t.Run("memory", voiceMemory)
}

// TestVoiceSearch follows the guide to a voice product on real servers. It takes minutes, so it is run only when named.
func TestVoiceSearch(t *testing.T) {
	guide, err := os.ReadFile("docs/guides/test-a-voice-product.md")
	rig.Must(t, err)
	dir := t.TempDir()
	_, plan, _ := strings.Cut(string(guide), "```toml\n")
	plan, _, _ = strings.Cut(plan, "```")
	boardtest.Write(t, dir, "search.toml", plan)
	for name, target := range map[string]string{
		"models": *speechModels, "venv": filepath.Dir(filepath.Dir(*speechPython)), "q8_0.gguf": *smolLM2 + "/q8_0.gguf",
	} {
		rig.Must(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	rig.Run(t, dir, nil, *binary, "init", "voice").Want(0)
	// On a machine that shows no temperature, the search would rest for a minute after each run.
	search := exec.CommandContext(t.Context(), *binary, "--sysroot", newBoard(t), "search", "search.toml")
	search.Dir, search.Stdout, search.Stderr = dir, os.Stdout, os.Stderr
	search.Env = append(os.Environ(), "PATH="+filepath.Dir(*whisper)+":"+os.Getenv("PATH"), "EDGESOAK_RUNTIME_DIR="+t.TempDir())
	rig.Must(t, search.Run())
	note("The search over Whisper's audio context and threads found a set-up to ship. Its report is above.")
}

// startVoiceServers returns the tables of a plan that attaches to them, and their ports.
func startVoiceServers(t *testing.T) (tables string, ports []string) {
	for _, spec := range []inference.Spec{
		{
			Name: "ears", Kind: "whispercpp", Command: []string{*whisper}, Model: *speechModels + "/ggml-tiny.bin",
			Args: []string{"-t", "1", "-ac", "256"},
		},
		{Name: "brain", Kind: "llamacpp", Model: *smolLM2 + "/q8_0.gguf", Args: []string{"-t", "1", "-c", "512", "-np", "1"}},
		{ // without its noise, Piper does the same work each time
			Name: "mouth", Kind: "piper", Command: []string{*speechPython}, Model: *speechModels + "/en_US-ljspeech-medium.onnx",
			Args: []string{"--noise-scale", "0", "--noise-w-scale", "0"},
		},
	} {
		server, err := inference.New(spec, trace.NewClock())
		rig.Must(t, err)
		_, err = server.Start(t.Context(), nil)
		rig.Must(t, err)
		t.Cleanup(server.Stop)
		address, err := url.Parse(server.URL())
		rig.Must(t, err)
		tables += fmt.Sprintf("engines.%s = { kind = %q, url = %q }\n", spec.Name, spec.Kind, server.URL())
		ports = append(ports, address.Port())
	}
	return tables, ports
}

// compareVoiceTurns lets edgesoak and the script take turns on the same servers, each going first in every other round.
func compareVoiceTurns(t *testing.T) {
	const turns = 6
	engines, ports := startVoiceServers(t)
	plan := engines + fmt.Sprintf(`workload = { prompts = "prompts.jsonl", max_tokens = 16 }
idle = { duration = "0s" }
group = [{ name = "B", request = "voice", requests = %d }]`, turns)
	dir, board := t.TempDir(), newBoard(t)
	boardtest.Write(t, dir, "plan.toml", plan)
	boardtest.Write(t, dir, "voice.py", bareVoice)
	boardtest.Write(t, dir, "prompts.jsonl", `{"audio": "clip.wav", "transcript": "What is the capital of France?"}`)
	rig.Run(t, dir, nil, *binary, "init", "voice").Want(0)

	var ours, theirs, ratios []float64
	answers := map[string]bool{}
	edgesoak := func() (waits []float64) {
		rig.Must(t, os.RemoveAll(filepath.Join(dir, "runs")))
		record, _ := startEdgesoak(t, dir, board, "run", "plan.toml").record()
		for _, row := range measured(t, record) {
			waits = append(waits, row.Number("first_audio_ms"))
			answers[strings.Join(strings.Fields(row.Answer), " ")] = true
		}
		return waits
	}
	script := func() (waits []float64) {
		printed := rig.Run(t, dir, nil, *speechPython, "voice.py", ports[0], ports[1], ports[2], "clip.wav", fmt.Sprint(1+turns)).Want(0).Stdout
		for line := range strings.Lines(printed) {
			wait, answer, _ := strings.Cut(strings.TrimSpace(line), " ")
			answers[answer] = true
			ms, err := strconv.ParseFloat(wait, 64)
			rig.Must(t, err)
			waits = append(waits, ms)
		}
		return waits[1:] // the first is its warm-up
	}
	for round := range *voiceRounds {
		var a, b []float64
		if round%2 == 0 {
			a, b = edgesoak(), script()
		} else {
			b, a = script(), edgesoak()
		}
		ours, theirs, ratios = append(ours, a...), append(theirs, b...), append(ratios, percentile(a, 50)/percentile(b, 50))
	}
	if len(answers) != 1 {
		t.Fatalf("the turns did not all do the same work: the answers were %v", answers)
	}
	within := target{"within 1 %", func(ours, theirs float64) bool { return math.Abs(ours/theirs-1) <= 0.01 }}
	figure{"Median wait for the first audio of a real voice turn", "ms", percentile(ours, 50)}.beside("a bare script",
		percentile(theirs, 50), within)
	mean, deviation := stat.MeanStdDev(ratios, nil)
	n := float64(len(ratios))
	note("Over %g rounds of %d voice turns each, edgesoak's wait is %+.2f %% from the script's, give or take %.2f points (95 %%).",
		n, turns, 100*(mean-1), 100*distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975)*deviation/math.Sqrt(n))
}

// voiceMemory sends each of 1,000 clips of about 180 KB once, through simulated servers.
func voiceMemory(t *testing.T) {
	const clips = 1000
	dir := t.TempDir()
	var lines strings.Builder
	for i := range clips {
		text := fmt.Sprintf("Pump %d shows a red lamp. ", i) + strings.Repeat("What do I check first, and what must I switch off? ", 3)
		boardtest.Write(t, dir, fmt.Sprintf("clips/%d.wav", i), string(speech.Clip(text)))
		fmt.Fprintf(&lines, `{"audio": "clips/%d.wav", "transcript": %q}`+"\n", i, text)
	}
	boardtest.Write(t, dir, "prompts.jsonl", lines.String())
	boardtest.Write(t, dir, "voice.onnx.json", "{}")
	rig.Must(t, tinymodel.Write(filepath.Join(dir, "voice.onnx")))
	boardtest.Write(t, dir, "plan.toml", fmt.Sprintf(`
engine = { binary = [%q, "sim", "llama-server"], model = "voice.onnx", args = ["--sim-token", "0s", "--sim-prefill", "0s"] }
engines.ears = { kind = "whispercpp", binary = [%[1]q, "sim", "whisper-server"], model = "voice.onnx", args = ["--sim-listen", "0s"] }
engines.mouth = { kind = "piper", binary = [%[1]q, "sim", "piper"], model = "voice.onnx", args = ["--sim-speak", "0s"] }
workload = { prompts = "prompts.jsonl" }
idle = { duration = "0s" }
group = [{ name = "B", request = "voice", requests = %d, concurrency = 4 }]`, *binary, clips))
	p := startEdgesoak(t, dir, newBoard(t), "run", "plan.toml")
	peak := p.peakUntilSealed()
	if record, _ := p.record(); len(measured(t, record)) != clips {
		t.Fatal("not every clip was sent")
	}
	figure{"Peak RSS of a `run` of voice turns with 1,000 clips", "MiB", peak}.alone(rssTarget)
}
