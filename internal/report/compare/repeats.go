package compare

// This file decides which runs are repeats of each other.

import (
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/versus"
)

// plainDifference is a share of a steady figure that is too much for noise. It shows a
// change that no record holds, such as other flags on a server that edgesoak did not start.
// Where both sides have repeats their noise is known, and repeatedDifference is enough.
const (
	plainDifference    = 0.25
	repeatedDifference = 0.10
)

// setupsOf pools the runs that have one test and one set-up on record, unless their folders plainly differ.
// The set-ups are in the order in which they first appear.
func setupsOf(runs []*Run) (setups []*Setup) {
	type part struct {
		ids, folder string
		runs        []*Run
		pooled      bool
	}
	var parts []*part
	for _, run := range runs {
		ids := run.manifest.TestID + run.manifest.SetupID()
		at := slices.IndexFunc(parts, func(p *part) bool { return p.ids == ids && p.folder == run.folder })
		if at < 0 {
			at, parts = len(parts), append(parts, &part{ids: ids, folder: run.folder})
		}
		parts[at].runs = append(parts[at].runs, run)
	}
	for _, first := range parts {
		if first.pooled {
			continue
		}
		// A part joins if it is like any that has joined, so the order of the parts does not matter.
		first.pooled = true
		var pool []*Run
		for joined := []*part{first}; len(joined) > 0; joined = joined[1:] {
			pool = append(pool, joined[0].runs...)
			for _, p := range parts {
				if !p.pooled && p.ids == first.ids && !plainlyDiffer(joined[0].runs, p.runs) {
					p.pooled, joined = true, append(joined, p)
				}
			}
		}
		setups = append(setups, newSetup(len(setups)+1, pool...))
	}
	return setups
}

// isTwinOf reports whether two set-ups are the same on record, and so were kept apart only by their figures.
func (s *Setup) isTwinOf(other *Setup) bool {
	return s.TestID == other.TestID && s.manifest().SetupID() == other.manifest().SetupID()
}

// isSpeed picks the steadiest figures of speed.
func isSpeed(s Subject) bool {
	path := strings.TrimPrefix(s.Metric, "steady.")
	return slices.Contains([]string{"tpot_ms.mean", "latency_ms.p50", capacity}, path) || strings.HasPrefix(path, "tool.")
}

// isSteady picks the figures that repeats of one set-up keep close to.
func isSteady(s Subject) bool {
	path := strings.TrimPrefix(s.Metric, "steady.")
	return isSpeed(s) || slices.Contains([]string{
		"ttft_ms.p50", "cold_wait_ms.p50", "peak_process_rss_bytes", "power.j_per_token", "power.j_per_request",
	}, path)
}

func plainlyDiffer(someRuns, otherRuns []*Run) bool {
	a, b := &Setup{Runs: someRuns}, &Setup{Runs: otherRuns}
	all := subjects(a, b)
	for _, subject := range all {
		if figure := answerFigureOf(subject.Metric); figure != nil {
			if result := figure.gap(a.byPrompt(subject), b.byPrompt(subject)).Decide(1); result == versus.Better || result == versus.Worse {
				return true
			}
		}
	}
	// The speeds share one risk, so that the other figures do not make a gap in speed harder to see.
	speeds := slices.DeleteFunc(slices.Clone(all), func(s Subject) bool { return !isSpeed(s) })
	steady := slices.DeleteFunc(all, func(s Subject) bool { return !isSteady(s) })
	return differIn(a, b, speeds) || differIn(a, b, steady)
}

func differIn(a, b *Setup, figures []Subject) bool {
	for _, subject := range figures {
		own, others := a.values(subject), b.values(subject)
		if len(own) == 0 || len(others) == 0 || !positive(own) || !positive(others) {
			continue
		}
		own, others = versus.Scale{}.Costs(own), versus.Scale{}.Costs(others)
		gap := versus.Gap{
			Size:  math.Abs(versus.Mean(own) - versus.Mean(others)),
			Noise: versus.Usual.Pooled(versus.Spread(own, others)).Between(len(own), len(others)),
		}
		if gap.Exceeds(math.Log1p(plainDifference), len(figures)) {
			return true
		}
		gap.Noise = versus.Runs(own, others).Noise
		if min(len(own), len(others)) > 1 && gap.Exceeds(math.Log1p(repeatedDifference), len(figures)) {
			return true
		}
	}
	return false
}

// widestSpread returns the steady figure in which a set-up's runs differ most, if that is too much for noise.
func (s *Setup) widestSpread() (widest Spread, found bool) {
	most := 0.0
	for _, spread := range s.Spreads {
		ratio, wide := slices.Max(spread.Values)/slices.Min(spread.Values), 1+2*plainDifference
		if !isSpeed(spread.Subject) { // a median TTFT can jump from one kind of prompt to another
			wide = 1 + 4*plainDifference
		}
		if isSteady(spread.Subject) && spread.Relative != nil && ratio > max(wide, most) {
			widest, most, found = spread, ratio, true
		}
	}
	return widest, found
}
