package standings

import (
	"path"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/analysis/versus"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report"
	"edgesoak/internal/search/decide"
)

// limitName is the same for a criterion of the plan and for the one that stands for it in
// a short run, which has no steady window and may send a part of a repeat by itself.
func limitName(c summary.Criterion) string {
	return path.Base(c.Group) + " " + strings.TrimPrefix(c.Metric, "steady.") + " " + report.CriterionLimit(c)
}

// over is how far a criterion's value lies beyond its nearest bound, and is 0 or less if it holds.
func over(c summary.Criterion) float64 {
	margin, bound := report.Margin(c)
	unit, better := metrics.Count, metrics.Lower
	if metric, err := metrics.Parse(c.Metric); err == nil {
		unit = metric.Unit()
	}
	if margin < 0 == (*c.Value < bound) {
		better = metrics.Higher
	}
	scale := versus.ScaleFor(unit, better, *c.Value, bound)
	return scale.Cost(*c.Value) - scale.Cost(bound)
}

// limits weighs each criterion that has a figure. Of several with one name it keeps the worst.
func (e *evidence) limits(criteria []summary.Criterion) (limits []decide.Limit) {
	for _, c := range criteria {
		if c.Value == nil || c.Min == nil && c.Max == nil {
			continue
		}
		limit := decide.Limit{Name: limitName(c), Over: over(c), Text: report.CriterionWords(c)}
		if c.Result == summary.Fail {
			limit.Final = isFinal(c) && !e.heatExplains(c) && (!e.disturbed || !suffersFromOthers(c))
			var reason string
			if reason, limit.Remedy = e.why([]summary.Criterion{c}); c.Implicit {
				limit.Text = reason
			}
			if !e.whole && report.Unit(c.Metric) == string(metrics.Celsius) {
				limit.Over -= e.inheritedC * versus.SmallestShare / versus.SmallestDegrees
			}
		} else if limit.Over > 0 {
			continue // the analysis has excused it
		}
		switch at := slices.IndexFunc(limits, func(l decide.Limit) bool { return l.Name == limit.Name }); {
		case at < 0:
			limits = append(limits, limit)
		case limit.Over > limits[at].Over:
			limits[at] = limit
		}
	}
	return limits
}

// isFinal reports whether a breach, if it is the candidate's own, would still stand after more requests.
func isFinal(c summary.Criterion) bool {
	metric, err := metrics.Parse(c.Metric)
	if err != nil {
		return false
	}
	tooHigh := c.Max != nil && *c.Value > *c.Max
	switch statistic := metric.Statistic(); {
	case metric.Needs(metrics.Schedule): // a queue depends on which prompts happen to meet
		return false
	case tooHigh && (*c.Max == 0 || statistic == "max" || statistic == "max_w" || metric.Unit() == metrics.Bytes || metric.Row.Total != nil):
		return true
	case metric.Unit() != metrics.Share || c.N == nil:
		return !tooHigh && statistic == "min"
	}
	const for99Percent = 5
	least, most := versus.ShareBounds(*c.Value, *c.N, for99Percent)
	return tooHigh && least > *c.Max || !tooHigh && (most < *c.Min || *c.Min == 1)
}

// isRepeatable reports whether a figure comes out nearly the same in every run, however busy or hot the board is.
func isRepeatable(metric metrics.Metric) bool {
	peak := metric.Unit() == metrics.Bytes && metric.Needs(metrics.SensorProcess) && strings.HasPrefix(metric.Statistic(), "peak_")
	return peak || isOfAnswers(metric) || metric.Figure() == "output_tokens" || metric.Figure() == "input_tokens"
}

// HeatMatters is false for a search whose objective and limits are all repeatable, such as memory against fidelity.
func (s *Search) HeatMatters() bool {
	varies := func(path string) bool {
		metric, err := metrics.Parse(path)
		return err != nil || !isRepeatable(metric) || metric.Steady()
	}
	return varies(s.Metric) || slices.ContainsFunc(s.Criteria, func(c manifest.Criterion) bool { return varies(c.Metric) })
}

func isFidelity(metric metrics.Metric) bool {
	return metric.Figure() == "fidelity" && metric.Statistic() != "tokens"
}

func isOfAnswers(metric metrics.Metric) bool {
	return isFidelity(metric) || metric.Figure() == "answer_pass_rate"
}

// cannotBeOverturned reports whether a breach in one short run means a breach in the whole plan.
// A short run sends only prompts that the whole plan sends too.
func (e *evidence) cannotBeOverturned(c summary.Criterion) bool {
	if hasCode(c.Findings, "broken_answers") {
		return true
	}
	metric, err := metrics.Parse(c.Metric)
	group := e.Manifest.Test.Find(c.Group)
	if err != nil || !isRepeatable(metric) || group == nil || c.Value == nil || c.Implicit {
		return false
	}
	switch {
	case isFidelity(metric) && group.SampleOf == nil:
		return e.Summary.Group(c.Group).State == summary.StateDone // it has had every prompt
	case isFidelity(metric):
		in := metric.Lookup(e.Summary.Group(c.Group)).Interval
		return in != nil && in.Low != nil && (c.Min != nil && *in.High < *c.Min || c.Max != nil && *in.Low > *c.Max)
	case !isOfAnswers(metric):
		return isFinal(c) && over(c) > versus.SmallestShare
	case c.Min == nil || c.N == nil:
		return false
	case *c.Min == 1:
		return true
	}
	// It has missed more answers than the whole group may.
	misses := (1 - *c.Value) * float64(*c.N)
	return group.SampleOf != nil && group.SampleOf.Requests > 0 && summary.Round(misses-(1-*c.Min)*float64(group.SampleOf.Requests)) > 0
}
