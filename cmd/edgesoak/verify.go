package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/ops/verify"
	"edgesoak/internal/record/rundirs"
	"edgesoak/internal/record/seriesfile"
)

func init() { verbs = append(verbs, verifyVerb) }

func verifyVerb(*globals) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "verify RUN...",
		Short: "Check that the folder of a run or a search is whole",
		Long: "Check the seal, every frame and row, and that summary.json follows from them.\n\n" +
			"Exits 0 for a whole folder, whatever its verdict; 3 for an incomplete one (live,\n" +
			"cut off or half copied); and 2 for a damaged one.",
		Args: takes(1, many, "one or more RUN folders"),
		RunE: func(_ *cobra.Command, folders []string) error {
			code := exitOK
			for _, folder := range rundirs.ExpandToSearches(folders...) {
				condition, err := verifyOne(folder, asJSON)
				if err != nil {
					return setupFailed(err)
				}
				if condition == verify.Damaged {
					code = exitUsage
				} else if condition == verify.Incomplete && code == exitOK {
					code = exitInconclusive
				}
			}
			return &exitError{code: code}
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON, one line for each run")
	return command
}

// verifyOne checks a run or a search, and prints what it found. Its error is that of printing.
func verifyOne(folder string, asJSON bool) (verify.Condition, error) {
	show := func(result any, text string) error {
		if asJSON {
			return json.NewEncoder(os.Stdout).Encode(result)
		}
		fmt.Printf("%s: %s", usertext.SafeLine(folder), text)
		return nil
	}
	if seriesfile.IsSearch(folder) {
		result := verify.Search(folder)
		return result.Condition, show(result, result.Text())
	}
	result, err := verify.Folder(folder)
	if err != nil {
		fmt.Fprintln(os.Stderr, "edgesoak:", usertext.SafeLine(err.Error()))
		return verify.Damaged, nil
	}
	return result.Condition, show(result, result.Headline()+"\n"+result.Details())
}
