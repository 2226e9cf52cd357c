package workload

import (
	"os"
	"strings"
	"testing"

	"edgesoak/internal/analysis/metrics"
	simulated "edgesoak/internal/sim/speech"
	"edgesoak/trace"
)

const wavHeaderBytes = 44

func TestSilentSamplesSentAheadDoNotEndTheWait(t *testing.T) {
	var p player
	var row trace.Request
	post := p.play("a")
	sound := simulated.Clip("a")[wavHeaderBytes:] // 60 ms
	for _, piece := range []struct {
		data []byte
		atMS float64
	}{{simulated.Clip(""), 1}, {make([]byte, len(sound)), 2}, {sound, 600}, {sound, 700}} {
		if err := post.Receive(piece.data, piece.atMS, &row); err != nil {
			t.Fatal(err)
		}
	}
	if p.fill(&row); row.Number("first_audio_ms") != 600 || row.Number("silence_ms") != 40 {
		t.Errorf("got %v, want the first audio at 600 ms and 40 ms of silence", row.Numbers)
	}
}

func TestAudioThatIsCutShortIsNoSuccess(t *testing.T) {
	clip := simulated.Clip("Check the fuse.")
	for size, isCut := range map[int]bool{len(clip): false, len(clip) - wavHeaderBytes: false, len(clip) / 2: true} {
		post := new(player).play("Check the fuse.")
		if err := post.Receive(clip[:size], 1, &trace.Request{}); err != nil {
			t.Fatal(err)
		}
		if err := post.Validate(nil, &trace.Request{}); (err != nil) != isCut || isCut && !strings.Contains(err.Error(), "cut short") {
			t.Errorf("%d of %d bytes: %v", size, len(clip), err)
		}
	}
}

func TestAFewBytesAfterAHeaderAreNoSpeech(t *testing.T) {
	for name, after := range map[string]string{
		"tags": "LIST\x0e\x00\x00\x00INFOISFT\x02\x00\x00\x00a\x00", "an error": `{"error": "CUDA out of memory"}`, "a click": "\x00\x40",
	} {
		post := new(player).play("Check the fuse.")
		if err := post.Receive(append(simulated.Clip(""), after...), 1, &trace.Request{}); err != nil {
			t.Fatal(err)
		}
		if err := post.Validate(nil, &trace.Request{}); err == nil || !strings.Contains(err.Error(), "lasts only") {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := clipFile.check(simulated.Clip("a")[:wavHeaderBytes+2]); err == nil || !strings.Contains(err.Error(), "is empty") {
		t.Errorf("a clip of one sample: %v", err)
	}
}

func TestTwoClipsInOneFileAreDoubted(t *testing.T) {
	if doubt, err := clipFile.check(append(simulated.Clip("Check"), simulated.Clip("the fuse")...)); !strings.Contains(doubt, "ms more than") {
		t.Errorf("got %q, %v", doubt, err)
	}
}

func TestACopyOfAClipIsTheSameClip(t *testing.T) {
	files := newAttachedFiles(t.TempDir())
	for i, c := range []struct {
		name, text string
		want       int
	}{{"a.wav", "Fuse", 1}, {"b.wav", "Pump", 2}, {"copy.wav", "Fuse", 1}} {
		if err := os.WriteFile(attachedPath(files.dir, c.name), simulated.Clip(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := files.register(clipFile, c.name, i+1); err != nil || files.identity(c.name) != c.want {
			t.Errorf("%s is clip %d, want %d: %v", c.name, files.identity(c.name), c.want, err)
		}
	}
}

func TestAClipThatIsCutShortIsDoubted(t *testing.T) {
	clip := simulated.Clip("Fuse")
	if doubt, err := clipFile.check(clip[:len(clip)-1600]); err != nil || !strings.Contains(doubt, "100ms shorter") {
		t.Errorf("got %q, %v", doubt, err)
	}
}

func TestAProductThatHearsNoWordsIsNoSuccess(t *testing.T) {
	for heard, want := range map[string]trace.Status{"[BLANK_AUDIO]": trace.StatusError, "the fumes": trace.StatusSuccess} {
		written := trace.Request{Status: trace.StatusSuccess, Answer: heard}
		if (&transcription{}).reply(nil, &written); written.Status != want {
			t.Errorf("it wrote %q: %+v", heard, written)
		}
		marked := trace.Request{Status: trace.StatusSuccess, Texts: map[string]string{metrics.Heard: heard}}
		if (&transcription{}).failIfUnheard(&marked); marked.Status != want {
			t.Errorf("it marked %q: %+v", heard, marked)
		}
	}
}
