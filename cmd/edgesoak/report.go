package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"edgesoak/internal/report"
)

func init() { verbs = append(verbs, reportVerb) }

func reportVerb(*globals) *cobra.Command {
	command := &cobra.Command{
		Use:   "report RUN",
		Short: "Work out a run's figures and verdict from its files",
		Long: "Reads a run's folder, finished or not, and writes the report to stdout. It never changes\n" +
			"the folder, and exits as the verdict does.",
		Example: "  edgesoak report runs/RUN_ID\n  edgesoak report runs/RUN_ID --format html > report.html",
		Args:    takes(1, 1, "one RUN folder, such as runs/RUN_ID"),
	}
	format := formatFlag(command, report.Formats)
	command.RunE = func(_ *cobra.Command, args []string) error {
		run, err := report.Read(args[0], format.name)
		if err != nil {
			return badInput(err)
		}
		if err := run.Write(os.Stdout, format.name, screen()); err != nil {
			return setupFailed(err)
		}
		return resultExit(run.Summary)
	}
	return command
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
