package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

var plannedWork = evidence{metrics.Work}

// workDetectors find a load that was lighter than the plan's, or that left its hardest part out of the figures.
var workDetectors = []detector{{
	code: "outcomes_lost", effect: summary.BlocksPass, weakens: plannedWork, looks: atHeld, find: outcomesLost, view: asReason,
	when:   "damage to the record destroyed the results of some requests",
	remedy: remedyFetch,
}, {
	code: "class_not_sent", effect: summary.BlocksPass, weakens: plannedWork, looks: atGroup | atHeld, find: classNotSent,
	when: "one class of the group's prompts was never sent. In a cold group this blocks only limits on the wait for a reply, and " +
		"only if the group had enough requests to send every class",
	remedy: remedyMore,
}, {
	code: "no_success", effect: summary.BlocksPass, weakens: speed, looks: atGroup | atHeld, find: classUnanswered,
	when:   "every prompt of a class failed, so the group's times are those of the other classes",
	remedy: "Mend those failures, or judge each class by itself.",
}, {
	code: "turn_not_sent", effect: summary.BlocksPass, weakens: plannedWork, looks: atGroup | atHeld, find: turnNotSent,
	when:   "the group ended before any conversation had reached its last turn",
	remedy: "Send more requests, or let the group run for longer.",
}, {
	code: "prompts_off_length", effect: summary.BlocksPass, weakens: plannedWork, looks: atHeld, find: promptsOffLength, view: asReason,
	when:   "over 5 % of the made-up prompts are far from `input_tokens`. Far is by over a quarter, and by over 16 tokens",
	remedy: remedyPromptCount,
}, {
	code: "no_slo", effect: summary.BlocksPass, weakens: evidence{metrics.Schedule}, looks: atGroup | atHeld, find: noSLO,
	when:   "a range, or a limit on `slo_attainment`, needs an SLO, and no bound of the SLO applies to the group's requests",
	remedy: "Give the group an slo, such as a deadline.",
}, {
	code: "abandoned_hide_waits", effect: summary.BlocksPass, weakens: evidence{metrics.Timing}, looks: atHeld,
	suppose: ifAnsweredOnLeaving, find: abandonedHideWaits,
	when: "a limit on a wait or an attainment holds only because abandoned requests are left out. It would fail even if each had " +
		"been answered just as its user gave up",
	remedy: "Judge it in a group without cancel, or make the slow replies faster.",
}, {
	code: "last_pause_missing", effect: summary.BlocksPass, weakens: evidence{metrics.Timing, metrics.SensorMeter}, looks: atHeld,
	suppose: withLastPause, find: lastPauseMissing, view: asReason, remedy: remedyDuration,
	when: "a group with pauses ended by its count of requests, so its window lacks the last pause. With that pause, a limit on a " +
		"rate or on energy per token or request would fail",
}, {
	code: "last_pause_may_explain", effect: summary.ExcusesFailure, weakens: meters, looks: atBreach,
	suppose: withLastPause, find: lastPauseMissing, view: asReason, remedy: remedyDuration,
	when: "a group with pauses ended by its count of requests, so its window lacks the last pause. With that pause, the limit on " +
		"its mean power may hold",
}}

const remedyDuration = "Give the group a duration in place of requests."

func outcomesLost(a *analyser, t target) findings {
	return sawIf(t.group != nil && a.lostOutcomes(t.window), "the outcomes of some requests were lost with a damaged part of the record")
}

// ranInFull is false in a trial, and for a group that was cut short. What those leave out is no news.
func (a *analyser) ranInFull(t target) bool {
	return t.group != nil && t.figures.State == summary.StateDone && a.Manifest.Mode != manifest.ModeTrial
}

func classNotSent(a *analyser, t target) findings {
	if t.group != nil && t.group.willMiss != "" {
		return saw("%s", t.group.willMiss).remedy(classRemedy(t.group.plan))
	} else if !a.ranInFull(t) || t.window.requests.Len() == 0 {
		return nil
	}
	planned := a.plannedClasses(t.group.plan)
	unsent := maps.Clone(planned)
	for r := range t.window.requests.Values() {
		if delete(unsent, r.Class); len(unsent) == 0 {
			return nil
		}
	}
	excused := t.group.plan.Cold && (t.window.requests.Len() < len(planned) || t.metric.Row != nil && !isWaitForAPrompt(t.metric))
	return saw("no prompt of %s was sent", ClassList(slices.Sorted(maps.Keys(unsent)))).remedy(classRemedy(t.group.plan)).noteIf(excused)
}

// isWaitForAPrompt tells the figures of a cold group that depend on its prompts. A launch is over before its prompt is sent.
func isWaitForAPrompt(metric metrics.Metric) bool {
	return metric.Needs(metrics.Timing) && metric.Figure() != "startup_ms"
}

func classRemedy(plan *manifest.Group) string {
	advice := ClassAdvice(plan)
	return strings.ToUpper(advice[:1]) + advice[1:] + "."
}

// classUnanswered keeps the easy prompts from giving the times of a group whose hard ones all failed.
func classUnanswered(a *analyser, t target) findings {
	row := t.metric.Row
	isOtherFigure := row != nil && (row.Sample == nil || row.OfAttempts || t.metric.Unit() != metrics.Millis || t.metric.Class() != "")
	if !a.ranInFull(t) || isOtherFigure || t.figures.Timeout+t.figures.Error == 0 {
		return nil
	} else if t.figures.Success == 0 {
		return saw("no request succeeded, so the group has no latencies").remedy(remedyFailures)
	}
	failed := map[string]bool{}
	for r := range t.window.requests.Values() {
		if r.Class != "" && hasFailed(r) && t.metric.Selects(r) {
			failed[r.Class] = true
		}
	}
	for r := range t.successes().Values() {
		delete(failed, r.Class)
	}
	return sawIf(len(failed) > 0, "no prompt of %s was answered, so the latencies are those of the other classes",
		ClassList(slices.Sorted(maps.Keys(failed))))
}

// turnNotSent finds a group that ended while every conversation was still in its first turns. The later ones are the slowest.
func turnNotSent(a *analyser, t target) findings {
	// A figure with no bound is only set against that of the same load, as in a search's short runs.
	unbounded := t.metric.Row != nil && t.bound.Min == nil && t.bound.Max == nil
	if !a.ranInFull(t) || t.group.plan.Turns < 2 || unbounded || t.metric.Turn() > 0 {
		return nil
	}
	plan, deepest, arrivals := t.group.plan, 0, 0
	for r := range t.group.whole.requests.Values() {
		if r.Abandoned || r.UnsentTurns > 0 {
			return nil // that conversation did end
		}
		if deepest = max(deepest, int(r.ConversationTurn)); r.ConversationTurn <= 1 {
			arrivals++
		}
	}
	// In a closed loop, a client that finished a conversation would have begun another.
	noneEnded := arrivals <= plan.Concurrency || plan.Rate > 0 && deepest == 1
	return sawIf(deepest > 0 && deepest < plan.Turns && noneEnded, "no conversation got beyond turn %d, and the longest has %d",
		deepest, plan.Turns)
}

func promptsOffLength(_ *analyser, t target) findings {
	const offShare, offTokens = 0.25, 16 // more than calibration leaves between two prompts
	if t.group == nil || t.group.plan.InputTokens == 0 || t.figures.Via != manifest.ViaServer {
		return nil
	}
	wanted := float64(t.group.plan.InputTokens)
	atLength := func(r *Request) bool { return math.Abs(r.InputTokens-wanted) <= max(offTokens, offShare*wanted) }
	return onlyOf(t.successes(), atLength, "came with a count near the planned input_tokens")
}

// noSLO spares what runs beside a range's step: there, the attainment only asks that it does not fail.
func noSLO(a *analyser, t target) findings {
	if t.group == nil {
		return nil
	}
	plan, name := t.group.plan, t.figures.Name
	asked := t.metric.Row != nil && t.metric.Figure() == "slo_attainment" && t.bound.Min != nil && a.test.Outermost(plan).Range == nil
	if plan.Range != nil {
		asked, name = t.metric.Row == nil || t.metric.Figure() == "slo_attainment", plan.Parent
	}
	return sawIf(asked && !a.test.HasSLO(plan), "no bound of an slo applies to its requests, so each success meets it, however slow").in(name)
}

// ifAnsweredOnLeaving gives each abandoned request the best end that it could have had. The time that its user waited is a lower bound.
func ifAnsweredOnLeaving(_ *analyser, t target) *float64 {
	isWait := t.metric.Unit() == metrics.Millis && t.bound.Max != nil && !t.metric.Row.OfAttempts
	if t.figures.Abandoned == 0 || !isWait && !t.metric.IsAttainment() {
		return t.reading.Value
	}
	answered := t.window.requests.Amended(func(r *Request) {
		if !r.Abandoned {
			return
		}
		waitedMS := metrics.Between(r.SentMS, r.DoneMS)
		r.AssumeFirstOutput(waitedMS)
		r.FirstVisibleMS, r.MaxGapMS = least(r.FirstVisibleMS, waitedMS), most(r.MaxGapMS, waitedMS-r.LatencyMS)
		r.Abandoned, r.Status, r.LatencyMS = false, trace.StatusSuccess, waitedMS
	})
	return cmp.Or(t.recount(answered, t.window.dropped, t.window.windowS()), t.reading.Value)
}

// withLastPause corrects the window of a counted group, which holds n requests and only n − 1 pauses.
func withLastPause(a *analyser, t target) *float64 {
	g := t.group
	if g == nil || a.test.Host(g.plan) != nil || a.timeOf(g) != nil || g.whole.requests.Len() == 0 || len(g.whole.work) == 0 {
		return t.reading.Value
	}
	pauseMS := g.plan.ThinkMS
	if g.plan.Rate > 0 {
		pauseMS = max(0, g.whole.requests.At(g.whole.requests.Len()-1).SentMS+1000/g.plan.Rate-g.whole.work[len(g.whole.work)-1].ToMS)
	}
	switch longer := 1 + pauseMS/g.whole.work.DurationMS(); {
	case t.metric.Row.Rate != nil, t.metric.Row.Name == "power.mean_w":
		return summary.Number(*t.reading.Value / longer)
	case t.metric.Row.Per != nil:
		return summary.Number(*t.reading.Value * longer)
	}
	return t.reading.Value
}

func lastPauseMissing(_ *analyser, t target) findings {
	return saw("the group ended with its last reply; with the pause that would follow, %s may be %s",
		t.metric, human.Short(orNaN(t.supposed)))
}

func abandonedHideWaits(_ *analyser, t target) findings {
	return saw("%s holds only because abandoned requests are left out: with the time that their users had waited, it is %s at best",
		t.metric, human.Short(*t.supposed))
}
