package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"edgesoak/internal/format/human"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/ops/trusted"
)

func init() { verbs = append(verbs, referenceVerb) }

func referenceVerb(*globals) *cobra.Command {
	var o trusted.Options
	command := &cobra.Command{
		Use:   "reference PLAN",
		Short: "Record a trusted model's answers, for fidelity groups to be held against",
		Long: "Starts the plan's server with a model that you trust, such as the f16 file of the one that\n" +
			"you ship. It answers the prompts, and its 20 likeliest tokens at each position go into the\n" +
			"plan's reference file. Then it measures the floor, which is how far that model is from its own\n" +
			"answers after harmless changes, and suggests limits. It can run on any Linux machine.",
		Example: "  edgesoak reference plan.toml --model assistant-f16.gguf\n  edgesoak reference plan.toml --site workstation.toml",
		Args:    takes(1, 1, "one PLAN"),
		RunE: func(command *cobra.Command, args []string) error {
			if o.Plan = args[0]; o.Model == "" && o.Site == "" {
				return badInput(errors.New("say which model you trust, with --model FILE.gguf or --site FILE"))
			}
			ctx, stop := untilSignalled(command.Context())
			defer stop()
			made, err := trusted.Make(ctx, o, command.ErrOrStderr())
			if err != nil {
				return trustedExit(ctx, err)
			}
			printReference(command.OutOrStdout(), made)
			return nil
		},
	}
	command.Flags().StringVar(&o.Model, "model", "",
		"the trusted model: a GGUF `FILE`, or one of Ollama's names if the plan's server is Ollama")
	command.Flags().StringVar(&o.Site, "site", "", "start or reach the server as `FILE` says")
	return command
}

// untilSignalled ends its context on a signal, so that a server which the verb started is stopped.
func untilSignalled(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}

// trustedExit ends a verb that runs a trusted model.
func trustedExit(ctx context.Context, err error) error {
	if _, isInput := errors.AsType[trusted.InputError](err); isInput {
		return badInput(err)
	}
	if ctx.Err() != nil {
		return &exitError{exitInconclusive, errors.New("stopped; nothing was written")}
	}
	return setupFailed(err)
}

func printReference(out io.Writer, made *trusted.Made) {
	var text strings.Builder
	floor, group := made.Floor, made.Group
	fmt.Fprintf(&text, "Wrote %s: %s, %s, %s.\n", made.Path,
		human.Count(made.Answers, "answer"), human.Count(made.Positions, "position"), human.Bytes(float64(made.Bytes)))
	fmt.Fprintf(&text, "The floor: the same top token at %s of the positions, and a KL divergence of %s.\n",
		human.Percent(floor.SameTopToken), human.Short(floor.KL))
	text.WriteString("\nA healthy device with this model, or an 8-bit copy of it, should meet these limits.\n" +
		"A 4-bit copy loses more: measure it on a unit that you trust, and set the limits from that.\n")
	if group == "" {
		group = "F"
		text.WriteString("\n[[group]]\nname = \"F\"\nrequest = \"fidelity\"\n")
	}
	sameTop, kl := floor.SuggestedLimits()
	const criterion = "\n[[criterion]]\ngroup = %q\nmetric = %q\n%s = %s\n"
	fmt.Fprintf(&text, criterion, group, "fidelity.same_top_token", "min", human.Exact(sameTop))
	fmt.Fprintf(&text, criterion, group, "fidelity.kl", "max", human.Exact(kl))
	fmt.Fprint(out, usertext.SafeLines(text.String()))
}
