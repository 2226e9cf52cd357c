package report

import (
	"slices"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report/layout"
)

// reason is one finding that touched the verdict, with the criteria that it kept from passing.
type reason struct {
	summary.Finding
	criteria []summary.Criterion
}

// Why says why a run was rejected or is inconclusive, the likeliest cause first.
// Each item's Then is what to do about it. Other runs have none.
func Why(s *summary.Summary) (list layout.List) {
	for _, r := range reasons(s) {
		list = append(list, r.item())
	}
	return list
}

func reasons(s *summary.Summary) (all []reason) {
	listed, _ := listedCriteria(s)
	// A death or a stop explains the failed requests and slow replies that follow from it.
	slices.SortStableFunc(listed, func(a, b summary.Criterion) int { return causeOrder(a) - causeOrder(b) })
	add := func(c summary.Criterion) {
		for _, f := range c.Findings {
			// Two detectors may see the same thing, as when all requests of a group failed.
			at := slices.IndexFunc(all, func(r reason) bool { return r.Effect == f.Effect && r.Group == f.Group && r.Message == f.Message })
			if at < 0 {
				all, at = append(all, reason{Finding: f}), len(all)
			}
			all[at].criteria = append(all[at].criteria, c)
		}
	}
	for _, c := range listed {
		if c.Result == summary.Fail {
			add(c)
		}
	}
	for _, f := range s.Findings {
		if f.Code == summary.CodeUnfinished {
			all = append(all, reason{Finding: f})
		}
	}
	for _, c := range listed {
		// Those that an early end left open are settled by running again.
		if g := s.Group(c.Group); c.Result == summary.Undecided && (s.Complete || g != nil && g.State == summary.StateDone) {
			add(c)
		}
	}
	return all
}

func causeOrder(c summary.Criterion) int {
	switch {
	case c.Metric == "oom_kills":
		return 0
	case c.Implicit && c.Group == summary.WholeRun, c.Metric == "engine_exits":
		return 1
	case strings.HasSuffix(c.Metric, "_failures"):
		return 2
	case !c.Implicit:
		return 3
	}
	return 4
}

func (r reason) item() layout.Item {
	var names, breaches []string
	for _, c := range r.criteria {
		if !c.Implicit {
			names, breaches = append(names, joinKnown(" ", c.Group, c.Metric)), append(breaches, sentence(CriterionWords(c)))
		}
	}
	item := layout.Item{Tone: layout.Doubt, Then: r.Remedy}
	message := human.Clip(r.Message, 2*maxMessage)
	switch {
	case r.Code == summary.CodeLimitBreached:
		item.Text = sentence(CriterionWords(r.criteria[0]))
	case names == nil:
		item.Text = capital(sentence(labelled("in ", r.Group, ", ") + message))
	case r.Effect == summary.Rejects:
		item.Text = strings.Join(breaches, " ") + " " + capital(sentence(message))
	default:
		item.Text = sentence(human.Some(names, 3) + " could not be judged: " + message)
	}
	if r.Effect == summary.Rejects {
		item.Tone = layout.Bad
	}
	return item
}
