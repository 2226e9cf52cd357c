package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/run"
	"edgesoak/internal/run/headless"
	"edgesoak/internal/run/knobs"
	"edgesoak/internal/run/series"
	"edgesoak/internal/search"
	"edgesoak/internal/search/standings"
)

func init() { verbs = append(verbs, searchVerb) }

func searchVerb(global *globals) *cobra.Command {
	var out, site string
	var detached, dryRun bool
	command := &cobra.Command{
		Use:   "search PLAN",
		Short: "Find the set-up to ship: the best that still passes the plan",
		Long: "Search tries the models, server flags and board settings under the plan's [search.vary] in short\n" +
			"runs, and gives the best one the whole plan. It leaves a report and best.site.toml in a folder\n" +
			"of its own, which is the last line on stdout. Ctrl-C ends it in order, with the best so far.\n\n" +
			"It exits 0 with a confirmed winner, 1 when every candidate is out, and otherwise 3.\n" +
			"A bad plan is 2, and a fault of the rig, such as a full disk or a missing meter, is 4.",
		Example: "  edgesoak search plan.toml --dry-run     the candidates, and how long it may take\n" +
			"  edgesoak search plan.toml --detach      go on after logout",
		Args: takes(1, 1, "one PLAN with a [search] ('edgesoak demo search' shows one at work)"),
		RunE: func(command *cobra.Command, args []string) error {
			p, err := plan.LoadSearch(args[0], plan.Options{Site: site})
			if err == nil {
				err = search.ReadHelp(command.Context(), p)
			}
			if err != nil {
				return badInput(err)
			}
			runs := search.New(p, seriesfile.Source{Plan: args[0], Site: site, Sysroot: global.sysroot}, out)
			if dryRun {
				return listSearch(runs, global.sysroot)
			}
			if detached && !headless.Detached() {
				return detach()
			}
			return withSession(command.Context(), p.Plan, run.Options{Sysroot: global.sysroot},
				func(ctx context.Context, s *session) series.Outcome {
					return s.runSeries(ctx, runs.Series)
				})
		},
	}
	addDetachFlag(command, &detached)
	set := command.Flags()
	set.StringVar(&out, "out", "runs", "make the search's folder in `DIR`")
	set.StringVar(&site, "site", "", "take this device's servers, meters, probes, limits and environment from `FILE`")
	set.BoolVar(&dryRun, "dry-run", false, "list the candidates and the projected time, and run nothing")
	resumeAfterReset(command, global)
	return command
}

func listSearch(runs *search.Search, sysroot string) error {
	warn := func(message string) { fmt.Fprintln(os.Stderr, usertext.SafeLines(message)) }
	err := runs.Check(sysroot, warn)
	// A dry run may be made as a plain user, or on another machine. Only a setting that this board lacks fails it.
	if err != nil && (errors.Is(err, knobs.ErrNeedsRoot) || !errors.As(err, new(search.BoardError))) {
		warn("warning: the search would not start: " + err.Error())
		err = nil
	}
	if err = errors.Join(runs.DryRun(os.Stdout), err); err != nil {
		return setupFailed(err)
	}
	return nil
}

// showSearch prints a search's report, and then its folder.
func (s *session) showSearch(dir string, ranking *standings.Report) {
	s.console.clear()
	_ = ranking.Write(os.Stdout, "text", false, screen()) // with nobody left to read it, the result still stands
	fmt.Println(dir)
}
