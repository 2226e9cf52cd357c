package metrics

import (
	"math"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
)

// IsAttainment reports whether the figure is the share of requests that met their SLO or deadline.
func (m Metric) IsAttainment() bool { return m.Unit() == Share && m.Needs(Schedule) }

// SamplesFor is [Metric.SamplesNeeded] with the rule for an attainment: n good requests show only that under 3 in n go wrong.
func (m Metric) SamplesFor(c manifest.Criterion) int {
	need := m.SamplesNeeded(c.Max, c.MinSamples)
	if c.MinSamples == nil && m.IsAttainment() && c.Min != nil && *c.Min < 1 {
		return max(need, int(min(math.Ceil(summary.Round(3/(1-*c.Min))), math.MaxInt32)))
	}
	return need
}
