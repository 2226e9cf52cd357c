package standings

import (
	"strings"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
)

// shortObjective reads the objective in a short run, which has no steady window. Heat can only make the whole run's worse.
func shortObjective(run *analysis.Run, metric, group string) summary.Criterion {
	check := func(metric string) summary.Criterion {
		return run.Check(manifest.Criterion{Metric: metric, MinSamples: new(1)}, group)
	}
	if metric = strings.TrimPrefix(metric, "steady."); metric != metrics.MaxAmbient {
		return check(metric)
	}
	// The warmest room so far: the room, which is the chip less its rise, and the headroom that is left.
	headroom, chip, rise := check("headroom_c"), check("temperature_c.mean"), check(metrics.TemperatureRise+".mean")
	for _, part := range []summary.Criterion{headroom, chip, rise} {
		if part.Result != summary.Pass {
			return part
		}
	}
	headroom.Value = summary.Number(*chip.Value - *rise.Value + *headroom.Value)
	return headroom
}
