package plan

import (
	"cmp"
	"maps"
	"slices"

	"edgesoak/internal/format/systemone"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
)

// asLoad settles a group that sends requests of its own.
func (l *loader) asLoad(d *declared) {
	t := d.t
	t.refuse(`needs a tool, as in tool = "llama-bench"`, "tool_args")
	switch {
	case d.Via == manifest.ViaEngine:
		t.fault("via", `the engine alone is measured with tool = %q or %q`, ToolLlamaBench, ToolArdanaRun)
	case d.Via == manifest.ViaProduct && l.plan.Product == nil:
		t.fault("via", `via = "product" needs a [product], and the plan has none`)
	case d.Via == "" && len(l.plan.Engines) == 0 && l.plan.Product != nil:
		d.Via = manifest.ViaProduct
	}
	d.Via = cmp.Or(d.Via, manifest.ViaServer)
	engine := l.engineOf(d, d.Via == manifest.ViaServer)

	if t.has("rate") {
		t.refuse("is for a closed loop, and rate makes an open one; keep one of them", closedKeys...)
	} else {
		t.refuse("is for an open loop; add a rate in requests a second", openKeys...)
	}
	if clients := d.mostClients(); d.Requests > 0 && d.Requests < clients && !d.Cold {
		t.fault("requests", "requests counts all clients together, so %d would never load the server with %d; raise it, or give a duration instead", d.Requests, clients)
	}
	if d.Cold {
		d.checkCold(engine, l.plan.Product)
	} else if d.DropCaches {
		t.fault("drop_caches", `drop_caches needs start = "cold": a running server holds its model`)
	}
	switch {
	case d.Via == manifest.ViaServer && engine == nil:
	case d.Via == manifest.ViaServer && engine.Kind == KindArdana:
		l.asDecision(d, engine)
	default:
		l.asChat(d)
	}
}

// mostClients is the concurrency of a closed loop, or of its sweep's widest step.
func (d *declared) mostClients() int {
	if d.Sweep == "concurrency" && len(d.steps) > 0 {
		return int(slices.Max(d.steps))
	}
	return d.Concurrency
}

func (d *declared) checkCold(engine *Engine, product *Product) {
	t := d.t
	switch {
	case engine == nil && d.Via == manifest.ViaProduct && product != nil && product.Resident:
		if d.DropCaches {
			t.fault("drop_caches", "drop_caches evicts an engine's model, and the plan has no engine")
		}
	case engine == nil && d.Via == manifest.ViaProduct:
		t.fault("start", "a cold start is a new process of an engine or of a resident product command, and the plan has neither; a command that starts for each request has its start-up in every group")
	case engine != nil && engine.URL != "":
		t.fault("start", "a cold start is a new server process, and %s attaches to a running one by url; let edgesoak start it, or drop the group", engine.title())
	}
	t.refuse("does not apply to a cold group, which starts a new server for one request at a time", "rate", "warmup", "steady")
	if d.Concurrency > 1 || d.Sweep == "concurrency" {
		t.fault("concurrency", "a cold group starts a new server for one request at a time, so its concurrency is 1")
	}
	if d.Cache == manifest.CacheHit {
		t.fault("cache", "a new server has nothing cached, so a cold group cannot hit")
	}
	d.Warmup = 0
}

func (l *loader) asDecision(d *declared, engine *Engine) {
	d.Kind = manifest.KindDecision
	d.t.refuse("does not apply to decisions, which generate no text and are sent as their files are", chatKeys...)
	if slo := d.t.fields["slo"]; slo != nil {
		l.table(d.t.title, slo).refuse("does not apply to a decision, which arrives whole; use deadline", "ttft", "max_gap")
	}
	d.MaxTokens, d.FixedLength, d.Sampling, d.SLO.TTFTMS, d.SLO.MaxGapMS = 0, false, nil, nil, nil
	l.needDecisions(d, engine)
}

// needDecisions checks that there are decisions, and that none picks another model than server's.
func (l *loader) needDecisions(d *declared, server *Engine) {
	if !l.workload.hasDecisions {
		d.t.fault("", `it has nothing to send; list request files under [workload], as in decisions = ["refund.json"]`)
	}
	for _, decision := range l.plan.Decisions {
		if server != nil && server.Model != "" && !systemone.MeansDefault(decision.model) && decision.model != server.Model {
			l.fault(place{file: decision.path}, `the request names the model %q, but %s tests %q; take "model" out of the file, or make them equal`,
				decision.model, server.title(), server.Model)
		}
	}
}

func (l *loader) asChat(d *declared) {
	t := d.t
	d.Kind = manifest.KindChat
	if !l.workload.hasPrompts {
		t.fault("", `it has nothing to send; name a file under [workload], as in prompts = "prompts.jsonl" (edgesoak init writes one)`)
	}
	if d.Via == manifest.ViaProduct {
		d.Cache = cmp.Or(d.Cache, manifest.CacheObserve)
		if l.plan.Product != nil && l.plan.Product.Kind == KindCommand {
			// The product makes its own request, so the record must not claim these.
			t.refuse("cannot reach a product command, which makes its own request", "sampling")
			if t.has("length") && d.FixedLength {
				t.fault("length", "a product command makes its own request, so its length cannot be fixed")
			}
			d.FixedLength, d.Sampling = false, nil
		}
	}
	d.Cache = cmp.Or(d.Cache, manifest.CacheMiss)
	if t.has("mix") {
		t.refuse("cannot go with mix, which names the classes itself", "classes")
		if d.Cache == manifest.CacheHit {
			t.fault("mix", `mix cannot go with cache = "hit", which sends one prompt again and again; use classes`)
		}
	}
	if t.has("classes") && len(t.items("classes")) == 0 {
		t.fault("classes", "classes names no class; leave it out to use every prompt")
	}
	for key, names := range map[string][]string{"classes": d.Classes, "mix": slices.Sorted(maps.Keys(d.Mix))} {
		for _, class := range names {
			if len(l.classes) > 0 && !slices.Contains(l.classes, class) {
				t.fault(key, "no prompt has the class %q; %s", class, usertext.Suggest(class, l.classes))
			}
		}
	}
	prompts := l.plan.PromptsOf(d.Group)
	d.AnswerChecks = !d.FixedLength && slices.ContainsFunc(prompts, Prompt.HasChecks)
	l.plan.Test.StarterPrompts = l.plan.Test.StarterPrompts || usesStarter(prompts)
}
