package analysis

import (
	"math"
	"slices"
	"sort"

	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/metrics"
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

func (a *analyser) inLongStall(r *Request) bool {
	return slices.ContainsFunc(a.journal.stalls.during(least(r.LaunchMS, r.SentMS), r.DoneMS), func(s stall) bool {
		return s.lateMS >= longStallMS
	})
}

// atBest gives a window's requests, drops and length as they may have been without the stalls.
func (a *analyser) atBest(g *group, s *window, onSchedule bool) (requests metrics.List, dropped int, windowS float64) {
	requests, dropped = s.requests, s.dropped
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
	return kept, dropped, max(workingMS, 1) / 1000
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
	best.ShortenOwnTimes(waitedMS + stalls.overlapMS(r.SentMS, r.DoneMS))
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
	backlogs, next, at := stalls{}, 0, a.Requests.Cursor()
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
