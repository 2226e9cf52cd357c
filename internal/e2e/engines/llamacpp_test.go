//go:build engines

package engines

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/tinymodel"
	"edgesoak/trace"
)

const allBuilds = "5649 7423 9222 debian"

func launched(args ...string) string {
	return fmt.Sprintf("[engine]\nkind = 'llamacpp'\nmodel = 'tiny.gguf'\nargs = ['-t', '1', '%s']\n", strings.Join(args, "', '"))
}

// everyLoad has a cold, a warm, a cached and a concurrent group.
var everyLoad = judged("cold", "start = 'cold'\nclasses = ['short']") + judged("warm", "classes = ['short']") +
	judged("cached", "classes = ['middle']\ncache = 'hit'") + judged("shared", "classes = ['short']\nconcurrency = 2")

func (r *record) wantEveryLoad() {
	r.t.Helper()
	for _, name := range []string{"cold", "warm", "cached", "shared"} {
		if group := r.group(name); group.Success != 2 || group.TTFTMS == nil || group.Server == nil {
			r.t.Errorf("%s: %+v\n%s", name, group, r.printed)
		}
		for _, request := range r.requestsOf(name) {
			if *request.OutputTokens != 8 || *request.InputTokens < 12 || request.Server.PromptMS <= 0 {
				r.t.Errorf("%+v", request)
			}
		}
	}
	if cold := r.group("cold"); cold.ColdWaitMS == nil || cold.ColdWaitMS.Min < cold.TTFTMS.Min {
		r.t.Errorf("cold: %+v", cold)
	}
	r.wantVoid("")
}

func TestEveryKindOfGroupOnEveryBuild(t *testing.T) {
	onEach(t, allBuilds, func(f folder) {
		r := f.run(launched("-c", "1024", "-np", "2")+everyLoad+
			"[[group]]\nname = 'alone'\ntool = 'llama-bench'\ntool_args = ['-p', '16']\nrequests = 2\n", 0)
		r.wantEveryLoad()
		r.wantDoubts()
		engine := r.engine()
		if engine.Backend != "CPU" || *engine.Slots != 2 || *engine.ContextPerSlot != 512 || engine.Settings["mmap"] != "true" ||
			engine.Settings["threads"] != "1" ||
			!slices.Contains([]string{"0", "enabled"}, engine.Settings["flash_attention"]) {
			f.Errorf("%+v", engine)
		}
		for _, request := range r.requestsOf("cached") {
			if request.CachedTokens == nil || *request.CachedTokens < *request.InputTokens-1 {
				f.Errorf("no hit: %+v", request)
			}
		}
		if alone := r.group("alone"); alone.Tool["decode_tokens_per_s"] == nil || len(r.eventsOf(trace.EventWarning, "tool_settings")) > 0 {
			f.Errorf("%+v\n%s", alone, r.printed)
		}
		f.Log("build", engine.Build)
	})
}

func TestAPromptThatDoesNotFitNeverPasses(t *testing.T) {
	onEach(t, allBuilds, func(f folder) {
		url, _ := f.serve("/health", nil, "llama-server", "-m", "tiny.gguf", "--port", "PORT", "-t", "1", "-c", "512", "-np", "2")
		for _, engine := range []string{launched("-c", "512", "-np", "2"), fmt.Sprintf("[engine]\nkind = 'openai'\nurl = %q\n", url)} {
			plan := engine + judged("fits", "classes = ['middle']")
			f.run(plan, 0).wantVoid("")
			if plan += judged("long", "classes = ['long']"); f.engine == "5649" { // it cuts the prompt, where later builds refuse it
				f.run(plan, 3, "left out part of the prompt").wantVoid("prompt_cut", "long")
			} else if r := f.run(plan, 1); r.requestsOf("long")[0].HTTPStatus != 400 {
				f.Errorf("%+v", r.requestsOf("long"))
			}
		}
	})
}

func TestSettingsThatAreNotInForceAreNamed(t *testing.T) {
	onEach(t, allBuilds, func(f folder) {
		group := judged("B", "classes = ['short']")
		if r := f.run(launched("-c", "512", "-np", "1")+group, 0); f.engine == "7423" {
			r.wantDoubts("asks for -np 1, but llama-server runs with a slot count of 4")
		} else {
			r.wantDoubts()
		}
		// A batch is never longer than the context, nor a micro-batch than the batch.
		f.run(launched("-c", "512", "-np", "2", "-b", "128", "-ub", "256", "-ngl", "99")+group, 0).
			wantDoubts("asks for -ub 256, but llama-server runs with a micro-batch size of 128", "99 layers on the GPU")
	})
}

func TestTheLoadModeAndFlashAttentionReachTheBench(t *testing.T) {
	onEach(t, "debian", func(f folder) {
		r := f.run(launched("-c", "512", "-lm", "none")+
			"[[group]]\nname = 'alone'\ntool = 'llama-bench'\ntool_args = ['-p', '16']\nrequests = 1\n", 0)
		if settings := r.engine().Settings; settings["mmap"] != "false" || settings["load_mode"] != "none" ||
			settings["flash_attention"] != "enabled" {
			f.Errorf("%v", settings)
		}
		// llama-bench says itself what it ran with.
		if output := r.eventsOf(trace.EventToolRun, "done")[0].Labels["output"]; !strings.Contains(output, `"load_mode": "none"`) ||
			!strings.Contains(output, `"flash_attn": 1`) {
			f.Error(output)
		}
	})
}

func TestALogInUnknownWordsGivesOneWarning(t *testing.T) {
	onEach(t, "debian", func(f folder) {
		f.write("later",
			"#!/bin/bash\ncase $1 in --help) exec llama-server \"$@\" ;; esac\nexec llama-server \"$@\" 2> >(sed -u 's/[a-z]/x/g' >&2)\n")
		r := f.run(launched("-c", "512")+"binary = './later'\n"+judged("B", "classes = ['short']"), 0)
		r.wantDoubts("the record says unknown")
		if engine := r.engine(); engine.Backend != trace.Unknown || engine.Settings["flash_attention"] != trace.Unknown ||
			*engine.ContextPerSlot != 512 {
			f.Errorf("%+v", engine)
		}
	})
}

// Debian's build is started through its loader, which a router would take for itself.
func TestAttachingToARouter(t *testing.T) {
	onEach(t, "7423 9222", func(f folder) {
		rig.Must(f, tinymodel.Write(f.path("other.gguf")))
		url, _ := f.serve("/health", nil, "llama-server", "--models-dir", f.dir, "--port", "PORT",
			"-t", "1", "-c", "1024", "-np", "2", "--metrics")
		loaded := func() (names []string) {
			var list struct {
				Data []struct {
					ID     string
					Status struct{ Value string }
				}
			}
			rig.Must(f, ask(url+"/v1/models", "", &list))
			for _, model := range list.Data {
				if model.Status.Value == "loaded" {
					names = append(names, model.ID)
				}
			}
			return names
		}
		engine, group := fmt.Sprintf("[engine]\nkind = 'llamacpp'\nurl = %q\n", url), judged("B", "classes = ['middle']\ncache = 'hit'")
		f.run(engine+group, 4, "set model to one of: other, tiny")
		f.run(engine+"model = 'absent'\n"+group, 4, "serves other, tiny, not the plan's model absent")

		rig.Must(f, ask(url+"/models/load", `{"model": "other"}`, nil))
		rig.Await(f, "the other model is loaded", func() bool { return len(loaded()) == 1 })
		for _, model := range []string{"tiny", "tiny.gguf"} {
			r := f.run(engine+"model = '"+model+"'\n"+group, 0, "also has the model other loaded")
			r.wantDoubts()
			if engine := r.engine(); engine.Model != "tiny.gguf" || len(engine.Files) != 1 || *engine.ContextPerSlot != 512 ||
				len(r.eventsOf(trace.EventCounters, "end")) != 1 {
				f.Errorf("%+v", engine)
			}
			if !slices.Equal(loaded(), []string{"other"}) {
				f.Errorf("it is left with %q", loaded())
			}
		}
	})
}

const threeQuestions = `{"state": "The pump is rattling.", "questions": {
  "fault": {"type": "noul", "instructions": "Is something broken?"},
  "crew": {"type": "choice", "instructions": "Who should go?", "criteria": {"mech": "moving parts", "elec": "wiring"}},
  "risk": {"type": "score", "instructions": "How risky is it?", "criteria": ["low", "medium", "high"]}}}`

func TestDecisionsOnARealServer(t *testing.T) {
	onEach(t, "debian", func(f folder) {
		rig.Must(f, tinymodel.WriteDecider(f.path("decider.gguf")))
		f.write("pump.json", threeQuestions)
		url, _ := f.serve("/health", nil, "llama-server", "-m", "decider.gguf", "--port", "PORT", "-t", "1", "-c", "2048")
		groups := judged("closed", "request = 'decision'\nconcurrency = 2") + judged("open",
			"request = 'decision'\nrate = 5\narrival = 'constant'\nmax_in_flight = 2") +
			"[workload]\ndecisions = ['pump.json']\n[idle]\nduration = '0s'\n"
		for _, engine := range []string{
			strings.Replace(launched("-c", "2048"), "tiny", "decider", 1),
			fmt.Sprintf("[engine]\nkind = 'llamacpp'\nurl = %q\n", url),
			fmt.Sprintf("[engine]\nkind = 'ardana'\nurl = %q\n", url),
		} {
			r := f.run(engine+groups, 0)
			for _, name := range []string{"closed", "open"} {
				if group := r.group(name); group.Success != 2 || *group.Questions != 6 ||
					!strings.Contains(r.requestsOf(name)[0].Answer, `"probabilities"`) {
					f.Errorf("%s%+v\n%+v", engine, group, r.requestsOf(name))
				}
			}
		}
		f.run(launched("-c", "2048")+groups, 4, "501") // an ordinary model
	})
}
