package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path"
	"syscall"

	"github.com/spf13/cobra"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/ops/remote"
	"edgesoak/internal/ops/verify"
	"edgesoak/internal/record/seriesfile"
)

func init() { verbs = append(verbs, fetchVerb) }

func fetchVerb(*globals) *cobra.Command {
	var out, config, identity string
	var options []string
	var port uint16
	command := &cobra.Command{
		Use:   "fetch USER@HOST[:DIR]",
		Short: "Bring runs home from a board with the system's ssh and scp",
		Long: "Copy the runs in DIR (default: runs, in the user's home) that are new or have grown,\n" +
			"live ones too, and verify them. DIR may also be one run or search. A copy is never replaced\n" +
			"by a worse one, and nothing on the board is changed. Prints the folders it wrote.",
		Example: "  edgesoak fetch nvidia@jetson\n  edgesoak fetch nvidia@jetson:kiosk/runs --out results",
		Args:    takes(1, 1, "one board, as USER@HOST[:DIR]"),
		RunE: func(command *cobra.Command, args []string) error {
			source, err := remote.ParseSource(args[0])
			if err != nil {
				return badInput(err)
			}
			link := remote.Link{Source: source, Messages: os.Stderr}
			add := func(flag, value string) {
				if value != "" {
					link.Options = append(link.Options, flag, value)
				}
			}
			add("-F", config)
			add("-i", identity)
			if port != 0 {
				add("-o", fmt.Sprint("Port=", port))
			}
			for _, option := range options {
				add("-o", option)
			}

			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			runs, code := 0, exitOK
			err = remote.Fetch(ctx, link, out, func(result remote.Result) {
				runs++
				code = max(code, tellFetched(result))
			})
			switch {
			case errors.Is(err, remote.ErrNoFolder):
				return badInput(fmt.Errorf("%w; name the run's --out folder as USER@HOST:DIR", err))
			case errors.Is(err, remote.ErrRunsBelow):
				source.Dir = path.Join(source.Dir, "runs")
				return badInput(fmt.Errorf("%w; fetch %s", err, source))
			case err != nil:
				return setupFailed(err)
			case runs == 0:
				fmt.Fprintf(os.Stderr, "%s holds no runs.\n", usertext.SafeLine(source.String()))
			}
			return &exitError{code: code}
		},
	}
	flags := command.Flags()
	flags.StringVar(&out, "out", "runs", "put the runs in `DIR`")
	flags.Uint16VarP(&port, "port", "P", 0, "the board's SSH `PORT`")
	flags.StringVarP(&identity, "identity", "i", "", "log in with the key in `FILE`")
	flags.StringVarP(&config, "ssh-config", "F", "", "read `FILE` in place of ~/.ssh/config")
	flags.StringArrayVarP(&options, "ssh-option", "o", nil, "pass `NAME=VALUE` to ssh and scp")
	return command
}

// tellFetched verifies what a fetch wrote, says how it went, and returns the exit code that calls for.
func tellFetched(fetched remote.Result) int {
	folder := usertext.SafeLine(fetched.Folder)
	switch {
	case fetched.Err != nil:
		fmt.Fprintf(os.Stderr, "%s: not fetched: %s\n", folder, usertext.SafeLine(fetched.Err.Error()))
		return exitSetup
	case fetched.Outcome == remote.Unchanged:
		fmt.Fprintf(os.Stderr, "%s: up to date\n", folder)
		return exitOK
	case fetched.Outcome == remote.Kept:
		fmt.Fprintf(os.Stderr, "%s: kept, because the copy on the board is worse\n", folder)
		return exitOK
	}
	fmt.Println(folder)
	if seriesfile.IsSearch(fetched.Folder) {
		result := verify.Search(fetched.Folder)
		fmt.Fprintf(os.Stderr, "%s: %s, %s", folder, fetched.Outcome, result.Text())
		switch {
		case result.Condition == verify.Damaged:
			return exitUsage
		case result.Condition == verify.Incomplete && result.Ended:
			return exitInconclusive
		}
		return exitOK
	}
	result, err := verify.Folder(fetched.Folder)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %s, but not verified: %s\n", folder, fetched.Outcome, usertext.SafeLine(err.Error()))
		return exitUsage
	}
	fmt.Fprintf(os.Stderr, "%s: %s, %s\n", folder, fetched.Outcome, result.Headline())
	// The files of a live run are copied one after another, and never quite match.
	if result.Condition == verify.Whole || (result.Condition == verify.Incomplete && !result.HasSeal) {
		return exitOK
	}
	fmt.Fprint(os.Stderr, result.Details())
	if result.Condition == verify.Damaged {
		return exitUsage
	}
	return exitInconclusive
}
