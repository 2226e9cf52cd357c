package runs

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/speech"
	"edgesoak/trace"
)

var spokenQuestions = []string{
	"Check the fuse first", "Is the fuse blown", "Set it to twenty five", "Which fuse is that", "Replace the fuse now",
}

// writeClips writes a prompt file whose lines each have a clip, and these further keys.
func (b bench) writeClips(more string) {
	var lines strings.Builder
	for i, text := range spokenQuestions {
		b.write(fmt.Sprintf("clips/%d.wav", i), string(speech.Clip(text)))
		fmt.Fprintf(&lines, `{"id": "q%d", "audio": "clips/%[1]d.wav", "transcript": %q%s}`+"\n", i, text, more)
	}
	b.write("prompts.jsonl", lines.String())
}

func (r result) figure(group, path string) float64 { return rig.Figure(r.T, r.dir, group, path) }

func (r result) rowsOf(group string) (rows []trace.Request) {
	for _, row := range r.requests {
		if row.Group == group {
			rows = append(rows, row)
		}
	}
	return rows
}

// scriptedVoice serves OpenAI's three routes with known pauses, and notes when it wrote what.
type scriptedVoice struct {
	clock trace.Clock

	mu sync.Mutex
	// wrote holds, by request, the times just before and just after each piece of audio was written.
	wrote  map[string][][2]float64
	spoken map[string][]string
	// broken is the route that fails.
	broken string
}

// Each sentence is spoken as two pieces of audio of this length, with a longer pause before each.
const pieceMS, pauseMS = 60, 150

func (s *scriptedVoice) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	id, flush := r.Header.Get("X-Request-Id"), http.NewResponseController(w).Flush
	switch route := r.URL.Path; {
	case s.broken != "" && strings.HasSuffix(route, s.broken) && id > "r000002": // the probe and the warm-up pass
		http.Error(w, "out of order", http.StatusInternalServerError)
	case route == "/v1/audio/transcriptions":
		fmt.Fprint(w, `{"text": " Check the fumes, first.\n"}`)
	case route == "/v1/chat/completions":
		for _, piece := range []string{"<think>Hm. Fumes.</think>", "Open", " a window.", " Then wait 2.", "5 minutes"} {
			fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%q}}]}\n\n", piece)
			_ = flush()
			time.Sleep(20 * time.Millisecond)
		}
		fmt.Fprint(w, "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n")
	case route == "/v1/audio/speech":
		var question struct{ Input string }
		_ = json.Unmarshal(body, &question)
		const headerBytes = 44
		piece := speech.Clip("a")[headerBytes:]
		_, _ = w.Write(speech.Clip("")) // a header that comes early, and states no length
		var wrote [][2]float64
		for range 2 {
			_ = flush()
			time.Sleep(pauseMS * time.Millisecond)
			before := s.clock.Now()
			_, _ = w.Write(piece)
			_ = flush()
			wrote = append(wrote, [2]float64{before, s.clock.Now()})
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.wrote[id], s.spoken[id] = append(s.wrote[id], wrote...), append(s.spoken[id], question.Input)
	default:
		http.NotFound(w, r)
	}
}

func (b bench) scriptedVoice(broken string) (*scriptedVoice, string) {
	voice := &scriptedVoice{clock: trace.NewClock(), wrote: map[string][][2]float64{}, spoken: map[string][]string{}, broken: broken}
	server := httptest.NewServer(voice)
	b.Cleanup(server.Close)
	return voice, fmt.Sprintf(`
[engine]
kind = "openai"
url = %q
[workload]
prompts = "prompts.jsonl"
[idle]
duration = "0s"
[[group]]
name = "talk"
request = "voice"
listen = "main"
speak = "main"
requests = 3
`, server.URL)
}

func TestFirstAudioAndSilenceAreThoseOfTheSamples(t *testing.T) {
	b := newBench(t)
	b.writeClips(`, "prompt": "Say this."`)
	voice, plan := b.scriptedVoice("")
	r := b.run(0, plan+"[[group]]\nname = \"say\"\nrequest = \"speech\"\nrequests = 3\nslo = { max_gap = \"50ms\" }\n")
	// Both clocks are CLOCK_MONOTONIC, from different origins.
	shiftMS := float64(voice.clock.OriginNS()-r.manifest.MonotonicOriginNS) / 1e6
	for _, row := range append(r.rowsOf("talk"), r.rowsOf("say")...) {
		wrote := voice.wrote[row.ID]
		// A busy machine may hold the server up inside a write, so the truth is a range.
		within := func(name string, leastMS, mostMS float64) {
			const toleranceMS = 5
			got := row.Number(name)
			r.want(got >= leastMS-toleranceMS && got <= mostMS+toleranceMS, "%s: %s is %v, want %v to %v", row.ID, name, got, leastMS, mostMS)
			t.Logf("%s: %s is %.3f, and the truth %.3f to %.3f", row.ID, name, got, leastMS, mostMS)
		}
		first, last, played := wrote[0], wrote[len(wrote)-1], float64(pieceMS*(len(wrote)-1))
		within("first_audio_ms", first[0]+shiftMS-row.SentMS, first[1]+shiftMS-row.SentMS)
		within("silence_ms", last[0]-first[1]-played, last[1]-first[0]-played)
		if row.Group == "talk" {
			sum := row.Number("spans.listen") + row.Number("spans.answer") + row.Number("spans.speak")
			r.want(math.Abs(sum-row.Number("first_audio_ms")) < 0.01, "the spans add up to %v in %v", sum, row.Numbers)
			r.want(strings.Join(voice.spoken[row.ID], "|") == "Open a window.|Then wait 2.5 minutes", "spoken: %q", voice.spoken[row.ID])
		}
	}
	// Against "check the fumes first", the three clips have 1, 3 and 4 errors in 4 words each.
	r.want(math.Abs(r.figure("talk", "word_error_rate")-8.0/12) < 1e-9, "word errors: %v", r.figure("talk", "word_error_rate"))
	r.want(r.group("say").Success == 3 && r.group("say").Qualifying == 0, "pauses of %d ms met a max_gap of 50", pauseMS-pieceMS)
}

func TestAFailedTurnNamesItsStage(t *testing.T) {
	together(t, map[string]string{"listen": "transcriptions", "answer": "completions", "speak": "speech"}, func(b bench, route string) {
		b.writeClips("")
		_, plan := b.scriptedVoice(route)
		r, stage := b.run(3, plan), b.Name()[strings.LastIndex(b.Name(), "/")+1:]
		row := r.rowsOf("talk")[0]
		r.want(row.Error == stage+": HTTP 500: out of order" && row.ErrorCode == trace.ErrorHTTP, "the row: %+v", row)
		r.want(strings.Contains(r.printed, "The "+stage+" stage failed."), "the advice does not name the stage")
	})
}

func TestAVoiceProductGetsTheClipAndMarksItsFirstSound(t *testing.T) {
	b := newBench(t)
	b.writeClips("")
	// It takes half a second to play the clip, and writes no text.
	b.write("assistant", `#!/bin/sh
test -s "$EDGESOAK_AUDIO" && test -z "$(cat)" || exit 1
sleep 0.5
"$EDGESOAK_BINARY" mark speech-end
"$EDGESOAK_BINARY" mark heard "check the fuse,
first"
"$EDGESOAK_BINARY" mark first-audio
`)
	const plan = `
[product]
command = ["./assistant"]
[workload]
prompts = "prompts.jsonl"
[idle]
duration = "0s"
[[group]]
name = "talk"
request = "voice"
requests = 1
`
	r := b.run(0, plan)
	wait, whole := r.figure("talk", "first_audio_ms.p50"), r.figure("talk", "complete_ms.p50")
	r.want(wait > 0 && wait <= whole-500, "the wait is %v ms of %v", wait, whole)
	r.want(r.figure("talk", "word_error_rate") == 0, "it heard %q", r.rowsOf("talk")[0].Texts)

	b.write("assistant", "#!/bin/sh\n")
	b.edgesoak("run", "plan.toml").Want(4, "marked no first_audio")
}

// speechServers adds the two simulated servers to the base plan.
func (b bench) speechServers(mouthArgs string) string {
	b.write("tiny.gguf.json", "{}")
	return base() + fmt.Sprintf(`
[engines.ears]
kind = "whispercpp"
binary = [%q, "sim", "whisper-server"]
model = "tiny.gguf"
args = ["--sim-load", "10ms", "--sim-listen", "20ms", "--sim-mishear", "fuse=fumes"]
options = { audio_ctx = 60 }
[engines.mouth]
kind = "piper"
binary = [%[1]q, "sim", "piper"]
model = "tiny.gguf"
args = ["--sim-load", "10ms", "--sim-speak", "5ms"%s]
`, binary, mouthArgs)
}

func TestSpeechWorksInEveryKindOfGroup(t *testing.T) {
	b := newBench(t)
	b.writeClips(`, "prompt": "Say this."`)
	plan := b.speechServers("")
	for _, kind := range []string{"voice", "transcription", "speech"} {
		plan += strings.ReplaceAll(`
[[group]]
name = "KIND-cold"
request = "KIND"
start = "cold"
requests = 1
[[group]]
name = "KIND"
request = "KIND"
concurrency = 2
requests = 5
[[group]]
name = "KIND-open"
request = "KIND"
rate = 10
requests = 3
`, "KIND", kind)
	}
	r := b.run(0, plan+`
[[group]]
name = "all"
repeat = ["voice", "speech"]
with = ["transcription"]
duration = "1s"
`)
	for _, g := range r.Groups {
		r.want(g.Success > 0 && g.Success == g.Attempts, "%s: %d of %d succeeded", g.Name, g.Success, g.Attempts)
	}
	// The option leaves 1.2 s, which is 20 letters. Four clips lose their "fuse", and "25" becomes "20 fiv".
	r.want(r.figure("transcription", "word_error_rate") == 6.0/20, "word errors: %v", r.figure("transcription", "word_error_rate"))
	launches := map[string]int{}
	for _, e := range r.eventsOf(trace.EventServerExit) {
		if e.Group == "voice-cold" {
			launches[e.Source]++
		}
	}
	r.want(len(launches) == 3, "a cold turn stopped only %v", launches)
	page, err := os.ReadFile(filepath.Join(r.dir, "report.html"))
	rig.Must(t, err)
	for _, shown := range []string{"The wait, stage by stage", "voice: listen", "<dt>Heard</dt>", "Check the fumes first"} {
		r.want(strings.Contains(string(page), shown), "the page lacks %q", shown)
	}
}

func TestASlowerVoiceDoesNotPassTheGate(t *testing.T) {
	b := newBench(t)
	b.writeClips("")
	const load = "[[group]]\nname = \"talk\"\nrequest = \"voice\"\nrequests = 10\n" +
		"[[criterion]]\ngroup = \"talk\"\nmetric = \"word_error_rate\"\nmax = 0.9\n"
	for out, plan := range map[string]string{
		"good": b.speechServers(""),
		"slow": b.speechServers(`, "--sim-speak", "500ms"`),
	} {
		b.run(0, plan+load, "--out", out)
	}
	// One run a side cannot fail it, but the first audio must be the reason given.
	b.edgesoak("compare", "good", "slow", "--gate", "10%").Want(3, "- talk first_audio_ms.p50 (wait for the first sound) is")
}

func TestAMuteVoiceIsNoSuccess(t *testing.T) {
	b := newBench(t)
	b.writeClips("")
	b.write("plan.toml", b.speechServers(`, "--sim-mute"`)+"[[group]]\nname = \"talk\"\nrequest = \"voice\"\n")
	b.edgesoak("run", "plan.toml").Want(4, "speak: the audio of", "is silent")
}

func TestASpeechServerThatDiesIsNamedAndStartedAgain(t *testing.T) {
	b := newBench(t)
	b.writeClips("")
	_, finish := b.start(b.speechServers("") + "[[group]]\nname = \"talk\"\nrequest = \"voice\"\nduration = \"5s\"\n")
	b.awaitEvent(trace.EventGroupStart, "talk")
	dirs, _ := filepath.Glob(filepath.Join(b.dir, "runs", "[0-9]*"))
	record, err := trace.Open(dirs[0])
	rig.Must(t, err)
	for e := range record.Events() {
		if e.Source == "ears" && e.PID != 0 {
			rig.Must(t, syscall.Kill(e.PID, syscall.SIGKILL))
			break
		}
	}
	r := finish(0)
	exit := r.eventsOf(trace.EventServerExit)[0]
	r.want(exit.Source == "ears" && exit.Reason == "killed", "the first exit is %+v", exit)
	last := r.requests[len(r.requests)-1]
	r.want(last.Status == trace.StatusSuccess && last.SentMS > exit.ElapsedMS, "the last turn is %+v", last)
}

func TestAProductsOwnServersAreReadyBeforeItsFirstProbe(t *testing.T) {
	b := newBench(t)
	b.write("assistant", "#!/bin/sh\ntest -e listening && echo Yes.\n")
	r := b.run(0, base()+`
[product]
command = ["./assistant"]
background = ["recogniser"]
[[background]]
name = "recogniser"
command = ["sh", "-c", "sleep 1; echo once >>listening; exec sleep 600"]
ready = ["test", "-e", "listening"]
[[group]]
name = "A"
via = "product"
classes = ["short"]
requests = 2
[[group]]
name = "B"
via = "product"
classes = ["short"]
requests = 2
`)
	started, err := os.ReadFile(filepath.Join(b.dir, "listening"))
	r.want(err == nil && string(started) == "once\n" && r.group("B").Success == 2, "the task was started %q, %v", started, err)
}
