package powerlog

import (
	"iter"
	"math"
	"slices"
	"sort"

	"edgesoak/internal/record/syncmark"
	"edgesoak/trace"
)

// marker is the pulses at one end of a run, in the run's seconds.
type marker []Window

// span takes in the quiet on both sides, short of where other load may begin.
func (m marker) span() Window {
	quiet := syncmark.Quiet.Seconds() - 0.5
	return Window{m[0].from - quiet, m[len(m)-1].to + quiet}
}

func (m marker) middle() float64 { return (m[0].from + m[len(m)-1].to) / 2 }

// load returns the share of a window in which a pulse was on.
func (m marker) load(from, to float64) float64 {
	var on float64
	for _, pulse := range m {
		on += max(0, min(to, pulse.to)-max(from, pulse.from))
	}
	return on / (to - from)
}

// track is a log's usable readings, each placed at the middle of the time that it stands for.
type track struct {
	s, watts []float64
	period   float64
	// A search starts from these readings; the others belong to the parts on either side.
	start, end int
}

// tracks yields the log in parts that overlap by more than a marker, so that a long one is never held whole.
// It averages a log that is faster than finest, which bounds the work of a search.
func (l *Log) tracks(within Window, finest float64) iter.Seq[track] {
	const partReadings, overlap = 1 << 16, 1 << 9
	return func(yield func(track) bool) {
		period := l.readingPeriod()
		group := max(1, int(finest/period))
		t := track{period: period * float64(group)}
		var s, watts, first float64
		n := 0
		for sample := range l.steadySamples(within) {
			// A clipped reading still shows that the load was on.
			if sample.s < within.from || sample.s > within.to || math.IsNaN(sample.watts) ||
				sample.status != trace.PowerOK && sample.status != trace.PowerClipped {
				continue
			}
			if n == 0 || sample.s-first > 2*t.period {
				s, watts, n, first = 0, 0, 0, sample.s
			}
			if s, watts, n = s+sample.s, watts+sample.watts, n+1; n == group {
				if s /= float64(n); l.Meter.Averages {
					s -= period / 2
				}
				t.s, t.watts, n = append(t.s, s), append(t.watts, watts/float64(n)), 0
			}
			if len(t.s) == partReadings {
				if t.end = partReadings - overlap; !yield(t) {
					return
				}
				t.s, t.watts, t.start = slices.Delete(t.s, 0, t.end-overlap), slices.Delete(t.watts, 0, t.end-overlap), overlap
			}
		}
		t.end = len(t.s)
		yield(t)
	}
}

// likeness is the correlation of the readings with a marker that is shifted onto
// the log's clock, and how many readings it rests on. It is 0 where many are missing.
func (t track) likeness(m marker, shift float64) (r, n float64) {
	span := m.span()
	first := sort.SearchFloat64s(t.s, span.from+shift)
	var sumX, sumY, sumXX, sumYY, sumXY float64
	for i := first; i < len(t.s) && t.s[i] <= span.to+shift; i++ {
		at := t.s[i] - shift
		x, y := m.load(at-t.period/2, at+t.period/2), t.watts[i]-t.watts[first]
		n, sumX, sumY, sumXX, sumYY, sumXY = n+1, sumX+x, sumY+y, sumXX+x*x, sumYY+y*y, sumXY+x*y
	}
	spread := (n*sumXX - sumX*sumX) * (n*sumYY - sumY*sumY)
	if n*t.period < 0.8*span.Seconds() || !(spread > 0) {
		return 0, n
	}
	return (n*sumXY - sumX*sumY) / math.Sqrt(spread), n
}

// match is a place where a log looks like a marker.
type match struct {
	shift, likeness float64 // log time = run time + shift
	plusMinus       float64
}

const (
	searchStep = 0.2
	// minLikeness is reached by true markers under noise of a tenth of their
	// height on a 1 Hz meter, and by two stretches of ordinary load hardly ever.
	minLikeness = 0.85
	// peakWidth is how far apart two shifts must be to count as different places.
	peakWidth = 2.0
)

// search adds to found, in order, every place where the readings look like the marker.
func (t track) search(m marker, found []match) []match {
	span, next := m.span(), math.Inf(-1)
	// Stepping from each reading passes over holes in the log, however long.
	for _, s := range t.s[t.start:t.end] {
		start := s - span.from - t.period - 0.2*span.Seconds()
		for step := 0.0; step <= t.period+0.2*span.Seconds(); step += searchStep {
			shift := start + step
			if shift < next {
				continue
			}
			next = shift + searchStep/2
			r, _ := t.likeness(m, shift)
			switch last := len(found) - 1; {
			case r < minLikeness:
			case last < 0 || shift-found[last].shift > peakWidth:
				found = append(found, match{shift: shift, likeness: r})
			case r > found[last].likeness:
				found[last] = match{shift: shift, likeness: r}
			}
		}
	}
	return found
}

// refine places a match finely, as the middle of the shifts that fit the
// readings as well as the best does, given their noise.
func (t track) refine(m marker, rough match) match {
	const step, reach = 0.005, 200
	misfits := make([]float64, 2*reach+1)
	least, readings := math.Inf(1), 0.0
	for i := range misfits {
		r, n := t.likeness(m, rough.shift+float64(i-reach)*step)
		if misfits[i] = 1 - r*math.Abs(r); misfits[i] < least {
			least, readings = misfits[i], n
		}
	}
	low, high := math.Inf(1), math.Inf(-1)
	for i, misfit := range misfits {
		// Three standard errors, with level, height and shift taken from the readings.
		if misfit <= least*(1+9/max(readings-3, 1))+1e-12 {
			low, high = min(low, float64(i-reach)*step), max(high, float64(i-reach)*step)
		}
	}
	// Half a period is added because a log does not say where in it a reading was taken.
	return match{shift: rough.shift + (low+high)/2, likeness: rough.likeness, plusMinus: (high-low)/2 + step + t.period/2}
}
