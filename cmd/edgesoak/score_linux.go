package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/ops/trusted"
	"edgesoak/internal/record/rundirs"
	"edgesoak/internal/report"
)

func init() { verbs = append(verbs, scoreVerb) }

func scoreVerb(*globals) *cobra.Command {
	const usualAnswers, mostAnswers = 100, 100_000
	var o trusted.ScoreOptions
	command := &cobra.Command{
		Use:   "score RUN --model FILE.gguf [-- LLAMA_SERVER_FLAGS]",
		Short: "Have a trusted model score a run's answers",
		Long: "For a server that gives no probabilities, such as an NPU's. llama-server runs the trusted\n" +
			"model, which reads the run's answers and says how surprising each token is. The scores go\n" +
			"under the run's derived/ folder, and give the figure fidelity.surprise. Then it shows the\n" +
			"run's report, and exits as the verdict does. It can run on any Linux machine.",
		Example: "  edgesoak score runs/RUN_ID --model assistant-f16.gguf\n  edgesoak score runs/RUN_ID --model assistant-f16.gguf -- -ngl 99",
		Args: func(command *cobra.Command, args []string) error {
			if dash := command.ArgsLenAtDash(); dash >= 0 {
				args, o.Args = args[:dash], args[dash:]
			}
			return takes(1, 1, "one RUN folder")(command, args)
		},
		RunE: func(command *cobra.Command, args []string) error {
			runs := rundirs.Expand(args[0])
			switch {
			case o.Model == "":
				return badInput(errors.New("say which model you trust, with --model FILE.gguf"))
			case o.Answers < 1 || o.Answers > mostAnswers:
				return badInput(fmt.Errorf("--answers must be from 1 to %d", mostAnswers))
			case len(runs) != 1:
				return badInput(fmt.Errorf("%s holds %d runs; name one of them", args[0], len(runs)))
			}
			o.Run = runs[0]
			ctx, stop := untilSignalled(command.Context())
			defer stop()
			path, err := trusted.Score(ctx, o, command.ErrOrStderr())
			if err != nil {
				return trustedExit(ctx, err)
			}
			fmt.Fprintln(command.ErrOrStderr(), usertext.SafeLine("Wrote "+path+"."))
			return reportRun(o.Run, report.Options{}, "text", false)
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.Model, "model", "", "the trusted model, a GGUF `FILE`")
	flags.StringVar(&o.Binary, "binary", "", "the `PATH` of llama-server (default: the one on the PATH)")
	flags.StringVar(&o.Prompts, "prompts", "", "the run's prompt `FILE` where it stands beside its images (default: the run's own copy)")
	flags.IntVar(&o.Answers, "answers", usualAnswers, "score at most `N` answers of each group, from all over the run")
	flags.BoolVar(&o.IgnoreCounts, "ignore-counts", false, "go on although the run's server gave other token counts for the prompts")
	return command
}
