package enginetool

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"edgesoak/internal/plan"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

const (
	// 512 tokens in 2 s and in 4 s; 128 tokens in 8 s and in 16 s.
	prefillLine = `{"build_commit":"abc1234","n_prompt":512,"n_gen":0,"samples_ns":[2000000000,4000000000]}` + "\n"
	decodeLine  = `{"build_commit":"abc1234","n_prompt":0,"n_gen":128,"samples_ns":[8000000000,16000000000]}` + "\n"
)

func identity(settings ...string) trace.Engine {
	engine := trace.Engine{
		Build: "b1-abc1234", Settings: map[string]string{
			"threads": "4", "threads_batch": "4", "gpu_layers": "29/33", "flash_attention": "enabled",
		},
	}
	for i := 0; i < len(settings); i += 2 {
		engine.Settings[settings[i]] = settings[i+1]
	}
	return engine
}

func TestBenchGetsTheServersSettings(t *testing.T) {
	for name, c := range map[string]struct {
		identity        trace.Engine
		server, own     string
		want, unmatched string
	}{
		"what auto became": {
			identity: identity("cache_type_k", "q8_0", "mmap", "true"), server: "-c 4096 -ngl auto -fa auto -np 2",
			want: "-p 512 -n 128 -t 4 -ctk q8_0 -ngl 29 -fa 1",
		},
		"a silent log": {
			server: "--threads 6 -fa --no-mmap -ngl all -nkvo -ts 3,1",
			want:   "-p 512 -n 128 -t 6 -ngl 999 -fa 1 -mmp 0 -nkvo 1 -ts 3/1",
		},
		"a build with load modes": {
			identity: identity("mmap", "false", "load_mode", "none"), server: "-lm none -lzm off",
			want: "-p 512 -n 128 -t 4 -ngl 29 -fa 1 -lm none -lzm off",
		},
		"nothing known": {server: "-md draft.gguf", want: "-p 512 -n 128", unmatched: "-t -ngl -fa -md"},
		"the plan's own flags win": {
			identity: identity("threads_batch", "8"), own: "--threads 2 -p 64",
			want: "-n 128 -ngl 29 -fa 1 --threads 2 -p 64",
		},
		"other threads for prompts": {
			identity: identity("threads_batch", "8", "flash_attention", "disabled"),
			want:     "-p 512 -n 0 -t 8 -ngl 29 -fa 0 | -p 0 -n 128 -t 4 -ngl 29 -fa 0",
		},
	} {
		tool := Tool{
			group:  manifest.Group{Requests: 2, MaxTokens: 128, ToolArgs: strings.Fields(c.own)},
			engine: &plan.Engine{Model: "m.gguf", Args: strings.Fields(c.server)},
		}
		runs, unmatched := tool.benchArguments(c.identity)
		var lines []string
		for _, args := range runs {
			lines = append(lines, strings.TrimPrefix(strings.Join(args, " "), "-m m.gguf -r 2 -o jsonl "))
		}
		if got := strings.Join(lines, " | "); got != c.want || strings.Join(unmatched, " ") != c.unmatched {
			t.Errorf("%s:\n got %s, unmatched %v\nwant %s, unmatched %s", name, got, unmatched, c.want, c.unmatched)
		}
	}
}

// scripted makes a tool out of a shell script that lies beside its server.
func scripted(t *testing.T, script string, timeoutMS float64) *Tool {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"llama-server", "llama-bench"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	p := &plan.Plan{Dir: dir, Engines: []plan.Engine{{Name: "main", Command: []string{"env", "./llama-server"}, Model: "my model.gguf"}}}
	tool, err := New(p, manifest.Group{
		Name: "T", Engine: "main", Tool: plan.ToolLlamaBench, Requests: 2, MaxTokens: 128, TimeoutMS: timeoutMS,
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return tool
}

func observe(ctx context.Context, tool *Tool, engine trace.Engine, started func(*child.Process)) (samples []sample, others []trace.Event) {
	tool.Run(ctx, engine, Observer{Clock: trace.NewClock(), Started: started, Emit: func(event trace.Event) {
		if event.Kind == trace.EventToolSample {
			samples = append(samples, event.Values)
		} else {
			others = append(others, event)
		}
	}})
	return samples, others
}

func TestEveryRepeatIsKeptWithTheCommandAndOutput(t *testing.T) {
	tool := scripted(t, "echo found 1 device >&2; printf %s '"+prefillLine+decodeLine+"'", 60_000)
	samples, events := observe(t.Context(), tool, identity(), nil)
	want := []sample{{plan.FigurePrefill: 256}, {plan.FigurePrefill: 128}, {plan.FigureDecode: 16}, {plan.FigureDecode: 8}}
	if diff := cmp.Diff(want, samples); diff != "" || len(events) != 1 {
		t.Fatalf("%s\n%+v", diff, events)
	}
	run := events[0]
	if command := run.Labels["command"]; run.Reason != "done" || run.Group != "T" || !strings.HasPrefix(command, "env /") ||
		!strings.Contains(command, `/llama-bench -m "my model.gguf" -r 2`) || run.Labels["output"] != prefillLine+decodeLine+"found 1 device\n" {
		t.Errorf("%+v", run)
	}
	if _, events = observe(t.Context(), tool, trace.Engine{Build: "b2-other", Settings: identity().Settings},
		nil); !strings.Contains(events[len(events)-1].Message, "build abc1234") {
		t.Errorf("no warning of another build: %+v", events)
	}
}

func TestAFailingToolIsBoundedAndSaysWhy(t *testing.T) {
	for _, c := range []struct {
		script, why string
		timeoutMS   float64
		samples     int
	}{
		{"echo 'main: error: failed to load model' >&2; echo bye >&2; exit 1", "failed to load model", 60_000, 0},
		{"printf %s '" + prefillLine + "'; kill -9 $$", "ended with", 60_000, 2},
		{"printf %s '" + prefillLine + prefillLine + "'", "cannot be pooled", 60_000, 0},
		{`echo '{"n_gen":1,"samples_ns":[5,0]}'`, "did not give 2 times", 60_000, 0},
		{"head -c 3000000 /dev/zero | tr '\\0' x", "printed no result", 60_000, 0},
		{"exec sleep 600", "did not end within 30ms", 10, 0},
	} {
		samples, events := observe(t.Context(), scripted(t, c.script, c.timeoutMS), identity(), nil)
		if run := events[0]; len(samples) != c.samples || run.Reason != "failed" || !strings.Contains(run.Message, c.why) ||
			len(run.Labels["output"]) > 2*maxOutput {
			t.Errorf("%s: %d samples, %s: %s", c.script, len(samples), run.Reason, run.Message)
		}
	}
}

func TestStoppingTheRunIsNoFailure(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, events := observe(ctx, scripted(t, "exec sleep 600", 600_000), identity(),
		func(*child.Process) { cancel() }); events[0].Reason != "cut" {
		t.Errorf("%+v", events)
	}
}

const (
	question = `{"state": 1, "questions": {"q": {"type": "noul", "instructions": "?"}}}`
	answer   = `{"model": "m", "answers": {"q": {"type": "noul", "noul": 0.5}}, "usage": {"input_tokens": 41, "output_tokens": 0}}`
	times    = "pulling…\nmodel:           m\nload duration:   2.37s\nanswer duration: 615ms\ntotal duration:  73.52s\nA new version is out\n"
)

func TestArdanasTimes(t *testing.T) {
	got, err := readArdana([]byte(question), answer, times)
	if diff := cmp.Diff([]sample{{plan.FigureLoad: 2370, plan.FigureAnswer: 615, plan.FigureTotal: 73520}}, got); diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if got, err := readArdana([]byte(question), strings.Replace(answer, "0.5", "null", 1), times); got != nil || err == nil {
		t.Errorf("an invalid answer gave %v", got)
	}
	if got, err := readArdana([]byte(question), answer, times[:60]); got != nil || err == nil {
		t.Errorf("missing times gave %v", got)
	}
}

func FuzzOutput(f *testing.F) {
	f.Add(prefillLine + decodeLine)
	f.Add(times)
	f.Fuzz(func(t *testing.T, output string) {
		ofBench, _, _ := readBench(output, 2)
		ofArdana, _ := readArdana([]byte(question), answer, output)
		for _, values := range append(ofBench, ofArdana...) {
			for name, value := range values {
				if !(value >= 0 && value < 1e20) {
					t.Fatalf("%s is %v", name, value)
				}
			}
		}
	})
}
