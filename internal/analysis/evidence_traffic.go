package analysis

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/record/manifest"
)

// classesAnswered keeps the easy prompts from giving the times of a group whose hard ones all failed.
func classesAnswered(_ *analyser, c claim) string {
	if row := c.metric.Row; row.Sample == nil || row.OfAttempts || c.metric.Unit() != metrics.Millis || c.metric.Class() != "" || c.figures.Success == c.figures.Attempts {
		return ""
	}
	failed := map[string]bool{}
	for r := range c.extent.requests.Values() {
		if r.Class != "" && !r.Succeeded() && !r.Abandoned && !r.Unfinished() && c.metric.Selects(r) {
			failed[r.Class] = true
		}
	}
	if len(failed) == 0 {
		return ""
	}
	for r := range c.successes().Values() {
		delete(failed, r.Class)
	}
	if len(failed) == 0 {
		return ""
	}
	return fmt.Sprintf("no prompt of %s was answered, so this is the figure of the other classes; mend those failures, or judge each class by itself",
		ClassList(slices.Sorted(maps.Keys(failed))))
}

// unreachedTurns words a group that ended while every conversation was still in
// its first turns. The later ones have the longest history, and are the slowest.
func unreachedTurns(s *extent) string {
	if s.plan.Turns < 2 {
		return ""
	}
	var deepest, arrivals int
	for r := range s.requests.Values() {
		if r.Abandoned || r.UnsentTurns > 0 {
			return "" // that conversation did end
		}
		if deepest = max(deepest, int(r.ConversationTurn)); r.ConversationTurn <= 1 {
			arrivals++
		}
	}
	// In a closed loop, a client that finished a conversation would have begun another.
	noneEnded := arrivals <= s.plan.Concurrency || s.plan.Rate > 0 && deepest == 1
	if deepest == 0 || deepest >= s.plan.Turns || !noneEnded {
		return ""
	}
	return fmt.Sprintf("no conversation got beyond turn %d, and the longest has %d; send more requests, or let the group run for longer", deepest, s.plan.Turns)
}

// A figure with no bound is only set against that of the same load, as in a search's short runs.
func turnsReached(_ *analyser, c claim) string {
	if c.group == nil || !c.bounded || c.metric.Turn() > 0 {
		return ""
	}
	return unreachedTurns(c.group.whole)
}

// promptsAtLength needs nearly every made-up prompt to have had its length. A group's median alone voids it.
func promptsAtLength(_ *analyser, c claim) string {
	const offShare, offTokens = 0.25, 16 // more than calibration leaves between two prompts
	if c.group == nil || c.group.plan.InputTokens == 0 || c.group.plan.Via != manifest.ViaServer {
		return ""
	}
	wanted := float64(c.group.plan.InputTokens)
	atLength := func(r *Request) bool { return math.Abs(r.InputTokens-wanted) <= max(offTokens, offShare*wanted) }
	if why := onlyOf(c.successes(), atLength, "came with a count near the planned input_tokens"); why != "" {
		return why + "; check that the server counts every prompt, and cuts none"
	}
	return ""
}

// warnOfNoSLO is for a group that is judged by its SLO. One of replies that arrive whole can only be bound by a deadline.
func (a *analyser) warnOfNoSLO(name string, plan *manifest.Group) {
	if plan.Role != manifest.RoleRepeat && plan.SLO == (manifest.SLO{}) {
		a.addWarning("no_slo", name, "no bound of an slo applies to its requests, so each success meets it, however slow; give the group one, such as a deadline")
	}
}
