package analysis

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// A stall is a time in which edgesoak itself did not run. It must neither
// reject a device nor accept one. It cannot reject if the criterion would hold
// with the stall taken out, and it cannot accept if it took much of the group's time.

// stall lies somewhere between two heartbeats, and lasted at least lateMS.
type stall struct{ fromMS, toMS, lateMS float64 }

// longStallMS is more than a busy scheduler keeps a waking program waiting.
const longStallMS = 250

// stalls are in order of time, and do not overlap.
type stalls []stall

// during returns those that reach into a time.
func (all stalls) during(fromMS, toMS float64) stalls {
	first := sort.Search(len(all), func(i int) bool { return all[i].toMS > fromMS })
	end := sort.Search(len(all), func(i int) bool { return all[i].fromMS >= toMS })
	return all[first:max(first, end)]
}

// overlapMS is the most of a time that stalls can have taken.
func (all stalls) overlapMS(fromMS, toMS float64) (ms float64) {
	if !(fromMS < toMS) {
		return 0
	}
	for _, s := range all.during(fromMS, toMS) {
		ms += min(s.toMS, toMS) - max(s.fromMS, fromMS)
	}
	return ms
}

// lost is the time that stalls took from some windows, at the least.
type lost struct{ allMS, longMS, longestMS float64 }

func (all stalls) lostFrom(windows energy.Windows) (l lost) {
	for _, w := range windows {
		for _, s := range all.during(w.FromMS, w.ToMS) {
			ms := min(s.lateMS, min(s.toMS, w.ToMS)-max(s.fromMS, w.FromMS))
			if l.allMS += ms; ms >= longStallMS {
				l.longMS, l.longestMS = l.longMS+ms, max(l.longestMS, ms)
			}
		}
	}
	return l
}

const stallAdvice = "find what held it up (swap, a slow card, a suspended terminal) and run again"

// stallVoid says why stalls left too little of a group's load, and is empty if they did not.
func (a *analyser) stallVoid(g *group) string {
	const (
		longShare, leastLongMS = 0.05, 1000
		allShare, leastAllMS   = 0.25, 3000
		coolingMS              = 60e3 // however long the group, the board has cooled by then
	)
	for _, s := range []*extent{g.whole, g.steady} {
		if s == nil || len(a.journal.stalls) == 0 || g.plan.Kind == manifest.KindTool {
			continue
		}
		l, wholeMS := a.journal.stalls.lostFrom(s.events()), s.events().DurationMS()
		if l.longMS >= max(leastLongMS, longShare*wholeMS) || l.allMS >= max(leastAllMS, allShare*wholeMS) || l.longestMS >= coolingMS {
			return fmt.Sprintf("edgesoak itself was stalled for %s of %s, so the server did not get the planned load; %s", human.Duration(l.allMS), human.Duration(wholeMS), stallAdvice)
		}
	}
	return ""
}

func (a *analyser) warnOfStalls(g *group) {
	if len(a.journal.stalls) == 0 {
		return
	}
	if l := a.journal.stalls.lostFrom(g.whole.events()); l.longMS > 0 && g.plan.Role != manifest.RolePart && g.plan.Kind != manifest.KindTool {
		a.addWarning("edgesoak_stalled", g.plan.Name, "edgesoak itself was stalled for %s, so the times and rates of %s are not the device's own",
			human.Duration(l.allMS), human.Count(g.whole.requests.Count(a.inLongStall), "request"))
	}
}

func (a *analyser) inLongStall(r *Request) bool {
	return slices.ContainsFunc(a.journal.stalls.during(least(r.LaunchMS, r.SentMS), r.DoneMS), func(s stall) bool { return s.lateMS >= longStallMS })
}

// stallMayFlatter says why a figure of pace that holds proves nothing. Text that
// came during a stall is read all at once, which looks fast.
func (a *analyser) stallMayFlatter(criterion manifest.Criterion, metric metrics.Metric, name string) string {
	g := a.find(name)
	if g == nil || !slices.Contains([]string{"tpot_ms", "max_gap_ms"}, metric.Figure()) || !g.whole.requests.Any(a.inLongStall) {
		return ""
	}
	value := lookUpAgain(g, metric, func(s *extent) summary.Figures {
		return describeRequests(g.plan, s.requests.Filter(func(r *Request) bool { return !a.inLongStall(r) }), s.dropped, s.windowS())
	})
	if value == nil || breached(criterion, value) {
		return "it holds only with replies that were read at once after a stall of edgesoak itself; " + stallAdvice
	}
	return ""
}

// lookUpAgain reads a metric from figures that are worked out anew.
func lookUpAgain(g *group, metric metrics.Metric, figures func(*extent) summary.Figures) *float64 {
	if metric.Steady() && g.steady != nil {
		return metric.Lookup(&summary.Group{Steady: &summary.Steady{Figures: figures(g.steady)}}).Value
	}
	return metric.Lookup(&summary.Group{Figures: figures(g.whole)}).Value
}

// stallExcuse says why a breach may be the doing of a stall, and is empty if it cannot be.
func (a *analyser) stallExcuse(criterion manifest.Criterion, metric metrics.Metric, g *group, value float64) string {
	if len(a.journal.stalls) == 0 {
		return ""
	}
	s := g.whole
	if metric.Steady() && g.steady != nil {
		s = g.steady
	}
	l := a.journal.stalls.lostFrom(s.events())
	if l.allMS == 0 || g.plan.Kind == manifest.KindTool {
		return ""
	}
	var stalledMS float64
	for _, w := range s.events() {
		stalledMS += a.journal.stalls.overlapMS(w.FromMS, w.ToMS)
	}
	working := max(0, 1-stalledMS/s.events().DurationMS())

	best := &value
	switch tooLow := criterion.Min != nil && value < *criterion.Min; {
	case metric.Figure() == "drift":
		if a.stallVoid(g) != "" {
			best = nil
		}
	case metric.OfRequests():
		best = lookUpAgain(g, metric, func(s *extent) summary.Figures { return a.atBest(g, s, metric.Needs(metrics.Schedule)) })
		if tooLow && metric.Accumulates() && best != nil && g.plan.Requests == 0 {
			best = summary.Number(max(value, 1) / working) // a timed group would have got further
		} else if tooLow && metric.Accumulates() && s.requests.Any(a.spoiltByStall) {
			best = nil
		}
	case metric.Unit() == metrics.Joules && !tooLow:
		best = new(value * working) // the board drew power while it waited
	case tooLow && l.longMS > 0 && (metric.Accumulates() || metric.Needs(metrics.SensorClock) || metric.Needs(metrics.SensorLoad) || metric.Needs(metrics.SensorMeter)):
		best = nil // a board that waits slows its clocks
	}
	if breached(criterion, best) {
		return ""
	}
	return fmt.Sprintf("edgesoak itself was stalled for %s, and it may hold without that; %s", human.Duration(l.allMS), stallAdvice)
}

// atBest works out an extent's figures as they may have been without the stalls.
func (a *analyser) atBest(g *group, s *extent, onSchedule bool) summary.Figures {
	requests, dropped := s.requests, s.dropped
	if onSchedule {
		requests, dropped = s.onSchedule()
		displaced := filter(g.log.drops, func(d drop) bool { return a.backlogMS(g.plan, d.dueMS) > 0 })
		arrivals := math.Ceil(g.plan.Rate * a.journal.stalls.lostFrom(s.events()).longMS / 1000)
		dropped = max(0, min(dropped, s.dropped-int(min(float64(len(displaced)), arrivals))))
	}
	var idle []energy.Window
	for _, stall := range a.journal.stalls {
		idle = append(idle, energy.Window{FromMS: stall.fromMS, ToMS: stall.toMS})
	}
	for _, r := range requests.Filter(a.spoiltByStall).All() {
		idle = append(idle, energy.Window{FromMS: r.SentMS, ToMS: r.DoneMS})
	}
	kept := requests.Filter(func(r *Request) bool { return !a.spoiltByStall(r) && !r.Unfinished() }).
		Amended(func(r *Request) { *r = *a.withoutStalls(g.plan, r) })
	stalled := energy.Union(idle...)
	workingMS := energy.Union(slices.Concat(s.work, stalled)...).DurationMS() - stalled.DurationMS()
	return describeRequests(g.plan, kept, dropped, max(workingMS, 1)/1000)
}

// withoutStalls takes from each of a request's times the most that stalls can have added.
func (a *analyser) withoutStalls(plan *manifest.Group, r *Request) *Request {
	stalls, waitedMS := a.journal.stalls, a.backlogMS(plan, r.SentMS)
	if waitedMS == 0 && stalls.overlapMS(least(r.LaunchMS, r.SentMS), r.DoneMS) == 0 {
		return r
	}
	shorten := func(ms float64) float64 { return max(0, ms-waitedMS-stalls.overlapMS(r.SentMS, r.SentMS+ms)) }
	streamMS := stalls.overlapMS(r.FirstTokenMS, r.DoneMS) + waitedMS
	best := *r
	best.TTFTMS, best.FirstVisibleMS, best.LatencyMS = shorten(r.TTFTMS), shorten(r.FirstVisibleMS), shorten(r.LatencyMS)
	best.DoneMS = r.SentMS + shorten(r.DoneMS-r.SentMS)
	best.MaxGapMS, best.TPOTMS = max(0, r.MaxGapMS-streamMS), max(0, r.TPOTMS-streamMS/r.PacedTokens)
	launchMS := stalls.overlapMS(r.LaunchMS, r.SentMS)
	best.LaunchMS, best.StartupMS = r.LaunchMS+launchMS, max(0, r.StartupMS-launchMS)
	return &best
}

// spoiltByStall reports whether a request may have timed out, or lost its connection, only because of a stall.
func (a *analyser) spoiltByStall(r *Request) bool {
	const tellingShare, noticeMS = 0.1, 100
	if r.Status != trace.StatusTimeout && r.ErrorCode != trace.ErrorTransport && r.ErrorCode != trace.ErrorTruncated {
		return false
	}
	delayMS := a.backlogMS(a.test.Find(r.Group), r.SentMS)
	for _, s := range a.journal.stalls.during(r.SentMS, r.DoneMS) {
		if s.lateMS < longStallMS {
			continue
		}
		if delayMS += s.toMS - s.fromMS; r.DoneMS <= s.toMS+noticeMS {
			return true
		}
	}
	return delayMS > tellingShare*(r.DoneMS-r.SentMS)
}

// backlogMS is how long a request sent at this time may have queued behind the
// arrivals that came due during a stall, which an open loop then sends all at once.
func (a *analyser) backlogMS(plan *manifest.Group, atMS float64) float64 {
	if plan == nil || len(a.journal.stalls) == 0 {
		return 0
	}
	if a.backlogs == nil {
		a.backlogs = a.findBacklogs()
	}
	if found := a.backlogs.during(atMS, math.Nextafter(atMS, math.Inf(1))); len(found) > 0 {
		return found[0].lateMS
	}
	return 0
}

// findBacklogs stretches each long stall that left overdue arrivals until no request is open.
func (a *analyser) findBacklogs() stalls {
	const catchUpMS = 100
	backlogs, next, at := stalls{}, 0, a.Requests.Lender()
	for _, s := range a.journal.stalls {
		if s.lateMS < longStallMS {
			continue
		}
		backlog, overdue := stall{s.fromMS, s.toMS + catchUpMS, s.toMS - s.fromMS}, false
		if n := len(backlogs) - 1; n >= 0 && s.fromMS <= backlogs[n].toMS { // the last one's queue is still there
			backlog = stall{backlogs[n].fromMS, max(backlog.toMS, backlogs[n].toMS), backlog.lateMS + backlogs[n].lateMS}
			backlogs, overdue = backlogs[:n], true
		}
		for ; next < a.Requests.Len(); next++ {
			r := at(next)
			if r.SentMS > backlog.toMS || r.SentMS > s.toMS+catchUpMS && !overdue {
				break
			}
			overdue = overdue || r.SentMS > s.fromMS && r.ScheduledMS < s.toMS
			backlog.toMS = max(backlog.toMS, r.DoneMS)
		}
		if overdue {
			backlogs = append(backlogs, backlog)
		}
	}
	return backlogs
}

// excuseFailure leaves a launch, warm-up or restart undecided if it failed as a
// stall ended: its time limit ran out while edgesoak could not see the answer.
func (a *analyser) excuseFailure(c summary.Criterion, atMS float64) summary.Criterion {
	const leastMS, reportedWithinMS = 1000, 3000
	if slices.ContainsFunc(a.journal.stalls.during(atMS-reportedWithinMS, atMS), func(s stall) bool { return s.lateMS >= leastMS }) {
		c.Result, c.Reason = summary.Undecided, c.Reason+"; but edgesoak itself was stalled just then: "+stallAdvice
	}
	return c
}
