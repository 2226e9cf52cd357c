package answers

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

// list is one reason to show requests, with those that are shown for it.
type list struct {
	caption string
	tone    layout.Tone
	picks   []pick
	// total is how many there are in all, or 0 if the list is only a sample.
	total int
}

type pick struct {
	*metrics.Request
	remark string
	// beside, if set, is the device's own answer to the prompt of a fidelity check.
	beside *metrics.Request
}

// question is a prompt, or one turn of a conversation.
type question struct {
	promptID string
	turn     int
}

func questionOf(r *metrics.Request) question { return question{r.PromptID, int(r.ConversationTurn)} }

// choose fills the lists, the worst news first.
func choose(run *analysis.Run, size Size) []list {
	measured := func(yield func(*metrics.Request) bool) {
		for r := range run.Requests.Values() {
			if r.Group != trace.WarmupGroup && !yield(r) {
				return
			}
		}
	}
	broken := list{caption: "Broken answers", tone: layout.Bad}
	looping := list{caption: "Answers that fell into a loop", tone: layout.Doubt}
	for r := range run.Requests.Values() { // a warm-up that failed may be broken too
		if r.Broken || r.BrokeDown {
			broken.add(r, size.broken)
		} else if r.Looping {
			looping.add(r, size.looping)
		}
	}
	return []list{
		broken, failing(measured, size.failing), furthestFromReference(measured, size.unfaithful), mostSurprising(measured, size.unfaithful),
		misheard(measured, size.unfaithful), looping, slowest(measured, size.slowest), ordinary(measured, size.ordinary),
	}
}

// add counts a request, and shows it if there is room and its prompt is new to the list.
func (l *list) add(r *metrics.Request, most int) {
	if l.total++; len(l.picks) < most && !slices.ContainsFunc(l.picks, func(p pick) bool { return questionOf(p.Request) == questionOf(r) }) {
		l.picks = append(l.picks, pick{Request: r.Clone()})
	}
}

// failing shows the first failed answer of the prompts that failed their checks most often.
// A broken answer is in its own list already.
func failing(requests iter.Seq[*metrics.Request], most int) list {
	l := list{caption: "Prompts that failed their checks", tone: layout.Bad}
	failed := func(r *metrics.Request) bool { return r.AnswerChecked && !r.AnswerPassed && !r.Broken }
	failures := map[question]int{}
	for r := range requests {
		if failed(r) {
			failures[questionOf(r)]++
		}
	}
	if l.total = len(failures); l.total == 0 {
		return l
	}
	worst := highest(failures, most)
	l.picks = make([]pick, len(worst))
	checked := make([]int, len(worst))
	for r := range requests {
		if i := slices.Index(worst, questionOf(r)); i >= 0 && r.AnswerChecked {
			if checked[i]++; failed(r) && l.picks[i].Request == nil {
				l.picks[i].Request = r.Clone()
			}
		}
	}
	for i, q := range worst {
		if checked[i] > 1 {
			l.picks[i].remark = fmt.Sprintf("%d of its %d answers in the run failed. This one:", failures[q], checked[i])
		}
	}
	return l
}

// slowest shows the request with the longest latency in each group.
func slowest(requests iter.Seq[*metrics.Request], most int) list {
	l := list{caption: "The slowest request of each group"}
	if most == 0 {
		return l
	}
	byGroup := map[string]*metrics.Request{}
	for r := range requests {
		if held := byGroup[r.Group]; r.Succeeded() && r.LatencyMS >= 0 && (held == nil || r.LatencyMS > held.LatencyMS) {
			byGroup[r.Group] = r.Clone()
		}
	}
	sorted := slices.SortedFunc(maps.Values(byGroup), func(a, b *metrics.Request) int {
		return cmp.Or(cmp.Compare(b.LatencyMS, a.LatencyMS), cmp.Compare(a.ID, b.ID))
	})
	l.total = len(sorted)
	for _, r := range sorted[:min(most, l.total)] {
		l.picks = append(l.picks, pick{Request: r, remark: "It took " + human.Duration(r.LatencyMS) + "."})
	}
	return l
}

// ordinary shows answers with nothing known against them: the first of each class, and then others.
func ordinary(requests iter.Seq[*metrics.Request], most int) list {
	l := list{caption: "Ordinary answers"}
	if most == 1 {
		l.caption = ""
	}
	for _, newClass := range []bool{true, false} {
		for r := range requests {
			if len(l.picks) == most {
				return l
			}
			alike := func(p pick) bool { return questionOf(p.Request) == questionOf(r) || newClass && p.Class == r.Class }
			if r.Succeeded() && r.Traits.Streams && !r.Broken && !r.BrokeDown && !r.Looping && r.AnswerPassed == r.AnswerChecked &&
				!slices.ContainsFunc(l.picks, alike) {
				l.picks = append(l.picks, pick{Request: r.Clone()})
			}
		}
	}
	return l
}
