package compare

// This file compares answers. Their evidence is the distinct prompts, however often each was asked.

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/analysis/versus"
)

// answerFigure is a figure that says whether the answers are right.
type answerFigure struct {
	metric string
	// smallest is the least difference that matters, in the figure's own unit. For fidelity it is
	// above what a harmless change gives, such as another batch size.
	smallest float64
	// surprise is how far one more prompt might differ: see [versus.Prompts].
	surprise float64
}

const (
	passRate   = "answer_pass_rate"
	brokenRate = "broken_answer_rate"
	sameTop    = "fidelity.same_top_token"
)

var answerFigures = []answerFigure{
	{passRate, 0.02, 1}, {brokenRate, 0.02, 1}, {sameTop, 0.03, 0.1}, {"fidelity.kl", 0.01, 0.01}, {"fidelity.surprise", 0.02, 0.02},
}

// answerFigureOf returns nil for a figure that is not on answers. The path may name a class or the steady window.
func answerFigureOf(path string) *answerFigure {
	if metric, err := metrics.Parse(path); err == nil {
		if at := slices.IndexFunc(answerFigures, func(f answerFigure) bool { return f.metric == metric.Row.Name }); at >= 0 {
			return &answerFigures[at]
		}
	}
	return nil
}

func (f *answerFigure) scale() versus.Scale {
	return versus.Scale{HigherIsBetter: traitsOf(f.metric).better == metrics.Higher, Unit: f.smallest / versus.SmallestShare}
}

// prompt is one prompt, or one turn of a conversation.
type prompt struct {
	id   string
	turn int
}

// fraction is a figure of one prompt, such as the answers that passed over those that were checked.
type fraction struct{ amount, base float64 }

func (f fraction) value() float64 { return f.amount / f.base }

type byPrompt map[prompt]fraction

func (b byPrompt) add(p prompt, more fraction) {
	b[p] = fraction{b[p].amount + more.amount, b[p].base + more.base}
}

// shared lists the prompts that both sides have, in order.
func (b byPrompt) shared(other byPrompt) []prompt {
	all := slices.SortedFunc(maps.Keys(b), func(x, y prompt) int { return cmp.Or(cmp.Compare(x.id, y.id), x.turn-y.turn) })
	return slices.DeleteFunc(all, func(p prompt) bool { return other[p].base == 0 })
}

// addAnswers keeps a figure on answers prompt by prompt. It passes over any other figure.
func (run *Run) addAnswers(subject Subject, behind *evidence) {
	metric, err := metrics.Parse(subject.Metric)
	if err != nil || answerFigureOf(subject.Metric) == nil {
		return
	}
	prompts := byPrompt{}
	for _, r := range behind.requests.All() {
		var part fraction
		if metric.Row.Share != nil {
			if counted, within := metric.Row.Share(r); counted && within {
				part = fraction{1, 1}
			} else if counted {
				part = fraction{0, 1}
			}
		} else if r.Succeeded() {
			part.amount, part.base = metric.Row.Ratio(r)
		}
		if part.base > 0 && !math.IsNaN(part.amount) && metric.Selects(r) {
			prompts.add(prompt{r.PromptID, int(r.ConversationTurn)}, part)
		}
	}
	run.answers[subject] = prompts
}

func (s *Setup) byPrompt(subject Subject) byPrompt {
	all := byPrompt{}
	for _, run := range s.Runs {
		if !run.voided(subject.Group) {
			for p, part := range run.answers[subject] {
				all.add(p, part)
			}
		}
	}
	return all
}

// gap gives each prompt the weight that it has in the figure itself. The turns of a conversation are one prompt.
func (f *answerFigure) gap(base, other byPrompt) versus.Gap {
	var differences []float64
	var weights float64
	scale, shared := f.scale(), base.shared(other)
	for i, p := range shared {
		if i == 0 || p.id != shared[i-1].id {
			differences = append(differences, 0)
		}
		weight := base[p].base + other[p].base
		differences[len(differences)-1] += weight * (scale.Cost(other[p].value()) - scale.Cost(base[p].value()))
		weights += weight
	}
	for i := range differences {
		differences[i] *= float64(len(differences)) / weights
	}
	return versus.Prompts(differences, f.surprise/scale.Unit)
}

// promptCount is the number of distinct prompts behind a figure on both sides.
func promptCount(subject Subject, base, other *Setup) int {
	shared := base.byPrompt(subject).shared(other.byPrompt(subject))
	return len(slices.CompactFunc(shared, func(a, b prompt) bool { return a.id == b.id }))
}

// ChangedPrompt is a prompt whose answers mostly pass their checks on one side, and fail them on the other.
type ChangedPrompt struct {
	Group    string `json:"group"`
	PromptID string `json:"prompt_id"`
	Turn     int    `json:"conversation_turn,omitempty"`
	// Baseline and Value are the shares of its answers that passed.
	Baseline float64 `json:"baseline"`
	Value    float64 `json:"value"`
}

func (c ChangedPrompt) lost() bool { return c.Value < c.Baseline }

// changedPrompts lists each prompt once, and first those that went from pass to fail.
func changedPrompts(base, other *Setup) []ChangedPrompt {
	changed, seen := []ChangedPrompt{}, map[prompt]bool{}
	if base.load != other.load { // one id may then be two prompts
		return changed
	}
	for _, subject := range subjects(base, other) {
		if subject.Metric != passRate {
			continue
		}
		from, to := base.byPrompt(subject), other.byPrompt(subject)
		for _, p := range from.shared(to) {
			if !seen[p] && math.Abs(from[p].value()-to[p].value()) > 0.5 {
				seen[p] = true
				changed = append(changed, ChangedPrompt{subject.Group, p.id, p.turn, summary.Round(from[p].value()), summary.Round(to[p].value())})
			}
		}
	}
	slices.SortStableFunc(changed, func(a, b ChangedPrompt) int { return cmp.Compare(a.Value-a.Baseline, b.Value-b.Baseline) })
	return changed
}

// netLost counts the prompts that always passed and now never do, less those that went the other way.
func netLost(base, other byPrompt) (n int) {
	for _, p := range base.shared(other) {
		n += int(base[p].value() - other[p].value())
	}
	return n
}

// worseAnswers says in which figure a set-up's answers are worse than another's, and is empty if in none.
// It asks for no proof beyond the noise: it is the one who would lead that needs the evidence.
func worseAnswers(s, other *Setup) string {
	for _, subject := range subjects(s) {
		figure := answerFigureOf(subject.Metric)
		if figure == nil || s.load != other.load {
			continue
		}
		if figure.gap(other.byPrompt(subject), s.byPrompt(subject)).Size >= versus.SmallestShare {
			return fmt.Sprintf("%s is %s against %s for %s",
				subject, subject.amount(s.level(subject)), subject.amount(other.level(subject)), other.Name)
		}
	}
	return ""
}

// checksAnswers reports whether two set-ups have checks or fidelity to compare. Those can see what a test for broken output cannot.
func checksAnswers(base, other *Setup) bool {
	return slices.ContainsFunc(subjects(base), func(s Subject) bool {
		figure := answerFigureOf(s.Metric)
		return figure != nil && figure.metric != brokenRate && promptCount(s, base, other) > 0
	})
}
