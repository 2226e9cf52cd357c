//go:build linux

package run

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"edgesoak/inference"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// question is something to ask: a prompt, or a decision's body.
type question struct {
	plan.Prompt
	body []byte
}

// warmupQuestion is in no prompt set, so it leaves no measured prompt in a cache.
var warmupQuestion = question{Prompt: plan.Prompt{ID: "warmup", Text: warmupText, Bytes: len(warmupText)}}

const warmupText = "Name three colours."

// call turns the group's n-th question into a request.
func (q question) call(group manifest.Group, seed int64) inference.Call {
	return inference.Call{
		Messages: q.Messages, Text: q.Text, Body: q.body,
		MaxTokens:   cmp.Or(q.MaxTokens, group.MaxTokens),
		FixedLength: group.FixedLength,
		Sampling:    group.Sampling,
		Seed:        seed,
		Cache:       group.Cache,
		Timeout:     trace.Duration(group.TimeoutMS),
	}
}

// deck deals a group's questions in file order, round and round. Chance plays
// no part, so two devices get the same work however few requests they finish.
type deck struct {
	mu    sync.Mutex
	piles []pile
	dealt int64
}

// pile is one class of a mix, or else all of a group's questions.
type pile struct {
	questions      []question
	next           int
	weight, credit float64
}

func newDeck(p *plan.Plan, group manifest.Group, trial bool) *deck {
	questions := questionsOf(p, group)
	longest := slices.MaxFunc(questions, func(a, b question) int { return a.Bytes - b.Bytes })
	switch {
	case group.Cache == manifest.CacheHit:
		// A slot holds one prompt, so a second one could not be a hit.
		questions = []question{longest}
	case trial:
		// The longest is the one that may time out.
		questions = []question{longest, questions[0]}
	case len(group.Mix) > 0:
		var piles []pile
		for _, class := range slices.Sorted(maps.Keys(group.Mix)) {
			ofClass := slices.DeleteFunc(slices.Clone(questions), func(q question) bool { return q.Class != class })
			if len(ofClass) > 0 {
				piles = append(piles, pile{questions: ofClass, weight: group.Mix[class]})
			}
		}
		return &deck{piles: piles}
	}
	return &deck{piles: []pile{{questions: questions, weight: 1}}}
}

func questionsOf(p *plan.Plan, group manifest.Group) []question {
	var questions []question
	if group.Kind == manifest.KindDecision {
		for _, decision := range p.Decisions {
			questions = append(questions, question{plan.Prompt{ID: decision.ID, Bytes: len(decision.Body)}, decision.Body})
		}
		return questions
	}
	for _, prompt := range p.PromptsOf(group) {
		questions = append(questions, question{Prompt: prompt})
	}
	return questions
}

// deal returns the next question, and how many came before it. The pile that
// is furthest behind its share goes next.
func (d *deck) deal() (question, int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	due, total := &d.piles[0], 0.0
	for i := range d.piles {
		pile := &d.piles[i]
		pile.credit += pile.weight
		total += pile.weight
	}
	for i := range d.piles {
		if d.piles[i].credit > due.credit {
			due = &d.piles[i]
		}
	}
	due.credit -= total
	next := due.questions[due.next]
	due.next = (due.next + 1) % len(due.questions)
	d.dealt++
	return next, d.dealt - 1
}

func (d *deck) first() question { return d.piles[0].questions[0] }
