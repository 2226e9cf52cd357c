package compare

// This file decides which runs are repeats of each other.

import (
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/versus"
)

// plainDifference is a share of the speed that is too much for noise. It shows a
// change that no record holds, such as other flags on a server that edgesoak did not start.
const plainDifference = 0.25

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

// isSpeed picks the steadiest figures of speed.
func isSpeed(s Subject) bool {
	path := strings.TrimPrefix(s.Metric, "steady.")
	return slices.Contains([]string{"tpot_ms.mean", "latency_ms.p50", capacity}, path) || strings.HasPrefix(path, "tool.")
}

func plainlyDiffer(someRuns, otherRuns []*Run) bool {
	a, b := &Setup{Runs: someRuns}, &Setup{Runs: otherRuns}
	speeds := slices.DeleteFunc(subjects(a, b), func(s Subject) bool { return !isSpeed(s) })
	for _, subject := range speeds {
		own, others := a.values(subject), b.values(subject)
		if len(own) == 0 || len(others) == 0 || !positive(own) || !positive(others) {
			continue
		}
		own, others = versus.Scale{}.Costs(own), versus.Scale{}.Costs(others)
		gap := versus.Gap{
			Size:  math.Abs(versus.Mean(own) - versus.Mean(others)),
			Noise: versus.Usual.Pooled(versus.Spread(own, others)).Between(len(own), len(others)),
		}
		if gap.Exceeds(math.Log1p(plainDifference), len(speeds)) {
			return true
		}
	}
	return false
}

// widestSpread returns the figure of speed in which a set-up's runs differ most, if that is too much for noise.
func (s *Setup) widestSpread() (widest Spread, found bool) {
	most := 1 + 2*plainDifference
	for _, spread := range s.Spreads {
		if ratio := slices.Max(spread.Values) / slices.Min(spread.Values); isSpeed(spread.Subject) && spread.Relative != nil && ratio > most {
			widest, most, found = spread, ratio, true
		}
	}
	return widest, found
}
