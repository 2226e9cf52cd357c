package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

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
	var out, site string
	var speed int
	command := &cobra.Command{
		Use:   "demo [llamacpp|ardana|voice|search|selftest|PLAN]",
		Short: "Run a whole test on a simulated board and server, in about a minute",
		Long: "Demo runs cold, warm, long, shared and sustained load against a simulated server, on a simulated\n" +
			"fanless board that heats up and throttles. 'demo ardana' sweeps a decision server past its limit.\n" +
			"'demo voice' times a voice assistant from the end of speech to its first sound.\n" +
			"'demo search' takes three minutes to find the set-up that uses the least energy and still answers well.\n" +
			"'demo selftest' checks the simulated board's sensors and meters, and loads this machine's cores to do so.\n" +
			"'demo PLAN' tries a plan of your own there, with time running faster. Its servers, meters and probes are\n" +
			"simulated. The commands of its product and its background tasks really run.\n" +
			"It needs no model, server or hardware. Its figures say nothing about this machine.",
		ValidArgs: []string{plan.KindLlamaCpp, plan.KindArdana, demo.KindVoice, demo.KindSearch, demo.KindSelftest},
		Args:      takes(0, 1, "one demo, or one PLAN"),
		RunE: func(command *cobra.Command, args []string) error {
			kind := append(args, plan.KindLlamaCpp)[0]
			_, missing := os.Stat(kind)
			if !slices.Contains(command.ValidArgs, kind) && (missing == nil || filepath.Ext(kind) != "") {
				return demoOwnPlan(command.Context(), kind, site, out, speed)
			}
			if err := takesChoice(command, args); err != nil {
				return badInput(fmt.Errorf("%w; or give it a PLAN", err))
			}
			if site != "" || speed != 0 {
				return badInput(errors.New("--site and --speed go with a PLAN of your own"))
			}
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
	command.Flags().StringVar(&site, "site", "", "with a PLAN, lay the site `FILE` over it")
	command.Flags().IntVar(&speed, "speed", 0, "with a PLAN, let time run `N` times faster (default: so that it takes a minute or a few)")
	return command
}

func demoOwnPlan(ctx context.Context, path, site, out string, speed int) error {
	if speed < 0 || speed > demo.MaxSpeed {
		return badInput(fmt.Errorf("--speed is %d; it must be from 1 to %d", speed, demo.MaxSpeed))
	}
	p, err := plan.Load(path, plan.Options{Site: site})
	if err != nil {
		return badInput(err)
	}
	rig, err := demo.Adopt(p, speed)
	if errors.As(err, new(demo.CannotSimulate)) {
		return badInput(err)
	} else if err != nil {
		return setupFailed(err)
	}
	defer rig.Close()
	options := run.Options{Out: out, Sysroot: rig.Sysroot, OpenI2C: rig.Bus.Open}
	return withSession(ctx, p, options, func(ctx context.Context, s *session) series.Outcome {
		s.console.say(rig.Introduction())
		return s.conclude(run.Test(rig.UntilFlat(ctx), p, s.options))
	})
}
