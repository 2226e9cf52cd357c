package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"

	"edgesoak/internal/format/human"
	"edgesoak/internal/ops/doctor"
	"edgesoak/internal/plan"
)

func init() { verbs = append(verbs, initVerb) }

func initVerb(flags *globals) *cobra.Command {
	kinds := doctor.PlanKinds()
	return &cobra.Command{
		Use:   "init [" + strings.Join(kinds, "|") + "]",
		Short: "Write a plan and starter prompts that fit this board",
		Long: "Write a commented plan.toml and the requests that it names to the current folder.\n" +
			"Its limits come from this board's own trip points, and it asks nothing that\n" +
			"cannot be measured here. Nothing is overwritten. The default is " + kinds[0] + ".\n" +
			"'init voice' also has the plan's own voice speak its clips. Run it again to make any that are missing.",
		Args:      takesChoice,
		ValidArgs: kinds,
		RunE: func(command *cobra.Command, args []string) error {
			kind := append(args, kinds[0])[0]
			done, err := doctor.Draft(flags.sysroot, kind, ".")
			for _, line := range done {
				fmt.Println(line)
			}
			if kind == doctor.KindVoice && (err == nil || errors.Is(err, doctor.ErrPlanExists)) {
				return makeClips(command.Context(), err)
			}
			switch planExists := errors.Is(err, doctor.ErrPlanExists); {
			case planExists && len(done) == 0:
				return badInput(err)
			case planExists:
				fmt.Fprintf(os.Stderr, "Your %s was kept. Next: run 'edgesoak doctor %[1]s'.\n", doctor.PlanFile)
			case err != nil:
				return setupFailed(err)
			default:
				fmt.Fprintf(os.Stderr, "Next: edit the lines marked CHANGE THIS, then run 'edgesoak doctor %s'.\n", doctor.PlanFile)
			}
			return nil
		},
	}
}

// makeClips follows the drafting of a voice plan. planExists is the error of a draft that found a plan there already.
func makeClips(ctx context.Context, planExists error) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	made, err := doctor.MakeClips(ctx, doctor.PlanFile)
	if made > 0 {
		fmt.Printf("made %s with the plan's voice\n", human.Count(made, "clip"))
	}
	switch _, isFault := errors.AsType[plan.Faults](err); {
	case errors.Is(err, doctor.ErrNoVoice) && planExists == nil:
		fmt.Fprintln(os.Stderr, "Next: edit the lines marked CHANGE THIS, then run 'edgesoak init voice' again to make the clips.")
	case isFault:
		return badInput(err)
	case err != nil:
		return setupFailed(fmt.Errorf("%w\nMend that in %s, then run 'edgesoak init voice' again to make the clips", err, doctor.PlanFile))
	case made == 0 && planExists != nil:
		return badInput(planExists)
	default:
		fmt.Fprintf(os.Stderr, "Next: edit any line marked CHANGE THIS, then run 'edgesoak doctor %s'.\n", doctor.PlanFile)
	}
	return nil
}
