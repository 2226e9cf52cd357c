package analysis

import (
	"fmt"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
)

// claim is a figure that meets its criterion. It passes once its evidence is shown.
type claim struct {
	metric     metrics.Metric
	reading    metrics.Reading
	minSamples int
	figures    *summary.Group
	// group is nil for the idle baseline and the whole run.
	group *group
	// scope is the time that the figure is taken over: the whole group, or its steady window.
	scope *scope
}

func (a *analyser) claimOn(metric metrics.Metric, figures *summary.Group, reading metrics.Reading, minSamples int) claim {
	c := claim{metric: metric, reading: reading, minSamples: minSamples, figures: figures, group: a.find(figures.Name), scope: a.all}
	switch {
	case c.group != nil && metric.Steady():
		c.scope = c.group.steady
	case c.group != nil:
		c.scope = c.group.whole
	case figures.Name == summary.IdleGroup:
		c.scope = a.idle
	}
	return c
}

// An evidenceCheck says what the record fails to show for a claim, and how to
// get it. It is empty if the evidence is there.
type evidenceCheck func(*analyser, claim) string

// evidenceChecks holds what each source must show.
var evidenceChecks = map[metrics.Source][]evidenceCheck{}

// missingEvidence is empty if the record shows everything that the claim rests on.
func (a *analyser) missingEvidence(c claim) string {
	checks := []evidenceCheck{conditionsHeld, enoughSamples, readingsCover}
	for _, source := range c.metric.Row.Evidence {
		checks = append(checks, evidenceChecks[source]...)
	}
	for _, check := range checks {
		if why := check(a, c); why != "" {
			return why
		}
	}
	return ""
}

func conditionsHeld(_ *analyser, c claim) string { return strings.Join(c.figures.Voided, "; ") }

func enoughSamples(_ *analyser, c claim) string {
	if n := c.reading.N; n != nil && *n < c.minSamples {
		return fmt.Sprintf("it holds on %s, and needs %d", plural(*n, "sample"), c.minSamples)
	}
	return ""
}

func readingsCover(_ *analyser, c claim) string {
	switch {
	case c.reading.Clipped:
		return "a reading was clipped, so the true figure may be higher"
	case c.reading.Coverage < summary.MinCoverage:
		return fmt.Sprintf("readings cover only %s of the window", percent(c.reading.Coverage))
	}
	return ""
}
