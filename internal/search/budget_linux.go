package search

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"edgesoak/internal/record/manifest"
	"edgesoak/internal/run"
	"edgesoak/internal/search/decide"
	"edgesoak/internal/search/standings"
)

// What a board is taken to need until it has been measured.
const (
	usualTokensPerS = 10
	usualPromptS    = 2
	usualLoadS      = 20
	longestCoolS    = 1800
)

func usualPace(group manifest.Group) float64 {
	pace := usualPromptS + float64(group.MaxTokens)/usualTokensPerS
	if group.Cold || group.Kind == manifest.KindTool {
		pace += usualLoadS
	}
	return pace
}

// usualTime is the clock of a search that has measured nothing yet.
func (s *Search) usualTime() decide.Time {
	short, _ := length(&shorten(s.Grid, s.Plan, true).Test, usualPace)
	whole, least := length(&s.Plan.Test, usualPace)
	short, whole = short+usualLoadS, whole+usualLoadS
	return decide.Time{Budget: s.Grid.BudgetS, Short: withPause(short), Whole: withCoolDown(whole), LeastWhole: least, Guessed: true}
}

func withPause(short float64) float64 { return short + min(short/4, 60) }

func withCoolDown(whole float64) float64 { return whole + min(whole/2, longestCoolS) }

// clock sets the time spent against the budget, with the runs so far as the guide to those to come.
func (r *searcher) clock(ctx context.Context) decide.Time {
	clock := r.usualTime()
	clock.Spent = r.Spent()
	shorts := r.latest(false)
	if len(shorts)+len(r.latest(true)) == 0 {
		return clock
	}
	clock.Short, clock.Whole, clock.Guessed = meanSeconds(shorts), r.wholeLength(), false
	if r.found.HeatMatters() && (r.File.StartC == nil || run.Temperature(ctx, r.host.Sysroot) > *r.File.StartC+2) {
		clock.Short, clock.Whole = withPause(clock.Short), withCoolDown(clock.Whole)
	}
	return clock
}

// latest returns the last few finished runs of one stage. Later rounds have the candidates that matter.
func (r *searcher) latest(whole bool) []standings.Run {
	const few = 6
	runs := slices.DeleteFunc(slices.Clone(r.found.Runs), func(run standings.Run) bool {
		return run.Cut || whole != (run.Round == decide.Whole)
	})
	return runs[max(0, len(runs)-few):]
}

func meanSeconds(runs []standings.Run) (mean float64) {
	for _, run := range runs {
		mean += run.Seconds / float64(len(runs))
	}
	return mean
}

// wholeLength is what the next run of the whole plan is expected to take, in seconds.
func (r *searcher) wholeLength() float64 {
	if wholes := r.latest(true); len(wholes) > 0 {
		return meanSeconds(wholes)
	}
	shorts, paces := r.latest(false), map[string]float64{}
	for _, run := range shorts {
		for group, pace := range run.Paces {
			paces[group] += pace / float64(len(shorts))
		}
	}
	pace := func(group manifest.Group) float64 {
		if len(paces) == 0 {
			return usualPace(group)
		}
		return cmp.Or(paces[group.Name], slices.Max(slices.Collect(maps.Values(paces))))
	}
	var loading float64 // the rest of a short run
	for _, run := range shorts {
		short, _ := length(&shorten(r.Grid, r.Plan, run.Round == 1).Test, pace)
		loading += (run.Seconds - short) / float64(len(shorts))
	}
	whole, _ := length(&r.Plan.Test, pace)
	return whole + max(0, loading)
}
