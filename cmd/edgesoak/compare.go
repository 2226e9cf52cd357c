package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/rundirs"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/report"
	"edgesoak/internal/report/compare"
)

func init() { verbs = append(verbs, compareVerb) }

type compareFlags struct {
	format    *formatChoice
	rank      *compare.Subject
	tolerance *float64
	metrics   []compare.Subject
	reading   *report.Options
}

func compareVerb(*globals) *cobra.Command {
	command := &cobra.Command{
		Use:   "compare RUN RUN...",
		Short: "Say which set-up leads, or whether a new one has regressed",
		Long: "Says which set-up among the runs leads, and ranks more than two. A folder of runs stands for those in it.\n" +
			"Runs with equal test_id and config_id are repeats, and their spread is the noise; 'run --repeat N'\n" +
			"makes them. It exits 0 whatever it finds, except with --gate.\n\n" +
			"With --gate, the two arguments are the baseline and the new side. It exits 0 if the figures are shown\n" +
			"to be within the tolerance, 1 if one is worse or the new side is rejected, and 3 if the runs cannot tell.\n" +
			"It looks at medians, tails, classes, attainment, memory, energy and answers.",
		Example: "  edgesoak compare orin rk3588\n  edgesoak compare q4 q8 f16 --rank B:power.j_per_token\n" +
			"  edgesoak compare baseline new --gate 10% --format junit > gate.xml",
		Args: takes(1, many, "two or more RUN folders, or a folder of them"),
	}
	flags := compareFlags{format: formatFlag(command, append(slices.Clone(compare.Formats), "junit")), reading: noTextFlag(command)}
	set := command.Flags()
	set.Func("rank", "give a row for each set-up, best first by `GROUP:METRIC`", func(text string) error {
		subject, err := compare.ParseSubject(text)
		flags.rank = &subject
		return err
	})
	set.Func("gate", "fail if a figure is worse than the baseline's by more than `PERCENT`, such as 10%", func(text string) error {
		tolerance, err := compare.ParseTolerance(text)
		flags.tolerance = &tolerance
		return err
	})
	set.Func("metric", "gate on `GROUP:METRIC` in place of the usual figures of speed and cost; may be repeated", func(text string) error {
		subject, err := compare.ParseSubject(text)
		flags.metrics = append(flags.metrics, subject)
		return err
	})
	command.RunE = func(_ *cobra.Command, paths []string) error {
		if flags.tolerance != nil {
			return flags.gate(paths)
		}
		for _, dir := range rundirs.ExpandToSearches(paths...) {
			if seriesfile.IsSearch(dir) {
				warning := fmt.Sprintf("warning: %s is a search, whose short runs compare badly; 'edgesoak report' ranks its candidates", dir)
				fmt.Fprintln(os.Stderr, usertext.SafeLine(warning))
			}
		}
		return flags.compare(paths)
	}
	return command
}

func (f *compareFlags) compare(paths []string) error {
	switch dirs := rundirs.Expand(paths...); {
	case len(f.metrics) > 0:
		return badInput(errors.New("--metric names a figure for --gate; to order set-ups by one, use --rank"))
	case f.format.name == "junit":
		return badInput(errors.New("--format junit needs --gate, since only a gate passes or fails"))
	case len(dirs) == 1 && rundirs.IsRun(dirs[0]):
		return badInput(fmt.Errorf("compare needs two or more RUN folders, and %s is only one", dirs[0]))
	}
	comparison, err := compare.Folders(paths, compare.Options{Rank: f.rank, Reading: *f.reading})
	if err != nil {
		return badInput(err)
	}
	if err := comparison.Write(os.Stdout, f.format.name, screen()); err != nil {
		return setupFailed(err)
	}
	return nil
}

func (f *compareFlags) gate(paths []string) error {
	switch {
	case f.rank != nil:
		return badInput(errors.New("--gate and --rank do not go together; name the gate's figures with --metric"))
	case len(paths) != 2:
		return badInput(fmt.Errorf("--gate takes two arguments, BASELINE and NEW, and got %d; "+
			"name the folder that holds each side's runs, without /*", len(paths)))
	}
	gate, err := compare.GateFolders(paths[0], paths[1], compare.GateOptions{Tolerance: *f.tolerance, Metrics: f.metrics, Reading: *f.reading})
	if err != nil {
		return badInput(err)
	}
	if err := gate.Write(os.Stdout, f.format.name, screen()); err != nil {
		return setupFailed(err)
	}
	verdicts := map[summary.Result]summary.Verdict{summary.Fail: summary.Rejected, summary.Undecided: summary.Inconclusive}
	return verdictExit(string(verdicts[gate.Result]))
}
