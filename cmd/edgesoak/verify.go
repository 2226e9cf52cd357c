package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/ops/verify"
	"edgesoak/internal/record/rundirs"
)

func init() { verbs = append(verbs, verifyVerb) }

func verifyVerb(*globals) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "verify RUN...",
		Short: "Check that a run's folder is whole",
		Long: "Check the seal, every frame and row, and that summary.json follows from them.\n\n" +
			"Exits 0 for a whole folder, whatever its verdict; 3 for an incomplete one (live,\n" +
			"cut off or half copied); and 2 for a damaged one.",
		Args: takes(1, many, "one or more RUN folders"),
		RunE: func(_ *cobra.Command, folders []string) error {
			code := exitOK
			for _, folder := range rundirs.Expand(folders...) {
				result, err := verify.Folder(folder)
				switch {
				case err != nil:
					fmt.Fprintln(os.Stderr, "edgesoak:", usertext.SafeLine(err.Error()))
				case asJSON:
					if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
						return setupFailed(err)
					}
				default:
					fmt.Printf("%s: %s\n%s", usertext.SafeLine(folder), result.Headline(), result.Details())
				}
				if err != nil || result.Condition == verify.Damaged {
					code = exitUsage
				} else if result.Condition == verify.Incomplete && code == exitOK {
					code = exitInconclusive
				}
			}
			return &exitError{code: code}
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON, one line for each run")
	return command
}
