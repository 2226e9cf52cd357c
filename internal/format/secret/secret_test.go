package secret

import (
	"strings"
	"testing"
)

func TestOnlyKnownSettingsAreShown(t *testing.T) {
	for pair, shown := range map[string]bool{
		"LLAMA_ARG_CTX_SIZE=4096": true, "CUDA_VISIBLE_DEVICES=0,1": true, "OLLAMA_KV_CACHE_TYPE=q8_0": true, "ANYTHING=1": true,
		"LD_LIBRARY_PATH=/opt/llama/lib": true, "DEBUG=True": true,
		"HUGGING_FACE_HUB_TOKEN=hf_abc": false, "OPENAI_KEY=sk-1": false, "PIN=4096": false, "COLOUR=blue": false,
		"OLLAMA_AUTH=abc123": false, "GGML_LICENCE=12345678": false, "LLAMA_ARG_MODEL_URL=https://u:p@example.org/m": false,
	} {
		name, value, _ := strings.Cut(pair, "=")
		if got := Shown(name, value); (got == value) != shown || !shown && !IsFingerprint(got) {
			t.Errorf("%s is shown as %q", pair, got)
		}
	}
	// The start of the SHA-256 of "abc", from FIPS 180-2.
	if got := Fingerprint("abc"); got != "hidden:ba7816bf8f01cfea" {
		t.Errorf("the fingerprint is %s", got)
	}
}

func TestASettingIsTheSameWhereverItsFileLies(t *testing.T) {
	here, _ := Setting("VOICE", "/home/a/amy.onnx")
	there, _ := Setting("VOICE", "/opt/amy.onnx")
	other, _ := Setting("VOICE", "/opt/bob.onnx")
	if _, counts := Setting("PATH", "/bin"); counts || here != there || here == other {
		t.Errorf("PATH counts: %v; the voices are %s, %s and %s", counts, here, there, other)
	}
}

func TestHide(t *testing.T) {
	h := Hider{Public: func(text string) bool { return text == "ollama" || text == "qwen3-8b-instruct" }}
	for _, key := range []string{"sk-live-4eC39HqLyjWDarjtT1zd", "test", "ollama", `p@ss "word"/1`} {
		h.AddKey(key)
	}
	for _, value := range []string{"https://hooks.example.org/T01/XoXbC4fe99Zq71aa", "qwen3-8b-instruct", "fast", "db://me:hunter2@host/x"} {
		h.AddValue(value)
	}
	for text, want := range map[string]string{
		"Incorrect key: sk-live-4eC39HqLyjWDarjtT1zd.": "Incorrect key: [hidden].",
		"cut short: sk-live-4eC39Hq…":                  "cut short: [hidden]…",
		"yjWDarjtT1zd is the rest of a split line":     "[hidden] is the rest of a split line",
		"POST /T01/XoXbC4fe99Zq71aa failed":            "POST /T01/[hidden] failed",
		`{"sent":"p@ss \"word\"/1"}`:                   `{"sent":"[hidden]"}`,
		"?password=p%40ss+%22word%22%2F1&x":            "?password=[hidden]&x",
		"bad password hunter2":                         "bad password [hidden]",
		"test test, the latest":                        "[hidden] [hidden], the latest",
		"ollama runs qwen3-8b-instruct fast":           "ollama runs qwen3-8b-instruct fast",
	} {
		if got := h.Hide(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func FuzzAKeyIsNeverLeftWhole(f *testing.F) {
	f.Add("before ", " after")
	f.Fuzz(func(t *testing.T, before, after string) {
		const key = "sk-4eC39HqLyjWDarjt"
		var h Hider
		h.AddKey(key)
		h.AddValue(after)
		if got := h.Hide(before + key + after); strings.Contains(got, key) {
			t.Errorf("it is still in %q", got)
		}
	})
}
