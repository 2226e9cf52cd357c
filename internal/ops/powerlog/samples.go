package powerlog

import (
	"cmp"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"edgesoak/trace"
)

// reading is one row of the file. It is small, since there may be millions.
type reading struct {
	// s is the time as the file has it, and from [clock.finish] on the seconds since the timescale's origin.
	s      float64
	watts  float64 // NaN for no value, and +Inf for one that is over the meter's range
	line   int32
	status uint8 // an index of Log.statuses
}

// product multiplies a value by its unit's size or by the amps, and knows the values that analysers use as marks.
func product(value, factor float64) float64 {
	const overRange, beyondAnyReading = 9.9e37, 1e30
	switch watts := value * factor; {
	case math.IsInf(value, 0) || math.IsInf(watts, 0) || math.Abs(value) == overRange:
		return math.Inf(1)
	case math.Abs(value) < beyondAnyReading && math.Abs(watts) < beyondAnyReading:
		return watts
	}
	return math.NaN()
}

func (l *Log) add(r reading) error {
	if len(l.readings) == MaxReadings {
		return l.errorf(int(r.line), "a log may hold at most %d readings; split it here", MaxReadings)
	}
	l.readings = append(l.readings, r)
	return nil
}

type sample struct {
	s, watts float64 // seconds since the timescale's origin
	status   string
}

// samples yields the readings in time order, and names the gap that each stands for, if any.
func (l *Log) samples() iter.Seq[sample] {
	return func(yield func(sample) bool) {
		for _, r := range l.readings {
			s := sample{r.s, r.watts, l.statuses[r.status]}
			switch {
			case math.IsInf(s.watts, 0):
				s.watts, s.status = math.NaN(), trace.PowerClipped
			case math.IsNaN(s.watts):
				s.status = cmp.Or(s.status, "invalid")
			case s.status != "":
			case s.watts < -0.05 && l.Meter.Point != "battery":
				s.status = "negative"
			default:
				s.status = trace.PowerOK
			}
			if !yield(s) {
				return
			}
		}
	}
}

// ticks yields each run of readings that share one time, with the index of its first.
func (l *Log) ticks(yield func(first int, tick []reading) bool) {
	for first, end := 0, 0; first < len(l.readings); first = end {
		for end++; end < len(l.readings) && l.readings[end].s == l.readings[first].s; {
			end++
		}
		if !yield(first, l.readings[first:end]) {
			return
		}
	}
}

// usualStep returns the usual time from one tick to the next.
func (l *Log) usualStep() float64 {
	var steps median
	for first := range l.ticks {
		if first > 0 {
			steps.add(l.readings[first].s - l.readings[first-1].s)
		}
	}
	return steps.value()
}

// order turns a log round that has its newest reading first. Any other step
// back is a clock that was set, or two logs in one, and sorting would mix them.
// It returns the usual time from one reading to the next.
func (l *Log) order() (period float64, err error) {
	var sizes median
	forward, firstBack := false, 0
	for first, tick := range l.ticks {
		switch sizes.add(float64(len(tick))); {
		case first == 0:
		case tick[0].s > l.readings[first-1].s:
			forward = true
		default:
			firstBack = cmp.Or(firstBack, first)
		}
	}
	if firstBack > 0 && forward {
		before, r := l.readings[firstBack-1], l.readings[firstBack]
		return 0, l.errorf(int(r.line), "the time goes back by %g s from the reading before; sort the rows by time, split the file here "+
			"if the logger restarted or its clock was set, or choose another column with --time-column", math.Round((before.s-r.s)*1e6)/1e6)
	}
	if firstBack > 0 {
		slices.Reverse(l.readings)
	}
	step, perTick := l.usualStep(), int(sizes.value())
	if sizes.seen < 2 || sizes.seen*4 > len(l.readings)*3 || l.holds {
		return step, nil
	}
	if perTick > 1 && l.mixesDevices(perTick, step) {
		return 0, l.errorf(int(l.readings[0].line), "%d rows share each time, and they seem to be of %[1]d devices; log one device, "+
			"or add a column that names each row's device and choose one with --device", perTick)
	}
	if l.scale.kind == elapsed {
		return step, nil
	}
	// The clock is coarser than the logging, as with whole seconds at ten lines a second.
	l.spread(step, perTick)
	l.note("several readings share each time, so they were spread evenly over its %g s", step)
	return l.usualStep(), nil
}

// mixesDevices tells rows of several devices from those of one device under a coarse clock. Either the clock is fine
// enough to tell the rows apart, or a reading is much more like the one a tick before than like its neighbour.
func (l *Log) mixesDevices(perTick int, step float64) bool {
	var toNeighbour, toTickBefore float64
	fineTimes := 0
	for i := perTick; i < len(l.readings); i++ {
		r := l.readings[i]
		neighbour, tickBefore := math.Abs(r.watts-l.readings[i-1].watts), math.Abs(r.watts-l.readings[i-perTick].watts)
		if neighbour+tickBefore < math.Inf(1) {
			toNeighbour, toTickBefore = toNeighbour+neighbour, toTickBefore+tickBefore
		}
		if math.Abs(math.Remainder(r.s, 0.1)) > 0.0005 {
			fineTimes++
		}
	}
	return toNeighbour > 2*toTickBefore || step >= 0.5 && 2*fineTimes > len(l.readings)-perTick
}

// spread gives each of the readings that share a time its own place within that tick.
func (l *Log) spread(tickS float64, perTick int) {
	for first, tick := range l.ticks {
		span, slots, skipped, end := tickS, len(tick), 0, first+len(tick)
		if end < len(l.readings) {
			span = min(span, l.readings[end].s-tick[0].s)
		}
		// The log began and ended inside a tick.
		if first == 0 || end == len(l.readings) {
			slots = max(slots, perTick)
		}
		if first == 0 {
			skipped = slots - len(tick)
		}
		for i := range tick {
			tick[i].s += span * float64(skipped+i) / float64(slots)
		}
	}
}

// held repeats each reading every step until the next one is due, within a window.
func (l *Log) held(within Window, step float64) iter.Seq[sample] {
	return func(yield func(sample) bool) {
		last := sample{s: math.Inf(1)}
		for s := range l.samples() {
			until := min(s.s, last.s+l.maxGapS, within.to)
			for last.s = max(last.s+step, within.from); last.s < until; last.s += step {
				if !yield(last) {
					return
				}
			}
			if last = s; !yield(s) {
				return
			}
		}
	}
}

// median is exact for up to mostKept values, and beyond that the median of a fair sample.
type median struct {
	kept   []float64
	seen   int
	random *rand.Rand
}

const mostKept = 1 << 16

func (m *median) add(value float64) {
	if m.seen++; m.seen <= mostKept {
		m.kept = append(m.kept, value)
		return
	}
	if m.random == nil {
		m.random = rand.New(rand.NewPCG(1, 1))
	}
	if at := m.random.IntN(m.seen); at < mostKept {
		m.kept[at] = value
	}
}

func (m *median) value() float64 {
	if len(m.kept) == 0 {
		return 0
	}
	slices.Sort(m.kept)
	return m.kept[(len(m.kept)-1)/2]
}
