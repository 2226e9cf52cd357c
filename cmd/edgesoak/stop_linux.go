package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/run/headless"
)

func init() { verbs = append(verbs, stopVerb) }

func stopVerb(flags *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "End the run on this board in order",
		Long: "Cancel the open requests, stop the servers, and wait until the folder is sealed.\n" +
			"Prints the run's folder. The user who owns the run needs no sudo.",
		Args: takes(0, 0, "no arguments"),
		RunE: func(*cobra.Command, []string) error {
			found := false
			last, err := headless.Stop(flags.sysroot, func(status headless.Status) {
				found = true
				fmt.Fprintf(os.Stderr, "Stopping pid %d, and waiting for its folder to be sealed.\n", status.PID)
			})
			switch {
			case err != nil:
				return setupFailed(err)
			case !found:
				fmt.Fprint(os.Stderr, last.Text())
				return nil
			case !last.Ended:
				fmt.Fprintln(os.Stderr, "The run died before it was done; 'edgesoak report' reads what it recorded.")
			case last.Error != "":
				fmt.Fprintln(os.Stderr, "The run ended with:", usertext.SafeLine(last.Error))
			}
			if last.Folder != "" {
				fmt.Println(usertext.SafeLine(last.Folder))
			}
			return nil
		},
	}
}
