package analysis

import (
	"cmp"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// absenceDetectors say what is not measured and why, so that a null is never a riddle.
var absenceDetectors = []detector{{
	code: "not_measured", effect: summary.Note, looks: atRun | atGroup, find: notMeasured, view: asAbsence,
	when:   "a figure has no source, so it is null and cannot pass",
	remedy: "If you need it, see what 'edgesoak doctor PLAN' says of its source.",
}, {
	code: summary.CodeWithheld, effect: summary.Note, looks: atStretch, find: (*analyser).withheldInService, view: asAbsence,
	when:   "the plan gives a battery or a room, but a figure on them [cannot be computed](in-service.md) from this group",
	remedy: remedyMeter,
}}

func notMeasured(a *analyser, t target) (found findings) {
	add := func(missing bool, what, why string) { found = append(found, sawIf(missing, "%s", why).about(what)...) }
	g := t.figures
	if t.group == nil {
		sensor := func(missing bool, what string, source metrics.Source) {
			add(missing, what, cmp.Or(a.sensors.lacks(source, "", nil), "the record holds no reading"))
		}
		sensor(g.Power == nil || g.Power.MeanW == nil, "power", metrics.SensorMeter)
		sensor(g.TemperatureC == nil, "temperature", metrics.SensorTemperature)
		sensor(g.FrequencyMHz == nil, "CPU clock", metrics.SensorClock)
		sensor(g.ThrottledS == nil, "throttling", metrics.SensorThrottle)
		sensor(g.PeakProcessRSSBytes == nil, "process memory", metrics.SensorProcess)
		sensor(g.SystemAvailableMinBytes == nil, "available memory", metrics.SensorMemory)
		sensor(g.PeakGPUMemoryBytes == nil, "GPU memory", metrics.SensorGPUMemory)
		sensor(g.SwapOutPages == nil, "swap", metrics.SensorSwap)
		sensor(g.OOMKills == nil, "OOM kills", metrics.SensorOOM)
		add(len(a.meters) > 0 && a.idle == nil && len(a.groups) > 0, "energy above idle", "the run has no idle baseline")
		return found
	}
	for _, m := range a.meters {
		add(m.blurs(t.window), "energy per token and request", "a turn is shorter than one reading of meter "+m.Name)
	}
	if len(a.meters) > 0 {
		found = append(found, a.idleHadMore(t.window).about("energy above idle")...)
	}
	if g.Success > 0 {
		add(metrics.KindOf(g.Kind).Streams && g.OutputTokens == nil, "tokens", "no count of them came with the replies")
		add(g.Cache != nil && g.Cache.Observed == trace.Unknown, "cache state", "the replies do not say how much of a prompt was cached")
		switch kind := metrics.KindOf(g.Kind); {
		case g.Via != manifest.ViaProduct:
		case kind.FirstOutput == metrics.FirstAudio:
			add(metrics.FirstAudio.Distribution(&g.Requests) == nil, "first audio", "the product sent no mark for it")
		default:
			add(g.FirstVisibleMS == nil, "first visible text", "the product sent no mark for it")
		}
		add(g.Power != nil && len(g.SharedWith) > 0, "energy per token and request", "groups that run together share their energy")
	}
	return found
}
