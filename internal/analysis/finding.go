package analysis

import (
	"cmp"
	"fmt"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
)

// detectorTable lists everything that the analysis can find. Where several findings touch a criterion, the first gives its reason.
var detectorTable = slices.Concat(
	verdictDetectors, conditionDetectors, recordedDetectors, serverDetectors, stallDetectors, figureDetectors, trendDetectors,
	workDetectors, replyDetectors,
	answerDetectors, fidelityDetectors, heatDetectors, powerDetectors, serviceDetectors, processDetectors,
	breachDetectors, speechDetectors, leadDetectors, absenceDetectors, lastResorts,
)

// A detector is one row of the table: one thing to look for, and what it means for the verdict.
type detector struct {
	code   string
	effect summary.Effect
	// weakens is the evidence that a finding puts in doubt. It touches every figure that rests on any of it.
	weakens evidence
	looks   place
	// find is nil where the run records the finding itself, as a warning or void event with this code.
	find func(*analyser, target) findings
	// suppose, if set, gives the figure as it would be without the trouble. The judge then calls find only if that changes the result.
	suppose func(*analyser, target) *float64
	// when is the rule with its thresholds, for docs/findings.md. remedy serves each finding that brings none of its own.
	when, remedy string
	view         view
	// pattern is the heading of a lead.
	pattern string
}

// place says what a detector looks at, and so when it is called. A row may name several.
// One that names none is called by its code.
type place int

const (
	atRun     place = 1 << iota // once
	atGroup                     // each group but a repeat, whose parts speak for it
	atStretch                   // the idle baseline and each outermost group, or the whole run if it has no group
	atHeld                      // a figure that meets its bound, with its own window, class and meter
	atMissing                   // a figure that has no value; the first finding is the reason
	atBreach                    // a figure that breaches its bound, to excuse it
	atFailure                   // a breach with no excuse; the first finding gives the remedy
	atLead                      // each group that sends requests, after the criteria; the first finding stands for all
	atVerdict                   // once, after the criteria; whatever is not a note decides the verdict
)

// view is the documented list of summary.json that also shows a finding.
type view int

const (
	asWarning view = iota
	asReason       // only as the reason of a criterion
	asLead
	asAbsence
)

type evidence []metrics.Source

// Evidence that no row of the metric table names, because it follows from a figure's path. See [target.restsOn].
const (
	everyFigure   metrics.Source = "every figure"
	steadyState   metrics.Source = "the steady window"
	idleBaseline  metrics.Source = "the idle baseline"
	driftBaseline metrics.Source = "the baseline of the drift"
)

var (
	everything = evidence{everyFigure}
	speed      = evidence{metrics.Timing, metrics.Marks, metrics.FrameMarks, metrics.ServerTimers, metrics.ToolOutput, metrics.SensorClock}
	heat       = evidence{metrics.SensorTemperature, metrics.SensorProbe, metrics.SensorTrip, metrics.SensorThrottle}
	meters     = evidence{metrics.SensorMeter}
	// boardState is all that depends on how hot the board is, and on its power mode.
	boardState = slices.Concat(speed, heat, meters)
)

// findings is what a detector returns. The table fills in what they leave empty.
type findings []summary.Finding

func saw(format string, args ...any) findings {
	return findings{{Message: fmt.Sprintf(format, args...)}}
}

func sawIf(condition bool, format string, args ...any) findings {
	if !condition {
		return nil
	}
	return saw(format, args...)
}

func (all findings) with(change func(*summary.Finding)) findings {
	for i := range all {
		change(&all[i])
	}
	return all
}

func (all findings) in(group string) findings {
	return all.with(func(f *summary.Finding) { f.Group = group })
}

func (all findings) about(name string) findings {
	return all.with(func(f *summary.Finding) { f.About = name })
}

func (all findings) remedy(text string) findings {
	return all.with(func(f *summary.Finding) { f.Remedy = text })
}

// noteIf is for a trouble that is too small to move a figure.
func (all findings) noteIf(harmless bool) findings {
	if !harmless {
		return all
	}
	return all.with(func(f *summary.Finding) { f.Effect = summary.Note })
}

// firstOf returns the first that is not empty.
func firstOf(choices ...findings) findings {
	if i := slices.IndexFunc(choices, func(f findings) bool { return len(f) > 0 }); i >= 0 {
		return choices[i]
	}
	return nil
}

// run calls the detector, and completes its findings from the row.
func (d *detector) run(a *analyser, t target) findings {
	var found findings
	if d.find == nil {
		found = a.recorded(d.code)
	} else {
		found = d.find(a, t)
	}
	return found.with(func(f *summary.Finding) {
		f.Code, f.Effect, f.Remedy = cmp.Or(f.Code, d.code), cmp.Or(f.Effect, d.effect), cmp.Or(f.Remedy, d.remedy)
		if f.Group = cmp.Or(f.Group, t.figures.Name); t.metric.Row != nil && d.looks&(atGroup|atStretch) == 0 {
			f.Metric = t.metric.String()
		}
		if f.Effect == summary.BlocksPass || f.Effect == summary.ExcusesFailure {
			for _, source := range d.weakens {
				f.Weakens = append(f.Weakens, string(source))
			}
		}
	})
}

// listed is a finding in the run's list, with the row that made it.
type listed struct {
	summary.Finding
	row *detector
}

// detect lists what the detectors of some places find.
func (a *analyser) detect(where place) {
	for i := range a.detectors {
		d := &a.detectors[i]
		for _, name := range a.namesAt(d.looks & where) {
			found := d.run(a, a.targetOf(name))
			for _, f := range found {
				f.TouchedVerdict = where == atVerdict && f.Effect != summary.Note
				a.list(f, d)
			}
			if where == atLead && len(found) > 0 {
				break
			}
		}
	}
}

func (a *analyser) namesAt(where place) (names []string) {
	if where&(atRun|atVerdict) != 0 || where&atStretch != 0 && len(a.groups) == 0 {
		names = append(names, summary.WholeRun)
	}
	if where&atStretch != 0 && a.idle != nil {
		names = append(names, summary.IdleGroup)
	}
	for _, g := range a.groups {
		if where&atGroup != 0 && !g.isRepeat() || where&atStretch != 0 && a.test.Host(g.plan) == nil || where&atLead != 0 && g.sendsRequests() {
			names = append(names, g.plan.Name)
		}
	}
	return names
}

// list adds a finding once. Of a trouble that keeps coming back it keeps the first few, so that they do not bury the others.
func (a *analyser) list(f summary.Finding, row *detector) {
	const mostAlike = 5
	alike := 0
	for i := range a.findings {
		if old := &a.findings[i]; old.Code == f.Code && old.Group == f.Group && old.Metric == f.Metric && old.About == f.About {
			if alike++; old.Message == f.Message && old.Effect == f.Effect {
				old.TouchedVerdict = old.TouchedVerdict || f.TouchedVerdict
				return
			}
		}
	}
	if alike == mostAlike && !f.TouchedVerdict {
		f.Message = "there are more of this kind; the record's events hold them all"
	}
	if alike <= mostAlike || f.TouchedVerdict {
		a.findings = append(a.findings, listed{f, row})
	}
}

// row returns the detector with a code, or nil.
func (a *analyser) row(code string) *detector {
	if i := slices.IndexFunc(a.detectors, func(d detector) bool { return d.code == code }); i >= 0 {
		return &a.detectors[i]
	}
	return nil
}

// showFindings fills in the summary's list, and the documented lists that are views of it.
func (a *analyser) showFindings() {
	s := a.Summary
	for _, f := range a.findings {
		s.Findings = append(s.Findings, f.Finding)
		switch f.row.view {
		case asWarning:
			if f.row.find == nil && slices.Contains(f.row.weakens, everyFigure) {
				f.Code = "group_voided" // the one code by which warnings know the run's voids
			}
			s.Warnings = append(s.Warnings, summary.Warning{Code: f.Code, Group: f.Group, Message: f.Message, Remedy: f.Remedy})
		case asLead:
			s.Leads = append(s.Leads, summary.Lead{Code: f.Code, Group: f.Group, Pattern: f.row.pattern, Evidence: f.Message, Next: f.Remedy})
		case asAbsence:
			same := slices.IndexFunc(s.NotMeasured, func(o summary.Absence) bool { return o.Subject == f.About && o.Why == f.Message })
			switch {
			case same >= 0:
				s.NotMeasured[same].What += ", " + f.Group
			case f.Group != summary.WholeRun:
				s.NotMeasured = append(s.NotMeasured, summary.Absence{What: f.About + " in " + f.Group, Why: f.Message, Subject: f.About})
			default:
				s.NotMeasured = append(s.NotMeasured, summary.Absence{What: f.About, Why: f.Message, Subject: f.About})
			}
		case asReason:
		}
	}
}
