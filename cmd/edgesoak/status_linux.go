package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"edgesoak/internal/analysis"
	"edgesoak/internal/ops/dashboard"
	"edgesoak/internal/run/headless"
)

func init() { verbs = append(verbs, statusVerb) }

func statusVerb(flags *globals) *cobra.Command {
	var asJSON, watch bool
	var criteriaOf string
	command := &cobra.Command{
		Use:   "status",
		Short: "Show how the run on this board is going",
		Long: "Show the group, progress, time left, latest figures and disk of the run on this\n" +
			"board. With none in progress, show how the last one since boot ended.",
		Args: takes(0, 0, "no arguments"),
		RunE: func(*cobra.Command, []string) error {
			if criteriaOf != "" {
				return printCriteria(criteriaOf)
			}
			show := statusPrinter(asJSON, watch)
			for {
				status, err := headless.Query(flags.sysroot)
				if err != nil {
					return setupFailed(err)
				}
				if err := show(status); err != nil {
					return setupFailed(err)
				}
				if !watch || !status.Running {
					return nil
				}
				time.Sleep(time.Second)
			}
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON, one line for each status")
	command.Flags().BoolVar(&watch, "watch", false, "show trends and each criterion's figure too, every second until the run ends")
	command.Flags().StringVar(&criteriaOf, dashboard.CriteriaFlag, "", "for --watch: print the criteria so far of the run in `DIR`")
	_ = command.Flags().MarkHidden(dashboard.CriteriaFlag) // it was just added
	return command
}

func printCriteria(dir string) error {
	criteria, err := analysis.CriteriaSoFar(dir)
	if err != nil {
		return badInput(err)
	}
	return json.NewEncoder(os.Stdout).Encode(criteria)
}

func statusPrinter(asJSON, watch bool) func(headless.Status) error {
	if asJSON {
		return func(status headless.Status) error { return json.NewEncoder(os.Stdout).Encode(status) }
	}
	live := watch && redraws(os.Stdout)
	between := ""
	var folder dashboard.Reader
	return func(status headless.Status) error {
		text := status.Text()
		if watch && status.Running {
			text = dashboard.Screen(status, folder.SoFar(status), time.Now())
		}
		if !live {
			_, err := fmt.Print(between, text)
			between = "\n"
			return err
		}
		// Long lines are cut and not wrapped, so that moving up by their number is right.
		const noWrap, wrap = "\x1b[?7l", "\x1b[?7h"
		_, err := fmt.Print(between, noWrap, text, wrap)
		between = fmt.Sprintf("\r\x1b[%dA\x1b[J", strings.Count(text, "\n"))
		return err
	}
}
