package plan

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/sim/speech"
)

const voicePlan = `
[engine]
model = "m.gguf"
[engines.ears]
kind = "whispercpp"
model = "ggml-tiny.bin"
args = ["--audio-ctx", "512"]
[engines.mouth]
kind = "piper"
model = "voice.onnx"
[workload]
prompts = "clips.jsonl"
[[group]]
name = "talk"
request = "voice"
`

const aClip = `{"audio": "a.wav", "transcript": "Check the fuse"}`

func voiceFiles(plan, prompts string) map[string]string {
	clip := string(speech.Clip("Check the fuse"))
	return map[string]string{
		"plan.toml": plan, "clips.jsonl": prompts,
		"a.wav": clip, "empty.wav": string(speech.Clip("")), "song.wav": "ID3\x04 and a title",
		"long.wav": string(speech.Clip(strings.Repeat("a", 10_001))),
	}
}

func TestSpeechGroupsFindTheirEngines(t *testing.T) {
	folder(t, voiceFiles(voicePlan+`
[[group]]
name = "hear"
request = "transcription"
[[group]]
name = "say"
engine = "mouth"
`, aClip+"\n"+`{"prompt": "Hello"}`))
	p, err := Load("plan.toml", Options{})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, g := range p.Test.Groups {
		got = append(got, g.Kind+" "+strings.Join(g.Engines(), " "))
	}
	if want := []string{"voice main ears mouth", "transcription ears", "speech mouth"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if files := p.Test.Attached; len(files) != 1 || files[0].Name != "a.wav" || files[0].SHA256 == "" {
		t.Errorf("the test's id rests on %+v", files)
	}
}

func TestWhatSpeechCannotUseIsNamedBeforeAnyLoad(t *testing.T) {
	second := func(line string) [2]string { return [2]string{voicePlan, aClip + "\n" + line} }
	with := func(more string) [2]string { return [2]string{voicePlan + more, aClip} }
	changed := func(old, text string) [2]string { return [2]string{strings.Replace(voicePlan, old, text, 1), aClip} }
	for says, files := range map[string][2]string{
		"clips.jsonl:2: the clip gone.wav does not exist":    second(`{"audio": "gone.wav"}`),
		"clips.jsonl:2: the clip empty.wav is empty":         second(`{"audio": "empty.wav"}`),
		"clips.jsonl:2: the clip song.wav is MP3":            second(`{"audio": "song.wav"}`),
		"long.wav is longer than the limit of 10 minutes":    second(`{"audio": "long.wav"}`),
		"clips.jsonl:2: transcript has no words":             second(`{"audio": "a.wav", "transcript": "[noise]"}`),
		"clips.jsonl:2: audio is one turn":                   second(`{"audio": "a.wav", "turns": ["a", "b"]}`),
		`no engine is named "eras"`:                          with(`listen = "eras"`),
		`[engines.ears] is of kind "whispercpp", which cann`: with(`speak = "ears"`),
		"which takes no voice turns":                         with(`engine = "mouth"`),
		"listen does not apply to transcriptions":            changed(`"voice"`, "\"transcription\"\nlisten = \"ears\""),
		"needs an engine for its spoken texts":               changed("kind = \"piper\"\n", ""),
		"a cold turn starts each of its servers anew": {strings.Replace(voicePlan,
			`model = "voice.onnx"`, `url = "http://127.0.0.1:1"`, 1) + `start = "cold"`, aClip},
		"--host cannot be among the args": changed(`"--audio-ctx"`, `"--host"`),
		"response_format cannot be set":   changed(`args = ["--audio-ctx", "512"]`, `options = { response_format = "srt" }`),
		"its pauses are not seen": with("via = \"product\"\nslo = { max_gap = \"1s\" }\n" +
			"[product]\ncommand = [\"./p\"]"),
		`give the lines of its clips a "transcript"`: {
			voicePlan + "[[criterion]]\ngroup = \"talk\"\nmetric = \"word_error_rate\"\nmax = 0.1", `{"audio": "a.wav"}`,
		},
	} {
		folder(t, voiceFiles(files[0], files[1]))
		if _, err := Load("plan.toml", Options{}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestALineThatSpeechLeavesOutIsNamed(t *testing.T) {
	const say = "[[group]]\nname = \"say\"\nengine = \"mouth\"\n"
	long := `{"prompt": "` + strings.Repeat("é", 4097) + `"}`
	for _, c := range []struct{ plan, line, says string }{
		{voicePlan + say, long, `request = "speech" leaves out this line`},
		{voicePlan, `{"audio": "a.wav", "messages": [{"role": "user", "content": "Hi"}]}`, `request = "voice" leaves out this line`},
		{voicePlan + say, strings.Replace(long, "é", "", 1), ""},
		{voicePlan, long, ""},
	} {
		folder(t, voiceFiles(c.plan, aClip+"\n"+`{"prompt": "Hello"}`+"\n"+c.line))
		p, err := Load("plan.toml", Options{})
		if err != nil {
			t.Fatal(err)
		}
		named := slices.ContainsFunc(p.Warnings, func(w Fault) bool { return w.Line == 3 && strings.Contains(w.Message, c.says) })
		if named != (c.says != "") {
			t.Errorf("%.40s: got %v, want %q", c.line, p.Warnings, c.says)
		}
	}
}

func TestAListOfRecordingsIsReadUnderItsOwnNames(t *testing.T) {
	folder(t, voiceFiles(voicePlan+"[[criterion]]\ngroup = \"talk\"\nmetric = \"word_error_rate\"\nmax = 0.1\nmin_samples = 1",
		`{"audio_filepath": "a.wav", "duration": 0.84, "text": "check the fuse"}`+"\n"+`{"prompt": "Sum it up", "transcript": "of a meeting"}`))
	if _, err := Load("plan.toml", Options{}); err != nil {
		t.Error(err)
	}
}

func TestASearchVariesEachEngineAndNeedsALimitOnWordErrors(t *testing.T) {
	const search = `
[search]
minimize = "first_audio_ms.p50"
[search.vary]
"-t" = [2]
ears."-ac" = [256, 512]
ears."-t" = [1]
mouth.options.length_scale = [0.9]
`
	folder(t, voiceFiles(voicePlan+search, aClip))
	if _, err := LoadSearch("plan.toml", Options{}); err == nil || !strings.Contains(err.Error(), `metric = "word_error_rate"`) {
		t.Errorf("with no limit: %v", err)
	}
	const limit = "[[criterion]]\ngroup = \"talk\"\nmetric = \"word_error_rate\"\nmax = 0.1\nmin_samples = 1\n"
	s := mustLoadSearch(t, voiceFiles(voicePlan+limit+search, aClip), "")
	candidate, err := s.Candidate(0)
	if err != nil {
		t.Fatal(err)
	}
	engines := candidate.Engines
	if main, ears := strings.Join(engines[0].Args, " "), strings.Join(engines[1].Args, " "); main != "-t 2" ||
		ears != "--audio-ctx 256 -t 1" ||
		engines[2].Options["length_scale"] != 0.9 || !strings.Contains(s.Label(0), "ears: -ac 256") {
		t.Errorf("%s has %+v", s.Label(0), engines)
	}
	if err := os.WriteFile("site.toml", []byte(candidate.Files["site.toml"]), 0o600); err != nil {
		t.Fatal(err)
	}
	if again, err := Load("plan.toml", Options{Site: "site.toml"}); err != nil || !reflect.DeepEqual(again.Engines, engines) {
		t.Errorf("its site file gives %+v, %v", again, err)
	}
}
