package standings

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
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

// Run is what a search keeps of one run.
type Run struct {
	decide.Trial
	ID, ConfigID, Device string
	Simulated            bool
	// Unread is set when the folder is missing or cannot be read.
	Unread bool
	// Samples is the n behind the objective, if it is made of requests.
	Samples *int
	// TopOfRange is set when the objective's group is a range whose highest load held.
	TopOfRange bool
	// ReplyTokens is the median length of a reply in the objective's group, or 0.
	ReplyTokens float64
	// Criteria are those of the plan that have a value.
	Criteria []summary.Criterion
	// Seconds is the run's length, and Paces the seconds that a request took in each group.
	Seconds float64
	Paces   map[string]float64
}

func (s *Search) readRun(entry seriesfile.Run) Run {
	run := Run{ID: entry.ID, Trial: decide.Trial{Candidate: *entry.Candidate, Round: entry.Round, Value: math.NaN(), Cut: true}}
	analysed, err := analysis.Read(filepath.Join(s.Dir, entry.ID))
	if err != nil {
		run.Unread, run.Reason = true, fmt.Sprintf("its run %s cannot be read: %v", entry.ID, err)
		return run
	}
	result := analysed.Summary
	device := *analysed.Manifest
	device.Config.Board.PowerMode = "" // it may be one of the settings
	run.ConfigID, run.Device, run.Simulated = result.ConfigID, report.Device(&device), result.Simulated
	if run.Seconds = result.Record.ReadToMS / 1000; entry.Void != "" {
		run.Reason = entry.Void
		return run
	}
	if run.Out, run.Reason = s.whyOut(analysed, entry.Round == decide.Whole && result.Complete); !result.Complete {
		run.Reason = cmp.Or(run.Reason, result.VerdictNote)
		return run
	}
	run.Cut, run.Paces = false, paces(analysed)
	if g := result.Group(s.Group); g != nil && g.OutputTokens != nil {
		run.ReplyTokens = g.OutputTokens.P50
	}
	if found := result.Range(s.Group); found != nil {
		run.TopOfRange = found.Load != nil && found.Finished && found.FirstFailing == nil
	}
	for _, c := range result.Criteria {
		if !c.Implicit && c.Value != nil {
			run.Criteria = append(run.Criteria, c)
		}
	}

	metric := s.Metric
	if entry.Round == decide.Whole {
		// A plan with no criteria gives "measured", and whyOut has held it to no failures.
		run.Passed = run.Out == "" && (result.Verdict == summary.Accepted || result.Verdict == summary.Measured)
		if !run.Passed {
			run.Reason = cmp.Or(run.Reason, firstReason(result))
		}
	} else {
		metric = strings.TrimPrefix(metric, "steady.")
		for _, c := range run.Criteria {
			run.Limits = append(run.Limits, limitOf(analysed, c))
		}
	}
	// The objective has to meet the same rules of evidence as a criterion.
	objective := analysed.Check(manifest.Criterion{Metric: metric, MinSamples: new(1)}, s.Group)
	if objective.Result == summary.Pass {
		run.Value, run.Samples = *objective.Value, objective.N
	} else if sweep := result.Range(s.Group); sweep != nil && sweep.Finished && sweep.Load == nil && run.Out == "" {
		run.Out, run.Passed, run.Reason = decide.Rejected, false, s.Group+": "+objective.Reason
	} else {
		run.Reason = cmp.Or(run.Reason, fmt.Sprintf("%s %s lacks evidence: %s", s.Group, metric, objective.Reason))
	}
	return run
}

// whyOut finds what rules a candidate out by itself. A breach of one of the
// plan's limits only does in a whole run: one that is short or was cut off has too few requests.
func (s *Search) whyOut(run *analysis.Run, whole bool) (decide.State, string) {
	result := run.Summary
	if result.Record.EndReason == "setup_failed" {
		return decide.Failed, "it did not start: " + oneLine(result.Record.EndMessage)
	}
	// Where the board cannot tell a brown-out from a pulled plug, the set-up is not trusted either.
	if reset := result.Reset; reset != nil && reset.Rejects() {
		return decide.Rejected, oneLine(result.VerdictNote)
	} else if reset != nil {
		return decide.Failed, oneLine(result.VerdictNote)
	}
	judged := *result
	judged.Criteria = slices.DeleteFunc(slices.Concat(result.Criteria, s.healthChecks(run)), func(c summary.Criterion) bool {
		return c.Result != summary.Fail || !whole && !c.Implicit
	})
	if len(judged.Criteria) == 0 {
		return "", ""
	}
	if slices.ContainsFunc(judged.Criteria, func(c summary.Criterion) bool {
		return c.Metric == "oom_kills" || c.Metric == "engine_exits" || c.Metric == "success" && c.Implicit || strings.HasSuffix(c.Metric, "_failures")
	}) {
		return decide.Failed, firstReason(&judged)
	}
	if whole {
		return decide.Rejected, "in the whole plan: " + firstReason(&judged)
	}
	return decide.Rejected, firstReason(&judged)
}

// healthChecks hold a run with no criteria to the bounds that any criterion
// brings with it. Otherwise a set-up that drops its hard requests could win.
func (s *Search) healthChecks(run *analysis.Run) (checks []summary.Criterion) {
	test := &run.Manifest.Test
	if len(test.Criteria) > 0 {
		return nil
	}
	check := func(group string, names ...string) {
		for _, metric := range names {
			c := run.Check(manifest.Criterion{Metric: metric, Max: new(0.0), MinSamples: new(0)}, group)
			c.Implicit = true
			checks = append(checks, c)
		}
	}
	check(summary.WholeRun, "oom_kills", "engine_exits")
	for _, group := range test.Groups {
		// The steps of a sweep are there to find where it fails.
		if group.Kind != manifest.KindTool && (test.Outermost(&group).Role != manifest.RoleStep || group.Name == s.Group) {
			check(group.Name, "failure_rate", "dropped")
		}
	}
	return checks
}

func firstReason(result *summary.Summary) string {
	if why := report.Why(result); len(why) > 0 {
		return strings.TrimSuffix(oneLine(why[0].Text), ".")
	}
	return result.VerdictNote
}

// oneLine keeps the start and the end of a long message: a server's last words are at its end.
func oneLine(message string) string {
	const kept = 200
	runes := []rune(strings.Join(strings.Fields(message), " "))
	if len(runes) > 2*kept {
		return string(runes[:kept]) + " … " + string(runes[len(runes)-kept:])
	}
	return string(runes)
}

func limitName(c summary.Criterion) string {
	return c.Group + " " + c.Metric + " " + report.CriterionLimit(c)
}

// over is how far a value lies beyond a criterion's nearest bound, as a share of that bound.
func over(c summary.Criterion, value float64) float64 {
	c.Value = &value
	margin, bound := report.Margin(c)
	if margin == 0 {
		return 0
	}
	return max(-1, min(-margin/math.Abs(bound), 1))
}

// limitOf weighs a criterion in a short run, whose few requests can mislead.
func limitOf(run *analysis.Run, c summary.Criterion) decide.Limit {
	limit := decide.Limit{Name: limitName(c), Text: report.CriterionWords(c)}
	metric, err := metrics.Parse(c.Metric)
	if err != nil || c.Result != summary.Fail {
		return limit
	}
	limit.Over, limit.Surely = over(c, *c.Value), over(c, *c.Value)
	tooHigh := c.Max != nil && *c.Value > *c.Max
	instead := func(statistic string) float64 {
		path := strings.TrimSuffix(c.Metric, metric.Statistic()) + statistic
		if value := run.Check(manifest.Criterion{Metric: path}, c.Group).Value; value != nil && *value > *c.Max {
			return over(c, *value)
		}
		return 0
	}
	switch statistic := metric.Statistic(); {
	case c.N == nil || !metric.OfRequests():
	case metric.Unit() == metrics.Share:
		limit.Surely = 0
		if share := wilsonBound(*c.Value, *c.N, tooHigh); tooHigh && share > *c.Max || !tooHigh && share < *c.Min {
			limit.Surely = over(c, share)
		}
		limit.Over = limit.Surely
	case !tooHigh || !slices.Contains([]string{"mean", "p50", "p95", "p99"}, statistic):
	case *c.N < 5:
		limit.Over, limit.Surely = instead("min"), instead("min")
	case statistic != "p50":
		limit.Surely = instead("p50") // the tail of a few requests is one request
	}
	return limit
}

// wilsonBound is the end of Wilson's 99 % interval that is nearer to passing.
func wilsonBound(share float64, n int, lower bool) float64 {
	const z = 2.576
	count := float64(max(n, 1))
	spread := z * math.Sqrt(share*(1-share)/count+z*z/(4*count*count))
	if lower {
		spread = -spread
	}
	return (share + z*z/(2*count) + spread) / (1 + z*z/count)
}

func paces(run *analysis.Run) map[string]float64 {
	seconds := map[string]float64{}
	for _, plan := range run.Manifest.Test.Groups {
		if g := run.Summary.Group(plan.Name); g != nil && g.StartMS != nil && g.EndMS != nil && g.Attempts > 0 && plan.Rate == 0 {
			each := (*g.EndMS - *g.StartMS) * float64(max(1, plan.Concurrency)) / float64(g.Attempts)
			seconds[plan.Name] = max(0, each-plan.ThinkMS) / 1000
		}
	}
	return seconds
}
