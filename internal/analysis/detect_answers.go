package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

const (
	passRate   = "answer_pass_rate"
	brokenRate = "broken_answer_rate"
	// leastPassRate is the implicit limit on the share of answers that pass their checks.
	leastPassRate = 0.5
	// fewestAnswers is the evidence that a group needs for a share of right answers.
	fewestAnswers = 5
)

// answerDetectors keep a device that answers wrongly from passing for being fast.
var answerDetectors = []detector{{
	code: "broken_answers", effect: summary.Rejects, looks: atVerdict, find: brokenAnswers, view: asReason,
	when:   "an answer is [broken](answers.md#broken-answers), in a group that has no `max` of its own on `broken_answer_rate`",
	remedy: metrics.AdviceBroken,
}, {
	code: "broke_down_after_checks", effect: summary.BlocksPass, looks: atVerdict, find: brokeDownAfterChecks, view: asReason,
	when: "an answer passes its checks, and then [breaks down](answers.md#a-breakdown-within-an-answer) until a limit ends it; " +
		"unless the group's own `max` on `broken_answer_rate` has room for it",
	remedy: "Read the broken answers in the report. If a prompt asks for that ending, set your own max on broken_answer_rate. " +
		"Otherwise try another build of the server, or the CPU alone.",
}, {
	code: "checks_failed", effect: summary.Rejects, looks: atVerdict, find: checksMostlyFailed, view: asReason,
	when: "[most answers fail their checks](answers.md#when-most-answers-fail), " +
		"in a group that has no `min` of its own on `answer_pass_rate`",
	remedy: "Read the failed answers in the report. If they are good enough, mend the checks, or set your own min on answer_pass_rate.",
}, {
	code: "checks_failed_at_end", effect: summary.Rejects, looks: atVerdict, find: checksFailedAtEnd, view: asReason,
	when: "a group's last 10 or more answers all fail their checks, on prompts whose first answers passed, " +
		"and 80 % of the answers to those prompts had passed until then",
	remedy: "Read the failed answers in the report. Look at the heat and the memory at that time, and try another unit or the CPU alone.",
}, {
	code: "checks_failed_unjudged", effect: summary.Note, looks: atRun, find: unjudgedChecksFailed,
	when:   "most answers to your own prompts fail their checks, in a plan with no criteria",
	remedy: "Read the failed answers in the report. If the questions are not meant to be hard, the model or the device is at fault.",
}, {
	code: "too_few_answers", effect: summary.BlocksPass, weakens: evidence{metrics.Answers},
	looks: atHeld, find: tooFewAnswers, view: asReason,
	when:   "`answer_pass_rate` rests on fewer than 5 answers, and the criterion has no `min_samples`",
	remedy: "Give the group more requests, or give more prompts checks.",
}, {
	code: "few_prompts", effect: summary.Note, looks: atVerdict, find: fewPrompts,
	when:   "a limit on `answer_pass_rate` holds on fewer than 10 distinct prompts, and has no `min_samples`",
	remedy: "Add more prompts with checks: sending the same ones again adds no evidence.",
}, {
	code: summary.CodeAnswersCut, effect: summary.Note, looks: atRun, find: mostAnswersCut,
	when:   "`max_tokens` cut over half of a group's answers, at a natural length and with real prompts",
	remedy: "Whole answers take longer, and their ends were not checked. Raise max_tokens to what the product allows.",
}, {
	code: summary.CodeAnswersNotChecked, effect: summary.Note, looks: atRun, find: answersNotChecked, view: asReason,
	when:   "text was generated, but no answer was set against a reference, or checked for more than forbidden phrases",
	remedy: "Give the prompts an expect, or make a reference with 'edgesoak reference'.",
}}

// sendingGroups leaves out repeats, whose parts speak for them.
func (a *analyser) sendingGroups() []*group { return filter(a.groups, (*group).sendsRequests) }

func groupNames(groups []*group) string {
	var names []string
	for _, g := range groups {
		names = append(names, g.plan.Name)
	}
	return human.Some(names, 4)
}

// brokenAnswers looks in every plan and every step of a sweep: no load or length excuses garbage.
func brokenAnswers(a *analyser, _ target) findings {
	groups := filter(a.sendingGroups(), func(g *group) bool {
		return a.Summary.Group(g.plan.Name).BrokenAnswers > 0 && a.limitOnBroken(g) == nil
	})
	if len(groups) == 0 {
		return brokenWarmups(a)
	}
	figures := a.Summary.Group(groups[0].plan.Name)
	first := groups[0].whole.requests.Filter(func(r *Request) bool { return r.Broken }).At(0)
	since := "from the first answer on"
	if n := a.Requests.Count(func(r *Request) bool {
		return r.SentMS < first.SentMS && r.Succeeded() &&
			r.Group != trace.WarmupGroup
	}); n > 0 {
		since = fmt.Sprintf("from %s on, after %s", human.Clock(first.SentMS), human.Count(n, "other answer"))
	}
	return saw("the device gave %s, which no working model would, %s%s",
		human.Count(figures.BrokenAnswers, "broken answer"), since, andMore(groups)).
		in(figures.Name).counting(brokenRate, figures.BrokenAnswerRate)
}

// limitOnBroken returns the plan's own limit for a group, or nil.
func (a *analyser) limitOnBroken(g *group) *manifest.Criterion {
	bound := cmp.Or(a.boundOn(g.plan, brokenRate), a.boundOn(g.plan, "broken_answers"))
	// A host's figure leaves its companion out, so a bound on the host does not judge it.
	if bound != nil && g.plan.Role == manifest.RoleCompanion && bound.Group != g.plan.Name {
		return nil
	}
	return bound
}

// brokeDownAfterChecks does not reject, since the prompt may have asked for that ending. But an early phrase is no evidence for the rest.
func brokeDownAfterChecks(a *analyser, _ target) findings {
	for _, g := range a.sendingGroups() {
		n, allowed := g.whole.requests.Count(func(r *Request) bool { return r.BrokeDown }), 0.0
		figures := a.Summary.Group(g.plan.Name)
		if bound := a.limitOnBroken(g); bound != nil && bound.Max != nil {
			if allowed = *bound.Max; bound.Metric == brokenRate {
				allowed *= float64(figures.Success)
			}
		}
		if n > 0 && float64(n+figures.BrokenAnswers) > allowed {
			return saw("%s passed the checks, and then ended as the output of a model that computes NaN does", human.Count(n, "answer")).
				in(g.plan.Name).counting(brokenRate, nil)
		}
	}
	return nil
}

// brokenWarmups names the real cause where a broken reply failed, and so kept a group from starting.
func brokenWarmups(a *analyser) findings {
	if !slices.ContainsFunc(a.journal.rare[trace.EventFailure], func(e trace.Event) bool { return e.Reason == "warmup" }) {
		return nil
	}
	n := a.Requests.Count(func(r *Request) bool { return r.Group == trace.WarmupGroup && r.Broken })
	return sawIf(n > 0, "the warm-up got %s, which no working model gives", human.Count(n, "broken answer")).counting("broken_answers",
		new(float64(n)))
}

// andMore ends a message about the first of some groups.
func andMore(groups []*group) string {
	if len(groups) == 1 {
		return ""
	}
	return "; the same happened in " + groupNames(groups[1:])
}

// checkCounts counts checked answers.
type checkCounts struct{ checked, failed, cut int }

func (c *checkCounts) add(r *Request) {
	if c.checked++; !r.AnswerPassed {
		if c.failed++; r.CutByMaxTokens {
			c.cut++
		}
	}
}

func (c *checkCounts) passRate() float64 { return float64(c.checked-c.failed) / float64(c.checked) }

// holdsAgainstDevice reports whether a failed check of this answer would say something about the device.
func (a *analyser) holdsAgainstDevice(r *Request) bool {
	const roomForSubject = 32 // tokens
	switch {
	case !r.Checked():
		return false
	case !a.test.StarterPrompts || !strings.HasPrefix(r.PromptID, manifest.StarterID):
		return len(a.test.Criteria) > 0 // a plan with no criteria may well measure how few of some hard questions a model gets right
	}
	return strings.HasPrefix(r.PromptID, manifest.EasyStarterID) && !(r.CutByMaxTokens && r.OutputTokens < roomForSubject)
}

// passRateFloor is the implicit limit. A plan that accepts less in one group accepts it in all.
func (a *analyser) passRateFloor() float64 {
	floor := leastPassRate
	for _, c := range a.test.Criteria {
		if strings.HasSuffix(c.Metric, passRate) && c.Min != nil {
			floor = min(floor, *c.Min)
		}
	}
	return floor
}

// checksMostlyFailed goes by the groups of natural length. A fixed length cuts
// or pads an answer, so those groups count only where there are no others, and never reject.
func checksMostlyFailed(a *analyser, _ target) findings {
	if found, anyChecked := a.mostlyFailedAt(false); anyChecked {
		return found
	}
	found, _ := a.mostlyFailedAt(true)
	return found.with(func(f *summary.Finding) {
		f.Effect = summary.BlocksPass
		f.Remedy = `A fixed length cuts or pads answers, so this may not be the device's fault. Add a group with length = "natural".`
	})
}

func (a *analyser) mostlyFailedAt(fixedLength bool) (_ findings, anyChecked bool) {
	var all checkCounts
	counts := map[*group]*checkCounts{}
	groups := filter(a.sendingGroups(), func(g *group) bool {
		return g.plan.FixedLength == fixedLength && a.Summary.Group(g.plan.Name).AnswersChecked > 0
	})
	for _, g := range groups {
		counts[g] = new(checkCounts)
		for r := range g.whole.requests.Filter(a.holdsAgainstDevice).Values() {
			all.add(r)
			counts[g].add(r)
		}
	}
	floor := a.passRateFloor()
	groups = filter(groups, func(g *group) bool {
		ownLimit := a.named(g.plan, func(c manifest.Criterion) bool { return c.Metric == passRate && c.Min != nil })
		// A group of a few answers is not enough by itself.
		return ownLimit == nil && counts[g].passRate() < floor &&
			(counts[g].checked >= fewestAnswers || all.passRate() < floor && a.Summary.Complete)
	})
	if len(groups) == 0 {
		return nil, all.checked > 0
	}
	first, cut := counts[groups[0]], ""
	if first.cut > 0 {
		cut = fmt.Sprintf(" (max_tokens cut %d of those)", first.cut)
	}
	return saw("%d of %s failed their checks%s%s", first.failed, human.Count(first.checked, "answer"), cut, andMore(groups)).
		in(groups[0].plan.Name).counting(passRate, new(summary.Round(first.passRate()))).blameHearing(groups[0]), true
}

// checksFailedAtEnd finds a device that went wrong and stayed so. A share over hours of good answers would hide that.
func checksFailedAtEnd(a *analyser, _ target) findings {
	// By chance, ten misses in a row at that rate come once in ten million runs.
	const fewestInARow, leastBefore = 10, 0.8
	type question struct {
		promptID string
		turn     int
	}
	for _, g := range a.sendingGroups() {
		passedAtFirst := map[question]bool{}
		answers, passed, inARow, sinceMS := 0, 0, 0, 0.0
		for r := range g.whole.requests.Filter(a.holdsAgainstDevice).Values() {
			q := question{r.PromptID, int(r.ConversationTurn)}
			if _, seen := passedAtFirst[q]; !seen {
				passedAtFirst[q] = r.AnswerPassed
			}
			if !passedAtFirst[q] || r.Broken || r.OnlyForbids { // a broken answer has its own finding, and word salad passes a forbid
				continue
			}
			if answers++; r.AnswerPassed {
				passed, inARow = passed+1, 0
			} else if inARow++; inARow == 1 {
				sinceMS = r.SentMS
			}
		}
		if inARow >= fewestInARow && float64(passed) >= leastBefore*float64(answers-inARow) && a.passRateFloor() > 0 {
			return saw("from %s on, all %d answers failed checks that their prompts had passed before", human.Clock(sinceMS), inARow).
				in(g.plan.Name).counting(passRate, new(0.0))
		}
	}
	return nil
}

// unjudgedChecksFailed speaks where checksMostlyFailed does not, so that such a run never has "No warnings".
func unjudgedChecksFailed(a *analyser, _ target) findings {
	if len(a.test.Criteria) > 0 || a.test.StarterPrompts {
		return nil
	}
	var all checkCounts
	for _, g := range a.sendingGroups() {
		for r := range g.whole.requests.Filter((*Request).Checked).Values() {
			all.add(r)
		}
	}
	return sawIf(all.passRate() < leastPassRate, "%d of %s failed their checks", all.failed, human.Count(all.checked, "answer"))
}

func tooFewAnswers(_ *analyser, t target) findings {
	if t.metric.Figure() != passRate || t.bound.MinSamples != nil {
		return nil
	}
	n := t.successes().Count((*Request).Checked)
	return sawIf(n < fewestAnswers, "it holds on %s, and needs %d", human.Count(n, "sample"), fewestAnswers)
}

func fewPrompts(a *analyser, _ target) (found findings) {
	const few = 10
	for _, c := range a.Summary.Criteria {
		if strings.HasSuffix(c.Metric, passRate) && c.Result == summary.Pass && c.MinSamples == 1 && *c.N < few {
			found = append(found,
				saw("%s holds on only %s, and says little about any others", c.Metric, human.Count(*c.N, "distinct prompt")).in(c.Group)...)
		}
	}
	return found
}

func mostAnswersCut(a *analyser, _ target) findings {
	var cut, answers int
	var groups []*group
	for _, g := range a.sendingGroups() {
		f := a.Summary.Group(g.plan.Name)
		// A broken answer never ends by itself, and more room would not help it.
		if !g.plan.FixedLength && g.plan.InputTokens == 0 && 2*(f.CutByMaxTokens-f.BrokenAnswers) > f.Success {
			groups, cut, answers = append(groups, g), cut+f.CutByMaxTokens, answers+f.Success
		}
	}
	return sawIf(cut > 0, "max_tokens cut %d of %s short in %s", cut, human.Count(answers, "answer"), groupNames(groups))
}

func answersNotChecked(a *analyser, _ target) findings {
	generated := slices.ContainsFunc(a.Summary.Groups, func(g summary.Group) bool { return metrics.KindOf(g.Kind).Streams && g.Success > 0 })
	checked := slices.ContainsFunc(a.Summary.Groups, func(g summary.Group) bool { return g.BrokenAnswers > 0 || hasFidelity(&g) })
	switch {
	case !generated || checked:
		return nil
	case !slices.ContainsFunc(a.Summary.Groups, func(g summary.Group) bool { return g.AnswersChecked > 0 }):
		return saw("no answer was checked or set against a reference, so word salad would not have been noticed")
	}
	return sawIf(a.Requests.Count(func(r *Request) bool { return r.Checked() && (!r.OnlyForbids || !r.AnswerPassed) }) == 0,
		"the checks only forbid phrases, so word salad would have passed them")
}

func hasFidelity(g *summary.Group) bool {
	return slices.ContainsFunc([]string{"fidelity.same_top_token", "fidelity.surprise"}, func(path string) bool {
		metric, err := metrics.Parse(path)
		return err == nil && metric.Lookup(g).Value != nil
	})
}
