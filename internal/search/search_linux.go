package search

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"edgesoak/internal/analysis"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/report"
	"edgesoak/internal/run"
	"edgesoak/internal/run/headless"
	"edgesoak/internal/run/knobs"
	"edgesoak/internal/run/series"
	"edgesoak/internal/search/decide"
	"edgesoak/internal/search/standings"
	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/fileio"
)

var errBudget = errors.New("the search's budget ran out")

// Search is a series that looks for the best of a plan's candidates.
type Search struct{ *series.Series }

// New prepares a search that gets a folder of its own in out.
func New(p *plan.Search, source seriesfile.Source, out string) *Search {
	s := series.New(seriesfile.KindSearch, p.Plan, source)
	p.Rules = seriesfile.Rules
	s.Grid, s.File.Search, s.Path = p, &p.Search, filepath.Join(out, s.File.ID, seriesfile.Name)
	return &Search{s}
}

// searcher is a search while it runs.
type searcher struct {
	*Search
	host  series.Host
	say   func(string)
	found *standings.Search
	order []int
	// stage is what status says of the search.
	stage   string
	lastRun time.Duration
}

// Run makes the runs that are left, and gives the report to show. The caller holds the board.
func (s *Search) Run(ctx context.Context, host series.Host, show func(dir string, ranking *standings.Report)) series.Outcome {
	s.Begin(ctx, host)
	err := s.Check(host.Sysroot, host.Say)
	if err == nil && len(s.File.Runs) > 0 {
		err = ReadHelp(ctx, s.Grid) // the plan has been loaded again
	}
	if err != nil {
		return series.Outcome{SetupFailed: true, Err: err}
	}
	r := &searcher{Search: s, host: host, say: host.Say, found: standings.New(s.Dir(), s.File), order: s.order()}
	r.found.Update()
	// A search that is refused here stays as it was, so that the same command can go on with it later.
	if err := r.checkSameModels(ctx); err != nil {
		return series.Outcome{SetupFailed: true, Err: fmt.Errorf("the search in %s cannot go on: %w", s.Dir(), err)}
	}
	s.File.End, s.File.EndMessage = "", ""
	if err := makeFolder(s.Dir(), s.Plan.Private, host.User); err != nil {
		return series.Outcome{SetupFailed: true, Err: fmt.Errorf("%w; choose a folder that can be written with --out", err)}
	}
	if err := seriesfile.Write(s.Path, s.File); err != nil {
		return series.Outcome{SetupFailed: true, Err: err}
	}
	r.host.Check = r.checkObjective
	var said sync.Map
	r.host.Say = func(message string) { // most of what a run says, every run says
		if _, again := said.LoadOrStore(message, true); !again {
			host.Say("  " + message)
		}
	}
	r.host.Progress = func(status headless.Status) {
		status.Folder, status.Search = s.Dir(), r.stage
		host.Progress(status)
	}
	r.host.Progress(headless.Status{Phase: "starting"})
	if last := len(s.File.Runs) - 1; last >= 0 && !s.File.Runs[last].Ended {
		s.File.SpentS += r.found.Runs[last].Seconds
	}

	err = r.race(ctx)
	switch {
	case (err == nil || errors.Is(err, errBudget)) && len(r.found.Unscored()) > 0:
		s.File.End, s.File.EndMessage = seriesfile.EndStopped, "it waits for 'edgesoak score'"
	case err == nil:
		s.File.End = seriesfile.EndDone
	case errors.Is(err, errBudget):
		s.File.End = seriesfile.EndBudget
	case ctx.Err() != nil:
		s.File.End, s.File.EndMessage = seriesfile.EndStopped, context.Cause(ctx).Error()
	default:
		s.File.End, s.File.EndMessage = seriesfile.EndSetupFailed, err.Error()
	}
	// The end is written last, so that a cut just here leaves resume to make the reports.
	ranking := r.found.Report()
	if err := ranking.Save(); err != nil {
		host.Say(fmt.Sprintf("%v; 'edgesoak report' can still make the report", err))
	}
	s.Save(host)
	show(s.Dir(), ranking)
	outcome := series.Outcome{Folder: s.Dir(), Verdict: ranking.Verdict, Complete: ranking.Complete}
	if s.File.End == seriesfile.EndSetupFailed {
		outcome.SetupFailed, outcome.Err = true, fmt.Errorf("%w\nMend that, and go on with: edgesoak resume %s", err, s.Dir())
	}
	return outcome
}

// order lists the candidates that can run, as the first round takes them.
func (s *Search) order() []int {
	var ids []int
	for id := range s.Grid.Size() {
		if s.File.Search.WhySkipped(id) == "" {
			ids = append(ids, id)
		}
	}
	return decide.Spread(ids, s.Grid.Levels, s.Plan.Test.Seed)
}

// race makes runs until there is none left to make. Its error says why it ended early.
func (r *searcher) race(ctx context.Context) error {
	const mostUnfinished = 3
	began := time.Now().Add(-seconds(r.File.SpentS))
	r.Spent = func() float64 { return time.Since(began).Round(time.Millisecond).Seconds() }
	defer func() { r.File.SpentS, r.Spent = r.Spent(), nil }()
	if budget := r.Grid.BudgetS; budget > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, began.Add(seconds(budget)), errBudget)
		defer cancel()
	}
	for unfinished := 0; ; {
		contest, trials := r.found.Race()
		contest.Order = r.order
		clock := r.clock(ctx)
		step, more, outOfTime := contest.Next(trials, clock)
		switch {
		case outOfTime:
			return errBudget
		case !more:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		}
		rested := r.coolDown(ctx, step, clock)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		made, err := r.try(ctx, step, rested)
		if err != nil {
			return err
		}
		judged := !made.Cut || made.Out != "" || made.Fault != ""
		if unfinished++; judged || !slices.Contains(r.order, step.Candidate) && step.Candidate < r.Grid.Size() {
			unfinished = 0
		} else if unfinished == mostUnfinished {
			return fmt.Errorf("%d runs in a row did not finish: %s", unfinished, made.Reason)
		}
	}
}

// try makes one run, and says what it showed. An error is not the candidate's, and ends the search.
func (r *searcher) try(ctx context.Context, step decide.Step, rested bool) (standings.Run, error) {
	p, err := r.Grid.Candidate(step.Candidate)
	if err != nil {
		return standings.Run{}, err
	}
	entry := seriesfile.Run{Candidate: &step.Candidate, Stage: seriesfile.StageConfirm, Round: step.Round, Rested: rested}
	if step.Round != decide.Whole {
		isFirst := !slices.ContainsFunc(r.found.RunsOf(step.Candidate), func(run standings.Run) bool { return !run.Cut && run.Fault == "" })
		p, entry.Stage = shorten(r.Grid, p, isFirst), seriesfile.StageScreen
	}
	number := len(r.File.Runs)
	r.stage = fmt.Sprintf("run %d (%s): %s", number+1, standings.Stage(step.Round), r.Grid.Label(step.Candidate))
	r.say(r.stage)
	began := time.Now()
	dir, runErr := r.Test(ctx, r.host, p, entry)
	if r.lastRun = time.Since(began); dir == "" {
		return standings.Run{}, runErr
	}

	r.host.Progress(headless.Status{Phase: "analysing"})
	page, err := report.Read(dir, "html")
	if err == nil {
		err = page.Save()
		if reason := page.Record.EndReason; reason == "disk" || reason == "no_temperature" {
			runErr = run.RigError{Err: errors.New(page.Record.EndMessage)}
		}
	}
	if err != nil {
		r.host.Say(err.Error())
	}
	r.found.Update()
	made := r.found.Runs[number]
	if _, needsReboot := errors.AsType[*knobs.RebootError](runErr); needsReboot && step.Candidate < r.Grid.Size() {
		r.skipMode(p.Board.PowerMode, runErr)
		_ = r.void(number, runErr) // the search goes on with the other modes
	} else if err := r.rigFault(p, made, runErr); err != nil {
		return made, r.void(number, err)
	} else if first := lostStarts(r.found.Runs); first >= 0 {
		return made, r.void(first, fmt.Errorf("set-ups that ran before no longer start, so the rig has changed; of the last, %s", made.Reason))
	}
	made = r.found.Runs[number]
	r.say("  " + r.found.Describe(made))
	return made, nil
}

// void takes the runs from the given one on away from their candidates, and returns why.
func (r *searcher) void(first int, why error) error {
	for number := first; number < len(r.found.Runs); number++ {
		r.found.Void(number, why.Error())
	}
	r.Save(r.host)
	return why
}

// skipMode takes out the candidates in a power mode that turned out to need a reboot.
func (r *searcher) skipMode(mode string, why error) {
	r.order = slices.DeleteFunc(r.order, func(id int) bool {
		p, err := r.Grid.Candidate(id)
		if err != nil || p.Board.PowerMode != mode {
			return false
		}
		r.File.Search.Skip(id, why.Error())
		return true
	})
}

// checkObjective refuses an objective that has no sensor behind it, before any load.
func (r *searcher) checkObjective(m manifest.Manifest) error {
	m.Test = r.Plan.Test
	if err := analysis.CheckSensors(&m); err != nil {
		return err
	}
	m.Test.Criteria = []manifest.Criterion{{Group: r.Grid.Group, Metric: r.Grid.Metric}}
	if err := analysis.CheckSensors(&m); err != nil {
		return fmt.Errorf("the search's objective cannot be measured, just as %w", err)
	}
	return nil
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// makeFolder makes dir and its missing parents. Under sudo they go to the user, as a run's folder does.
func makeFolder(dir string, private bool, user *child.User) error {
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := makeFolder(filepath.Dir(dir), false, user); err != nil {
		return err
	}
	if err := os.Mkdir(dir, fileio.FolderMode(private)); err != nil {
		return err
	}
	if user.IsOther() {
		_ = os.Lchown(dir, user.UID, user.GID) // FAT has no owners
	}
	fileio.SyncDir(filepath.Dir(dir))
	return nil
}
