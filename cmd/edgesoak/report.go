package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"edgesoak/internal/record/rundirs"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/report"
	"edgesoak/internal/report/batch"
	"edgesoak/internal/report/compare"
	"edgesoak/internal/search/standings"
)

func init() { verbs = append(verbs, reportVerb) }

func reportVerb(*globals) *cobra.Command {
	command := &cobra.Command{
		Use:   "report RUN...",
		Short: "Give a run's figures and verdict, or those of a batch of units",
		Long: "Reads a run's folder, finished or not, and writes the report to stdout. It never changes\n" +
			"the folder, and exits as the verdict does. Several runs, or a folder of them, make a batch:\n" +
			"a row for each, the unit that is unlike the rest, and the worst exit code. A search's folder\n" +
			"gives its winner and its ranking.\n\n" +
			"With --golden it is the test at the end of a production line. A unit is also rejected if it is\n" +
			"worse than the golden runs, and is not tested if it ran another plan or set-up.",
		Example: "  edgesoak report runs/RUN_ID --brief\n  edgesoak report runs/RUN_ID --format html > report.html\n" +
			"  edgesoak report rack --expect unit1,unit2,unit3\n  edgesoak report line/SN1042 --golden golden",
		Args: takes(1, many, "a RUN folder, such as runs/RUN_ID, or several"),
	}
	format := formatFlag(command, report.Formats)
	brief := command.Flags().Bool("brief", false, "one screen or page: the verdict, the least margin, what was not judged, and the next step")
	reading := noTextFlag(command)
	units := batch.Options{Within: batch.UsualWithin}
	set := command.Flags()
	set.StringSliceVar(&units.Expected, "expect", nil, "in a batch, each `HOST` must have been tested; repeat it, or separate hosts by commas")
	set.StringArrayVar(&units.Golden, "golden", nil, "reject a unit that is worse than these `RUNS` of good units; may be repeated")
	set.Func("within", "with --golden, allow a figure to be worse by `PERCENT` (default 10%)", func(text string) (err error) {
		units.Within, err = compare.ParseTolerance(text)
		return err
	})
	command.RunE = func(_ *cobra.Command, args []string) error {
		if *brief && !slices.Contains([]string{"text", "md", "html"}, format.name) {
			return badInput(fmt.Errorf("--brief is for text, md and html, not %s", format.name))
		}
		units.Reading = *reading
		if set.Changed("within") && !set.Changed("golden") {
			return badInput(errors.New("--within says how much worse than the golden runs a unit may be; name those with --golden"))
		}
		if set.Changed("expect") || set.Changed("golden") {
			return reportBatch(args, units, format.name, *brief)
		}
		if dirs := rundirs.ExpandToSearches(args...); len(dirs) == 1 && seriesfile.IsSearch(dirs[0]) {
			return reportSearch(dirs[0], *reading, format.name, *brief)
		}
		if dirs := rundirs.Expand(args...); len(dirs) == 1 {
			return reportRun(dirs[0], *reading, format.name, *brief)
		}
		return reportBatch(args, units, format.name, *brief)
	}
	return command
}

func reportRun(dir string, reading report.Options, format string, brief bool) error {
	run, err := reading.Read(dir, format)
	if err != nil {
		return badInput(err)
	}
	if brief {
		err = run.Brief().Write(os.Stdout, format, screen())
	} else {
		err = run.Write(os.Stdout, format, screen())
	}
	if err != nil {
		return setupFailed(err)
	}
	return resultExit(run.Summary)
}

func reportSearch(dir string, reading report.Options, format string, brief bool) error {
	found, err := standings.Read(dir, reading)
	if err != nil {
		return badInput(err)
	}
	result := found.Report()
	if err := result.Write(os.Stdout, format, brief, screen()); err != nil {
		return setupFailed(err)
	}
	return verdictExit(string(result.Verdict))
}

func reportBatch(paths []string, options batch.Options, format string, brief bool) error {
	units, err := batch.Read(paths, options)
	if err != nil {
		return badInput(err)
	}
	if err := units.Write(os.Stdout, format, brief, screen()); err != nil {
		return setupFailed(err)
	}
	return verdictExit(string(units.Verdict))
}

// noTextFlag adds --no-text to a command that reports on runs.
func noTextFlag(command *cobra.Command) *report.Options {
	options := new(report.Options)
	command.Flags().BoolVar(&options.NoText, "no-text", false,
		"leave out prompts, answers and every message that may quote them, as for a customer")
	return options
}

// formatChoice is the value of a --format flag.
type formatChoice struct {
	name  string
	names []string
}

func formatFlag(command *cobra.Command, names []string) *formatChoice {
	choice := &formatChoice{names[0], names}
	command.Flags().Var(choice, "format", "write `FORMAT`: "+strings.Join(names, ", "))
	_ = command.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return choice
}

func (c *formatChoice) String() string { return c.name }

func (c *formatChoice) Type() string { return "string" }

func (c *formatChoice) Set(name string) error {
	if c.name = strings.ToLower(name); !slices.Contains(c.names, c.name) {
		return fmt.Errorf("choose from %s", strings.Join(c.names, ", "))
	}
	return nil
}
