package compare

import (
	"cmp"
	"fmt"
	"path/filepath"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/rundirs"
	"edgesoak/internal/report"
)

// readRuns reads the runs that paths name or hold, one at a time.
// Beside its usual figures, each run has those that named gives for it.
func readRuns(paths []string, reading report.Options, named func(*summary.Summary) []Subject) (runs []*Run, err error) {
	for _, path := range paths {
		for _, dir := range rundirs.Expand(path) {
			analysed, err := reading.Analyse(dir)
			if err != nil {
				return nil, err
			}
			run := reduce(dir, analysed)
			if run.folder = filepath.Dir(dir); dir == path {
				run.folder = filepath.Clean(dir)
			}
			for _, subject := range named(run.summary) {
				run.addNamed(analysed, subject)
			}
			runs = append(runs, run)
		}
	}
	return runs, nil
}

// addNamed takes a figure that is to decide something, with what the judge has against it.
func (run *Run) addNamed(analysed *analysis.Run, subject Subject) {
	// The spread of the repeats stands in for a least number of samples.
	checked := analysed.Check(manifest.Criterion{Metric: subject.Metric, MinSamples: new(1)}, subject.Group)
	g := run.figuresOf(subject.Group)
	if checked.Value == nil || checked.Result != summary.Pass && (g == nil || report.Sound(g, subject.Metric) == nil) {
		return
	}
	taken := run.readings[subject]
	if g != nil && g.Power != nil { // a figure of power has its noise under the meter's point
		taken = cmp.Or(taken, run.readings[Subject{subject.Group, subject.Metric, g.Power.Point}])
	}
	run.readings[subject] = reading{*checked.Value, taken.within}
	if checked.Result != summary.Pass {
		run.doubts[subject] = summary.Finding{Message: checked.Reason}
		if len(checked.Findings) > 0 {
			run.doubts[subject] = checked.Findings[0]
		}
	}
	if metric, err := metrics.Parse(subject.Metric); err == nil && g != nil && answerFigureOf(subject.Metric) != nil {
		fromMS := 0.0
		if metric.Steady() && g.Steady != nil {
			fromMS = g.Steady.StartMS
		}
		run.addAnswers(subject, groupEvidence(analysed, g, fromMS))
	}
}

// admit refuses runs that cannot stand side by side.
func admit(runs []*Run) error {
	seen := map[string]*Run{}
	for _, run := range runs {
		simulated, measured := runs[0], run
		if run.summary.Simulated {
			simulated, measured = measured, simulated
		}
		switch {
		case run.summary.Mode == manifest.ModeTrial:
			return fmt.Errorf("%s is a trial, and two requests a group compare nothing; run the plan in full", run.Dir)
		case seen[run.RunID] != nil:
			return fmt.Errorf("%s and %s are the same run, which is no repeat of itself; name it once", seen[run.RunID].Dir, run.Dir)
		case simulated.summary.Simulated != measured.summary.Simulated:
			return fmt.Errorf("%s is SIMULATED and %s is not; a simulated run is never compared with a real one", simulated.Dir, measured.Dir)
		}
		seen[run.RunID] = run
	}
	return nil
}
