package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/ops/doctor"
	"edgesoak/internal/plan"
)

func init() { verbs = append(verbs, doctorVerb) }

func doctorVerb(flags *globals) *cobra.Command {
	var asJSON bool
	var capture, site string
	command := &cobra.Command{
		Use:   "doctor [PLAN]",
		Short: "Show what can be measured here, and check a plan",
		Long: "Show the board, each sensor with a live reading or the reason and the fix, and the\n" +
			"I2C buses and serial ports. With a plan, also check its servers, meters, probes and\n" +
			"criteria: a bad plan is exit 2, and a set-up that would not run is exit 4.\n" +
			"A plan of meters, probes and limits alone is checked for 'edgesoak record'.\n" +
			"It starts no server and changes no setting of any device.",
		Args: takes(0, 1, "one PLAN"),
		RunE: func(command *cobra.Command, args []string) (err error) {
			var p *plan.Plan
			if len(args) == 0 && site != "" {
				return badInput(fmt.Errorf("--site changes a plan, so name one: edgesoak doctor PLAN --site %s", site))
			}
			if len(args) > 0 {
				if p, err = doctor.LoadPlan(args[0], plan.Options{Site: site}); err != nil {
					return badInput(err)
				}
			}
			if capture != "" {
				files, err := doctor.Capture(flags.sysroot, capture)
				if err != nil {
					return badInput(err)
				}
				// Last, or the report would push it off the screen.
				defer fmt.Fprintf(os.Stderr, "Copied %d of the board's files to %s. Read them with: edgesoak doctor --sysroot %[2]s\n",
					files, usertext.SafeLine(capture))
			}
			report, err := doctor.Examine(command.Context(), flags.sysroot, p)
			if err == nil {
				err = printDoctorReport(report, asJSON)
			}
			if err != nil {
				return setupFailed(err)
			}
			if failures := report.Failures(); failures > 0 {
				return setupFailed(fmt.Errorf("%s would not run here: %d of its checks failed", args[0], failures))
			}
			return nil
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	command.Flags().StringVar(&capture, "capture", "",
		"also copy the board's files that edgesoak reads, without serial numbers, to a new `DIR`")
	command.Flags().StringVar(&site, "site", "", "check the plan with this device's settings from `FILE`")
	return command
}

func printDoctorReport(report *doctor.Report, asJSON bool) error {
	if !asJSON {
		_, err := fmt.Print(report.Text())
		return err
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}
