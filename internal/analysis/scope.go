package analysis

import (
	"cmp"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
)

// layer returns how far out a group measures, as an index into layers.
func (a *analyser) layer(plan *manifest.Group) int {
	outermost := slices.Index(layers[:], plan.Via)
	for _, part := range a.test.Inside(plan.Name, manifest.RolePart) {
		outermost = max(outermost, slices.Index(layers[:], part.Via))
	}
	return max(0, outermost)
}

var layers = [...]string{"board", manifest.ViaEngine, manifest.ViaServer, manifest.ViaProduct}

// scope is the outermost layer that carries a criterion; with none, that was measured, or else planned.
func (a *analyser) scope() string {
	var judged, measured, planned int
	for _, criterion := range a.test.Criteria {
		for _, plan := range a.test.Named(criterion.Group) {
			judged = max(judged, a.layer(&plan))
		}
	}
	for _, g := range a.groups {
		planned = max(planned, a.layer(g.plan))
		if g.plan.Role != manifest.RoleRepeat && (g.whole.requests.Len() > 0 || len(g.log.tool) > 0) {
			measured = max(measured, a.layer(g.plan))
		}
	}
	return layers[cmp.Or(judged, measured, planned)]
}

func (a *analyser) describeScope() {
	s := a.Summary
	s.Scope = a.scope()
	var notes []string
	if s.Scope == manifest.ViaEngine && s.Mode != manifest.ModeTrial {
		notes = append(notes, summary.EngineOnly)
	}
	if !s.Complete {
		notes = append(notes, a.howItEnded()[0].Message)
	}
	for _, f := range filter(a.findings, func(f listed) bool { return f.Code == "mostly_failed" }) {
		notes = append(notes, strings.TrimPrefix(f.Group+": "+f.Message, ": "))
	}
	s.VerdictNote = strings.Join(notes, "; ")

	covered := map[string]bool{
		summary.NotCoveredProductPrompts: !a.test.StarterPrompts,
		summary.NotCoveredEnclosure:      a.Manifest.Config.Environment["enclosure"] != nil && a.Manifest.Config.Environment["enclosure"] != "",
	}
	for _, criterion := range a.test.Criteria {
		metric, err := metrics.Parse(criterion.Metric)
		if err != nil {
			continue
		}
		cover := func(what string, condition bool) { covered[what] = covered[what] || condition }
		cover(summary.NotCoveredSteadyState, metric.Steady())
		cover(summary.NotCoveredPower, metric.Needs(metrics.SensorMeter))
		cover(summary.NotCoveredAnswerQuality, metric.Needs(metrics.Answers) || metric.Needs(metrics.Probabilities))
		for _, plan := range a.test.Named(criterion.Group) {
			cover(summary.NotCoveredProductPath, layers[a.layer(&plan)] == manifest.ViaProduct)
			cover(summary.NotCoveredColdStart, plan.Cold)
		}
	}
	for _, what := range []string{
		summary.NotCoveredProductPath, summary.NotCoveredSteadyState, summary.NotCoveredColdStart, summary.NotCoveredPower,
		summary.NotCoveredAnswerQuality, summary.NotCoveredProductPrompts, summary.NotCoveredEnclosure,
	} {
		if !covered[what] {
			s.NotCovered = append(s.NotCovered, what)
		}
	}
}
