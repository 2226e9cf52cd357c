package analysis

import (
	"cmp"
	"slices"
	"strconv"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
)

// byTurn gives the figures of each turn of a group's conversations; nil if it has none.
func byTurn(all metrics.Pool) map[string]*summary.Requests {
	turns := metrics.GroupBy(all.Requests, func(r *Request) int { return int(r.ConversationTurn) })
	if delete(turns, 0); len(turns) == 0 {
		return nil
	}
	figures := map[string]*summary.Requests{}
	for turn, members := range turns {
		pool := metrics.Pool{Requests: members, WindowS: all.WindowS, Cache: all.Cache, Turn: turn}
		if turn > 1 {
			pool.Cache = manifest.CacheObserve // the plan declares only how a conversation starts
		}
		figures[strconv.Itoa(turn)] = new(pool.Figures())
	}
	return figures
}

// failedChecks names the prompts whose answers failed most often, and counts all that failed.
func failedChecks(requests metrics.List) (worst []summary.FailedCheck, all int) {
	const listed = 20
	type key struct {
		prompt string
		turn   int
	}
	counts := map[key]*summary.FailedCheck{}
	for _, r := range requests.All() {
		if k := (key{r.PromptID, int(r.ConversationTurn)}); r.Succeeded() && r.AnswerChecked && !r.AnswerPassed {
			if counts[k] == nil {
				counts[k] = &summary.FailedCheck{PromptID: k.prompt, Turn: k.turn}
			}
			if counts[k].Failed++; r.CutByMaxTokens {
				counts[k].CutByMaxTokens++
			}
		}
	}
	var failed []summary.FailedCheck
	for _, r := range requests.All() {
		if count := counts[key{r.PromptID, int(r.ConversationTurn)}]; count != nil && r.Succeeded() && r.AnswerChecked {
			count.Checked++
		}
	}
	for _, count := range counts {
		failed = append(failed, *count)
	}
	slices.SortFunc(failed, func(a, b summary.FailedCheck) int {
		return cmp.Or(cmp.Compare(b.Failed, a.Failed), cmp.Compare(a.PromptID, b.PromptID), cmp.Compare(a.Turn, b.Turn))
	})
	return slices.Clone(failed[:min(len(failed), listed)]), len(failed)
}
