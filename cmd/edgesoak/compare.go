package main

import (
	"os"

	"github.com/spf13/cobra"

	"edgesoak/internal/report/compare"
)

func init() { verbs = append(verbs, compareVerb) }

func compareVerb(*globals) *cobra.Command {
	command := &cobra.Command{
		Use:   "compare RUN RUN...",
		Short: "Set runs side by side, and tell a difference from noise",
		Long: "Holds every set-up among the runs against that of the first. Runs with equal test_id and\n" +
			"config_id are repeats, and their spread is the noise; 'run --repeat N' makes them.",
		Example: "  edgesoak compare orin/* rk3588/*\n  edgesoak compare q4/* q8/* --format html > comparison.html",
		Args:    takes(2, many, "two or more RUN folders"),
	}
	format := formatFlag(command, compare.Formats)
	command.RunE = func(_ *cobra.Command, dirs []string) error {
		comparison, err := compare.Folders(dirs)
		if err != nil {
			return badInput(err)
		}
		if err := comparison.Write(os.Stdout, format.name, screen()); err != nil {
			return setupFailed(err)
		}
		return nil
	}
	return command
}
