package plan

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

const planWithSecrets = `
[engine]
model = "m.gguf"
env = { OPENAI_KEY = "SECRET-1", LLAMA_ARG_THREADS = 4, PIN = 987_654 }
[engines.env]
model = "open.gguf"
env.A = '''SECRET-2
"quoted" \ '''
[product]
command = ["./ask"]
[product.env]
"HUGGING_FACE_HUB_TOKEN" = 'SECRET-3' # a remark
# OLD_TOKEN = "SECRET-4"
[[background]]
name = "camera"
command = ["./capture"]
env = { STREAM = "rtsp://me:SECRET-5@camera/1" }
[live]
on_end = [
  "curl", "-m", 5,
  "https://hooks.example.org/SECRET-6",
]
## on_end = ["curl", "https://hooks.example.org/SECRET-7"]
[workload]
prompts = "prompts.jsonl"
[[group]]
name = "B"
`

func TestACopyHidesValuesAndStillLoads(t *testing.T) {
	original := mustLoad(t, "\ufeff"+strings.ReplaceAll(planWithSecrets, "\n", "\r\n"))
	copied := original.Copies()["plan.toml"]
	if strings.Contains(copied, "SECRET") || strings.Contains(copied, "987") {
		t.Errorf("the copy has a secret:\n%s", copied)
	}
	for _, kept := range []string{"LLAMA_ARG_THREADS = 4", `"open.gguf"`, `"curl"`, "# a remark", `OPENAI_KEY = "hidden:`} {
		if !strings.Contains(copied, kept) {
			t.Errorf("the copy lacks %s:\n%s", kept, copied)
		}
	}
	if err := os.WriteFile("copy.toml", []byte(copied), 0o600); err != nil {
		t.Fatal(err)
	}
	again, err := Load("copy.toml", Options{})
	if err != nil {
		t.Fatal(err)
	}
	setUp := func(p *Plan) []any { return []any{p.Engines, p.Product, p.Background, p.Live} }
	if !reflect.DeepEqual(setUp(again), setUp(original)) {
		t.Errorf("the copy loads as\n%+v\nwant\n%+v", setUp(again), setUp(original))
	}

	// Without the original, a value can come from the environment, but only the right one.
	if err := os.Remove("plan.toml"); err != nil {
		t.Fatal(err)
	}
	t.Setenv("OPENAI_KEY", "SECRET-1")
	t.Setenv("PIN", "111111")
	_, err = Load("copy.toml", Options{})
	if err == nil || strings.Contains(err.Error(), "OPENAI_KEY") || !strings.Contains(err.Error(), "export PIN") {
		t.Errorf("without its original, the copy gives: %v", err)
	}
}

func TestAPlanWithNothingToHideIsCopiedByteForByte(t *testing.T) {
	text := "[engine]\r\nmodel = 'm.gguf'\r\nenv = { OMP_NUM_THREADS = '4' }\r\n[live]\r\non_end = ['./notify']\r\n" +
		"[workload]\r\nprompts = 'prompts.jsonl'\r\n[[group]]\r\nname = 'B'"
	if got := mustLoad(t, text).Copies()["plan.toml"]; got != text {
		t.Errorf("the copy is %q", got)
	}
}

func FuzzHidingLeavesNoFingerprintTwice(f *testing.F) {
	f.Add(planWithSecrets)
	f.Fuzz(func(t *testing.T, text string) {
		if once := hideValues(text); hideValues(once) != once {
			t.Errorf("hiding again changes %q", once)
		}
	})
}
