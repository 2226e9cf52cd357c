package main

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"edgesoak/internal/plan"
	"edgesoak/internal/report/goodput"
)

func init() { verbs = append(verbs, goodputVerb) }

func goodputVerb(*globals) *cobra.Command {
	command := &cobra.Command{
		Use:   "goodput FILE",
		Short: "Give the goodput of a run, or of a trace from elsewhere",
		Long: "FILE is a run's folder, a worksheet as JSON or CSV (id, ttftMs, maxGapMs, tokens, success), or\n" +
			"vLLM's detailed result. A request that succeeded and met every bound earns all its tokens,\n" +
			"and any other none. Other bounds than the file's own make a what-if; there is no verdict.",
		Example: "  edgesoak goodput runs/RUN_ID --group B --ttft 2s\n  edgesoak goodput vllm.json --ttft 300ms --max-gap 40ms --json",
		Args:    takes(1, 1, "one FILE: a run's folder or a trace"),
	}
	var options goodput.Options
	flags := command.Flags()
	times := []struct {
		name, usage string
		into        **float64
	}{
		{"ttft", "bound the time to first token at `D`, such as 300ms", &options.SLO.TTFTMS},
		{"max-gap", "bound the longest gap in a reply at `D`", &options.SLO.MaxGapMS},
		{"deadline", "bound a whole request at `D`", &options.SLO.DeadlineMS},
		{"window", "divide by `D`, for a file that does not say how long the test took", &options.WindowMS},
	}
	for _, flag := range times {
		flags.Func(flag.name, flag.usage, func(text string) error {
			d, ok := plan.ParseDuration(text)
			if !ok || d <= 0 {
				return errors.New("give a time above 0 with its unit, such as 300ms or 2s")
			}
			*flag.into = new(float64(d) / float64(time.Millisecond))
			return nil
		})
	}
	flags.StringVar(&options.Group, "group", "", "take only the run's group or sweep `NAME`")
	asJSON := flags.Bool("json", false, "print JSON")
	command.RunE = func(_ *cobra.Command, args []string) error {
		result, err := goodput.Read(args[0], options)
		if err != nil {
			return badInput(err)
		}
		if *asJSON {
			err = result.JSON(os.Stdout)
		} else {
			err = result.Text(os.Stdout, screen())
		}
		if err != nil {
			return setupFailed(err)
		}
		return nil
	}
	return command
}
