package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/plan/starter"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/manifest"
)

// settleRequests settles what a group sends. engine is nil for a product with none behind it.
func (l *loader) settleRequests(d *declared, engine *Engine) {
	t := d.t
	// Ardana answers decisions and nothing else.
	if d.Via == manifest.ViaServer && engine.Kind == KindArdana {
		if d.Kind != "" && d.Kind != manifest.KindDecision {
			t.fault("request", "%s is Ardana, which answers only decisions; name another engine", engine.title())
		}
		d.Kind = manifest.KindDecision
	}
	if d.Via == manifest.ViaServer {
		d.Kind = cmp.Or(d.Kind, onlyRequest[engine.Kind])
	}
	d.Kind = cmp.Or(d.Kind, workload.Kinds[0].Name)
	d.checkOllamaRequests(engine)
	d.checkSpeechEngine(engine)
	kind, gives := workload.Find(d.Kind), metrics.KindOf(d.Kind)
	t.refuse(fmt.Sprintf("does not apply to %ss", gives.Noun), kind.ForeignKeys()...)
	switch {
	case gives.Streams:
		l.settleText(d)
	case d.Kind == manifest.KindFidelity:
		l.settleFidelity(d, engine)
	default:
		l.settleWithoutTokens(d, gives)
	}
	if kind.Takes("listen") {
		l.settleVoice(d)
	} else {
		d.Listen, d.Speak = "", "" // they have been refused
	}
	if gives.FirstOutput == metrics.FirstAudio && l.toProductCommand(d) {
		l.dropPauses(d)
	}
	if !kind.Takes("order") {
		d.Order = ""
	}
	if d.Via == manifest.ViaServer && kind.CheckModel != nil && engine.Kind != KindLlamaCpp && engine.Model != "" {
		for path, problem := range kind.CheckModel(&l.plan.Inputs, engine.Model, engine.title()) {
			l.fault(place{file: path}, "%s", problem)
		}
	}
	l.selectPrompts(d, kind)
}

// settleWithoutTokens settles a group whose replies are not generated text.
func (l *loader) settleWithoutTokens(d *declared, gives *metrics.Kind) {
	var unbounded []string
	if gives.FirstOutput == nil {
		unbounded, d.SLO.TTFTMS = append(unbounded, "ttft"), nil
	}
	if gives.LongestPause == nil {
		unbounded, d.SLO.MaxGapMS = append(unbounded, "max_gap"), nil
	}
	if slo := d.t.fields["slo"]; slo != nil {
		l.table(d.t.title, slo).refuse(fmt.Sprintf("does not apply to %ss, whose replies arrive whole; use deadline", gives.Noun), unbounded...)
	}
	if l.toProductCommand(d) && !workload.Find(d.Kind).ByCommand {
		d.t.fault("request", `a product command takes only chats and speech; send %ss with via = "server"`, gives.Noun)
	}
	d.MaxTokens, d.FixedLength, d.Sampling = 0, false, nil
}

func (l *loader) toProductCommand(d *declared) bool {
	return d.Via == manifest.ViaProduct && l.plan.Product != nil && l.plan.Product.Kind == KindCommand
}

// settleText settles a group whose replies are generated text.
func (l *loader) settleText(d *declared) {
	t := d.t
	if d.Via == manifest.ViaProduct {
		d.Cache = cmp.Or(d.Cache, manifest.CacheObserve)
	}
	if l.toProductCommand(d) {
		// The product makes its own request, so the record must not claim these.
		t.refuse("cannot reach a product command, which makes its own request", "sampling")
		if t.has("length") && d.FixedLength {
			t.fault("length", "a product command makes its own request, so its length cannot be fixed")
		}
		d.FixedLength, d.Sampling = false, nil
	}
	d.Cache = cmp.Or(d.Cache, manifest.CacheMiss)
	if t.has("mix") && d.Cache == manifest.CacheHit {
		t.fault("mix", `mix cannot go with cache = "hit", which sends one prompt again and again; use classes`)
	}
	if t.has("input_tokens") {
		t.refuse("cannot go with input_tokens, which makes up the group's prompts", "classes", "mix", "order")
		d.Order, d.InputTokens = "", max(d.InputTokens, 1) // a faulty number has been reported
		l.plan.lengthPlaces[d.Name] = t.placeOf("input_tokens")
	}
}

// selectPrompts checks that a group has something to send, and notes what that is.
func (l *loader) selectPrompts(d *declared, kind *workload.Kind) {
	t, file := d.t, l.plan.Inputs.Prompts
	if t.has("mix") {
		t.refuse("cannot go with mix, which names the classes itself", "classes")
		d.Order = "" // a mix is spread already
	}
	if t.has("classes") && len(t.items("classes")) == 0 {
		t.fault("classes", "classes names no class; leave it out to use every prompt")
	}
	prompts := l.plan.Inputs.Select(d.Group)
	switch {
	case prompts.Len() == 0 && !l.workload.named[kind.Input]:
		t.fault("", "it has nothing to send; %s%s", kind.Example, l.otherInput())
	case prompts.FromFile && file != nil:
		l.checkClasses(d, kind, prompts)
	}
	d.Turns = prompts.MostTurns()
	if d.Cold {
		d.Turns = min(d.Turns, 1)
	}
	if d.Arrival == manifest.ArrivalReplay {
		l.settleReplay(d, prompts)
	}
	if d.openLoop() && d.Turns == 0 && (file != nil || !prompts.FromFile) {
		t.refuse("is for a closed loop, or between the turns of a conversation, and "+d.opener()+" makes an open loop; keep one of them", "think")
	}
	d.AnswerChecks = !d.FixedLength && prompts.Count(workload.Prompt.HasChecks) > 0
	l.plan.Test.StarterPrompts = l.plan.Test.StarterPrompts || prompts.HasText(file, manifest.StarterID, starter.Texts)
	l.noteClassName(d.Group)
}

// otherInput points to a kind of request for which the plan does name files.
func (l *loader) otherInput() string {
	for _, kind := range workload.Kinds {
		if l.workload.named[kind.Input] {
			return fmt.Sprintf(", or send the plan's %s with request = %q", kind.Input, kind.Name)
		}
	}
	return ""
}

// checkClasses refuses a class that the file lacks, or in which no prompt suits the group.
func (l *loader) checkClasses(d *declared, kind *workload.Kind, prompts workload.Selection) {
	file, suited := l.plan.Inputs.Prompts, prompts.Classes()
	unsuited := func(key, class, which string) {
		d.t.fault(key, "no prompt %s suits request = %q, from %s:%d on; each needs %s",
			which, kind.Name, file.Path, file.FirstLine(class), kind.Needs)
	}
	for key, names := range map[string][]string{"classes": d.Classes, "mix": slices.Sorted(maps.Keys(d.Mix))} {
		for _, class := range names {
			if !slices.Contains(file.Classes(), class) {
				advice := usertext.Suggest(class, file.Classes())
				if len(file.Classes()) == 1 && usertext.Nearest(class, file.Classes()) == "" {
					advice = fmt.Sprintf("the prompts of %s are not divided into classes, so remove %s to send them all", file.Path, key)
				}
				d.t.fault(key, "no prompt has the class %q; %s", class, advice)
			} else if !slices.Contains(suited, class) {
				unsuited(key, class, fmt.Sprintf("of the class %q", class))
			}
		}
	}
	if prompts.Len() == 0 && len(d.Classes)+len(d.Mix) == 0 {
		unsuited("request", "", "of the file")
	}
}
