package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"edgesoak/internal/record/rundirs"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/report"
	"edgesoak/internal/report/batch"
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
			"gives its winner and its ranking.",
		Example: "  edgesoak report runs/RUN_ID --brief\n  edgesoak report runs/RUN_ID --format html > report.html\n" +
			"  edgesoak report rack --expect unit1,unit2,unit3",
		Args: takes(1, many, "a RUN folder, such as runs/RUN_ID, or several"),
	}
	format := formatFlag(command, report.Formats)
	brief := command.Flags().Bool("brief", false, "one screen or page: the verdict, the least margin, what was not judged, and the next step")
	expected := command.Flags().StringSlice("expect", nil, "in a batch, list each `HOST` that sent no run as missing; repeat it, or separate hosts by commas")
	command.RunE = func(_ *cobra.Command, args []string) error {
		if *brief && !slices.Contains([]string{"text", "md", "html"}, format.name) {
			return badInput(fmt.Errorf("--brief is for text, md and html, not %s", format.name))
		}
		if dirs := rundirs.ExpandToSearches(args...); len(dirs) == 1 && seriesfile.IsSearch(dirs[0]) && !command.Flags().Changed("expect") {
			return reportSearch(dirs[0], format.name, *brief)
		}
		if dirs := rundirs.Expand(args...); len(dirs) == 1 && !command.Flags().Changed("expect") {
			return reportRun(dirs[0], format.name, *brief)
		}
		return reportBatch(args, *expected, format.name, *brief)
	}
	return command
}

func reportRun(dir, format string, brief bool) error {
	run, err := report.Read(dir, format)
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

func reportSearch(dir, format string, brief bool) error {
	found, err := standings.Read(dir)
	if err != nil {
		return badInput(err)
	}
	result := found.Report()
	if err := result.Write(os.Stdout, format, brief, screen()); err != nil {
		return setupFailed(err)
	}
	return verdictExit(string(result.Verdict))
}

func reportBatch(paths, expected []string, format string, brief bool) error {
	units, err := batch.Read(paths, expected)
	if err != nil {
		return badInput(err)
	}
	if err := units.Write(os.Stdout, format, brief, screen()); err != nil {
		return setupFailed(err)
	}
	return verdictExit(string(units.Verdict))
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
