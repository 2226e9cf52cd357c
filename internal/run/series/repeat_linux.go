package series

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/sys/fileio"
)

// Repeat is a series of count runs of one plan, side by side in out.
func Repeat(p *plan.Plan, source seriesfile.Source, out string, count int) *Series {
	s := New(seriesfile.KindRepeat, p, source)
	s.File.Repeats, s.Path = count, seriesfile.RepeatPath(out, s.File.ID)
	return s
}

// RunRepeats makes the runs that are left of a repeat. The caller holds the board.
// It ends as the worst of its runs does. One that is stopped early is unfinished,
// however well its runs went.
func (s *Series) RunRepeats(ctx context.Context, host Host) Outcome {
	s.Begin(ctx, host)
	// The file is only there for a resume: the runs stand for themselves.
	defer func() {
		_ = os.Remove(s.Path) // there is none if the first run made no folder
		fileio.SyncDir(s.Dir())
	}()
	var worst, last Outcome
	finished, count := 0, s.File.Repeats
	add := func(outcome Outcome) {
		if last = outcome; worst.Folder == "" || outcome.severity() > worst.severity() {
			worst = outcome
		}
		if outcome.Complete {
			finished++
		}
	}
	for _, earlier := range s.File.Runs {
		add(readOutcome(filepath.Join(s.Dir(), earlier.ID)))
	}

	var lastRun time.Duration
	for made := len(s.File.Runs); made < count && ctx.Err() == nil; made++ {
		if made > 0 {
			if s.Rest(ctx, host, last.Folder, lastRun); ctx.Err() != nil {
				break
			}
		}
		host.Say(fmt.Sprintf("run %d of %d", made+1, count))
		began := time.Now()
		add(host.Conclude(s.Test(ctx, host, s.Plan, seriesfile.Run{})))
		if lastRun = time.Since(began); last.SetupFailed {
			return worst
		}
		if last.Folder == "" { // it was removed, and the earlier runs may have gone with it
			return last
		}
	}
	if worst.Verdict != "" && worst.severity() > last.severity() { // the report on the screen is the last run's
		host.Say(fmt.Sprintf("The worst run was %s, and the repeat ends as that did: %s", worst.Verdict, worst.Folder))
	}
	if ctx.Err() != nil && finished < count {
		host.Say(fmt.Sprintf("stopped after %d of %d runs", finished, count))
		if worst.severity() == 0 {
			worst = Outcome{Folder: last.Folder, Verdict: summary.Inconclusive}
		}
	}
	return worst
}

// readOutcome gives the outcome of a run that an earlier process made.
func readOutcome(dir string) Outcome {
	result, err := analysis.Analyze(dir)
	if err != nil {
		return Outcome{Folder: dir, Err: err}
	}
	return Outcome{Folder: dir, Verdict: result.Verdict, Complete: result.Complete}
}
