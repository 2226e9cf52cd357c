package analysis

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/trace"
)

const remedyFailures = "Read the first message of the failures, and the server's log at that time."

// breachDetectors say why a limit was breached, so that its remedy fits the cause. The first that finds something speaks.
var breachDetectors = []detector{{
	code: "process_died", effect: summary.Rejects, weakens: evidence{metrics.SensorOOM, metrics.SensorExits}, looks: atFailure, view: asReason,
	find: processDied, when: "there were more OOM kills or server exits than allowed", remedy: remedyServerLog,
}, {
	code: "requests_failed", effect: summary.Rejects, looks: atFailure, find: requestsFailed, view: asReason,
	suppose: func(_ *analyser, t target) *float64 { return t.without(hasFailed) },
	when:    "a limit is breached, but would hold without the requests that failed",
	remedy:  remedyFailures,
}, {
	code: "checks_cut_short", effect: summary.Rejects, weakens: evidence{metrics.Answers}, looks: atFailure, find: answersCut, view: asReason,
	suppose: func(_ *analyser, t target) *float64 { return t.without(failedWhenCut) },
	when:    "too many checks failed, but enough would pass without the failed answers that `max_tokens` cut short",
	remedy:  "Read the failed answers in the report. Raise max_tokens if they make sense; if they do not, the model is damaged.",
}, {
	code: summary.CodeSlowedByThrottling, effect: summary.Rejects, weakens: speed, looks: atFailure, view: asReason,
	find: func(_ *analyser, t target) findings { return throttledFor(t, tellingThrottle) },
	when: "a limit on speed is breached, and the board was throttled for over 10 % of the window", remedy: remedyCooling,
}, {
	code: "slowest_stage", effect: summary.Rejects, weakens: speed, looks: atFailure, find: slowestStageOfBreach, view: asReason,
	when: "a limit on the first audio of a voice turn is breached", remedy: "Shorten the stage that takes longest.",
}, {
	code: "pause_in_speech", effect: summary.Rejects, weakens: speed, looks: atFailure, find: causeOfPauses, view: asReason,
	when: "a limit on the silence in a voice turn or a spoken text is breached", remedy: "Speed up the stage that falls behind the player.",
}, {
	code: "explained_by_lead", effect: summary.Rejects, weakens: waits, looks: atFailure,
	find: explainedByLead, view: asReason, when: "a limit on speed is breached, and the group has a lead", remedy: "Follow the lead.",
}}

// tellingThrottle is the share of a window from which throttling is the likeliest cause of slow replies.
const tellingThrottle = 0.1

func hasFailed(r *Request) bool { return !r.Succeeded() && !r.Abandoned && !r.Unfinished() }

func failedWhenCut(r *Request) bool { return r.AnswerChecked && !r.AnswerPassed && r.CutByMaxTokens }

func limitBreached(_ *analyser, t target) findings {
	words := breach(summary.Criterion{Metric: t.metric.String(), Value: t.reading.Value, Min: t.bound.Min, Max: t.bound.Max})
	if t.reading.Value == nil { // only a capacity fails with no value
		words = "no load of the range held"
	}
	return saw("%s", words).remedy(t.metric.Row.Advice)
}

func processDied(_ *analyser, t target) findings {
	howOften := fmt.Sprintf("%g times", *t.reading.Value)
	if *t.reading.Value == 1 {
		howOften = "once"
	}
	return firstOf(sawIf(!t.tooLow() && t.metric.Needs(metrics.SensorExits), "a server died %s", howOften),
		sawIf(!t.tooLow(), "the kernel ran out of memory and killed a process %s", howOften).remedy(remedyMemory))
}

func answersCut(_ *analyser, t target) findings {
	return saw("max_tokens cut off %d of the answers that failed", t.window.requests.Count(failedWhenCut))
}

// requestsFailed counts a group's failures by kind, and advises on the commonest.
func requestsFailed(a *analyser, t target) findings {
	failed := t.window.requests.Filter(hasFailed)
	return failuresByKind(a, t, failed).blameStage(failed)
}

func failuresByKind(a *analyser, t target, failed metrics.List) findings {
	if failed.Len() == 0 {
		return nil
	}
	byKind := metrics.GroupBy(failed, func(r *Request) string {
		if r.ErrorCode == trace.ErrorHTTP && r.HTTPStatus != 0 {
			return fmt.Sprint("http ", r.HTTPStatus)
		} else if r.Status == trace.StatusError && r.ErrorCode != "" {
			return strings.ReplaceAll(string(r.ErrorCode), "_", " ")
		}
		return string(r.Status)
	})
	kinds := slices.Sorted(maps.Keys(byKind))
	slices.SortStableFunc(kinds, func(x, y string) int { return byKind[y].Len() - byKind[x].Len() })
	var counts []string
	for _, kind := range kinds {
		counts = append(counts, fmt.Sprintf("%d with %s", byKind[kind].Len(), kind))
	}
	sent := t.window.requests.Count(func(r *Request) bool { return !r.Abandoned })
	found := saw("%d of %d requests failed: %s", failed.Len(), sent, human.Some(counts, 3))
	switch r := byKind[kinds[0]].At(0); {
	case r.Status == trace.StatusTimeout && a.concurrent(t.group):
		return found.remedy("Lower the load or shorten the prompts. Raise the group's timeout only if users would wait that long.")
	case r.Status == trace.StatusTimeout && 2*failed.Len() > sent:
		return found.remedy("Shorten the prompts or the replies. Raise the group's timeout only if users would wait that long.")
	case r.Status == trace.StatusTimeout:
		return found.remedy(fmt.Sprintf("Read the server's log from %s on, when request %s hung with no other load.",
			human.Clock(r.SentMS), r.ID))
	case r.ErrorCode == trace.ErrorOOMKill:
		return found.remedy(remedyMemory)
	case r.ErrorCode == trace.ErrorEngineExit:
		return found.remedy("Find why the server died: its output is in engine.log.zst.")
	case r.ErrorCode == trace.ErrorTransport:
		return found.remedy("The connection broke or was refused. Check that the server stayed up, and anything that stands in front of it.")
	case r.HTTPStatus == 503 || r.HTTPStatus == 429:
		return found.remedy("The server turned them away as busy or not ready. Lower the load, or give it more slots or a longer queue.")
	case r.HTTPStatus == 401 || r.HTTPStatus == 403:
		return found.remedy("The server refused the key. Check the engine's API key.")
	case r.HTTPStatus/100 == 4:
		return found.remedy("The server refused the request itself. " +
			"Read its message under Failures: a prompt longer than the context is the usual cause.")
	}
	return found.remedy(remedyFailures)
}

func explainedByLead(a *analyser, t target) findings {
	for _, f := range a.findings {
		if f.row.view == asLead && f.Group == t.figures.Name && slices.ContainsFunc(f.row.weakens, t.restsOn) &&
			(f.Code != "slow_first_token" || t.metric.Figure() == "ttft_ms") {
			return saw("the record shows a pattern: %s", f.row.pattern).remedy(f.Remedy)
		}
	}
	return nil
}
