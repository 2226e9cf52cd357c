package powerlog

import (
	"cmp"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"edgesoak/trace"
)

type sample struct {
	s, watts float64 // seconds since the timescale's origin
	status   string
}

// inOrder returns a function that gives the i-th record in time order.
func (l *Log) inOrder() func(i int) *record {
	at, last := l.records.reader(), l.records.len()-1
	if l.newestFirst {
		return func(i int) *record { return at(last - i) }
	}
	return at
}

// samples yields the readings in time order.
func (l *Log) samples() iter.Seq[sample] {
	return func(yield func(sample) bool) {
		at := l.inOrder()
		for t := range l.ticks() {
			span, slots, skipped := 0.0, float64(t.size), 0.0
			if l.tickS > 0 {
				span = min(l.tickS, t.nextS-t.s)
				// The log began and ended inside a tick.
				if t.first == 0 || t.first+t.size == l.records.len() {
					slots = max(slots, l.perTick)
				}
				if t.first == 0 {
					skipped = slots - float64(t.size)
				}
			}
			for i := range t.size {
				if !yield(l.judge(at(t.first+i), t.s+span*(skipped+float64(i))/slots)) {
					return
				}
			}
		}
	}
}

// tick is the readings that share one time in the file.
type tick struct {
	first, size int
	s, nextS    float64
}

func (l *Log) ticks() iter.Seq[tick] {
	return func(yield func(tick) bool) {
		at := l.inOrder()
		var t tick
		for i := range l.records.len() {
			if t.nextS = l.scale.seconds(at(i)); t.size > 0 && t.nextS == t.s {
				t.size++
				continue
			}
			if t.size > 0 && !yield(t) {
				return
			}
			t = tick{first: i, size: 1, s: t.nextS}
		}
		if t.nextS = math.Inf(1); t.size > 0 {
			yield(t)
		}
	}
}

// judge names the gap that a value stands for, if any.
func (l *Log) judge(r *record, seconds float64) sample {
	value := r[fieldValue]
	s := sample{seconds, value * r[fieldFactor], l.statuses[int(r[fieldStatus])]}
	switch {
	case math.IsInf(value, 0) || math.IsInf(s.watts, 0) || math.Abs(value) == 9.9e37:
		s.watts, s.status = math.NaN(), trace.PowerClipped
	case !(math.Abs(value) < 1e30 && math.Abs(s.watts) < 1e30):
		s.watts, s.status = math.NaN(), cmp.Or(s.status, "invalid")
	case s.status != "":
	case s.watts < -0.05 && l.Meter.Point != "battery":
		s.status = "negative"
	default:
		s.status = trace.PowerOK
	}
	return s
}

// order turns a log round that has its newest reading first. Any other step
// back is a clock that was set, or two logs in one, and sorting would mix them.
// It returns the usual time from one reading to the next.
func (l *Log) order() (period float64, err error) {
	var steps, sizes median
	var firstBack *tick
	forward, ticks := false, 0
	for t := range l.ticks() {
		sizes.add(float64(t.size))
		if ticks++; math.IsInf(t.nextS, 1) {
			break
		}
		steps.add(math.Abs(t.nextS - t.s))
		if t.nextS > t.s {
			forward = true
		} else if firstBack == nil {
			firstBack = new(t)
		}
	}
	if t := firstBack; t != nil && forward {
		return 0, l.errorf(int(l.records.reader()(t.first + t.size)[fieldLine]), "the time goes back by %g s from the reading before; sort the rows by time, "+
			"split the file here if the logger restarted or its clock was set, or choose another column with --time-column", math.Round((t.s-t.nextS)*1e6)/1e6)
	}
	l.newestFirst = firstBack != nil
	// The clock is coarser than the logging, as with whole seconds at ten lines a second.
	if l.scale.kind != elapsed && !l.holds && ticks >= 2 && ticks*4 <= l.records.len()*3 {
		l.tickS, l.perTick = steps.value(), sizes.value()
		l.note("several readings share each time, so they were spread evenly over its %g s", l.tickS)
		steps = median{}
		last := math.NaN()
		for s := range l.samples() {
			if s.s > last {
				steps.add(s.s - last)
			}
			last = s.s
		}
	}
	return steps.value(), nil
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
