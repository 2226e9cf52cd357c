package standings

import (
	"cmp"
	"slices"
	"strings"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/report"
	"edgesoak/internal/search/decide"
)

// The codes of the findings that a search acts on.
var (
	// crashes make a candidate "failed", where other findings make it "rejected".
	crashes = []string{"process_died", "start_failed", "nothing_succeeded"}
	// disturbances show that something other than the candidate slowed a run.
	disturbances = []string{"idle_busy", "edgesoak_stalled", "stalled_too_long", "stall_may_explain", "load_generator_late", "suspend"}
)

// awaitsScore reports whether a run can be judged once "edgesoak score" has read its answers.
func awaitsScore(result *summary.Summary) bool {
	return result.Complete && result.Verdict == summary.Inconclusive && len(withCode(result.Criteria, "not_scored")) > 0
}

// warmC is by how much a board must be above its first temperature to count as warm.
const warmC = 2

// evidence is one run, as far as it speaks against its candidate. The analysis has
// judged its criteria. What is left to say is whether another run could overturn them.
type evidence struct {
	*analysis.Run
	objectiveGroup string
	whole          bool
	// inheritedC is how much warmer the board began than it would have without the runs before.
	inheritedC float64
	// throttledWarm is set when it began warm and was then throttled.
	throttledWarm, disturbed bool
}

func (s *Search) newEvidence(run *analysis.Run, entry seriesfile.Run) *evidence {
	e := &evidence{Run: run, objectiveGroup: s.Group, whole: entry.Round == decide.Whole}
	if level := run.Summary.Run.TemperatureC; level != nil && !entry.Rested {
		// The search itself may have begun on a hot board, which then cools during a gentle run.
		coolC := min(level.Min, *cmp.Or(s.File.StartC, &level.Min))
		if level.Start-coolC > warmC {
			e.inheritedC = level.Start - coolC
		}
	}
	throttledS := run.Summary.Run.ThrottledS
	e.throttledWarm = e.inheritedC > 0 && throttledS != nil && *throttledS > 0
	e.disturbed = e.throttledWarm || hasCode(run.Summary.Findings, disturbances...)
	return e
}

func hasCode(findings []summary.Finding, codes ...string) bool {
	return slices.ContainsFunc(findings, func(f summary.Finding) bool { return slices.Contains(codes, f.Code) })
}

// judge fills in all of a trial but its objective.
func (e *evidence) judge(trial *decide.Trial) {
	result := e.Summary
	switch reset := result.Reset; {
	case result.Record.EndReason == "setup_failed":
		trial.Fault, trial.Reason = decide.Failed, "it did not start: "+oneLine(result.Record.EndMessage)
		return
	case reset != nil && reset.Rejects():
		trial.Out, trial.Reason = decide.Rejected, oneLine(result.VerdictNote)
		return
	case reset != nil: // a pulled plug, or a brown-out that the board cannot tell from one
		trial.Fault, trial.Reason = decide.Failed, oneLine(result.VerdictNote)
		return
	}
	criteria := slices.Concat(result.Criteria, e.healthChecks())
	failed := slices.DeleteFunc(slices.Clone(criteria), func(c summary.Criterion) bool { return c.Result != summary.Fail })
	if trial.Disturbed = e.disturbed; result.Complete {
		trial.Limits = e.limits(criteria)
	}
	if e.whole && result.Complete {
		e.judgeWhole(trial, failed)
	} else {
		e.judgePart(trial, failed)
	}
}

func only(criteria []summary.Criterion, keep func(summary.Criterion) bool) []summary.Criterion {
	return slices.DeleteFunc(slices.Clone(criteria), func(c summary.Criterion) bool { return !keep(c) })
}

func withCode(criteria []summary.Criterion, codes ...string) []summary.Criterion {
	return only(criteria, func(c summary.Criterion) bool { return hasCode(c.Findings, codes...) })
}

// judgeWhole takes the plan's verdict, unless the rig may have caused all that failed.
func (e *evidence) judgeWhole(trial *decide.Trial, failed []summary.Criterion) {
	if len(failed) == 0 {
		// A plan with no criteria gives "measured", and has been held to no failures.
		trial.Passed = e.Summary.Verdict == summary.Accepted || e.Summary.Verdict == summary.Measured
		if trial.Warm = e.throttledWarm; !trial.Passed {
			trial.Reason, _ = e.why(e.Summary.Criteria)
		} else if leak := e.Summary.UnjudgedLeak(); leak != nil {
			trial.Passed, trial.Reason = false, leak.Message
		}
		return
	}
	state := decide.Failed
	reason, _ := e.why(failed)
	if len(withCode(failed, crashes...)) == 0 {
		state, reason = decide.Rejected, "in the whole plan: "+reason
	}
	byHeat := len(only(failed, e.heatExplains))
	byRig := len(only(failed, func(c summary.Criterion) bool {
		return e.heatExplains(c) || e.disturbed && suffersFromOthers(c) || hasCode(c.Findings, "start_failed")
	}))
	if trial.Reason = reason; byRig < len(failed) {
		trial.Out = state
	} else {
		trial.Fault, trial.Warm = state, byHeat > 0
	}
}

// judgePart is for a short run, and for a whole one that was cut off. Neither has all of the plan's requests.
func (e *evidence) judgePart(trial *decide.Trial, failed []summary.Criterion) {
	if sure := only(failed, e.cannotBeOverturned); len(sure) > 0 {
		if trial.Reason, _ = e.why(sure); !e.whole {
			trial.Reason += ", in a short run"
		}
		trial.Out = decide.Rejected
	} else if hot := withCode(failed, "too_hot"); len(hot) > 0 {
		if trial.Reason, _ = e.why(hot); e.whole && e.inheritedC == 0 {
			trial.Out = decide.Rejected
		} else {
			trial.Fault, trial.Warm = decide.Rejected, e.inheritedC > 0
		}
	} else if crashed := withCode(failed, crashes...); len(crashed) > 0 {
		trial.Fault = decide.Failed
		trial.Reason, _ = e.why(crashed)
	}
}

// heatExplains reports whether a criterion might have held, had the run begun on a cool board.
func (e *evidence) heatExplains(c summary.Criterion) bool {
	metric, err := metrics.Parse(c.Metric)
	if err == nil && metric.Unit() == metrics.Celsius {
		margin, _ := report.Margin(c)
		return -margin <= e.inheritedC
	}
	return err == nil && e.throttledWarm && (suffersFromOthers(c) || metric.Needs(metrics.SensorThrottle))
}

// suffersFromOthers reports whether a criterion's figure gets worse when something else takes the cores.
func suffersFromOthers(c summary.Criterion) bool {
	metric, err := metrics.Parse(c.Metric)
	return err == nil && slices.ContainsFunc([]metrics.Source{
		metrics.Timing, metrics.Schedule, metrics.ServerTimers, metrics.ToolOutput, metrics.SensorMeter,
	}, metric.Needs)
}

// healthChecks hold a run with no criteria to the bounds that any criterion
// brings with it. Otherwise a set-up that drops its hard requests could win.
func (e *evidence) healthChecks() (checks []summary.Criterion) {
	test := &e.Manifest.Test
	if len(test.Criteria) > 0 {
		return nil
	}
	check := func(group string, names ...string) {
		for _, metric := range names {
			c := e.Check(manifest.Criterion{Metric: metric, Max: new(0.0), MinSamples: new(0)}, group)
			c.Implicit = true
			checks = append(checks, c)
		}
	}
	check(summary.WholeRun, "oom_kills", "engine_exits")
	for _, group := range test.Groups {
		// The steps of a sweep are there to find where it fails.
		if group.Kind != manifest.KindTool && (test.Outermost(&group).Role != manifest.RoleStep || group.Name == e.objectiveGroup) {
			check(group.Name, "failure_rate", "dropped")
		}
	}
	return checks
}

// why words the likeliest cause among some criteria, and what to do about it.
func (e *evidence) why(criteria []summary.Criterion) (reason, remedy string) {
	result := *e.Summary
	result.Criteria = criteria
	if why := report.Why(&result); len(why) > 0 {
		return strings.TrimSuffix(oneLine(why[0].Text), "."), why[0].Then
	}
	return result.VerdictNote, ""
}
