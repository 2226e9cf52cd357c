package compare

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/rundirs"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
)

// Gate is what compare --gate --format json prints: whether new runs are no worse than a baseline.
type Gate struct {
	Kind      string `json:"kind"`
	Format    int    `json:"format"`
	Simulated bool   `json:"simulated"`
	// Tolerance is the share by which a figure may be worse.
	Tolerance float64        `json:"tolerance"`
	Result    summary.Result `json:"result"`
	// Reasons are those for the result that lie in no single figure.
	Reasons     []string     `json:"reasons"`
	Baseline    *Setup       `json:"baseline"`
	New         *Setup       `json:"new"`
	Differences []Difference `json:"differences"`
	Figures     []GateFigure `json:"figures"`

	findings layout.List
}

// GateFigure is one figure on both sides. Each change is a share of the baseline, and above 0 when worse.
type GateFigure struct {
	Subject
	Baseline *float64 `json:"baseline"`
	Value    *float64 `json:"value"`
	Change   *float64 `json:"change"`
	// AtLeast and AtMost are the change's one-sided 95 % bounds. A pass needs AtMost within the tolerance.
	AtLeast *float64       `json:"change_at_least"`
	AtMost  *float64       `json:"change_at_most"`
	Result  summary.Result `json:"result"`
	Reason  string         `json:"reason,omitempty"`

	next string
}

// ParseTolerance reads a percentage. A bare number is refused, since 1 could mean 1 % or 100 %.
func ParseTolerance(text string) (float64, error) {
	number, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if !isPercent || err != nil || !(percent >= 0 && percent <= 1000) {
		return 0, errors.New("give a percentage from 0% to 1000%, with its sign, such as 10%")
	}
	return percent / 100, nil
}

// GateFolders holds the runs in one path against those in the baseline's. With no subjects it takes the usual figures.
func GateFolders(baseline, candidate string, tolerance float64, subjects []Subject) (*Gate, error) {
	var sides [2][]*Run
	for i, path := range []string{baseline, candidate} {
		for _, dir := range rundirs.Expand(path) {
			run, err := readNamed(dir, func(s *summary.Summary) []Subject {
				if len(subjects) > 0 {
					return subjects
				}
				return usualGateFigures(s)
			})
			if err != nil {
				return nil, err
			}
			m := run.manifest
			if err := admit(run, slices.Concat(sides[:]...)); err != nil {
				return nil, err
			}
			if sides[i] = append(sides[i], run); m.ConfigID != sides[i][0].manifest.ConfigID || loadID(m) != loadID(sides[i][0].manifest) {
				return nil, fmt.Errorf("%s holds more than one set-up: %s and %s differ; each side of a gate is the repeats of one", path, sides[i][0].Dir, dir)
			}
		}
	}
	return gate(newSetup(1, sides[0]...), newSetup(2, sides[1]...), tolerance, subjects)
}

func gate(base, candidate *Setup, tolerance float64, subjects []Subject) (*Gate, error) {
	base.Name, candidate.Name = "the baseline", "the new side"
	g := &Gate{
		Kind: "gate", Format: 1, Simulated: base.Runs[0].summary.Simulated, Tolerance: tolerance, Result: summary.Pass, Reasons: []string{},
		Baseline: base, New: candidate, Differences: differences([]*Setup{base, candidate}), Figures: []GateFigure{},
	}
	runs := slices.Concat(base.Runs, candidate.Runs)
	if len(subjects) == 0 {
		for _, run := range runs {
			subjects = append(subjects, slices.DeleteFunc(usualGateFigures(run.summary), func(s Subject) bool { return !run.has(s) })...)
		}
	}
	directions := map[Subject]metrics.Direction{}
	for _, subject := range subjects {
		better, err := checkNamed(subject, runs)
		if err != nil {
			return nil, err
		}
		directions[subject] = better
	}
	barred, figures := g.checkSides(), len(directions)
	if figures == 0 {
		g.note(summary.Undecided, "The runs have none of the usual figures.", "Name some with --metric GROUP:METRIC.")
	}
	for _, subject := range subjects {
		if better, due := directions[subject]; due {
			delete(directions, subject) // one that is named twice counts once
			f := g.judge(subject, better, figures, barred)
			doubt := cmp.Or(candidate.doubt(subject), base.doubt(subject))
			if len(candidate.readings(subject)) < len(candidate.Runs) {
				doubt = cmp.Or(doubt, notInEveryRun)
			}
			if doubt != "" && f.Result == summary.Pass {
				f.Result, f.Reason, f.next = summary.Undecided, doubt, leaveOut
			}
			g.Figures, g.Result = append(g.Figures, f), worse(g.Result, f.Result)
		}
	}
	return g, nil
}

// usualGateFigures are each group's medians and its joules a token, whether or not it has them.
// A range of loads has other steps in every run, so its capacity stands for them.
func usualGateFigures(s *summary.Summary) (subjects []Subject) {
	for _, g := range s.Groups {
		if s.Range(g.Parent) != nil {
			continue
		}
		for _, path := range []string{"ttft_ms.p50", "tpot_ms.p50", "latency_ms.p50", "power.j_per_token"} {
			subjects = append(subjects, Subject{Group: g.Name, Metric: path})
		}
	}
	return append(subjects, capacities(s)...)
}

func worse(a, b summary.Result) summary.Result {
	if a == summary.Fail || b == summary.Pass {
		return a
	}
	return b
}

func (g *Gate) note(result summary.Result, text, next string) {
	g.Result, g.Reasons = worse(g.Result, result), append(g.Reasons, text)
	g.findings = append(g.findings, layout.Item{Tone: report.ResultCell(result).Tone, Text: text, Then: "Next: " + strings.TrimPrefix(next, "Next: ")})
}

// checkSides notes what decides the gate whatever the figures, and says why the figures cannot be compared, if so.
func (g *Gate) checkSides() string {
	for _, item := range g.New.trouble() {
		g.note(map[bool]summary.Result{true: summary.Fail, false: summary.Undecided}[g.New.rejected()], "The new side is "+item.Text, item.Then)
	}
	if g.New.Verdict == summary.Measured { // with no criteria, nothing else would notice fast survivors
		s := g.New.Runs[0].summary
		for _, group := range s.Groups {
			if own, usual := g.New.failureRate(group.Name), g.Baseline.failureRate(group.Name); own > usual && s.Range(group.Parent) == nil {
				g.note(summary.Undecided, fmt.Sprintf("In %s, %s of the new side's requests failed, and %s of the baseline's. The figures are of the survivors alone.",
					group.Name, human.Percent(own), human.Percent(usual)), "Find why they fail, or allow it with a criterion on failure_rate.")
			}
		}
	}
	g.checkSurvivors()
	const again = "Record the baseline again with today's plan."
	switch {
	case g.Baseline.load != g.New.load:
		g.note(summary.Undecided, "The two sides ran different tests. Only their criteria may differ.", again)
		return "the tests differ"
	case g.Baseline.unfinished():
		g.note(summary.Undecided, "A run of the baseline is unfinished.", "Take it out of the baseline's folder, or fetch it again.")
		return "a run is unfinished"
	case g.New.unfinished():
		return "a run is unfinished"
	case g.Baseline.broke():
		g.note(summary.Undecided, "The baseline is "+g.Baseline.trouble()[0].Text+" It is no measure to pass by.", again)
	}
	return ""
}

func (s *Setup) failureRate(group string) float64 {
	var failed, attempts float64
	for _, run := range s.Runs {
		if g := run.summary.Group(group); g != nil && g.FailureRate != nil {
			failed, attempts = failed+*g.FailureRate*float64(g.Attempts-g.Abandoned), attempts+float64(g.Attempts-g.Abandoned)
		}
	}
	return summary.Round(failed / max(attempts, 1))
}

// judge holds one of so many figures against the tolerance.
func (g *Gate) judge(subject Subject, better metrics.Direction, figures int, barred string) GateFigure {
	a, b := g.Baseline.readings(subject), g.New.readings(subject)
	f := GateFigure{Subject: subject, Baseline: level(subject, a), Value: level(subject, b), Result: summary.Undecided}
	sign := map[metrics.Direction]float64{metrics.Lower: 1, metrics.Higher: -1}[better]
	switch why := obstacle(subject, g.Baseline, g.New); {
	case barred != "":
		f.Reason = barred
		return f
	case why != "":
		f.Reason, f.next = why, leaveOut
		return f
	case len(a) == 0 || len(b) == 0:
		f.Reason, f.next = notInEveryRun, leaveOut
		return f
	case !positive(a) || !positive(b):
		return f.judgeZeros(values(a), values(b), sign)
	}
	worsening := sign * (logMean(b) - logMean(a))
	change := func(worsening float64) *float64 { return summary.Number(sign * math.Expm1(sign*worsening)) }
	if f.Change = change(worsening); len(a)+len(b) < 3 {
		f.Reason, f.next = "one run a side does not show how much runs differ", moreRuns
		return f
	}
	n := ratioNoise(a, b)
	reach := func(bothTails float64) float64 { return studentCritical(bothTails, n.df) * math.Sqrt(n.variance) }
	// A pass needs every figure to hold, so its bound is unadjusted. Any one figure can fail the gate, so they share that chance.
	f.AtLeast, f.AtMost = change(worsening-reach(2*alpha)), change(worsening+reach(2*alpha))
	switch {
	case f.AtMost != nil && *f.AtMost <= g.Tolerance:
		f.Result = summary.Pass
	case f.Change != nil && *f.Change > g.Tolerance && worsening > reach(alpha/float64(figures)):
		f.Result = summary.Fail
	default:
		f.Reason, f.next = "the runs differ too much among themselves to tell", moreRuns
	}
	return f
}

const (
	notInEveryRun = "not every run has a sound value of it"
	moreRuns      = "Make more runs on each side ('edgesoak run PLAN --repeat 5'), on a board that does nothing else."
	leaveOut      = "Mend that, or choose other figures with --metric."
)

// judgeZeros is for a figure with no ratio, such as a count that should be 0. It decides only where the sides do not overlap.
func (f GateFigure) judgeZeros(base, candidate []float64, sign float64) GateFigure {
	costs := func(values []float64) (least, most float64) {
		low, high := sign*slices.Min(values), sign*slices.Max(values)
		return min(low, high), max(low, high)
	}
	baseLeast, baseMost := costs(base)
	switch least, most := costs(candidate); {
	case len(base)+len(candidate) < 3:
		f.Reason, f.next = "one run a side does not show how much runs differ", moreRuns
	case most <= baseLeast:
		f.Result = summary.Pass
	case least > baseMost && min(len(base), len(candidate)) > 1 && (*f.Baseline == 0 || *f.Value == 0):
		f.Result = summary.Fail
	default:
		f.Reason, f.next = "it is not above 0 in some runs, so it has no ratio", "Bound it with a criterion instead."
	}
	return f
}
