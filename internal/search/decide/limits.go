package decide

import (
	"fmt"
	"slices"
)

const (
	// likelyOver is the breach in short runs that puts a candidate later in the queue.
	likelyOver = 0.05
	// farOver is the breach from which the whole runs of other candidates can rule it out.
	farOver = 0.10
	// That takes so many witnesses: candidates that were nearer to the limit in their
	// short runs, and still broke it in the whole plan. "Nothing to ship" needs more.
	witnessesWithWinner, witnessesWithout = 2, 6
)

// shortLimit is what a candidate's short runs showed of one limit. Its Limit is that of its best run.
type shortLimit struct {
	Limit
	runs, finalBreaches int
	// expectedOver is Over, less the most by which a short run has overstated this limit's figure.
	expectedOver float64
}

func (l *shortLimit) keepsBreaking() bool { return l.finalBreaches >= 2 && 2*l.finalBreaches > l.runs }

func (c *candidate) shortLimit(name string) *shortLimit {
	if at := slices.IndexFunc(c.limits, func(l shortLimit) bool { return l.Name == name }); at >= 0 {
		return &c.limits[at]
	}
	return nil
}

func (c *candidate) gatherLimits() {
	for _, trial := range c.shorts {
		for _, limit := range trial.Limits {
			l := c.shortLimit(limit.Name)
			if l == nil {
				c.limits = append(c.limits, shortLimit{Limit: limit})
				l = &c.limits[len(c.limits)-1]
			}
			if l.runs++; limit.Over < l.Over {
				l.Limit = limit
			}
			if limit.Final && limit.Over > 0 {
				l.finalBreaches++
			}
		}
	}
}

// weighLimits finds each candidate's doubtful limit, and rules out those for which no doubt is left.
func (k *ranking) weighLimits() {
	overstated := map[string]float64{}
	witnesses := map[string][]float64{} // how far over each was in its short runs
	for _, c := range k.candidates {
		if c.gatherLimits(); c.whole() == nil {
			continue
		}
		for _, limit := range c.whole().Limits {
			if short := c.shortLimit(limit.Name); short != nil {
				overstated[limit.Name] = max(overstated[limit.Name], short.Over-limit.Over)
				if limit.Over > 0 && c.out != "" {
					witnesses[limit.Name] = append(witnesses[limit.Name], short.Over)
				}
			}
		}
	}
	for _, c := range k.candidates {
		if c.whole() != nil {
			continue
		}
		for i := range c.limits {
			l := &c.limits[i]
			l.expectedOver = l.Over - overstated[l.Name]
			doubtful := l.expectedOver > likelyOver || l.keepsBreaking() || l.Final && l.Over > 0
			if doubtful && (c.doubt == nil || l.expectedOver > c.doubt.expectedOver) {
				c.doubt = l
			}
			if c.out == "" && len(c.wholes) == 0 {
				k.ruleOut(c, l, witnesses[l.Name])
			}
		}
	}
}

func (k *ranking) ruleOut(c *candidate, l *shortLimit, witnesses []float64) {
	needed, nearer := witnessesWithout, 0
	if k.winner != nil {
		needed = witnessesWithWinner
	}
	for _, over := range witnesses {
		if over <= l.Over+likelyOver {
			nearer++
		}
	}
	switch {
	case l.keepsBreaking() && l.Over > 0 && (k.winner != nil || nearer >= needed):
		c.out, c.reason = Rejected, fmt.Sprintf("%s, in the best of %d short runs", l.Text, l.runs)
	case l.runs >= 2 && l.expectedOver > farOver && nearer >= needed:
		c.out, c.reason = Rejected,
			fmt.Sprintf("%s, in the best of %d short runs; %d set-ups that were at least as near to that limit broke it in the whole plan",
				l.Text, l.runs, nearer)
	}
}

// worstLimit is the limit that c broke most, in the whole plan if it ran that. It is nil if c broke none.
func (c *candidate) worstLimit() (worst *Limit) {
	consider := func(limit *Limit) {
		if limit.Over > 0 && (worst == nil || limit.Over > worst.Over) {
			worst = limit
		}
	}
	if whole := c.whole(); whole != nil {
		for i := range whole.Limits {
			consider(&whole.Limits[i])
		}
		return worst
	}
	for i := range c.limits {
		consider(&c.limits[i].Limit)
	}
	return worst
}
