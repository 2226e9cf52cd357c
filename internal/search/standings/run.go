package standings

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/search/decide"
	"edgesoak/trace"
)

// Run is what a search keeps of one run.
type Run struct {
	decide.Trial
	ID, ConfigID, Device string
	Simulated            bool
	// Unread is set when the folder is missing or cannot be read.
	Unread bool
	// NotStarted is set when the candidate's server did not come up.
	NotStarted bool
	// AwaitsScore is set when a criterion needs "edgesoak score" to read its answers first.
	AwaitsScore bool
	// AnswersUnchecked is set when word salad would have passed the run.
	AnswersUnchecked bool
	// Engines say which builds and model files it ran.
	Engines map[string]trace.Engine
	// Commands show how its engines were started, and CommandsToShip are the same for programs.
	Commands       []layout.Block
	CommandsToShip map[string]string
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
	analysed, err := s.reading.Analyse(filepath.Join(s.Dir, entry.ID))
	if err != nil {
		run.Unread, run.Reason = true, fmt.Sprintf("its run %s cannot be read: %v", entry.ID, err)
		return run
	}
	result := analysed.Summary
	device := *analysed.Manifest
	device.Config.Board.PowerMode = "" // it may be one of the settings
	run.ConfigID, run.Device, run.Simulated = result.ConfigID, report.Device(&device), result.Simulated
	run.AnswersUnchecked = hasCode(result.Findings, summary.CodeAnswersNotChecked)
	if run.Seconds = result.Record.ReadToMS / 1000; entry.Void != "" {
		run.Reason = s.stored(entry.Void)
		return run
	}
	run.Engines, run.NotStarted = analysed.Manifest.Config.Engines, result.Record.EndReason == "setup_failed"
	if s.newEvidence(analysed, entry).judge(&run.Trial); !result.Complete {
		run.Reason = cmp.Or(run.Reason, result.VerdictNote)
		return run
	}
	run.Cut, run.Paces, run.AwaitsScore = false, paces(analysed), awaitsScore(result)
	run.Commands, run.CommandsToShip = report.Commands(analysed.Manifest), analysed.Manifest.CommandsToShip()
	if g := result.Group(s.Group); g != nil && g.OutputTokens != nil {
		run.ReplyTokens = g.OutputTokens.P50
	}
	if found := result.Range(s.Group); found != nil {
		run.TopOfRange = found.Load != nil && found.Finished && found.FirstFailing == nil
	}
	run.Criteria = slices.DeleteFunc(slices.Clone(result.Criteria), func(c summary.Criterion) bool { return c.Implicit || c.Value == nil })
	s.readObjective(&run, analysed)
	return run
}

// readObjective holds the objective to the same rules of evidence as a criterion.
func (s *Search) readObjective(run *Run, analysed *analysis.Run) {
	metric := s.Metric
	objective := analysed.Check(manifest.Criterion{Metric: metric, MinSamples: new(1)}, s.Group)
	if run.Round != decide.Whole {
		metric, objective = strings.TrimPrefix(metric, "steady."), shortObjective(analysed, metric, s.Group)
	}
	switch sweep := analysed.Summary.Range(s.Group); {
	case objective.Result == summary.Pass:
		run.Value, run.Samples = *objective.Value, objective.N
	case run.Out != "" || run.Fault != "":
	case sweep == nil || !sweep.Finished || sweep.Load != nil:
		run.Reason = cmp.Or(run.Reason, fmt.Sprintf("%s %s lacks evidence: %s", s.Group, metric, objective.Reason))
	case run.Round == decide.Whole:
		run.Out, run.Passed, run.Reason = decide.Rejected, false, s.Group+": "+objective.Reason
	default:
		run.Fault, run.Reason = decide.Rejected, s.Group+": "+objective.Reason
	}
}

// oneLine keeps the start and the end of a long message: a server's last words are at its end.
func oneLine(message string) string {
	const kept = 200
	// An error's indented lines are a server's last words, and would run into one sentence.
	runes := []rune(strings.Join(strings.Fields(strings.ReplaceAll(message, "\n  ", "; ")), " "))
	if len(runes) > 2*kept {
		return string(runes[:kept]) + " … " + string(runes[len(runes)-kept:])
	}
	return string(runes)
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
