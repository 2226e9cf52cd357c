package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/plan"
	"edgesoak/internal/report"
	"edgesoak/internal/run"
	"edgesoak/internal/run/headless"
	"edgesoak/internal/run/knobs"
	"edgesoak/internal/run/live"
	"edgesoak/internal/run/reset"
	"edgesoak/internal/run/series"
	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/container"
)

func init() { verbs = append(verbs, resumeVerb) }

// resumer is one call of resume.
type resumer struct {
	dir, sysroot   string
	noLoad, detach bool
	// dirTyped makes a folder that is missing an error.
	dirTyped bool
	// givenUp says that nothing will go on with a repeat or a search, so it has ended.
	givenUp bool
}

func resumeVerb(global *globals) *cobra.Command {
	var r resumer
	command := &cobra.Command{
		Use:   "resume [DIR]",
		Short: "After a reset or a kill: restore the board, explain the cut run, and go on",
		Long: "Resume restores any board setting that a dead run left. Beside each run in DIR (default runs) that\n" +
			"was cut off it notes why, from what the board remembers of its last reset, and prints that folder.\n" +
			"Then it goes on with an unfinished repeat or search, and exits as that does; with none it exits 0.\n" +
			"A cut run is never continued. Use sudo, and do it before the next reboot erases the evidence.",
		Args: takes(0, 1, "one DIR of runs"),
		RunE: func(command *cobra.Command, args []string) error {
			r.dir, r.sysroot = "runs", global.sysroot
			if len(args) > 0 {
				r.dir, r.dirTyped = args[0], true
			}
			return r.resume(command.Context())
		},
	}
	addDetachFlag(command, &r.detach)
	command.Flags().BoolVar(&r.noLoad, "no-load", false, "only restore and explain; leave a repeat or a search for later")
	return command
}

func (r resumer) resume(ctx context.Context) error {
	unfinished, _ := series.Unfinished(r.dir, r.sysroot) // asked again once the board is ours
	if len(unfinished) == 0 || r.noLoad {
		return r.onlyTidy(ctx)
	}
	if r.detach && !headless.Detached() {
		return detach()
	}
	return withSession(ctx, unfinished[0].Plan, run.Options{Sysroot: r.sysroot}, r.goOn)
}

func (r resumer) onlyTidy(ctx context.Context) error {
	_, claim, err := headless.Begin(ctx, headless.Options{Sysroot: r.sysroot, OwnerUID: os.Geteuid(), NoRun: true})
	if err != nil {
		return setupFailed(err)
	}
	claim.Running()
	say := func(message string) { fmt.Fprintln(os.Stderr, usertext.SafeLines(message)) }
	restored, explained, err := r.tidy(say)
	claim.End("", nil)
	unfinished, stuck := series.Unfinished(r.dir, r.sysroot)
	if r.givenUp {
		unfinished = nil
	}
	tellOfEnds(explained, unfinished, say)
	info, statErr := os.Stat(r.dir)
	isFolder := statErr == nil && info.IsDir()
	if isFolder && !r.noLoad {
		err = errors.Join(err, stuck)
	}
	switch {
	case err != nil:
		return setupFailed(err)
	case restored || len(explained) > 0:
	case !isFolder && r.dirTyped:
		return badInput(fmt.Errorf("%s is not a folder; name the one that --out named", r.dir))
	default:
		say("Nothing to do: no board setting needs restoring, and no run in " + r.dir + " is newly cut off.")
	}
	return nil
}

// goOn ends as the last series does, unless an earlier one went badly.
func (r resumer) goOn(ctx context.Context, s *session) (outcome series.Outcome) {
	_, explained, err := r.tidy(s.console.say)
	unfinished, stuck := series.Unfinished(r.dir, r.sysroot)
	if err = errors.Join(err, stuck); err != nil {
		s.console.say(err.Error()) // if the board is still changed, the first run fails on that
	}
	tellOfEnds(slices.DeleteFunc(explained, func(cut reset.Cut) bool { return isPartOf(cut, unfinished) }), nil, s.console.say)
	outcome = series.Outcome{Complete: true}
	for _, one := range unfinished {
		if ctx.Err() != nil {
			break
		}
		if s.options.User, err = child.LookupUser(one.Plan.User); err != nil {
			return series.Outcome{SetupFailed: true, Err: err}
		}
		s.console.say("going on with " + one.Describe())
		if next := s.runSeries(ctx, one); outcome.Err == nil && verdictExit(string(outcome.Verdict)) == nil {
			outcome = next
		}
	}
	return outcome
}

func isPartOf(cut reset.Cut, all []*series.Series) bool {
	return slices.ContainsFunc(all, func(s *series.Series) bool { return s.Holds(cut.Dir) })
}

// tellOfEnds does for each plan's textfile and on_end what the run's own process could not.
// A series that is left for later calls on_end itself, when it ends.
func tellOfEnds(cuts []reset.Cut, later []*series.Series, say func(string)) {
	for _, cut := range cuts {
		if err := tellOfEnd(cut, isPartOf(cut, later)); err != nil {
			say(err.Error())
		}
	}
}

func tellOfEnd(cut reset.Cut, goesOnLater bool) error {
	if cut.Manifest.PlanPath == "" {
		return nil
	}
	p, err := plan.LoadForRecord(cut.Manifest.PlanPath, plan.Options{Site: cut.Manifest.SitePath})
	if err != nil {
		return fmt.Errorf("live.on_end and live.textfile are not told of the end, since the plan no longer loads: %w", err)
	}
	user, err := child.LookupUser(p.User)
	if err != nil {
		return fmt.Errorf("live.on_end is not run: %w", err)
	}
	ending := live.Ending{Verdict: string(summary.Inconclusive), Folder: cut.Dir, ExitCode: exitInconclusive}
	if result, _, err := report.Summarize(cut.Dir); err == nil && result.Verdict == summary.Rejected {
		ending.Verdict, ending.ExitCode = string(summary.Rejected), exitRejected
	}
	if goesOnLater {
		return live.EndTextfile(p.Live, ending)
	}
	return errors.Join(live.EndTextfile(p.Live, ending), live.OnEnd(p.Live, user, ending))
}

// tidy restores the board, ends the containers that were left, and explains the cut runs.
func (r resumer) tidy(say func(string)) (restored bool, explained []reset.Cut, err error) {
	restored, restoreErr := knobs.Restore(r.sysroot, say)
	if restored && restoreErr == nil {
		say("restored the board's settings, which a run had left changed")
	}
	ended, containerErr := container.EndAbandoned(context.Background())
	for _, id := range ended {
		say("ended the container " + id + ", which a run had left running")
	}
	restored, restoreErr = restored || len(ended) > 0, errors.Join(restoreErr, containerErr)
	cuts, err := reset.Explain(r.dir, r.sysroot)
	for _, cut := range cuts {
		name := filepath.Base(cut.Dir)
		if cut.Note == nil {
			say(name + " has no end, but is from another host or --sysroot; run resume there")
			continue
		}
		explained = append(explained, cut)
		result, reportErr := report.Read(cut.Dir, "html")
		if reportErr == nil {
			say(fmt.Sprintf("%s is %s: %s", name, cmp.Or(result.Verdict, "cut off"), result.VerdictNote))
			reportErr = result.Save()
		}
		if reportErr != nil {
			say(fmt.Sprintf("%v; 'edgesoak report' can still make the report", reportErr))
		}
		fmt.Println(cut.Dir)
	}
	return restored, explained, errors.Join(restoreErr, err)
}

// bootFlag is what the systemd unit adds to run or search.
const bootFlag = "resume-after-reset"

// resumeAfterReset gives a verb that flag. The unit runs one command line at
// each boot until it has ended once, and only the first time is a new start.
func resumeAfterReset(command *cobra.Command, global *globals) {
	atBoot := command.Flags().Bool(bootFlag, false, "for the systemd unit: resume if this arming has started before")
	_ = command.Flags().MarkHidden(bootFlag) // it was just added
	start := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if !*atBoot {
			return start(command, args)
		}
		earlier, err := headless.CountStart(global.sysroot)
		if err != nil {
			return setupFailed(err)
		}
		if earlier == 0 {
			return start(command, args)
		}
		r := resumer{dir: command.Flag("out").Value.String(), sysroot: global.sysroot}
		if earlier > headless.MaxResumes {
			r.noLoad, r.givenUp = true, true
			fmt.Fprintf(os.Stderr, "The board has gone down %d times, so no more load is sent. 'edgesoak resume %s' goes on by hand.\n",
				earlier, usertext.SafeLine(r.dir))
		}
		return r.resume(command.Context())
	}
}
