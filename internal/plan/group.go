package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/human"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

const (
	maxGroups      = 200
	maxSteps       = 50
	maxRequests    = 10_000_000
	maxClients     = 4096
	minInputTokens = 16
	maxInputTokens = 1 << 18
	// Groups with neither requests nor duration get these.
	defaultRequests     = 20
	defaultSlowRequests = 5 // cold starts, and repeats of a tool
	idleGroup           = "idle"
)

// declared is a [[group]] as written, before sweeps and references are spelled out.
type declared struct {
	manifest.Group
	t            *table
	steps        []float64 // of a sweep
	repeat, with []string
	// replayRequests is how many a replay has, if it is sent to its end.
	replayRequests int
	// defaultRequests replaces the usual number for a group with no length, unless it is 0.
	defaultRequests int
}

var openKeys = []string{"rate", "arrival", "max_in_flight"}

func (l *loader) readGroup(t *table, taken map[string]place) *declared {
	d := &declared{t: t}
	d.Name, d.Role = t.ownName("group", "", taken), manifest.RoleSingle
	if strings.EqualFold(d.Name, trace.WarmupGroup) || strings.EqualFold(d.Name, idleGroup) {
		t.fault("name", "the names %q and %q are kept for the run's own phases; choose another", trace.WarmupGroup, idleGroup)
	}
	l.readDescription(t, d.Name)
	d.Requests = t.integer("requests", 0, 1, maxRequests)
	d.DurationMS = trace.Millis(t.duration("duration", 0, time.Millisecond, maxDuration))
	d.repeat, d.with, d.Background = t.texts("repeat"), t.texts("with"), t.texts("background")
	d.Cooldown, d.Steady = readCooldown(t.table("cooldown")), readSteady(t.table("steady"))

	d.Via = t.choice("via", "", manifest.ViaServer, manifest.ViaProduct, manifest.ViaEngine)
	d.Engine, d.Kind = t.text("engine", ""), t.choice("request", "", workload.Names()...)
	d.Listen, d.Speak = t.text("listen", ""), t.text("speak", "")
	d.Tool, d.ToolArgs = t.choice("tool", "", ToolLlamaBench, ToolArdanaRun), t.arguments("tool_args")
	d.Cold, d.DropCaches = t.choice("start", "warm", "warm", "cold") == "cold", t.flag("drop_caches", false)
	d.Warmup = t.integer("warmup", 1, 1, 1000)
	d.Cache = t.choice("cache", "", manifest.CacheMiss, manifest.CacheHit, manifest.CacheObserve)
	d.Classes, d.Mix = t.texts("classes"), readMix(t.table("mix"))
	w := l.workload.override(t)
	d.MaxTokens, d.FixedLength, d.Sampling, d.TimeoutMS = w.maxTokens, w.fixed, w.sampling, trace.Millis(w.timeout)
	d.Order, d.InputTokens = w.order, int(d.sweepable("input_tokens", t.integerAt, minInputTokens, maxInputTokens))
	d.SLO = readSLO(t.table("slo"), l.slo)
	d.readLoop()
	d.readCancel()
	t.refuse("is set once, in [workload]; a group picks its prompts with classes or mix", "prompts", "decisions", "reference")
	t.refuse("is set once, in [workload], or by a prompt itself", "system", "system_file")
	for _, key := range []string{"prompts", "decisions", "reference", "system", "system_file"} {
		delete(t.fields, key)
	}
	t.finish()
	t.need("name", `"B"`)

	l.checkTasks(d.t, d.Background)
	d.checkSteady()
	switch {
	case t.has("repeat"):
		d.asRepeat()
	case t.has("tool"):
		l.asTool(d)
	default:
		l.asLoad(d)
	}
	return d
}

func (d *declared) readLoop() {
	t := d.t
	d.ThinkMS = trace.Millis(t.duration("think", 0, 0, 24*time.Hour))
	d.Concurrency = int(d.sweepable("concurrency", t.integerAt, 1, maxClients))
	d.Rate = d.sweepable("rate", t.rateAt, 0.0001, 10_000)
	arrival, inFlight := t.choice("arrival", "poisson", "poisson", "constant",
		manifest.ArrivalReplay), t.integer("max_in_flight", 16, 1, maxClients)
	if t.has("rate") || arrival == manifest.ArrivalReplay {
		d.Arrival, d.MaxInFlight = arrival, inFlight
	} else {
		d.Concurrency = max(d.Concurrency, 1)
	}
}

// sweepable reads a number, a list of them as the steps of a sweep, or a range.
func (d *declared) sweepable(key string, read func(string, *node, float64, float64) (float64, bool), least, most float64) float64 {
	if n := d.t.get(key); n != nil {
		if _, isRange := n.value.(map[string]*node); isRange {
			return d.readRange(key, least, most)
		}
	}
	var values []float64
	items := d.t.items(key)
	if len(items) > maxSteps || len(items) == 0 && d.t.has(key) {
		d.t.fault(key, "a sweep over %s needs 1 to %d steps", key, maxSteps)
		return 0
	}
	for _, item := range items {
		if value, ok := read(key, item, least, most); ok && slices.Contains(values, value) {
			d.t.faultAt(item.place, "%s lists %v twice", key, value)
		} else if ok {
			values = append(values, value)
		}
	}
	if len(values) == 0 {
		return 0
	}
	if _, swept := d.t.fields[key].value.([]*node); swept {
		if d.Sweep == manifest.SweepLength {
			d.t.fault(key, "a group sweeps one thing, and input_tokens is a list already; give %s one value", key)
		}
		d.Sweep, d.steps = key, values
	}
	return values[0]
}

func readMix(t *table) map[string]float64 {
	if !t.present() {
		return nil
	}
	if len(t.fields) == 0 {
		t.fault("", "it names no class, as { short = 0.8, long = 0.2 } does")
	}
	mix := map[string]float64{}
	for _, class := range t.keys() {
		if weight := t.optionalNumber(class, 0.0001, 1e6); weight != nil {
			mix[class] = *weight
		}
	}
	return mix
}

func readCooldown(t *table) *manifest.Cooldown {
	if !t.present() {
		return nil
	}
	to, timeout := t.optionalNumber("to_c", -40, 150), t.duration("timeout", 30*time.Minute, time.Millisecond, 24*time.Hour)
	t.finish()
	t.need("to_c", "45")
	return &manifest.Cooldown{ToC: *cmp.Or(to, new(0.0)), TimeoutMS: trace.Millis(timeout)}
}

func readSteady(t *table) *manifest.SteadyRule {
	if !t.present() {
		return nil
	}
	after := trace.Millis(t.duration("after", 0, 0, maxDuration))
	slope := t.optionalNumber("slope_c_per_min", 0.0001, 1e6)
	over := t.duration("over", 15*time.Minute, time.Millisecond, maxDuration)
	hold := t.duration("hold", 0, time.Millisecond, maxDuration)
	t.finish()
	if t.has("after") {
		t.refuse("cannot go with after: the window opens either at a fixed time or when the temperature levels off",
			"slope_c_per_min", "over", "hold")
		return &manifest.SteadyRule{AfterMS: &after}
	}
	t.need("slope_c_per_min", `0.1, or after = "1h"`)
	if hold > 0 && hold < over {
		t.fault("hold", "hold (%s) would end the group before the window has lasted over (%s); make it at least as long",
			human.Time(hold), human.Time(over))
	}
	return &manifest.SteadyRule{SlopeCPerMin: *cmp.Or(slope, new(0.0)), OverMS: trace.Millis(over), HoldMS: trace.Millis(hold)}
}

func (d *declared) checkSteady() {
	switch rule := d.Steady; {
	case rule == nil:
	case d.DurationMS == 0:
		if !d.t.has("duration") && !d.t.misspelt {
			d.t.fault("steady", `steady needs a timed group; add a duration, as in duration = "3h"`)
		}
	case rule.AfterMS != nil && *rule.AfterMS >= d.DurationMS:
		d.t.fault("steady", "the steady window would open after the group has ended; make duration longer than after")
	case rule.OverMS > d.DurationMS:
		d.t.fault("steady", "the slope is taken over %s, which is longer than the group's duration", human.Duration(rule.OverMS))
	}
}

// checkTasks refuses a name under a table's background that no task has.
func (l *loader) checkTasks(t *table, wanted []string) {
	var names []string
	for _, task := range l.plan.Background {
		names = append(names, task.Name)
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			t.fault("background", "no [[background]] is named %q; %s", name, usertext.Suggest(name, names))
		}
	}
}

// only refuses every known key but those listed.
func (d *declared) only(why string, keys ...string) {
	for _, key := range d.t.known {
		if !slices.Contains(keys, key) {
			d.t.refuse(why, key)
		}
	}
}

func (d *declared) asRepeat() {
	d.only("does not apply to a repeat, whose parts keep their own settings",
		"name", "repeat", "duration", "steady", "cooldown", "background", "with")
	d.t.need("duration", `"3h"`)
	if len(d.repeat) == 0 {
		d.t.fault("repeat", `repeat names no group, as ["B", "C"] does`)
	}
	d.steps = nil
	d.Group = manifest.Group{
		Name: d.Name, Role: manifest.RoleRepeat, DurationMS: d.DurationMS,
		Background: d.Background, Cooldown: d.Cooldown, Steady: d.Steady,
	}
}

func (e *Engine) title() string {
	if e.Name == manifest.DefaultEngine {
		return "[engine]"
	}
	return "[engines." + e.Name + "]"
}

// engineOf settles which engine a group uses: the one named, else the only speech server
// that is made for its requests, else [engine], else the only one that can take them.
func (l *loader) engineOf(d *declared, needed bool) *Engine {
	var names []string
	for _, engine := range l.plan.Engines {
		names = append(names, engine.Name)
	}
	engine := l.plan.Engine(cmp.Or(d.Engine, manifest.DefaultEngine))
	if meant := l.engineFor(d.Kind); d.Engine == "" && meant != "" && (engine == nil || isAudioRequest(d.Kind)) {
		engine = l.plan.Engine(meant)
	}
	switch {
	case engine != nil:
	case d.Engine != "":
		d.t.fault("engine", "no engine is named %q; %s", d.Engine, usertext.Suggest(d.Engine, names))
	case len(names) == 1 && (needed || d.Kind != metrics.KindVoice):
		engine = &l.plan.Engines[0]
	case len(names) > 1 && needed:
		d.t.fault("", "say which engine it uses, as in engine = %q", names[0])
	case needed && (l.plan.Product != nil || !l.needsLoad):
		d.t.fault("via", "it needs an [engine], and the plan has none")
	}
	if engine != nil {
		d.Engine = engine.Name
	}
	return engine
}
