package analysis

import (
	"cmp"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func (a *analyser) judge() {
	s := a.Summary
	for _, criterion := range a.test.Criteria {
		for _, name := range a.targets(criterion) {
			s.Criteria = append(s.Criteria, a.check(criterion, name))
		}
	}
	hasCriteria := len(a.test.Criteria) > 0
	for _, g := range a.groups {
		if !a.judged(g.plan) {
			continue
		}
		if hasCriteria {
			s.Criteria = append(s.Criteria, a.implicitCriteria(g.plan)...)
			s.Criteria = append(s.Criteria, a.noSuccesses(g)...)
		}
		// A void shows in the group's criteria; one that has none needs a line of its own.
		voided := s.Group(g.plan.Name).Voided
		if len(voided) > 0 && !slices.ContainsFunc(s.Criteria, func(c summary.Criterion) bool { return c.Group == g.plan.Name }) {
			s.Criteria = append(s.Criteria, summary.Criterion{
				Group: g.plan.Name, Metric: "conditions", Implicit: true, Result: summary.Undecided, Reason: strings.Join(voided, "; "),
			})
		}
	}
	if hasCriteria {
		for _, c := range []*summary.Criterion{a.wholeRunCriterion("oom_kills", trace.EventOOMKill), a.wholeRunCriterion("engine_exits", trace.EventServerExit)} {
			if c != nil {
				s.Criteria = append(s.Criteria, *c)
			}
		}
	}
	s.Criteria = append(s.Criteria, a.failures()...)
	s.Criteria = append(s.Criteria, a.nothingMeasured()...)
	s.Criteria = append(s.Criteria, a.limitUnwatched()...)
	if a.damaged(trace.ManifestFile) {
		for i := range s.Criteria {
			s.Criteria[i].Result, s.Criteria[i].Reason = summary.Undecided, "the manifest has changed, so this may not be the limit that was frozen"
		}
	}
	s.Criteria = append(s.Criteria, a.resetCriteria()...)
	a.warnOfHiddenWaits()

	switch worst(s.Criteria) {
	case summary.Fail:
		s.Verdict = summary.Rejected
	case summary.Undecided:
		s.Verdict = summary.Inconclusive
	default:
		switch {
		case !s.Complete:
			s.Verdict = summary.Inconclusive
		case hasCriteria && a.scope() != manifest.ViaEngine:
			s.Verdict = summary.Accepted
		default:
			s.Verdict = summary.Measured
		}
	}
}

func worst(criteria []summary.Criterion) summary.Result {
	for _, result := range []summary.Result{summary.Fail, summary.Undecided} {
		if slices.ContainsFunc(criteria, func(c summary.Criterion) bool { return c.Result == result }) {
			return result
		}
	}
	return summary.Pass
}

// noSuccesses fails a group that ran to its end with nothing to show, whatever share of failures it allows.
func (a *analyser) noSuccesses(g *group) []summary.Criterion {
	figures := a.Summary.Group(g.plan.Name)
	if figures.State != summary.StateDone {
		return nil
	}
	if g.plan.Kind == manifest.KindTool {
		failed := filter(figures.ToolRuns, func(run summary.ToolRun) bool { return run.Failed })
		if len(failed) == 0 {
			return nil
		}
		return []summary.Criterion{{
			Group: g.plan.Name, Metric: "tool_failures", Max: new(0.0), Value: new(float64(len(failed))),
			Implicit: true, Result: summary.Fail, Reason: failed[0].Message,
		}}
	}
	if figures.Success > 0 || figures.Attempts == figures.Abandoned || g.whole.requests.Any((*Request).Unfinished) ||
		g.whole.requests.Any(a.spoiltByStall) {
		return nil
	}
	return []summary.Criterion{{
		Group: g.plan.Name, Metric: "success", Min: new(1.0), Value: new(0.0), N: &figures.Attempts,
		Implicit: true, Result: summary.Fail, Reason: "the group ran to its end with no success",
	}}
}

// failures reject a device whether or not the plan has criteria.
func (a *analyser) failures() []summary.Criterion {
	var criteria []summary.Criterion
	tooHot, whyHot := a.journal.end.Reason == "max_temperature", a.journal.end.Message
	for _, e := range a.journal.rare[trace.EventFailure] {
		if e.Reason == "max_temperature" {
			tooHot, whyHot = true, e.Message
			continue
		}
		metric := e.Reason + "_failures"
		if i := slices.IndexFunc(criteria, func(c summary.Criterion) bool { return c.Group == e.Group && c.Metric == metric }); i >= 0 {
			*criteria[i].Value++
			continue
		}
		criteria = append(criteria, a.excuseFailure(summary.Criterion{
			Group: e.Group, Metric: metric, Max: new(0.0), Value: new(1.0), Implicit: true, Result: summary.Fail, Reason: e.Message,
		}, e.ElapsedMS))
	}
	limit := a.Manifest.Config.Limits.MaxTemperatureC
	var peak *float64
	if level := a.Summary.Run.TemperatureC; level != nil {
		peak = &level.Max
	}
	if !tooHot {
		// The power may have gone before the run could say so.
		tooHot, whyHot = orNaN(peak) >= orNaN(limit), ""
	}
	if tooHot {
		criteria = append(criteria, summary.Criterion{
			Metric: "max_temperature_c", Max: limit, Value: peak, Implicit: true, Result: summary.Fail,
			Reason: cmp.Or(whyHot, "the board reached its temperature limit"),
		})
	}
	return criteria
}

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
		notes = append(notes, a.whyUnfinished())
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
		cover(summary.NotCoveredAnswerQuality, metric.Needs(metrics.Answers))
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

func (a *analyser) whyUnfinished() string {
	record := a.Summary.Record
	at := human.Duration(record.ReadToMS)
	var why string
	switch record.EndReason {
	case "":
		return a.whyCut(at)
	case "done":
		if len(record.Damage) > 0 {
			return "the run finished, but this copy of its record is not whole"
		}
		return "the run finished, but this copy of its record has no seal"
	case "setup_failed":
		why = "the set-up failed"
	case "stopped":
		why = "the run was stopped after " + at
	case "max_temperature":
		why = "the temperature limit stopped the run after " + at
	case "no_temperature":
		why = "the loss of the temperature stopped the run after " + at
	case "disk":
		why = "the disk stopped the run after " + at
	default:
		why = "an error ended the run after " + at
	}
	if record.EndMessage != "" {
		why += ": " + record.EndMessage
	}
	return why
}
