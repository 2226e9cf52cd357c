package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/analysis/versus"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report/layout"
)

// lengthTolerance is how far median output lengths may differ before figures of whole requests mean little.
const lengthTolerance = 0.10

// lengthsDiffer is false where a length is not known, which is NaN.
func lengthsDiffer(a, b float64) bool {
	return summary.Round(math.Abs(a-b)/min(a, b)) > lengthTolerance
}

// outputLength is the mean over the repeats of the median output length behind a figure.
func (s *Setup) outputLength(subject Subject) float64 {
	var medians []float64
	for _, run := range s.Runs {
		if median, ok := run.outputLength(subject); ok {
			medians = append(medians, median)
		}
	}
	return versus.Mean(medians)
}

// unlikeLengths words the group whose answers differ most in length among the set-ups, if any differ.
func unlikeLengths(setups ...*Setup) (words layout.List) {
	setups, widest := byName(setups...), 1.0
	for _, subject := range subjects(setups...) {
		if !strings.HasSuffix(subject.Metric, "latency_ms.p50") {
			continue
		}
		having := slices.DeleteFunc(slices.Clone(setups), func(s *Setup) bool { return math.IsNaN(s.outputLength(subject)) })
		if len(having) < 2 {
			continue
		}
		slices.SortStableFunc(having, func(a, b *Setup) int { return cmp.Compare(a.outputLength(subject), b.outputLength(subject)) })
		short, long := having[0], having[len(having)-1]
		if from, to := short.outputLength(subject), long.outputLength(subject); lengthsDiffer(from, to) && to/from > widest {
			widest = to / from
			words = layout.List{{Tone: layout.Doubt, Text: fmt.Sprintf(
				"The answers differ in length. In %s, the median is %s tokens for %s and %s for %s. So latency, rates and energy are not compared.",
				subject.Group, human.Short(from), short.Name, human.Short(to), long.Name)}}
		}
	}
	return words
}

// fasterAtAnyLength reports whether one side writes each token sooner, and its users also wait no longer for the whole answer.
func (p *Pair) fasterAtAnyLength() bool {
	for _, f := range p.Figures {
		if prefix, isPace := strings.CutSuffix(f.Metric, "tpot_ms.mean"); isPace && f.favours != 0 {
			leader, other := p.sides(f.favours)
			wait := Subject{Group: f.Group, Metric: prefix + "latency_ms.p50"}
			if own, others := leader.level(wait), other.level(wait); own != nil && others != nil && *own <= *others {
				return true
			}
		}
	}
	return false
}
