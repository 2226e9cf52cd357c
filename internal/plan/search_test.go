package plan

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"edgesoak/internal/record/manifest"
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
		if err := os.WriteFile(elsewhere, want.Files["site.toml"], 0o600); err != nil {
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
		if s := mustLoadSearch(t, map[string]string{"plan.toml": searchBase + "[search]\nmaximize = 'tokens_per_s'\n[search.vary]\n" + vary}, ""); s.Own != want {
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

func TestTheShortPlanKeepsWhatCanBeJudgedSoon(t *testing.T) {
	const groups = `
[[group]]
name = "A"
start = "cold"
cooldown = { to_c = 40 }
[[group]]
name = "unjudged"
[[group]]
name = "D"
classes = ["short"]
concurrency = 2
duration = "15m"
[[group]]
name = "E"
repeat = ["B", "D"]
duration = "3h"
steady = { after = "1h" }
[[criterion]]
group = "A"
metric = "cold_wait_ms.max"
max = 1
[[criterion]]
group = "B"
metric = "success"
min = 80
[[criterion]]
group = "E/D"
metric = "steady.tpot_ms.p50"
max = 1
[[criterion]]
group = "E"
metric = "steady.power.mean_w"
max = 1
[search.vary]
"-t" = [2]
`
	for objective, want := range map[string]string{
		"group = 'B'\nminimize = 'ttft_ms.p50'":          "B 10 0, A 1 0, D 0 30000; A cold_wait_ms.max, D tpot_ms.p50, E steady.power.mean_w; cool",
		"group = 'E/B'\nminimize = 'steady.ttft_ms.p50'": "A 1 0, E 0 180000, E/B 0 0, E/D 0 0; A cold_wait_ms.max, E/D tpot_ms.p50, B success; hot",
	} {
		s := mustLoadSearch(t, map[string]string{"plan.toml": searchBase + groups + "[search]\n" + objective}, "")
		before := fmt.Sprint(s.Plan.Test)
		short := s.Short(s.Plan).Test
		var sizes, criteria []string
		for _, g := range short.Groups {
			if sizes = append(sizes, fmt.Sprint(g.Name, " ", g.Requests, " ", g.DurationMS)); g.Cooldown != nil || g.Steady != nil {
				t.Errorf("%s still waits for the board", g.Name)
			}
		}
		for _, c := range short.Criteria {
			criteria = append(criteria, c.Group+" "+c.Metric)
		}
		got := strings.Join(sizes, ", ") + "; " + strings.Join(criteria, ", ") + "; " + map[bool]string{true: "hot", false: "cool"}[s.Hot]
		if got != want || fmt.Sprint(s.Plan.Test) != before {
			t.Errorf("got  %s\nwant %s, and the whole plan unchanged", got, want)
		}
	}
}

func TestAShortRunMeetsEveryClass(t *testing.T) {
	s := mustLoadSearch(t, map[string]string{"plan.toml": strings.Replace(searchBase, "requests = 80", "duration = '10m'\nmix = { short = 0.95, long = 0.05 }", 1) +
		"[search]\nminimize = 'ttft_ms.p50'\n[search.vary]\n'-t' = [2]"}, "")
	group := s.Short(s.Plan).Test.Groups[0]
	if unsent := s.Plan.Inputs.UnsentClasses(group, group.Requests); len(unsent) > 0 || group.Requests > 20 {
		t.Errorf("%d requests leave out %v", group.Requests, unsent)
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
	if err := os.WriteFile("best.toml", p.Files["site.toml"], 0o600); err != nil {
		t.Fatal(err)
	}
	again, err := Load("plan.toml", Options{Site: "best.toml"})
	if err != nil || !cmp.Equal(again.Engines, p.Engines) || len(p.Engines[0].Options) != 2 || p.Engines[0].Model != "b:2b" {
		t.Errorf("%+v, %v\n%s", p.Engines, err, p.Files["site.toml"])
	}
}

func TestLength(t *testing.T) {
	test := manifest.Test{IdleMS: 30_000, Groups: []manifest.Group{
		{Name: "B", Requests: 60, Concurrency: 2, Warmup: 1},
		{Name: "open", Rate: 2, Requests: 100, DurationMS: 600_000},
		{Name: "E", Role: manifest.RoleRepeat, DurationMS: 3_600_000, Steady: &manifest.SteadyRule{HoldMS: 600_000}},
		{Name: "E/B", Role: manifest.RolePart, Parent: "E", Warmup: 1},
	}}
	if expected, least := Length(&test, func(manifest.Group) float64 { return 10 }); expected != 30+310+50+3600 || least != 30+600 {
		t.Errorf("%v s, and at least %v s", expected, least)
	}
}

func FuzzSearch(f *testing.F) {
	f.Add("minimize = 'tokens'\n[search.vary]\n'-t' = [1, true]\nenv.A = [2]\nbinary = [['a', 'b']]\npin_clocks = [true]")
	f.Fuzz(func(t *testing.T, text string) {
		folder(t, map[string]string{"plan.toml": searchBase + "[search]\n" + text})
		if s, err := LoadSearch("plan.toml", Options{}); err == nil {
			if p, err := s.Candidate(s.Size() - 1); err == nil && len(s.Short(p).Test.Groups) == 0 && s.Group != idleGroup {
				t.Error("the short plan has no group")
			}
		}
	})
}
