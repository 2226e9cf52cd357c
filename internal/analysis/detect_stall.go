package analysis

import (
	"fmt"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
)

const remedyStall = "Find what held it up (swap, a slow card, a suspended terminal) and run again."

// stallDetectors keep edgesoak's own delays from rejecting a device, and from accepting one.
var stallDetectors = []detector{{
	code: "stalled_too_long", effect: summary.BlocksPass, weakens: everything, looks: atGroup | atStretch,
	find: stalledTooLong, view: asReason,
	when: "edgesoak itself was stalled for so long that the server did not get the planned load. Any one of three things is " +
		"enough. Long stalls add up to 5 % of the group, and to at least 1 s. Or all stalls add up to 25 % of it, and to at " +
		"least 3 s. Or one stall lasted a minute. The steady window is tested in the same way",
	remedy: remedyStall,
}, {
	code: "load_generator_late", effect: summary.BlocksPass, weakens: speed, looks: atGroup, find: sentLate,
	when: "in an open loop, edgesoak itself sent requests late. This blocks a pass if over 5 % of them were late by at least 1 s, " +
		"and by at least 5 % of the window. Less is only a note: over 5 % were late at all, or edgesoak may have caused a drop, " +
		"or one was late by more than both 250 ms and the median latency",
	remedy: remedyStall,
}, {
	code: "edgesoak_stalled", effect: summary.Note, looks: atStretch, find: longStall,
	when:   "a long stall fell in the group. The other findings on stalls say what that decides",
	remedy: remedyStall,
}, {
	code: "stall_may_flatter", effect: summary.BlocksPass, weakens: speed, looks: atHeld, suppose: withoutStalledReplies, view: asReason,
	find: func(*analyser, target) findings {
		return saw("it holds only with replies that were read at once after a stall of edgesoak itself")
	},
	when: "text that arrives during a long stall is read all at once, and looks fast. A limit on TPOT or on gaps would fail " +
		"without those replies",
	remedy: remedyStall,
}, {
	code: "stall_may_explain", effect: summary.ExcusesFailure, weakens: everything, looks: atBreach, suppose: ifNeverStalled, view: asReason,
	find: func(a *analyser, t target) findings {
		return saw("edgesoak itself was stalled for %s, and it may hold without that", human.Duration(a.stalledIn(t.group, t.window).allMS))
	},
	when: "the limit would hold without the time in which edgesoak was stalled, and without the timeouts and queues that this may " +
		"have caused",
	remedy: remedyStall,
}, {
	code: "lateness_may_explain", effect: summary.ExcusesFailure, weakens: evidence{metrics.Schedule}, looks: atBreach, suppose: ifOnSchedule,
	find: func(*analyser, target) findings {
		return saw("it would hold if edgesoak itself had not fallen behind its schedule")
	},
	when: "the limit would hold if the requests that edgesoak sent late were timed from their sending, and without the drops that " +
		"they caused",
	remedy: remedyStall, view: asReason,
}}

// stalledIn is the time that stalls took from a group's load. A tool keeps working through them.
func (a *analyser) stalledIn(g *group, s *window) lost {
	if g == nil || s == nil || len(a.journal.stalls) == 0 || g.plan.Kind == manifest.KindTool {
		return lost{}
	}
	return a.journal.stalls.lostFrom(s.events())
}

func stalledTooLong(a *analyser, t target) findings {
	const longShare, leastLongMS, allShare, leastAllMS = 0.05, 1000, 0.25, 3000
	const coolingMS = 60e3 // however long the group, the board has cooled by then
	if t.group == nil {
		return nil
	}
	for _, s := range []*window{t.group.whole, t.group.steady} {
		l := a.stalledIn(t.group, s)
		if l.allMS == 0 {
			continue
		}
		if ms := s.events().DurationMS(); l.longMS >= max(leastLongMS, longShare*ms) || l.allMS >= max(leastAllMS, allShare*ms) ||
			l.longestMS >= coolingMS {
			return saw("edgesoak itself was stalled for %s of %s, so the server did not get the planned load",
				human.Duration(l.allMS), human.Duration(ms))
		}
	}
	return nil
}

func longStall(a *analyser, t target) findings {
	l := a.stalledIn(t.group, t.window)
	if l.longMS == 0 {
		return nil
	}
	return saw("edgesoak itself was stalled for %s, so the times and rates of %s are not the device's own",
		human.Duration(l.allMS), human.Count(t.window.requests.Count(a.inLongStall), "request"))
}

func sentLate(_ *analyser, t target) findings {
	const thinnedMS, thinnedShare = 1000, 0.05
	late, s := ownLateness(t.figures), t.window
	var how string
	switch {
	case late == nil:
		return nil
	case s.ownDrops > 0:
		how = fmt.Sprintf("fell behind its schedule, which may account for %d of the %s", s.ownDrops, human.Count(s.dropped, "dropped arrival"))
	case late.P95 > toleratedLatenessMS(t.figures.LatencyMS):
		how = fmt.Sprintf("sent requests late (p95 %s)", human.Duration(late.P95))
	case late.Max > most(longStallMS, metrics.Median(t.figures.LatencyMS)):
		how = "was held up for " + human.Duration(late.Max)
	}
	// A short delay bunches arrivals, which is harder on the server. Only a lasting one thins them out.
	return sawIf(how != "", "edgesoak itself %s, so the server got a different load than planned", how).
		noteIf(late.P95 < max(thinnedMS, thinnedShare*s.work.DurationMS()))
}

// Text that came during a stall is read all at once, which looks fast.
func withoutStalledReplies(a *analyser, t target) *float64 {
	isPace := t.metric.Figure() == "tpot_ms" || t.metric.Row == metrics.KindOf(t.figures.Kind).LongestPause
	oneTokenEach := t.metric.Figure() == "max_gap_ms" && t.figures.MaxGapMS == nil
	if !isPace || oneTokenEach || len(a.journal.stalls) == 0 {
		return t.reading.Value
	}
	return t.without(a.inLongStall)
}

// ifNeverStalled gives the best that a figure may have been without the stalls. It is nil where nothing bounds that.
func ifNeverStalled(a *analyser, t target) *float64 {
	s, metric, value, l := t.window, t.metric, *t.reading.Value, a.stalledIn(t.group, t.window)
	if l.allMS == 0 {
		return &value
	}
	var stalledMS float64
	for _, w := range s.events() {
		stalledMS += a.journal.stalls.overlapMS(w.FromMS, w.ToMS)
	}
	working, shortOfTotal := max(0, 1-stalledMS/s.events().DurationMS()), t.tooLow() && metric.Accumulates()
	slowsWhileWaiting := metric.Needs(metrics.SensorClock) || metric.Needs(metrics.SensorLoad) || metric.Needs(metrics.SensorMeter)
	switch {
	case metric.ComparesTimes() && stalledTooLong(a, t) != nil:
		return nil
	case metric.OfRequests() && shortOfTotal && t.group.plan.Requests == 0:
		return summary.Number(max(value, 1) / working) // a timed group would have got further
	case metric.OfRequests() && shortOfTotal && s.requests.Any(a.spoiltByStall):
		return nil
	case metric.OfRequests():
		return t.recount(a.atBest(t.group, s, metric.Needs(metrics.Schedule)))
	case metric.Unit() == metrics.Joules && !t.tooLow():
		return new(value * working) // the board drew power while it waited
	case l.longMS > 0 && (shortOfTotal || t.tooLow() && slowsWhileWaiting):
		return nil
	}
	return &value
}

func ifOnSchedule(_ *analyser, t target) *float64 {
	if ownLateness(t.figures) == nil {
		return t.reading.Value
	}
	requests, dropped := t.window.onSchedule()
	return t.recount(requests.Filter(func(r *Request) bool { return !r.Unfinished() }), dropped, t.window.windowS())
}
