package search

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"edgesoak/internal/plan"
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

const twoPrompts = `{"id": "s", "class": "short", "prompt": "Hello?", "expect": ["hi"]}
{"id": "l", "class": "long", "prompt": "A long one"}
`

func load(t *testing.T, text string) *plan.Search {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"plan.toml": text, "prompts.jsonl": twoPrompts} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s, err := plan.LoadSearch("plan.toml", plan.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return s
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
		"group = 'B'\nminimize = 'ttft_ms.p50'":          "B 10 0, A 1 0, D 0 30000; A cold_wait_ms.max, D tpot_ms.p50, E steady.power.mean_w",
		"group = 'E/B'\nminimize = 'steady.ttft_ms.p50'": "A 1 0, E 0 180000, E/B 0 0, E/D 0 0; A cold_wait_ms.max, E/D tpot_ms.p50, B success",
	} {
		s := load(t, searchBase+groups+"[search]\n"+objective)
		before := fmt.Sprint(s.Plan.Test)
		short := shorten(s, s.Plan, true).Test
		var sizes, criteria []string
		for _, g := range short.Groups {
			if sizes = append(sizes, fmt.Sprint(g.Name, " ", g.Requests, " ", g.DurationMS)); g.Cooldown != nil || g.Steady != nil {
				t.Errorf("%s still waits for the board", g.Name)
			}
		}
		for _, c := range short.Criteria {
			criteria = append(criteria, c.Group+" "+c.Metric)
		}
		got := strings.Join(sizes, ", ") + "; " + strings.Join(criteria, ", ")
		if got != want || fmt.Sprint(s.Plan.Test) != before {
			t.Errorf("got  %s\nwant %s, and the whole plan unchanged", got, want)
		}
	}
}

func TestAShortRunMeetsEveryClass(t *testing.T) {
	s := load(t, strings.Replace(searchBase, "requests = 80", "duration = '10m'\nmix = { short = 0.95, long = 0.05 }", 1)+
		"[search]\nminimize = 'ttft_ms.p50'\n[search.vary]\n'-t' = [2]")
	group := shorten(s, s.Plan, true).Test.Groups[0]
	if unsent := s.Plan.Inputs.UnsentClasses(group, group.Requests); len(unsent) > 0 || group.Requests > 20 {
		t.Errorf("%d requests leave out %v", group.Requests, unsent)
	}
}

func TestLength(t *testing.T) {
	test := manifest.Test{IdleMS: 30_000, Groups: []manifest.Group{
		{Name: "B", Requests: 60, Concurrency: 2, Warmup: 1},
		{Name: "open", Rate: 2, Requests: 100, DurationMS: 600_000},
		{Name: "E", Role: manifest.RoleRepeat, DurationMS: 3_600_000, Steady: &manifest.SteadyRule{HoldMS: 600_000}},
		{Name: "E/B", Role: manifest.RolePart, Parent: "E", Warmup: 1},
	}}
	if expected, least := length(&test, func(manifest.Group) float64 { return 10 }); expected != 30+310+50+3600 || least != 30+600 {
		t.Errorf("%v s, and at least %v s", expected, least)
	}
}

func TestAShortRunLeavesMeanWattsWithPausesToTheWholePlan(t *testing.T) {
	s := load(t, searchBase+"think = '5s'\n[[criterion]]\ngroup = 'B'\nmetric = 'power.mean_w'\nmax = 9\n"+
		"[[criterion]]\ngroup = 'B'\nmetric = 'power.max_w'\nmax = 20\n[search]\nminimize = 'ttft_ms.p50'\n[search.vary]\n'-t' = [2]")
	if criteria := shorten(s, s.Plan, true).Test.Criteria; len(criteria) != 1 || criteria[0].Metric != "power.max_w" {
		t.Errorf("%+v", criteria)
	}
}
