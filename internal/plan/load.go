package plan

import (
	"cmp"
	"slices"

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

	if d.openLoop() {
		t.refuse("is for a closed loop, and "+d.opener()+" makes an open one; keep one of them", "concurrency")
	} else {
		t.refuse("is for an open loop; add a rate in requests a second", openKeys...)
	}
	if clients := d.mostClients(); d.Requests > 0 && d.Requests < clients && !d.Cold {
		t.fault("requests",
			"requests counts all clients together, so %d would never load the server with %d; raise it, or give a duration instead",
			d.Requests, clients)
	}
	if d.Cold {
		d.checkCold(engine, l.plan.Product)
	} else if d.DropCaches {
		t.fault("drop_caches", `drop_caches needs start = "cold": a running server holds its model`)
	}
	if d.Via == manifest.ViaServer && engine == nil {
		d.Kind = "" // the missing engine has been reported
		return
	}
	l.settleRequests(d, engine)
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
		t.fault("start",
			"a cold start is a new process of an engine or of a resident product command, and the plan has neither; "+
				"a command that starts for each request has its start-up in every group")
	case engine != nil && engine.URL != "" && engine.Kind != KindOllama: // Ollama can be told to unload its model
		t.fault("start",
			`a cold start is a new server process, and %s attaches to a running one by url; `+
				`let edgesoak start it, or drop the group; if it is Ollama, set kind = "ollama"`, engine.title())
	}
	t.refuse("does not apply to a cold group, which starts a new server for one request at a time", "rate", "arrival", "warmup", "steady")
	if d.Concurrency > 1 || d.Sweep == "concurrency" {
		t.fault("concurrency", "a cold group starts a new server for one request at a time, so its concurrency is 1")
	}
	if d.Cache == manifest.CacheHit {
		t.fault("cache", "a new server has nothing cached, so a cold group cannot hit")
	}
	d.Warmup = 0
}
