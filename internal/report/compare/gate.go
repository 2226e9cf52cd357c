package compare

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/summary"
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
	// Unproven holds the further figures that show no loss, but are not shown to be within the tolerance either.
	Unproven []GateFigure `json:"unproven_figures"`
	// AnswersChecked is false when the runs have neither checks nor fidelity to compare.
	AnswersChecked bool            `json:"answers_checked"`
	ChangedPrompts []ChangedPrompt `json:"changed_prompts"`

	findings layout.List
	reading  report.Options
}

// GateOptions say what a gate asks.
type GateOptions struct {
	Tolerance float64
	// Metrics replace the usual figures, apart from those on answers.
	Metrics []Subject
	Reading report.Options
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

// GateFolders holds the runs in one path against those in the baseline's.
func GateFolders(baseline, candidate string, options GateOptions) (*Gate, error) {
	var sides [2][]*Run
	for i, path := range []string{baseline, candidate} {
		runs, err := readRuns([]string{path}, options.Reading, func(s *summary.Summary) (subjects []Subject) {
			for _, figure := range gatedFigures(s, options.Metrics) {
				subjects = append(subjects, figure.Subject)
			}
			return subjects
		})
		if err != nil {
			return nil, err
		}
		sides[i] = runs
	}
	if err := admit(slices.Concat(sides[:]...)); err != nil {
		return nil, err
	}
	for i, path := range []string{baseline, candidate} {
		started := slices.DeleteFunc(slices.Clone(sides[i]), func(run *Run) bool { return report.NeverStarted(run.summary) })
		for _, run := range started {
			if first := started[0]; run.manifest.SetupID() != first.manifest.SetupID() || run.manifest.LoadID() != first.manifest.LoadID() {
				return nil, fmt.Errorf("%s holds more than one set-up: %s and %s differ; each side of a gate is the repeats of one",
					path, first.Dir, run.Dir)
			}
		}
	}
	return gate(newSetup(1, sides[0]...), newSetup(2, sides[1]...), options)
}

func gate(base, candidate *Setup, options GateOptions) (*Gate, error) {
	base.Name, candidate.Name = "the baseline", "the new side"
	g := &Gate{
		Kind: "gate", Format: 1, Simulated: base.Runs[0].summary.Simulated, Tolerance: options.Tolerance, Result: summary.Pass,
		Reasons: []string{}, Baseline: base, New: candidate, Differences: differences([]*Setup{base, candidate}),
		Figures: []GateFigure{}, Unproven: []GateFigure{},
		AnswersChecked: checksAnswers(base, candidate), ChangedPrompts: changedPrompts(base, candidate), reading: options.Reading,
	}
	figures, err := g.chooseFigures(options.Metrics)
	if err != nil {
		return nil, err
	}
	barred := g.checkSides()
	// The main figures share one risk of a false failure, and the further ones another.
	questions := map[bool]int{}
	for _, f := range figures {
		questions[f.Main]++
	}
	if questions[true] == 0 {
		g.note(summary.Undecided, "The runs have none of the usual figures.", "Name some with --metric GROUP:METRIC.")
	}
	for _, f := range figures {
		switch {
		case barred != "" && !f.Main:
		case barred != "":
			f.Result, f.Reason = summary.Undecided, barred
			g.Figures = append(g.Figures, f)
		case g.judge(&f, questions[f.Main]):
			g.Figures, g.Result = append(g.Figures, f), worse(g.Result, f.Result)
		default:
			g.Unproven = append(g.Unproven, f)
		}
	}
	return g, nil
}

func worse(a, b summary.Result) summary.Result {
	if a == summary.Fail || b == summary.Pass {
		return a
	}
	return b
}

func (g *Gate) note(result summary.Result, text, next string) {
	g.Result, g.Reasons = worse(g.Result, result), append(g.Reasons, text)
	item := layout.Item{Tone: report.ResultCell(result).Tone, Text: text}
	if result == summary.Pass { // it does not stop the gate, but it is no good news
		item.Tone = layout.Doubt
	}
	if next != "" {
		item.Then = "Next: " + strings.TrimPrefix(next, "Next: ")
	}
	g.findings = append(g.findings, item)
}
