package runs

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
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
