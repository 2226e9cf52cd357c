package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"edgesoak/internal/ops/doctor"
)

func init() { verbs = append(verbs, initVerb) }

func initVerb(flags *globals) *cobra.Command {
	kinds := doctor.PlanKinds()
	return &cobra.Command{
		Use:   "init [" + strings.Join(kinds, "|") + "]",
		Short: "Write a plan and starter prompts that fit this board",
		Long: "Write a commented plan.toml and the requests that it names to the current folder.\n" +
			"Its limits come from this board's own trip points, and it asks nothing that\n" +
			"cannot be measured here. Nothing is overwritten. The default is " + kinds[0] + ".",
		Args:      takesChoice,
		ValidArgs: kinds,
		RunE: func(_ *cobra.Command, args []string) error {
			kind := append(args, kinds[0])[0]
			done, err := doctor.Draft(flags.sysroot, kind, ".")
			for _, line := range done {
				fmt.Println(line)
			}
			if errors.Is(err, doctor.ErrPlanExists) {
				return badInput(err)
			}
			if err != nil {
				return setupFailed(err)
			}
			fmt.Fprintf(os.Stderr, "Next: edit the lines marked CHANGE THIS, then run 'edgesoak doctor %s'.\n", doctor.PlanFile)
			return nil
		},
	}
}
