//go:build linux

package run

import (
	"math"
	"slices"

	"edgesoak/internal/analysis/capacity"
	"edgesoak/internal/record/manifest"
)

// course is the groups that take their turn in a run, and how far it has got.
type course struct {
	turns []manifest.Group
	// begun counts the turns that have begun.
	begun int
	// The requests that have ended so far give the pace of those to come.
	requests  int
	requestMS float64
}

func newCourse(test *manifest.Test) course {
	inside := func(g manifest.Group) bool { return test.Host(&g) != nil }
	return course{turns: slices.DeleteFunc(slices.Clone(test.Groups), inside)}
}

// leftS guesses the seconds until the last group ends, given those of the present phase. It is NaN while there is nothing to go by.
func (c *course) leftS(phase string, phaseLeftS float64) float64 {
	toCome := c.turns[c.begun:]
	switch {
	case len(c.turns) == 0 || phase == "stopping":
		return math.NaN()
	case c.begun > 0 && phase == "running" && !math.IsInf(phaseLeftS, 1):
	case c.begun > 0: // the group has yet to begin, or to show its own pace
		toCome, phaseLeftS = c.turns[c.begun-1:], 0
	case math.IsInf(phaseLeftS, 1):
		phaseLeftS = 0
	}
	for i := range toCome {
		phaseLeftS += c.lengthMS(&toCome[i]) / 1000
	}
	return phaseLeftS
}

// lengthMS takes a timed group's whole duration, although a steady rule may end it sooner.
func (c *course) lengthMS(g *manifest.Group) float64 {
	paceMS := c.requestMS / float64(c.requests) // NaN before the first
	eachMS := (paceMS + g.ThinkMS) / float64(max(1, g.Concurrency))
	if g.Rate > 0 {
		eachMS = 1000 / g.Rate
	}
	switch countedMS := eachMS * float64(g.Requests); {
	case g.Role == manifest.RoleRange && c.requests == 0:
		return math.NaN()
	case g.Role == manifest.RoleRange:
		ms, _ := capacity.ExpectedMS(g, paceMS)
		return ms
	case g.DurationMS == 0 || g.Requests > 0 && countedMS < g.DurationMS:
		return countedMS
	}
	return g.DurationMS
}
