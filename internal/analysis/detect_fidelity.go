package analysis

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/derived"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

const (
	sameTopToken = "fidelity.same_top_token"
	// leastSameTop is the implicit limit. A 2-bit copy of a very small model still keeps about two thirds of its top tokens.
	leastSameTop = 0.4
	// mostSurprise is the implicit limit. A 2-bit copy of a very small model gave 0.45, and word salad 5.
	mostSurprise = 3.0
	remedyScore  = "Score its answers with 'edgesoak score RUN --model TRUSTED.gguf', on any machine that has llama-server."
)

// fidelityDetectors hold a run against a trusted model.
var fidelityDetectors = []detector{{
	code: "unlike_reference", effect: summary.Rejects, looks: atVerdict, find: unlikeReference,
	when: "fewer than 40 % of a fidelity group's top tokens are the reference's, and the plan has no limit of its own on " +
		"fidelity. In a plan with no criteria it is only a note",
	remedy: "Check that the reference was made from the same model. " + metrics.AdviceBroken,
}, {
	code: "unlike_scoring_model", effect: summary.Rejects, looks: atVerdict, find: unlikeScoringModel,
	when:   "`edgesoak score` gave a group a surprise of over 3, and the plan has no limit on that; with no criteria it is a note",
	remedy: "Check that the same model scored it, and that the temperature is not high. " + metrics.AdviceBroken,
}, {
	code: "some_word_salad", effect: summary.Rejects, looks: atVerdict, find: someWordSalad, view: asReason,
	when: "3 or more answers of a group, of 10 tokens or more, each have a KL divergence or a surprise of over 3, while the other " +
		"answers average under 1. With no criteria it is a note",
	remedy: "Read the worst prompts under Answers, and see whether they are the long ones or the late ones. " +
		"Try another build of the server, or the CPU alone in place of the GPU or NPU.",
}, {
	code: "answers_decayed", effect: summary.BlocksPass, weakens: evidence{metrics.Probabilities},
	looks: atGroup | atHeld, find: answersDecayed,
	when: "a fidelity group's last pass over its prompts is worse than its first. Either the share of equal top tokens fell by " +
		"over 5 points, or the KL divergence more than doubled and rose by over 0.02. A limit can still pass if the last pass " +
		"meets it",
	remedy: "The same input should give the same result. Look at the heat and the memory at that time, and try another unit or the CPU alone.",
}, {
	code: "not_scored", effect: summary.BlocksPass, weakens: evidence{metrics.Probabilities},
	looks: atMissing, find: notScored, view: asReason,
	when: "a criterion is on `fidelity.surprise`, and `edgesoak score` has not scored the group", remedy: remedyScore,
}, {
	code: "scores_unreadable", effect: summary.Note, looks: atRun, find: scoresUnreadable,
	when: "`derived/score.json` is damaged, or belongs to another run", remedy: remedyScore,
}}

// agreement adds up some rows of a fidelity group.
type agreement struct{ positions, sameTop, klSum float64 }

func agreementOf(r *Request) agreement {
	return agreement{r.Number("positions"), r.Number("same_top"), r.Number("kl_sum")}
}

func (g *agreement) add(other agreement) {
	*g = agreement{g.positions + other.positions, g.sameTop + other.sameTop, g.klSum + other.klSum}
}

func (g agreement) share() float64 { return g.sameTop / g.positions }
func (g agreement) kl() float64    { return g.klSum / g.positions }

// unlikeReference keeps a plan that forgot its limit from accepting word salad.
func unlikeReference(a *analyser, _ target) (found findings) {
	if slices.ContainsFunc(a.test.Criteria, func(c manifest.Criterion) bool {
		return strings.HasSuffix(c.Metric, sameTopToken) || strings.HasSuffix(c.Metric, "fidelity.kl")
	}) {
		return nil
	}
	for _, g := range a.groups {
		if g.plan.Kind != manifest.KindFidelity {
			continue
		}
		var all agreement
		for r := range g.whole.requests.Filter((*Request).Succeeded).Values() {
			all.add(agreementOf(r))
		}
		if all.share() < leastSameTop {
			one := saw("only %s of its top tokens are the reference's, which no working copy of that model gives", human.Percent(all.share()))
			found = append(found, one.in(g.plan.Name).counting(sameTopToken, summary.Number(all.share()))...)
		}
	}
	return found.noteIf(len(a.test.Criteria) == 0)
}

// unlikeScoringModel does the same for scores, which are often an afterthought.
func unlikeScoringModel(a *analyser, _ target) (found findings) {
	surprise, err := metrics.Parse(metrics.Surprise.Name)
	limited := slices.ContainsFunc(a.test.Criteria, func(c manifest.Criterion) bool {
		return strings.HasSuffix(c.Metric, metrics.Surprise.Name)
	})
	if err != nil || limited {
		return nil
	}
	for _, g := range a.sendingGroups() {
		if value := surprise.Lookup(a.Summary.Group(g.plan.Name)).Value; value != nil && *value > mostSurprise {
			one := saw("its answers have a surprise of %s for the trusted model, as word salad has", human.Short(*value))
			found = append(found, one.in(g.plan.Name).counting(metrics.Surprise.Name, value)...)
		}
	}
	return found.noteIf(len(a.test.Criteria) == 0)
}

// someWordSalad finds a device that goes wrong only on some prompts, or only for a time. A mean would hide that.
func someWordSalad(a *analyser, _ target) (found findings) {
	// Where the others are far from the trusted model too, chance can make a few this far. The mean then says it all.
	const fewest, fewestTokens, salad, mostOfOthers = 3, 10, 3.0, 1.0
	for _, g := range a.sendingGroups() {
		metric, label, sumName, tokensName := metrics.Surprise.Name, "surprise", metrics.SurpriseSum, metrics.ScoredTokens
		if g.plan.Kind == manifest.KindFidelity {
			metric, label, sumName, tokensName = "fidelity.kl", "KL divergence", "kl_sum", "positions"
		}
		var far, others struct{ answers, sum, tokens, firstMS float64 }
		for r := range g.whole.requests.Filter((*Request).Succeeded).Values() {
			sum, tokens, side := r.Number(sumName), r.Number(tokensName), &others
			if !known(sum) || tokens < fewestTokens {
				continue
			}
			if sum > salad*tokens {
				side = &far
			}
			if side.answers++; side.answers == 1 {
				side.firstMS = r.SentMS
			}
			side.sum, side.tokens = side.sum+sum, side.tokens+tokens
		}
		if far.answers >= fewest && others.sum < mostOfOthers*others.tokens {
			one := saw("%.0f of %.0f answers, the first at %s, have a %s of %s, as word salad has; the others have %s", far.answers,
				far.answers+others.answers, human.Clock(far.firstMS), label, human.Short(far.sum/far.tokens), human.Short(others.sum/others.tokens))
			found = append(found, one.in(g.plan.Name).counting(metric, summary.Number(far.sum/far.tokens))...)
		}
	}
	return found.noteIf(len(a.test.Criteria) == 0)
}

// answersDecayed compares each prompt with itself. A mean over a long run would hide a device that went wrong near its end.
func answersDecayed(_ *analyser, t target) findings {
	const lostShare, addedKL = 0.05, 0.02
	if t.group == nil || t.group.plan.Kind != manifest.KindFidelity && !t.group.isRepeat() {
		return nil
	}
	type passes struct {
		first, last agreement
		repeated    bool
	}
	var prompts []passes // a slice, so that the sums are made in a fixed order
	index := map[string]int{}
	for r := range t.window.requests.Values() {
		row := agreementOf(r)
		if !r.Succeeded() || math.IsNaN(row.positions) || t.metric.Row != nil && !t.metric.Selects(r) {
			continue
		}
		if i, seen := index[r.PromptID]; seen {
			prompts[i].last, prompts[i].repeated = row, true
		} else {
			index[r.PromptID], prompts = len(prompts), append(prompts, passes{first: row})
		}
	}
	var first, last agreement
	for _, prompt := range prompts {
		if prompt.repeated {
			first.add(prompt.first)
			last.add(prompt.last)
		}
	}
	if !(last.share() < first.share()-lostShare || last.kl() > max(first.kl()+addedKL, 2*first.kl())) {
		return nil
	}
	if t.metric.Row != nil {
		latest, judged := map[string]float64{sameTopToken: last.share(), "fidelity.kl": last.kl()}[t.metric.Row.Name]
		if !judged || !t.breaches(&latest) {
			return nil
		}
	}
	change := func(before, after string) string { return fmt.Sprintf("%s at first and %s at the end", before, after) }
	return saw("its answers decayed: on the same prompts, the top token was the reference's at %s, and the KL divergence was %s",
		change(human.Percent(first.share()), human.Percent(last.share())), change(human.Short(first.kl()), human.Short(last.kl())))
}

func notScored(a *analyser, t target) findings {
	switch {
	case t.metric.Row != metrics.Surprise:
		return nil
	case a.scores.Answers == nil:
		return saw("no trusted model has scored the answers yet")
	}
	return saw("none of these answers was scored").
		remedy("'edgesoak score' says which answers it leaves out, and --answers makes it score more.")
}

func scoresUnreadable(a *analyser, _ target) findings {
	return sawIf(a.scoresFault != nil, "the scores were left out: %v", a.scoresFault)
}

// scored holds what 'edgesoak score' added to a run.
type scored struct {
	scores      derived.Scores
	scoresFault error
}

func readScores(dir string, m *manifest.Manifest) (s scored) {
	s.scores, s.scoresFault = derived.ReadScores(dir, m.RunID)
	return s
}

// addScore puts a request's score on its row, as if the run had recorded it.
func (s *scored) addScore(row *trace.Request) {
	if score, found := s.scores.Answers[row.ID]; found {
		row.SetNumber(metrics.ScoredTokens, float64(score.Tokens))
		row.SetNumber(metrics.SurpriseSum, score.SurpriseSum)
	}
}

// ScoredBy returns the trusted model that scored the run's answers, or nil.
func (s *scored) ScoredBy() *trace.Engine {
	if s.scores.Answers == nil {
		return nil
	}
	return &s.scores.Engine
}
