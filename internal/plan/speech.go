package plan

import (
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/manifest"
)

// The kinds of engine that only hear, or only speak.
const (
	KindWhisperCpp = "whispercpp"
	KindPiper      = "piper"
)

// onlyRequest is the one kind of request that each of them takes.
var onlyRequest = map[string]string{KindWhisperCpp: metrics.KindTranscription, KindPiper: metrics.KindSpeech}

func isAudioRequest(request string) bool {
	return request == metrics.KindTranscription || request == metrics.KindSpeech
}

// takes reports whether an engine can have a route for a kind of request, as far as speech decides that.
func (e *Engine) takes(request string) bool {
	if only, has := onlyRequest[e.Kind]; has {
		return request == only
	}
	return !isAudioRequest(request) || e.Kind != KindOllama && e.Kind != KindArdana
}

// engineFor names the engine that is plainly meant for a kind of request, or "". For audio that is
// the only one made for it, and for anything else the only one that is no speech server.
func (l *loader) engineFor(request string) (name string) {
	if !isAudioRequest(request) {
		request = ""
	}
	for _, engine := range l.plan.Engines {
		if onlyRequest[engine.Kind] != request {
			continue
		}
		if name != "" {
			return ""
		}
		name = engine.Name
	}
	return name
}

// checkSpeechEngine refuses a request that the group's own engine has no route for.
func (d *declared) checkSpeechEngine(engine *Engine) {
	if d.Via == manifest.ViaServer && !engine.takes(d.Kind) {
		d.t.fault("request", "%s is of kind %q, which takes no %ss; name another engine",
			engine.title(), engine.Kind, metrics.KindOf(d.Kind).Noun)
	}
}

// settleVoice finds the engines that hear and speak for a group. A product may bring its own.
func (l *loader) settleVoice(d *declared) {
	d.Listen = l.stageEngine(d, "listen", d.Listen, metrics.KindTranscription)
	d.Speak = l.stageEngine(d, "speak", d.Speak, metrics.KindSpeech)
	if d.Via == manifest.ViaProduct && l.plan.Product != nil && !l.toProductCommand(d) {
		d.t.fault("request", `a voice turn goes through a product command, or with via = "server"; a product's url takes only chats`)
	}
}

func (l *loader) stageEngine(d *declared, key, name, request string) string {
	if name == "" {
		name = l.engineFor(request)
	}
	var names []string
	for _, engine := range l.plan.Engines {
		names = append(names, engine.Name)
	}
	switch engine := l.plan.Engine(name); {
	case name == "" && d.Via == manifest.ViaServer:
		d.t.fault("", `a voice turn needs an engine for its %ss; name one, as in %s = "NAME" for [engines.NAME]`,
			metrics.KindOf(request).Noun, key)
	case name == "":
	case engine == nil:
		d.t.fault(key, "no engine is named %q; %s", name, usertext.Suggest(name, names))
	case !engine.takes(request):
		d.t.fault(key, "%s is of kind %q, which cannot %s", engine.title(), engine.Kind, key)
	case d.Cold && engine.URL != "":
		d.t.fault(key, "a cold turn starts each of its servers anew, and %s attaches to a running one by url; let edgesoak start it",
			engine.title())
	}
	return name
}

// dropPauses leaves no bound on pauses where they cannot be seen, since it would always be met.
func (l *loader) dropPauses(d *declared) {
	if slo := d.t.fields["slo"]; slo != nil {
		l.table(d.t.title, slo).refuse("does not apply to a product that plays its audio itself, since its pauses are not seen", "max_gap")
	}
	d.SLO.MaxGapMS = nil
}

// readSpeechOptions checks the fields that a speech server gets with every request.
func readSpeechOptions(t *table, kind string) {
	t.refuse("cannot be set, because the measurement depends on it", "file", "input", "text", "response_format", "stream_format")
	t.refuse("is set through the engine's model, outside options", "model")
	if kind == KindPiper {
		t.refuse("is set through the engine's model: Piper would speak with that one if it did not find another", "voice")
	}
}

// checkOptionsAreSent refuses the options of an OpenAI-compatible engine that gets no audio request, since no other has them.
func (l *loader) checkOptionsAreSent(root *table) {
	for _, engine := range l.plan.Engines {
		sendsAudio := func(g manifest.Group) bool {
			return g.Listen == engine.Name || g.Speak == engine.Name || g.Engine == engine.Name && isAudioRequest(g.Kind)
		}
		if engine.Kind == KindOpenAI && engine.Options != nil && l.needsLoad && !slices.ContainsFunc(l.plan.Test.Groups, sendsAudio) {
			t := root.table("engines").table(engine.Name)
			if !t.present() {
				t = root.table("engine")
			}
			t.fault("options", "%s", otherOptions)
		}
	}
}

// warnOfLinesLeftOut keeps a group from seeming to cover a text that is too long to speak, or a clip that a turn cannot take.
func (l *loader) warnOfLinesLeftOut() {
	file := l.plan.Inputs.Prompts
	for _, group := range l.plan.Test.Groups {
		if kind := workload.Find(group.Kind); kind != nil && file != nil {
			if doubt, found := file.PassedOver(kind); found {
				l.warn(file.Path, doubt)
			}
		}
	}
}

const otherOptions = `options are for kind = "ollama" and for speech; ` +
	`other servers take a request's fields from sampling, and the rest when they start`
