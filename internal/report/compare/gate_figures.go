package compare

// This file chooses the gate's figures, and judges each.

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/analysis/versus"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
)

// GateFigure is one figure on both sides. Each change is a share of the baseline, and above 0 when worse.
type GateFigure struct {
	Subject
	// Main is set for a figure that must be shown to be within the tolerance. Any other is a further
	// figure, such as a tail or a class. That rests on fewer requests, and stops the gate only if it shows a loss.
	Main     bool     `json:"main"`
	Baseline *float64 `json:"baseline"`
	Value    *float64 `json:"value"`
	Change   *float64 `json:"change"`
	// AtLeast and AtMost are the change's one-sided 95 % bounds. A pass needs AtMost within the tolerance.
	AtLeast *float64 `json:"change_at_least"`
	AtMost  *float64 `json:"change_at_most"`
	// Prompts counts the distinct prompts behind a figure on answers.
	Prompts int            `json:"prompts,omitempty"`
	Result  summary.Result `json:"result"`
	Reason  string         `json:"reason,omitempty"`

	better metrics.Direction
	next   string
}

// gatedFigures lists the figures that a gate takes from a run, whether or not it has them.
func gatedFigures(s *summary.Summary, named []Subject) (figures []GateFigure) {
	add := func(group string, main bool, paths ...string) {
		for _, path := range paths {
			figures = append(figures, GateFigure{Subject: Subject{Group: group, Metric: path}, Main: main})
		}
	}
	for _, subject := range named {
		add(subject.Group, true, subject.Metric)
	}
	for i := range s.Groups {
		g := &s.Groups[i]
		if s.Range(g.Parent) != nil { // it has other steps in every run, so its capacity stands for them
			continue
		}
		if len(named) == 0 && !onlyChecksAnswers(g) {
			add(g.Name, true, metrics.FirstAudio.Name+".p50", "ttft_ms.p50", "tpot_ms.p50", "latency_ms.p50", "power.j_per_token")
			add(g.Name, false, furtherMetrics(g)...)
		}
		if g.Role != string(manifest.RoleRepeat) {
			for _, figure := range answerFigures {
				add(g.Name, figure.metric == sameTop, figure.metric)
			}
		}
	}
	if len(named) == 0 {
		for _, subject := range capacities(s) {
			add(subject.Group, true, subject.Metric)
		}
	}
	return figures
}

// furtherMetrics show the losses that leave a group's medians as they were.
func furtherMetrics(g *summary.Group) []string {
	paths := []string{"ttft_ms.p95", "tpot_ms.p95", "latency_ms.p95", "slo_attainment", "deadline_attainment"}
	if len(g.Classes) > 1 {
		for _, class := range slices.Sorted(maps.Keys(g.Classes)) {
			for _, median := range []string{"ttft_ms.p50", "tpot_ms.p50", "latency_ms.p50"} {
				paths = append(paths, "classes."+class+"."+median)
			}
		}
	}
	if g.Role != string(manifest.RolePart) && g.Role != string(manifest.RoleCompanion) {
		paths = append(paths, "peak_process_rss_bytes", "peak_gpu_memory_bytes")
	}
	return append(paths, ownMetrics(g)...)
}

// chooseFigures takes the named figures, and the usual ones that any run has.
func (g *Gate) chooseFigures(named []Subject) (figures []GateFigure, err error) {
	runs, seen := slices.Concat(g.Baseline.Runs, g.New.Runs), map[Subject]bool{}
	for _, run := range runs {
		for _, f := range gatedFigures(run.summary, named) {
			if seen[f.Subject] || !slices.Contains(named, f.Subject) && !g.isWorthGating(f.Subject, run) {
				continue
			}
			if f.better, err = checkNamed(f.Subject, runs); err != nil {
				return nil, err
			}
			f.Baseline, f.Value = g.Baseline.level(f.Subject), g.New.level(f.Subject)
			seen[f.Subject], figures = true, append(figures, f)
		}
	}
	// Other weights are expected to change the answers, so then a few checks that pass do not show enough.
	if g.modelChanged() && !slices.ContainsFunc(figures, func(f GateFigure) bool { return f.Metric == sameTop }) {
		if best := g.mostChecked(figures); best != nil {
			best.Main = true
		}
	}
	return figures, nil
}

// isWorthGating leaves out a usual figure that a run lacks, or that has nothing to say.
func (g *Gate) isWorthGating(subject Subject, run *Run) bool {
	switch {
	case !run.has(subject):
		return false
	case subject.Metric == brokenRate:
		return run.readings[subject].value > 0
	case subject.Metric == "slo_attainment":
		plan := run.manifest.Test.Find(subject.Group)
		return plan != nil && plan.SLO != manifest.SLO{}
	}
	return true
}

// modelChanged reports whether the sides differ in the weights, or in the precision of the KV cache.
func (g *Gate) modelChanged() bool {
	return models(g.Baseline.manifest().Config) != models(g.New.manifest().Config) ||
		slices.ContainsFunc(g.Differences, func(d Difference) bool {
			return strings.Contains(d.Key, ".cache_type_") || strings.HasSuffix(d.Key, ".model_digest")
		})
}

// mostChecked returns the pass rate that rests on the most prompts, or nil if there is none.
func (g *Gate) mostChecked(figures []GateFigure) (best *GateFigure) {
	most := 0
	for i, f := range figures {
		if n := promptCount(f.Subject, g.Baseline, g.New); f.Metric == passRate && n > most {
			best, most = &figures[i], n
		}
	}
	return best
}

const (
	notInEveryRun = "not every run has a sound value of it"
	moreRuns      = "Make more runs on each side ('edgesoak run PLAN --repeat 5'), on a board that does nothing else."
	leaveOut      = "Mend that, or choose other figures with --metric."
	readAnswers   = "Read the answers that changed. If they are good enough, make these runs the baseline."
	readWorst     = "Read the worst prompts under Answers in a new run's report. If they are good enough, make these runs the baseline."

	// largeLoss is a change that keeps the gate from passing, however noisy the figure is.
	largeLoss = 0.5
)

// judge holds one of so many figures against the tolerance. It reports whether the result counts
// for the gate, which it does not for a further figure that shows nothing either way.
func (g *Gate) judge(f *GateFigure, questions int) (counts bool) {
	f.Result = summary.Undecided
	base, candidate := g.Baseline.values(f.Subject), g.New.values(f.Subject)
	if why := obstacle(f.Subject, g.Baseline, g.New); why != "" {
		f.Reason, f.next = why, leaveOut
		return f.Main
	}
	if len(base) == 0 || len(candidate) == 0 {
		f.Reason, f.next = notInEveryRun, leaveOut
		return f.Main || len(base) == len(g.Baseline.Runs) // what every run had must not just go missing
	}
	if answerFigureOf(f.Metric) != nil {
		counts = g.judgeAnswers(f)
	} else {
		counts = g.judgeRuns(f, questions)
	}
	if f.Result == summary.Fail || counts && f.Result == summary.Undecided {
		return true
	}
	for _, side := range []*Setup{g.New, g.Baseline} {
		if doubt, found := side.doubt(f.Subject); found {
			f.Result, f.Reason, f.next = summary.Undecided, doubt.Message, cmp.Or(doubt.Remedy, leaveOut)
			return true
		}
	}
	if len(candidate) < len(g.New.Runs) {
		f.Result, f.Reason, f.next = summary.Undecided, notInEveryRun, leaveOut
		return f.Main
	}
	return counts
}

func (f *GateFigure) setChange(gap versus.Gap, scale versus.Scale) {
	change := func(cost float64) *float64 { return summary.Number(scale.Change(*f.Baseline, cost)) }
	if f.Change = change(gap.Size); gap.Noise.Known() {
		least, most := gap.Bounds()
		f.AtLeast, f.AtMost = change(least), change(most)
	}
}

func (g *Gate) judgeRuns(f *GateFigure, questions int) (counts bool) {
	gap, scale := gapIn(f.Subject, f.better, g.Baseline, g.New)
	if n := g.New.shareOf(f.Group, failures).whole; n > 0 && strings.HasSuffix(f.Metric, "attainment") {
		// A few requests can all meet the SLO by luck, and the runs then agree exactly. So allow for two that might not have.
		oneRequest := scale.Cost(1-1/float64(n+1)) - scale.Cost(1)
		gap.Noise.Variance = max(gap.Noise.Variance, 2*oneRequest*oneRequest)
	}
	allowance := scale.Allowance(*f.Baseline, g.Tolerance)
	f.setChange(gap, scale)
	worstNew, bestBaseline := slices.Max(scale.Costs(g.New.values(f.Subject))), slices.Min(scale.Costs(g.Baseline.values(f.Subject)))
	switch {
	case !gap.Noise.Known():
		f.Reason, f.next = "one run a side does not show how much runs differ", moreRuns
		return f.Main
	case gap.Within(allowance), *f.Baseline == 0 && worstNew <= bestBaseline: // 0 leaves no room for the noise
		f.Result = summary.Pass
	case gap.Exceeds(allowance, questions):
		f.Result = summary.Fail
	default:
		f.Reason, f.next = "the runs differ too much among themselves to tell", moreRuns
		// Among so many figures it may be chance, but taken alone it would fail.
		return f.Main || gap.Exceeds(allowance, 1) || gap.Size > scale.Allowance(*f.Baseline, max(largeLoss, g.Tolerance))
	}
	return true
}

func (g *Gate) judgeAnswers(f *GateFigure) (counts bool) {
	gap, scale := gapIn(f.Subject, f.better, g.Baseline, g.New)
	f.Prompts = promptCount(f.Subject, g.Baseline, g.New)
	allowance := scale.Allowance(*f.Baseline, g.Tolerance)
	if allowance < versus.SmallestShare && !scale.HigherIsBetter {
		allowance = versus.SmallestShare // a KL of 0.003 against 0.002 is 50 % more, and means nothing
	} else {
		f.setChange(gap, scale)
	}
	lost, read := 0, readWorst
	if answerFigureOf(f.Metric).metric == passRate {
		lost, read = netLost(g.Baseline.byPrompt(f.Subject), g.New.byPrompt(f.Subject)), readAnswers
	}
	prompts := human.Count(f.Prompts, "distinct prompt")
	switch {
	case gap.Within(allowance):
		f.Result = summary.Pass
	case gap.Exceeds(allowance, 1):
		f.Result, f.next = summary.Fail, read
	case lost > 0 || gap.Size > allowance:
		f.Reason, f.next = "with "+prompts+" it is not known how large the loss is", read
	default:
		f.Reason = fmt.Sprintf("with %s a loss of %s could go unseen", prompts, human.Percent(g.Tolerance))
		f.next = "Add prompts, or a fidelity group. Asking the same prompts again adds no evidence."
		if !f.Main {
			return false
		}
		if needed := promptsNeeded(answerFigureOf(f.Metric), allowance); needed > f.Prompts {
			f.next = fmt.Sprintf("Use at least %d distinct prompts, or add a fidelity group. Asking the same prompts again adds no evidence.",
				needed)
		}
	}
	return true
}

// promptsNeeded is the least number of prompts that can pass, when none of them changes. It is 0 if there is none.
func promptsNeeded(figure *answerFigure, allowance float64) int {
	const most = 10_000
	for n := 1; n < most; n = int(math.Ceil(float64(n) * 1.02)) {
		if versus.Prompts(make([]float64, n), figure.surprise/figure.scale().Unit).Within(allowance) {
			return n
		}
	}
	return 0
}
