package answers

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/answertext"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

// furthestFromReference shows the prompts with the largest KL divergence, each beside the device's own answer if it gave one.
func furthestFromReference(requests iter.Seq[*metrics.Request], most int) list {
	kl := func(r *metrics.Request) float64 { return r.Number("kl_sum") / r.Number("positions") }
	l := worstPrompts("Prompts furthest from the reference", requests, most, kl)
	for i := range l.picks {
		p := &l.picks[i]
		p.remark = fmt.Sprintf("KL %s; %s of %s top tokens are the same.",
			human.Short(kl(p.Request)), human.Exact(p.Number("same_top")), human.Exact(p.Number("positions")))
		for r := range requests {
			if r.PromptID == p.PromptID && r.ConversationTurn <= 1 && r.Traits.Streams && r.Succeeded() {
				p.beside = r.Clone()
				break
			}
		}
	}
	return l
}

// mostSurprising shows the answers that the model of "edgesoak score" found least likely.
func mostSurprising(requests iter.Seq[*metrics.Request], most int) list {
	surprise := func(r *metrics.Request) float64 { return r.Number("surprise_sum") / r.Number("scored_tokens") }
	l := worstPrompts("Answers that surprised the scoring model most", requests, most, surprise)
	for i, p := range l.picks {
		l.picks[i].remark = "Surprise " + human.Short(surprise(p.Request)) + "."
	}
	return l
}

// worstPrompts takes the worst request of each prompt, and keeps the worst of those. badness is NaN where it does not apply.
func worstPrompts(caption string, requests iter.Seq[*metrics.Request], most int, badness func(*metrics.Request) float64) list {
	l := list{caption: caption, tone: layout.Doubt}
	if most == 0 {
		return l
	}
	worst := map[question]float64{}
	for r := range requests {
		if value := badness(r); r.Succeeded() && value >= 0 {
			worst[questionOf(r)] = max(worst[questionOf(r)], value)
		}
	}
	if l.total = len(worst); l.total == 0 {
		return l
	}
	shown := highest(worst, most)
	l.picks = make([]pick, len(shown))
	for r := range requests {
		if i := slices.Index(shown, questionOf(r)); i >= 0 && l.picks[i].Request == nil && r.Succeeded() && badness(r) == worst[shown[i]] {
			l.picks[i].Request = r.Clone()
		}
	}
	return l
}

// highest returns the questions with the highest values, in a fixed order.
func highest[T cmp.Ordered](values map[question]T, most int) []question {
	return slices.SortedFunc(maps.Keys(values), func(a, b question) int {
		return cmp.Or(cmp.Compare(values[b], values[a]), cmp.Compare(a.promptID, b.promptID), cmp.Compare(a.turn, b.turn))
	})[:min(most, len(values))]
}

// referencePassage shows the answer that a fidelity check stepped through, and
// marks the token where the device disagreed most. It is empty for any other row.
func referencePassage(row *trace.Request, room room) (_ layout.Passage, difference string) {
	text, before, token := row.Texts["reference_answer"], row.Texts["worst_after"], row.Texts["worst_reference"]
	var marks []answertext.Span
	if at := strings.Index(text, before+token); token != "" && at >= 0 {
		marks = append(marks, answertext.Span{Start: at + len(before), End: at + len(before) + len(token)})
		difference = fmt.Sprintf("In place of the marked token, this device prefers %q.", human.Clip(row.Texts["worst_server"], 40))
	}
	return passage("The reference answered", text, marks, room), difference
}
