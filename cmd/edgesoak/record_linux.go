package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"edgesoak/internal/plan"
	"edgesoak/internal/run"
	"edgesoak/internal/run/headless"
	"edgesoak/internal/run/series"
)

func init() { verbs = append(verbs, recordVerb) }

type recordFlags struct {
	out, site          string
	duration, interval time.Duration
	detach             bool
}

func recordVerb(global *globals) *cobra.Command {
	var flags recordFlags
	command := &cobra.Command{
		Use:   "record [PLAN] [-- COMMAND [ARG...]]",
		Short: "Record power, heat, clocks and memory, with no load of edgesoak's own",
		Long: "Record writes a run folder of telemetry alone, until --duration has passed, COMMAND has ended,\n" +
			"or it is stopped. A PLAN adds its meters, probes and limits; its servers and groups are not run.\n" +
			"COMMAND's memory and CPU are recorded too, and its output goes to stderr.",
		Example: "  edgesoak record --duration 10m\n  edgesoak record meters.toml -- ./camera-demo --fps 30",
		RunE: func(command *cobra.Command, args []string) error {
			var program []string
			if dash := command.ArgsLenAtDash(); dash >= 0 {
				args, program = args[:dash], args[dash:]
			}
			p, err := flags.loadPlan(args, command.Flags().Changed("interval"))
			if err != nil {
				return badInput(err)
			}
			if flags.detach && !headless.Detached() {
				return detach()
			}
			options := run.Options{Out: flags.out, Sysroot: global.sysroot}
			return withSession(command.Context(), p, options, func(ctx context.Context, s *session) series.Outcome {
				// With no load to send, one thread is enough, and a tick then wakes no others.
				// A read that blocks still hands the rest of the work to another thread.
				threads := runtime.GOMAXPROCS(1)
				dir, err := run.Telemetry(ctx, p, s.options, flags.duration, program)
				runtime.GOMAXPROCS(threads)
				return s.conclude(dir, err)
			})
		},
	}
	addOutFlag(command, &flags.out)
	addDetachFlag(command, &flags.detach)
	set := command.Flags()
	set.StringVar(&flags.site, "site", "", "take this device's meters, probes, limits and environment from `FILE`")
	set.Var((*durationFlag)(&flags.duration), "duration", "stop after `D`, such as 90s or 2h (default: when stopped)")
	set.Var((*durationFlag)(&flags.interval), "interval", "sample every `I` (default: the plan's, or 100ms)")
	return command
}

func (f recordFlags) loadPlan(args []string, ownInterval bool) (*plan.Plan, error) {
	const fastest, slowest = 10 * time.Millisecond, time.Minute
	switch {
	case len(args) > 1:
		return nil, errors.New("record takes one PLAN; put -- before a command")
	case f.duration < 0:
		return nil, fmt.Errorf("--duration is %v; it must be above 0", f.duration)
	case ownInterval && (f.interval < fastest || f.interval > slowest):
		return nil, fmt.Errorf("--interval is %v; it must be from %v to %v", f.interval, fastest, slowest)
	}
	path := ""
	if len(args) == 1 {
		path = args[0]
	}
	p, err := plan.LoadForRecord(path, plan.Options{Site: f.site})
	if err == nil && ownInterval {
		p.Interval = f.interval
	}
	return p, err
}
