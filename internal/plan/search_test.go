package plan

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

const searchBase = `
[engine]
model = "models/q8.gguf"
args = ["--threads", "4", "--mlock", "-ngl", "-1", "--ctx_size=512"]
env = { A = "1" }
[board]
cpu_governor = "performance"
[require]
power_mode = "15W"
[workload]
prompts = "prompts.jsonl"
[[group]]
name = "B"
requests = 80
`

func mustLoadSearch(t *testing.T, files map[string]string, site string) *Search {
	t.Helper()
	folder(t, files)
	s, err := LoadSearch("plan.toml", Options{Site: site})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestEveryCandidatesSiteFileStandsAlone(t *testing.T) {
	s := mustLoadSearch(t, map[string]string{
		"plan.toml": searchBase + `
[search]
minimize = "ttft_ms.p50"
answers = "unchecked"
[search.vary]
model = ["models/q4 \"x\".gguf", "models/q8.gguf"]
"-t" = [2, 4]
"--mlock" = [true, false]
env.B = ["x"]
power_mode = ["25W"]
`,
		"unit/site.toml": "[engine]\nbinary = 'bin/server'\n[[probe]]\nname = 'case'\npath = 'probe'\n[environment]\npath = 'a shelf'\n" +
			"[live]\non_end = ['./notify', 'people.txt']\n",
	}, "unit/site.toml")
	for id := range s.Size() {
		want, err := s.Candidate(id)
		if err != nil {
			t.Fatal(err)
		}
		elsewhere := t.TempDir() + "/best.site.toml"
		if err := os.WriteFile(elsewhere, []byte(want.Files["site.toml"]), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := Load("plan.toml", Options{Site: elsewhere})
		if err != nil {
			t.Fatalf("%v\n%s", err, want.Files["site.toml"])
		}
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Plan{}), cmpopts.IgnoreFields(Plan{}, "Inputs", "SitePath")); diff != "" {
			t.Fatalf("%s: %s\n%s", s.Label(id), diff, want.Files["site.toml"])
		}
		if dir := s.Plan.Dir + "/unit"; got.Live.OnEndDir != dir || got.Require.PowerMode != "" {
			t.Errorf("on_end starts in %s, want %s; the required mode is %q", got.Live.OnEndDir, dir, got.Require.PowerMode)
		}
	}
	if label := s.Label(1); label != `q4 "x", 2 threads, no --mlock, B=x, 25W` {
		t.Error(label)
	}
}

func TestAVariedFlagReplacesItsLike(t *testing.T) {
	for vary, want := range map[string]string{
		`"-t" = 2`:                    "--threads 2 --mlock -ngl -1 --ctx_size=512",
		`"-t" = false`:                "--mlock -ngl -1 --ctx_size=512",
		`"--mlock" = false`:           "--threads 4 -ngl -1 --ctx_size=512",
		`"--gpu-layers" = 0`:          "--threads 4 --mlock -ngl 0 --ctx_size=512",
		`"-c" = 1024`:                 "--threads 4 --mlock -ngl -1 --ctx_size=1024",
		`"--no-mmap" = true`:          "--threads 4 --mlock -ngl -1 --ctx_size=512 --no-mmap",
		`"--rope-freq-scale" = [0.5]`: "--threads 4 --mlock -ngl -1 --ctx_size=512 --rope-freq-scale 0.5",
	} {
		s := mustLoadSearch(t, map[string]string{"plan.toml": searchBase + "[search]\nmaximize = 'tokens_per_s'\n[search.vary]\n" + vary}, "")
		p, err := s.Candidate(0)
		if err != nil || strings.Join(p.Engines[0].Args, " ") != want {
			t.Errorf("%s: %v, %v; want %s", vary, p.Engines[0].Args, err, want)
		}
	}
}

func TestThePlansOwnSetUpIsFoundAmongTheCandidates(t *testing.T) {
	for vary, want := range map[string]int{
		"model = ['a.gguf', './models/q8.gguf']\n'-t' = [4, 2, 6]": 3,
		"'--no-mmap' = [true, false]":                              1,
		"'-t' = [2, 6]":                                            2, // none
	} {
		if s := mustLoadSearch(t, map[string]string{
			"plan.toml": searchBase + "[search]\nanswers = 'unchecked'\nmaximize = 'tokens_per_s'\n[search.vary]\n" + vary,
		}, ""); s.Own != want {
			t.Errorf("%s: %d, want %d", vary, s.Own, want)
		}
	}
}

func TestFaultsInASearch(t *testing.T) {
	const good = "[search]\nminimize = 'ttft_ms.p50'\n[search.vary]\n"
	many := "[" + strings.Repeat("%d,", 22) + "]"
	var numbers []any
	for n := range 22 {
		numbers = append(numbers, n)
	}
	many = fmt.Sprintf(many, numbers...)
	for text, says := range map[string]string{
		"":                              "has no [search]",
		"[search]\n":                    "minimize is missing",
		"[search]\nminimise = 'tokens'": `"minimize"`,
		"[search]\nminimize = 'a'\nmaximize = 'b'":   "one objective",
		"[search]\nminimize = 'power.j_per_tokens'":  `plan.toml:16: [search]: unknown metric`,
		"[search]\ngroup = 'C'\nminimize = 'tokens'": "no group is named",
		"[search]\nminimize = 'tokens'\nbudget = 8":  "with its unit",
		good:                                   "nothing to vary",
		good + "threads = [1]":                 "plan.toml:18: [search.vary]: unknown key",
		good + "'-t' = []":                     "lists no value",
		good + "'-t' = [2, '2']":               "twice",
		good + "'-t' = [[2]]":                  "not a list",
		good + "'-t 2' = [true]":               "not a flag alone",
		good + "'-t' = [2]\n'--threads' = [3]": "another name",
		good + "'--port' = [1]":                "plan.toml:18",
		good + "'--api-key' = ['k']":           "is refused",
		good + "'env.HF_TOKEN' = ['k']":        "is refused",
		good + "power_mode = [0, 1]":           "by its name",
		good + "model = [3]":                   "text in quotes",
		good + "-a = " + many + "\n-e = " + many + "\n-f = " + many: "more than 10000",
	} {
		folder(t, map[string]string{"plan.toml": searchBase + text})
		if _, err := LoadSearch("plan.toml", Options{}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: %v, want %q", text, err, says)
		}
		if _, err := Load("plan.toml", Options{}); err != nil {
			t.Errorf("%s: a run must ignore [search]: %v", text, err)
		}
	}
}

func TestAnOptionOfOllamaCanBeVaried(t *testing.T) {
	s := mustLoadSearch(t, map[string]string{"plan.toml": "[engine]\nkind = 'ollama'\nmodel = 'a:1b'\noptions = { num_ctx = 512 }\n" +
		"[workload]\nprompts = 'prompts.jsonl'\n[[group]]\nname = 'B'\n" +
		"[search]\nminimize = 'ttft_ms.p50'\n[search.vary]\nmodel = ['b:2b']\n'options.num_thread' = [2]"}, "")
	p, err := s.Candidate(0)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile("best.toml", []byte(p.Files["site.toml"]), 0o600); err != nil {
		t.Fatal(err)
	}
	again, err := Load("plan.toml", Options{Site: "best.toml"})
	if err != nil || !cmp.Equal(again.Engines, p.Engines) || len(p.Engines[0].Options) != 2 || p.Engines[0].Model != "b:2b" {
		t.Errorf("%+v, %v\n%s", p.Engines, err, p.Files["site.toml"])
	}
}

func FuzzSearch(f *testing.F) {
	f.Add("minimize = 'tokens'\n[search.vary]\n'-t' = [1, true]\nenv.A = [2]\nbinary = [['a', 'b']]\npin_clocks = [true]")
	f.Fuzz(func(t *testing.T, text string) {
		folder(t, map[string]string{"plan.toml": searchBase + "[search]\n" + text})
		if s, err := LoadSearch("plan.toml", Options{}); err == nil {
			if p, err := s.Candidate(s.Size() - 1); err == nil && p.Files["site.toml"] == "" {
				t.Error("the candidate has no site file")
			}
		}
	})
}

func TestTheServersHelpGivesTheOtherNamesOfItsFlags(t *testing.T) {
	const help = `-mg,   --main-gpu INDEX                 the GPU to use, which is not -x, -y
-kvo,  --kv-offload, -nkvo, --no-kv-offload
--mmap, --no-mmap                       whether to memory-map model
`
	base := strings.Replace(searchBase, `"--mlock"`, `"--main-gpu", "1", "--mmap", "--kv-offload"`, 1) +
		"[search]\nmaximize = 'tokens_per_s'\n[search.vary]\n"
	for vary, want := range map[string]string{
		"'-mg' = [0]":          "--main-gpu 0 --mmap --kv-offload -ngl",
		"'-kvo' = [false]":     "--main-gpu 1 --mmap -ngl",
		"'--no-mmap' = [true]": "--mmap --kv-offload -ngl -1 --ctx_size=512 --no-mmap", // its opposite is another flag
	} {
		s := mustLoadSearch(t, map[string]string{"plan.toml": base + vary}, "")
		if err := s.ReadHelp(help); err != nil {
			t.Fatal(err)
		}
		if p, _ := s.Candidate(0); !strings.Contains(strings.Join(p.Engines[0].Args, " "), want) {
			t.Errorf("%s: %v, want %s", vary, p.Engines[0].Args, want)
		}
	}
	s := mustLoadSearch(t, map[string]string{"plan.toml": base + "'-mg' = [0, 1]"}, "")
	if err := s.ReadHelp(help); err != nil || s.Own != 1 {
		t.Errorf("the plan's own set-up is %d: %v", s.Own, err)
	}
	s = mustLoadSearch(t, map[string]string{"plan.toml": base + "'-mg' = [0]\n'--main-gpu' = [1]"}, "")
	if err := s.ReadHelp(help); err == nil || !strings.Contains(err.Error(), "another name") {
		t.Error(err)
	}
}

func TestASearchThatChangesAnswersNeedsALimitOnThem(t *testing.T) {
	const limit = "[[criterion]]\ngroup = 'B'\nmetric = 'answer_pass_rate'\n"
	for text, refused := range map[string]bool{
		"[search.vary]\nmodel = ['a.gguf', 'b.gguf']":                        true,
		"[search.vary]\n'--cache_type_k' = ['f16', 'q4_0']":                  true,
		"[search.vary]\n'--rope-freq-base' = [1, 2]":                         true,
		"[search.vary]\n'-ctv' = ['f16', 'q4_0']\n" + limit + "min = 0":      true,
		"[search.vary]\n'-ctv' = ['f16', 'q4_0']\n" + limit + "min = 0.9":    false,
		"answers = 'unchecked'\n[search.vary]\nmodel = ['a.gguf', 'b.gguf']": false,
		"[search.vary]\nmodel = ['a.gguf']\n'-t' = [1, 2]":                   false,
	} {
		folder(t, map[string]string{
			"plan.toml":     searchBase + "[search]\nminimize = 'ttft_ms.p50'\n" + text,
			"prompts.jsonl": `{"prompt": "What is two and two?", "expect": "four"}`,
		})
		_, err := LoadSearch("plan.toml", Options{})
		if (err != nil) != refused ||
			refused && !strings.Contains(err.Error(), "[[criterion]]\n    group = \"B\"\n    metric = \"answer_pass_rate\"") {
			t.Errorf("%s: %v", text, err)
		}
		if _, err := ReloadSearch("plan.toml", Options{}); err != nil {
			t.Errorf("%s: a search that has begun must go on: %v", text, err)
		}
	}
}
