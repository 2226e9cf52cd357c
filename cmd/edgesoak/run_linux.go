package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"edgesoak/internal/plan"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/run"
	"edgesoak/internal/run/headless"
	"edgesoak/internal/run/series"
)

func init() { verbs = append(verbs, runVerb) }

type runFlags struct {
	out, site, model string
	detach, trial    bool
	repeat           int
	inputTokens      []int
}

// addLengths reads a value of --input-tokens.
func (f *runFlags) addLengths(list string) error {
	for word := range strings.SplitSeq(list, ",") {
		tokens, err := strconv.Atoi(strings.TrimSpace(word))
		if err != nil {
			return errors.New("write whole numbers with commas between them, as in 128,512,2048")
		}
		f.inputTokens = append(f.inputTokens, tokens)
	}
	return nil
}

func runVerb(global *globals) *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use:   "run PLAN",
		Short: "Run a test and give its verdict",
		Long: "Run checks the plan, starts its servers, measures an idle baseline, sends each group's load,\n" +
			"seals the record and prints the result. The run's folder is the last line on stdout.\n" +
			"Ctrl-C ends it in order and reports what there is.\n\n" + exitCodeHelp,
		Example: "  edgesoak run --model assistant.gguf     a first result, with no plan to write\n" +
			"  edgesoak run plan.toml --trial          what the full run would take, in minutes\n" +
			"  edgesoak run plan.toml --detach         go on after logout",
		Args: takes(0, 1, "one PLAN"),
		RunE: func(command *cobra.Command, args []string) error {
			p, err := flags.loadPlan(args)
			if err != nil {
				return badInput(err)
			}
			if flags.detach && !headless.Detached() {
				return detach()
			}
			options := run.Options{Out: flags.out, Sysroot: global.sysroot, Trial: flags.trial}
			return withSession(command.Context(), p, options, func(ctx context.Context, s *session) series.Outcome {
				if flags.repeat == 1 {
					return s.conclude(run.Test(ctx, p, s.options))
				}
				source := seriesfile.Source{
					Plan: append(args, "")[0], Site: flags.site, Model: flags.model, InputTokens: flags.inputTokens, Sysroot: global.sysroot,
				}
				return s.runSeries(ctx, series.Repeat(p, source, flags.out, flags.repeat))
			})
		},
	}
	addOutFlag(command, &flags.out)
	addDetachFlag(command, &flags.detach)
	resumeAfterReset(command, global)
	set := command.Flags()
	set.StringVar(&flags.site, "site", "", "take this device's servers, meters, probes, limits and environment from `FILE`")
	set.Func("input-tokens", "with --model, measure made-up prompts of these `LENGTHS`, such as 128,512,2048", flags.addLengths)
	set.StringVar(&flags.model, "model", "",
		"run a short built-in plan on `MODEL`, a .gguf file for llama-server or a name in Ollama's store, in place of a PLAN")
	set.BoolVar(&flags.trial, "trial", false, "send two requests a group, and project the full run's time, disk and samples")
	set.IntVar(&flags.repeat, "repeat", 1, "make `N` runs with a cool-down between them, to learn their spread")
	return command
}

func addOutFlag(command *cobra.Command, out *string) {
	command.Flags().StringVar(out, "out", "runs", "make the run's folder in `DIR`")
}

func addDetachFlag(command *cobra.Command, detach *bool) {
	command.Flags().BoolVar(detach, "detach", false, "once the set-up has worked, go on in the background (see status and stop)")
}

func detach() error {
	code, err := headless.Detach(os.Stderr)
	return &exitError{code, err}
}

func (f runFlags) loadPlan(args []string) (*plan.Plan, error) {
	switch {
	case f.repeat < 1:
		return nil, fmt.Errorf("--repeat is %d; it must be 1 or more", f.repeat)
	case f.repeat > 1 && f.trial:
		return nil, errors.New("--trial has no figures to repeat; leave out one of --trial and --repeat")
	case f.model != "" && (len(args) > 0 || f.site != ""):
		return nil, errors.New("--model brings its own plan; leave out PLAN and --site, or name the model in the plan")
	case f.model != "":
		return plan.ForModel(f.model, f.inputTokens...)
	case len(f.inputTokens) > 0:
		return nil, errors.New("--input-tokens goes with --model; in a plan, give a group input_tokens = [128, 512, 2048]")
	case len(args) == 0:
		return nil, errors.New("run needs a PLAN ('edgesoak init' writes one), or --model FILE.gguf")
	case strings.EqualFold(filepath.Ext(args[0]), ".gguf"):
		return nil, fmt.Errorf("%s is a model, not a plan; put --model before it", args[0])
	}
	return plan.Load(args[0], plan.Options{Site: f.site})
}
