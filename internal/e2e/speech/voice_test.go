//go:build speech

package speech

import (
	"bytes"
	encoding "encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/format/worderror"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func TestAVoiceAssistantIsAccepted(t *testing.T) {
	f := newFolder(t)
	dir, rows := f.run(brain+ears+mouth+common+`
[[group]]
name = "cold"
request = "voice"
start = "cold"
requests = 1
[[group]]
name = "warm"
request = "voice"
requests = 5
[[group]]
name = "shared"
request = "voice"
concurrency = 2
requests = 2
[[criterion]]
group = "warm"
metric = "first_audio_ms.p50"
max = 600000
[[criterion]]
group = "warm"
metric = "word_error_rate"
max = 0.25
[[criterion]]
group = "warm"
metric = "answer_pass_rate"
min = 0.6
`, "ACCEPTED", "first audio")
	for _, row := range rows {
		sum := row.Number("spans.listen") + row.Number("spans.answer") + row.Number("spans.speak")
		if !(math.Abs(sum-row.Number("first_audio_ms")) < 0.01) || !(row.Number("audio_s") > 0.3) {
			t.Errorf("%s in %s: %v", row.ID, row.Group, row.Numbers)
		}
	}
	for _, engine := range []string{"main", "ears", "mouth"} {
		if rss := rig.Figure(t, dir, "warm", "processes.engine:"+engine+".peak_rss_bytes"); rss < 50<<20 {
			t.Errorf("engine %s holds only %v bytes", engine, rss)
		}
	}
	var m manifest.Manifest
	record, err := trace.Open(dir)
	rig.Must(t, err)
	rig.Must(t, record.Manifest(&m))
	if e := m.Config.Engines["ears"]; e.Backend != "CPU" || e.Quantization != "F16" || len(e.Files) != 1 {
		t.Errorf("whisper-server is known as %+v", e)
	}
	if e := m.Config.Engines["mouth"]; !strings.Contains(e.Build, "piper-tts 1.") || len(e.Files) != 2 {
		t.Errorf("Piper is known as %+v", e)
	}
}

// resave writes 16-bit mono samples of Piper's as another recorder would, with a chunk of tags in front.
func resave(clip []byte, rate, channels, bits int, float bool) []byte {
	const piperRate, piperHeader = 22050, 44
	numbers := func(out []byte, values ...any) []byte {
		for _, value := range values {
			out, _ = encoding.Append(out, encoding.LittleEndian, value)
		}
		return out
	}
	var samples []byte
	for i := 0; piperHeader+2*(i*piperRate/rate) < len(clip); i++ {
		sample := int16(encoding.LittleEndian.Uint16(clip[piperHeader+2*(i*piperRate/rate):]))
		one := numbers(make([]byte, bits/8-2), sample)
		if float {
			one = numbers(nil, float32(sample)/(1<<15))
		}
		samples = append(samples, bytes.Repeat(one, channels)...)
	}
	frame, format := channels*bits/8, map[bool]uint16{false: 1, true: 3}[float]
	body := numbers([]byte("WAVEJUNK\x03\x00\x00\x00odd\x00fmt "), uint32(16), format, uint16(channels), uint32(rate), uint32(rate*frame),
		uint16(frame), uint16(bits), []byte("data"), uint32(len(samples)), samples)
	return numbers([]byte("RIFF"), uint32(len(body)), body)
}

func TestWhatRecordersSaveIsHeard(t *testing.T) {
	f := newFolder(t)
	clip, err := os.ReadFile(filepath.Join(f.dir, "0.wav"))
	rig.Must(t, err)
	var lines strings.Builder
	for name, data := range map[string][]byte{
		"telephone": resave(clip, 8000, 1, 16, false), "studio": resave(clip, 48000, 2, 24, false), "float": resave(clip, 44100, 2, 32, true),
	} {
		f.write(name+".wav", string(data))
		fmt.Fprintf(&lines, `{"id": %q, "audio": "%[1]s.wav", "transcript": %q}`+"\n", name, questions[0].text)
	}
	f.write("prompts.jsonl", lines.String())
	_, rows := f.run(ears + common + "[[group]]\nname = \"hear\"\nrequests = 3\n")
	wantS := float64(len(clip)-44) / 2 / 22050
	for _, row := range rows {
		if row.Number("word_edits") > 1 || !(math.Abs(row.Number("audio_s")-wantS) < 0.001) {
			t.Errorf("%s: heard %q, with %v", row.PromptID, row.Texts["heard"], row.Numbers)
		}
	}
}

func TestWordErrorRatesAreThoseOfJiwer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	vocabulary := strings.Fields("Check the fuse, fumes twenty five 25 it's [noise] um 打开 灯 won't 3.5%")
	text := func() (words []string) {
		for range 1 + random.IntN(30) {
			words = append(words, vocabulary[random.IntN(len(vocabulary))])
		}
		return worderror.Words("Now " + strings.Join(words, " "))
	}
	var pairs [][2]string
	edits, words := 0, 0
	for range 2000 {
		said, heard := text(), text()
		if random.IntN(2) == 0 { // a near miss
			heard = slices.Concat(said[:len(said)/2], heard[:1], said[len(said)/2+1:])
		}
		pairs = append(pairs, [2]string{strings.Join(said, " "), strings.Join(heard, " ")})
		edits, words = edits+worderror.Edits(said, heard), words+len(said)
	}
	input, err := json.Marshal(pairs)
	rig.Must(t, err)
	command := exec.CommandContext(t.Context(), "python3", "wer.py")
	command.Stdin, command.Stderr = bytes.NewReader(input), os.Stderr
	output, err := command.Output()
	rig.Must(t, err)
	want, err := strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
	if got := float64(edits) / float64(words); got != want || err != nil {
		t.Errorf("got %v, and jiwer %s", got, output)
	}
}
