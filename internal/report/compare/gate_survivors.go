package compare

import (
	"fmt"
	"math"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
)

// losses are the ways, other than a failure, in which a new side can be worse while its medians stay as they were.
var losses = []struct {
	// metric is the figure that allows for the loss when a criterion bounds it.
	metric, what string
	count        func(*summary.Group) (lost, of int)
}{
	{"dropped", "arrivals were dropped", func(g *summary.Group) (int, int) { return g.Dropped, g.Scheduled }},
	{"abandoned", "requests were abandoned", func(g *summary.Group) (int, int) { return g.Abandoned, g.Attempts }},
	{"answer_pass_rate", "answers failed their checks", func(g *summary.Group) (int, int) {
		if g.AnswerPassRate == nil {
			return 0, 0
		}
		return int(math.Round((1 - *g.AnswerPassRate) * float64(g.AnswersChecked))), g.AnswersChecked
	}},
}

// checkSurvivors keeps the gate from passing on the good replies of a side that has clearly fewer of them.
func (g *Gate) checkSurvivors() {
	s := g.New.Runs[0].summary
	for _, group := range s.Groups {
		if s.Range(group.Parent) != nil {
			continue
		}
		for _, loss := range losses {
			if slices.ContainsFunc(s.Criteria, func(c summary.Criterion) bool { return c.Group == group.Name && c.Metric == loss.metric }) {
				continue
			}
			if own, usual := g.New.shareOf(group.Name, loss.count), g.Baseline.shareOf(group.Name, loss.count); own.clearlyAbove(usual) {
				g.note(summary.Undecided, fmt.Sprintf("In %s, %s of the new side's %s, and %s of the baseline's. The figures do not show that.",
					group.Name, human.Percent(own.value()), loss.what, human.Percent(usual.value())), "Find why, or allow it with a criterion on "+loss.metric+".")
			}
		}
	}
}

// share is so many of so many, over all the runs of a side.
type share struct{ part, whole float64 }

func (s *Setup) shareOf(group string, count func(*summary.Group) (part, whole int)) (total share) {
	for _, run := range s.Runs {
		if g := run.summary.Group(group); g != nil {
			part, whole := count(g)
			total = share{total.part + float64(part), total.whole + float64(whole)}
		}
	}
	return total
}

func (s share) value() float64 { return s.part / s.whole }

// clearlyAbove needs a lead of 5 points and of three standard errors. It is false if a side has nothing to count.
func (s share) clearlyAbove(other share) bool {
	const leastLead, standardErrors = 0.05, 3
	pooled := (s.part + other.part) / (s.whole + other.whole)
	return s.value()-other.value() > max(leastLead, standardErrors*math.Sqrt(pooled*(1-pooled)*(1/s.whole+1/other.whole)))
}
