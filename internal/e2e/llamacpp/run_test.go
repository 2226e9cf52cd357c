//go:build llama

package llamacpp

import (
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"edgesoak/inference"
	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

const workload = `
[workload]
prompts = "prompts.jsonl"
max_tokens = 24
`

// wantClean fails unless every attempt of a group succeeded, and there were as many as given, or with 0 some.
func (o *outcome) wantClean(name string, attempts int) *summary.Group {
	o.t.Helper()
	group := o.group(name)
	if group.Success != group.Attempts || group.Attempts == 0 || attempts != 0 && group.Attempts != attempts || len(group.Voided) > 0 {
		o.t.Errorf("group %s: %d of %d attempts succeeded, want %d; errors %v, voided %q",
			name, group.Success, group.Attempts, attempts, group.Errors, group.Voided)
	}
	return group
}

// loggedCounts returns "prompt+output" for each request that the server's own log says it finished.
func loggedCounts(log string) (counts []string) {
	pattern := regexp.MustCompile(`prompt eval time = +[\d.]+ ms / +(\d+) tokens.*\n.* eval time = +[\d.]+ ms / +(\d+) tokens`)
	for _, match := range pattern.FindAllStringSubmatch(log, -1) {
		counts = append(counts, match[1]+"+"+match[2])
	}
	return counts
}

func TestGroupsAToE(t *testing.T) {
	f := newFolder(t)
	o := f.run(engineTable + workload + `
[[group]]
name = "A"
start = "cold"
classes = ["short"]
requests = 3

[[group]]
name = "B"
classes = ["short"]
requests = 8

[[group]]
name = "C"
classes = ["long"]
requests = 3

[[group]]
name = "D"
mix = { short = 0.8, long = 0.2 }
concurrency = 2
requests = 10

[[group]]
name = "E"
repeat = ["B", "C", "D"]
duration = "4s"
steady = { after = "1s" }

[[criterion]]
group = "B"
metric = "ttft_ms.p50"
max = 60000
`).wantExit(0)
	if o.summary.Verdict != summary.Accepted || o.summary.Simulated || !o.summary.Complete {
		t.Errorf("verdict %s, simulated %v, complete %v", o.summary.Verdict, o.summary.Simulated, o.summary.Complete)
	}
	for name, attempts := range map[string]int{"A": 3, "B": 8, "C": 3, "D": 10, "E/B": 0, "E/C": 0, "E/D": 0} {
		o.wantClean(name, attempts)
	}
	if a := o.group("A"); a.StartupMS == nil || a.StartupMS.N != 3 || a.ColdWaitMS.Min <= a.StartupMS.Min {
		t.Errorf("start-up %+v, cold wait %+v", a.StartupMS, a.ColdWaitMS)
	}
	if rss := o.group("B").PeakProcessRSSBytes; rss == nil || *rss < 5<<20 {
		t.Errorf("peak RSS %v", rss)
	}

	// The log is written apart from the stream, and the answers are a token a word.
	var counts []string
	for _, request := range o.requests {
		counts = append(counts, fmt.Sprintf("%d+%d", *request.InputTokens-*request.CachedTokens, *request.OutputTokens))
		if request.Group != trace.WarmupGroup &&
			(*request.OutputTokens != 24 || len(strings.Fields(request.Answer)) != 24 || *request.CachedTokens != 0) {
			t.Errorf("%+v", request)
		}
	}
	logged := loggedCounts(o.log)
	slices.Sort(counts)
	slices.Sort(logged)
	if !slices.Equal(counts, logged) {
		t.Errorf("the record counts %v\nthe server's log %v", counts, logged)
	}
	if short, long := *o.requestsOf("B")[0].InputTokens, *o.requestsOf("C")[0].InputTokens; long-short != 600-12 {
		t.Errorf("prompts of %d and %d tokens", short, long)
	}

	for _, engine := range o.manifest.Config.Engines {
		if !slices.Equal(engine.Files, []trace.File{f.identity("tiny.gguf")}) || engine.Backend != "CPU" ||
			*engine.ContextPerSlot != 1024 || *engine.Slots != 2 {
			t.Errorf("%+v", engine)
		}
	}
	for _, command := range o.manifest.Commands {
		if slices.Contains(command, "--fit") || slices.Contains(command, "--cache-ram") {
			t.Errorf("a flag that changes the server's behaviour was added: %q", command)
		}
	}
	if len(o.manifest.Config.Engines) != 1 || len(o.manifest.Commands) != 1 {
		t.Errorf("engines %v, commands %v", o.manifest.Config.Engines, o.manifest.Commands)
	}
}

func TestCacheHitAndMiss(t *testing.T) {
	f := newFolder(t)
	f.write("prompts.jsonl", `{"id":"one","class":"long","prompt":"`+words(600, 0)+`"}`)
	o := f.run(engineTable + workload + `
[[group]]
name = "hit"
cache = "hit"
requests = 4

[[group]]
name = "miss"
requests = 4
`).wantExit(0)
	o.wantClean("hit", 4)
	o.wantClean("miss", 4)
	for _, request := range o.requests {
		if want, measured := map[string]int{"hit": *request.InputTokens - 1, "miss": 0}[request.Group]; measured &&
			*request.CachedTokens != want {
			t.Errorf("%s had %d of %d tokens cached", request.ID, *request.CachedTokens, *request.InputTokens)
		}
	}
}

// The model lies in the checkout, since the temporary folder may be in RAM.
func TestDropCachesMakesEveryColdStartReadTheModel(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Dir(binary))
	f := newFolder(t)
	plan := engineTable + workload + "[[group]]\nname = \"A\"\nstart = \"cold\"\nclasses = [\"short\"]\nrequests = 3\n"
	// The kernel adds what each process read from storage to its parent's total.
	readBytes := func(plan string) int64 {
		f.write("plan.toml", plan)
		p := f.start("run", "plan.toml")
		p.wait().wantExit(0).wantClean("A", 3)
		return p.ProcessState.SysUsage().(*syscall.Rusage).Inblock * 512
	}
	readBytes(plan) // brings in the programs
	if dropped, size := readBytes(plan+"drop_caches = true\n"), f.identity("tiny.gguf").Bytes; dropped < 3*size {
		t.Errorf("three launches read %d bytes of a model of %d", dropped, size)
	}
}

func TestAttachingByURL(t *testing.T) {
	f := newFolder(t)
	server := f.serve(inference.Spec{APIKey: "local-test-key", Args: []string{"-np", "1"}})
	t.Setenv("TEST_KEY", "local-test-key")
	plan := func(kind, group string) string {
		return fmt.Sprintf("[engine]\nkind = %q\nurl = %q\napi_key_env = \"TEST_KEY\"\n"+
			"[idle]\nduration = \"0s\"\n%s[[group]]\nname = \"B\"\nclasses = [\"long\"]\nrequests = 4\n%s",
			kind, server.URL(), workload, group)
	}
	for _, kind := range []string{"llamacpp", "openai"} {
		o := f.run(plan(kind, "")).wantExit(0)
		o.wantClean("B", 4)
		for _, request := range o.requestsOf("B") {
			// Only the template's opening, before the unique prefix, can be found in the cache.
			if *request.OutputTokens != 24 || *request.CachedTokens > map[string]int{"openai": 16}[kind] {
				t.Errorf("%s: %d tokens out, %d cached", kind, *request.OutputTokens, *request.CachedTokens)
			}
		}
		for _, engine := range o.manifest.Config.Engines {
			if !engine.Attached || engine.Model != "tiny.gguf" || engine.Backend != trace.Unknown ||
				(len(engine.Files) == 1) != (kind == "llamacpp") {
				t.Errorf("%+v", engine)
			}
		}
		for _, name := range []string{"manifest.json", "events.jsonl.zst", "summary.json"} {
			if strings.Contains(string(o.read(name)), "local-test-key") {
				t.Errorf("%s holds the key", name)
			}
		}
	}
	if o := f.run(plan("llamacpp", `start = "cold"`)).wantExit(2); !strings.Contains(o.stderr, "cold") {
		t.Errorf("a cold group on an attached server: %s", o.stderr)
	}
	if _, known := server.Resident(t.Context()); !known {
		t.Error("a run stopped a server that it had not started")
	}
}

func TestAnOpenLoopAndASweep(t *testing.T) {
	o := newFolder(t).run(engineTable + workload + `
[[group]]
name = "open"
classes = ["short"]
rate = 5
arrival = "constant"
duration = "2s"

[[group]]
name = "sweep"
classes = ["short"]
concurrency = [1, 4]
requests = 8
`).wantExit(0)
	if open := o.wantClean("open", 10); open.Scheduled != 10 || open.Dropped != 0 || open.LatenessMS == nil {
		t.Errorf("%d scheduled, %d dropped, lateness %+v", open.Scheduled, open.Dropped, open.LatenessMS)
	}
	var due []float64
	for _, request := range o.requestsOf("open") {
		due = append(due, *request.ScheduledMS)
	}
	slices.Sort(due)
	for i := range due {
		if math.Abs(due[i]-due[0]-200*float64(i)) > 1 {
			t.Errorf("arrivals at %v", due)
			break
		}
	}
	for _, clients := range []int{1, 4} {
		name := "sweep/" + strconv.Itoa(clients)
		o.wantClean(name, 8)
		if most := mostAtOnce(o.requestsOf(name)); most > clients || most < min(clients, 2) {
			t.Errorf("%s had %d requests open at once", name, most)
		}
	}
}

func mostAtOnce(requests []trace.Request) (most int) {
	for _, request := range requests {
		open := 0
		for _, other := range requests {
			if other.SentMS <= request.SentMS && request.SentMS < other.DoneMS {
				open++
			}
		}
		most = max(most, open)
	}
	return most
}
