// Package capacity holds the rules by which the highest load that keeps an SLO
// is found: which load to try next, and when a step has shown enough. They read
// no clock, and the run and the analysis share them.
package capacity

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"edgesoak/internal/record/manifest"
)

// closeEnough is the ratio of the lowest load that fails to the highest that
// holds at which the search ends. Six halvings reach it from 100 to 1.
const closeEnough = 1.08

// Bracket narrows a range, by halving it on a logarithmic scale. The ends are
// tried only when the answer may lie there: the lowest load takes the longest
// to gather its requests, and the highest is the hardest on the board.
//
// One pause can fail a step, and the halving would then stay below it. So the
// lowest load that failed is tried again at the end, and two tries of three decide.
type Bracket struct {
	// Held is the highest load that held, and Failed the lowest that failed; 0 is none.
	Held, Failed float64

	from, to float64
	whole    bool // a number of clients
	tries    map[float64]Tries
}

// Tries counts how the steps at one load came out.
type Tries struct{ Held, Failed int }

// NewBracket takes a range, or any of its steps.
func NewBracket(group *manifest.Group) *Bracket {
	return &Bracket{from: group.Range.From, to: group.Range.To, whole: group.Rate == 0, tries: map[float64]Tries{}}
}

// TriesAt tells how a load has done so far.
func (b *Bracket) TriesAt(load float64) Tries { return b.tries[load] }

// Add takes the result of a step.
func (b *Bracket) Add(load float64, held bool) {
	tries := b.tries[load]
	if held {
		tries.Held++
	} else {
		tries.Failed++
	}
	b.tries[load], b.Held, b.Failed = tries, 0, 0
	for _, load := range slices.Sorted(maps.Keys(b.tries)) {
		if tries := b.tries[load]; tries.Failed >= tries.Held {
			b.Failed = load
			return
		}
		b.Held = load
	}
}

// Finished reports whether the capacity is known closely enough, or lies outside the range.
func (b *Bracket) Finished() bool {
	return b.Held >= b.to || b.Failed == b.from || b.Held > 0 && b.Failed > 0 && b.close(b.Held, b.Failed)
}

func (b *Bracket) close(low, high float64) bool {
	return high <= low*closeEnough || b.whole && high-low <= 1
}

// Next returns the load to try, or 0 at the end. wanted holds the loads that
// criteria ask for. One that is left between Held and Failed gets a step of its own.
func (b *Bracket) Next(wanted ...float64) float64 {
	if b.Finished() {
		for _, load := range wanted {
			if b.whole {
				load = math.Ceil(load)
			}
			if b.Held > 0 && b.Held < load && load < b.Failed {
				return load
			}
		}
		if b.tries[b.Failed].Failed == 1 {
			return b.Failed
		}
		return 0
	}
	low, high := max(b.Held, b.from), b.Failed
	if high == 0 {
		high = b.to
	}
	switch {
	case b.Failed == 0 && (len(b.tries) >= 2 || b.close(low, high)):
		return b.to
	case b.close(low, high):
		return b.from
	case b.whole:
		return min(max(math.Round(math.Sqrt(low*high)), low+1), high-1)
	}
	// Three digits make a step's name easy to read.
	middle, _ := strconv.ParseFloat(strconv.FormatFloat(math.Sqrt(low*high), 'g', 3, 64), 64)
	return middle
}

// ExpectedMS guesses how long a range takes, from the server's time for one
// request. It errs on the slow side: no step ends early, and the server keeps up
// only while it is busy for half of the time. requests is the fewest that a step has.
func ExpectedMS(group *manifest.Group, requestMS float64) (ms, requests float64) {
	b := NewBracket(group)
	limit := math.Sqrt(b.from * b.to)
	if !b.whole && requestMS > 0 {
		limit = 500 / requestMS
	}
	for load := b.Next(); load > 0; load = b.Next() {
		step := *group
		eachMS := max(requestMS, (requestMS+group.ThinkMS)/load)
		if b.whole {
			step.Concurrency = int(load)
		} else {
			step.Rate, eachMS = load, 1000/load
		}
		n := plannedRequests(&step, eachMS)
		ms, requests = ms+float64(n*eachMS), min(cmp.Or(requests, n), n)
		b.Add(load, load <= limit)
	}
	return ms, requests
}
