package compare

// This file holds what decides a gate whatever its figures say.

import (
	"fmt"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/analysis/versus"
	"edgesoak/internal/format/human"
)

// checkSides notes what is wrong with either side, and says why the figures cannot be compared, if so.
func (g *Gate) checkSides() (barred string) {
	const again = "Record the baseline again with today's plan."
	switch troubles := g.Baseline.trouble(); {
	case len(troubles) == 0 || g.Baseline.unfinished():
	case g.Baseline.broke():
		g.note(summary.Undecided, "The baseline itself is "+troubles[0].Text+" It is no measure to pass by.", again)
	default:
		g.note(summary.Pass, "The baseline itself is "+troubles[0].Text+" So being no worse than it may not be good enough.", "")
	}
	for _, item := range g.New.trouble() {
		result := summary.Undecided
		if g.New.rejected() {
			result = summary.Fail
		}
		g.note(result, "The new side is "+item.Text, item.Then)
	}
	g.checkSurvivors()
	g.checkLeaks()
	switch {
	case g.Baseline.load != g.New.load:
		g.note(summary.Undecided, "The two sides ran different tests. Only their criteria may differ.", again)
		return "the tests differ"
	case g.Baseline.unfinished():
		g.note(summary.Undecided, "A run of the baseline is unfinished.", "Take it out of the baseline's folder, or fetch it again.")
		return "a run is unfinished"
	case g.New.unfinished():
		return "a run is unfinished"
	}
	return ""
}

// checkLeaks is for a plan with no criteria. With criteria, a leak has already made its run inconclusive.
func (g *Gate) checkLeaks() {
	switch leak, before := g.New.unjudgedLeak(), g.Baseline.unjudgedLeak(); {
	case leak == nil:
	case before != nil && *leak.Value >= *before.Value*(1-g.Tolerance):
		g.note(summary.Pass, "Both sides leak. On the new side, "+leak.Message+".", leak.Remedy)
	default:
		g.note(summary.Undecided, "The new side leaks: "+leak.Message+".", leak.Remedy)
	}
}

func (s *Setup) unjudgedLeak() *summary.Finding {
	var all summary.Summary
	for _, run := range s.Runs {
		all.Findings = append(all.Findings, run.summary.Findings...)
	}
	return all.UnjudgedLeak()
}

// losses are the requests that enter no median, other than those that failed.
var losses = []struct {
	// metric is the figure that allows for the loss when a criterion bounds it.
	metric, what string
	count        func(*summary.Group) (lost, of int)
}{
	{"dropped", "arrivals were dropped", func(g *summary.Group) (int, int) { return g.Dropped, g.Scheduled }},
	{"abandoned", "requests were abandoned", func(g *summary.Group) (int, int) { return g.Abandoned, g.Attempts }},
}

func failures(g *summary.Group) (failed, of int) {
	return g.Timeout + g.Error, g.Attempts - g.Abandoned
}

// checkSurvivors keeps the gate from passing on the good replies of a side that has fewer of them.
func (g *Gate) checkSurvivors() {
	s := g.New.Runs[0].summary
	for _, group := range s.Groups {
		if s.Range(group.Parent) != nil {
			continue
		}
		lose := func(what string, own, usual share, metric string) {
			g.note(summary.Undecided,
				fmt.Sprintf("In %s, %s of the new side's %s, and %s of the baseline's. The figures are of the survivors alone.",
					group.Name, human.Percent(own.value()), what, human.Percent(usual.value())), "Find why, or allow it with a criterion on "+metric+".")
		}
		// In a run with criteria, the run's own verdict has seen to failures.
		own, usual := g.New.shareOf(group.Name, failures), g.Baseline.shareOf(group.Name, failures)
		if g.New.Verdict == summary.Measured && own.value() > usual.value() {
			lose("requests failed", own, usual, "failure_rate")
		}
		for _, loss := range losses {
			allowed := slices.ContainsFunc(s.Criteria, func(c summary.Criterion) bool { return c.Group == group.Name && c.Metric == loss.metric })
			own, usual := g.New.shareOf(group.Name, loss.count), g.Baseline.shareOf(group.Name, loss.count)
			if !allowed && own.clearlyAbove(usual) {
				lose(loss.what, own, usual, loss.metric)
			}
		}
	}
}

// share is so many of so many, over all the runs of a side.
type share struct{ part, whole int }

func (s *Setup) shareOf(group string, count func(*summary.Group) (part, whole int)) (total share) {
	for _, run := range s.Runs {
		if g := run.summary.Group(group); g != nil {
			part, whole := count(g)
			total = share{total.part + part, total.whole + whole}
		}
	}
	return total
}

func (s share) value() float64 { return summary.Round(float64(s.part) / float64(max(s.whole, 1))) }

func (s share) clearlyAbove(other share) bool {
	least, _ := versus.ShareBounds(s.value(), s.whole, 1)
	_, most := versus.ShareBounds(other.value(), other.whole, 1)
	return least > most && s.value()-other.value() >= versus.SmallestShare
}
