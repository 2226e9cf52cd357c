package main

import (
	"context"

	"github.com/spf13/cobra"

	"edgesoak/internal/ops/selftest"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/run"
	"edgesoak/internal/run/series"
	"edgesoak/internal/search"
	"edgesoak/internal/sim/demo"
)

func init() { verbs = append(verbs, demoVerb) }

func demoVerb(*globals) *cobra.Command {
	var out string
	command := &cobra.Command{
		Use:   "demo [llamacpp|ardana|search|selftest]",
		Short: "Run a whole test on a simulated board and server, in about a minute",
		Long: "Demo runs cold, warm, long, shared and sustained load against a simulated server, on a simulated\n" +
			"fanless board that heats up and throttles. 'demo ardana' sweeps a decision server past its limit.\n" +
			"'demo search' takes two minutes to find the threads and power mode that use the least energy.\n" +
			"'demo selftest' checks the simulated board's sensors and meters, and loads this machine's cores to do so.\n" +
			"It needs no model, server or hardware. Its figures say nothing about this machine.",
		ValidArgs: []string{plan.KindLlamaCpp, plan.KindArdana, demo.KindSearch, demo.KindSelftest},
		Args:      takesChoice,
		RunE: func(command *cobra.Command, args []string) error {
			kind := append(args, plan.KindLlamaCpp)[0]
			rig, err := demo.Start(kind)
			if err != nil {
				return setupFailed(err)
			}
			defer rig.Close()
			if kind == demo.KindSelftest {
				options := selftest.Options{Sysroot: rig.Sysroot, Plan: rig.Plan, Duration: selftest.UsualDuration, OpenI2C: rig.Bus.Open}
				return runSelftest(command.Context(), options, out, false)
			}
			options := run.Options{Out: out, Sysroot: rig.Sysroot, OpenI2C: rig.Bus.Open}
			return withSession(command.Context(), rig.Plan, options, func(ctx context.Context, s *session) series.Outcome {
				if rig.Search != nil {
					return s.runSeries(ctx, search.New(rig.Search, seriesfile.Source{Sysroot: rig.Sysroot}, out).Series)
				}
				return s.conclude(run.Test(ctx, rig.Plan, s.options))
			})
		},
	}
	addOutFlag(command, &out)
	return command
}
