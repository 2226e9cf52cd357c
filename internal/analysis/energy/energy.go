// Package energy integrates a meter's readings over windows of time. It reads
// each once, in order, and keeps none.
//
// Products are converted to float64 before they are added, so that no
// processor fuses the two steps and every machine gets the same digits.
package energy

import (
	"maps"
	"math"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

// Missing names a gap in which the meter gave no reading at all.
const Missing = "missing"

// NoDrawW is less than any running board draws.
const NoDrawW = 0.1

// Two readings this many periods apart have lost none between them.
const jitter = 1.75

// Integrator takes one meter's readings and shares them among its tallies.
type Integrator struct {
	// MaxSpanMS is the longest time between two readings that is no gap. It
	// starts at just under two periods; raise it for a log with uneven times.
	MaxSpanMS float64

	meter   trace.Meter
	tallies []*Tally
	started bool
	last    reading
}

type reading struct {
	ms, watts float64
	status    string
}

// NewIntegrator needs the meter's period and whether it averages; its name,
// point and accuracy are passed on to the result.
func NewIntegrator(meter trace.Meter) *Integrator {
	return &Integrator{meter: meter, MaxSpanMS: jitter * meter.PeriodMS}
}

// Over returns a tally of the given windows. Call it before the first Add.
func (g *Integrator) Over(windows Windows) *Tally {
	tally := &Tally{meter: g.meter, windows: windows, maxW: math.Inf(-1)}
	g.tallies = append(g.tallies, tally)
	return tally
}

// OverEach is Over for a tally that also keeps each window apart. These windows may touch.
func (g *Integrator) OverEach(windows Windows) *Tally {
	tally := g.Over(windows)
	tally.each = make([]struct{ coveredMS, milliJ float64 }, len(windows))
	return tally
}

// Add takes the next reading. Any status but [trace.PowerOK] names a gap. A
// reading that is older than the one before it is ignored.
func (g *Integrator) Add(ms, watts float64, status string) {
	if math.IsNaN(ms) || math.IsInf(ms, 0) || g.started && ms < g.last.ms {
		return
	}
	if math.IsNaN(watts) || math.IsInf(watts, 0) {
		watts = math.NaN()
		if status == trace.PowerOK {
			status = "invalid"
		}
	}
	now := reading{ms, watts, status}
	if g.meter.Averages {
		g.addAverage(now)
	} else {
		g.addInstant(now)
	}
	g.last, g.started = now, true
}

// addAverage lets a reading stand for the span that ends at it.
func (g *Integrator) addAverage(now reading) {
	from := now.ms - g.meter.PeriodMS
	switch {
	case g.started && now.ms-g.last.ms <= g.MaxSpanMS:
		from = g.last.ms
	case g.started:
		from = max(from, g.last.ms)
		g.silence(g.last.ms, from)
	}
	g.flat(from, now.ms, now)
}

// addInstant joins two good neighbours with a line. Beside a gap, a reading
// stands for half a period.
func (g *Integrator) addInstant(now reading) {
	if !g.started {
		return
	}
	last := g.last
	if now.ms-last.ms > g.MaxSpanMS {
		half := float64(min(g.meter.PeriodMS, now.ms-last.ms) / 2)
		g.flat(last.ms, last.ms+half, last)
		g.silence(last.ms+half, now.ms-half)
		g.flat(now.ms-half, now.ms, now)
		return
	}
	if last.status == trace.PowerOK && now.status == trace.PowerOK {
		// A first-order filter shows y where the power is y + τ·dy/dt.
		lagW := g.meter.FilterMS * (now.watts - last.watts) / (now.ms - last.ms)
		g.share(segment{last.ms, now.ms, last.watts + lagW, now.watts + lagW, lagW, trace.PowerOK})
		return
	}
	middle := (last.ms + now.ms) / 2
	g.flat(last.ms, middle, last)
	g.flat(middle, now.ms, now)
}

// silence names a time with no readings after the fault that began it, if one did.
func (g *Integrator) silence(fromMS, toMS float64) {
	if g.last.status != trace.PowerOK && g.last.status != trace.PowerClipped {
		g.flat(fromMS, toMS, g.last)
	}
}

func (g *Integrator) flat(fromMS, toMS float64, r reading) {
	g.share(segment{fromMS, toMS, r.watts, r.watts, 0, r.status})
}

func (g *Integrator) share(s segment) {
	if s.toMS > s.fromMS {
		for _, tally := range g.tallies {
			tally.add(&s)
		}
	}
}

// segment is a stretch in which power moves along one line, or is not known.
type segment struct {
	fromMS, toMS, fromW, toW float64
	// lagW is the part of both that a filter hid. It enters the energy, but is too noisy for a peak.
	lagW   float64
	status string
}

func (s *segment) wattsAt(ms float64) float64 {
	return s.fromW + (s.toW-s.fromW)*(ms-s.fromMS)/(s.toMS-s.fromMS)
}

// Tally is the energy of one set of windows.
type Tally struct {
	meter   trace.Meter
	windows Windows
	next    int // the first window that later segments can reach

	coveredMS, milliJ, maxW float64
	restingMS               float64
	gapsMS                  map[string]float64
	each                    []struct{ coveredMS, milliJ float64 }
}

func (t *Tally) add(s *segment) {
	for t.next < len(t.windows) && t.windows[t.next].ToMS <= s.fromMS {
		t.next++
	}
	for i, window := range t.windows[t.next:] {
		if window.FromMS >= s.toMS {
			return
		}
		from, to := max(window.FromMS, s.fromMS), min(window.ToMS, s.toMS)
		if to <= from {
			continue
		}
		fromW, toW := s.wattsAt(from), s.wattsAt(to)
		if s.status == trace.PowerOK {
			milliJ := float64((fromW + toW) / 2 * (to - from))
			t.coveredMS += to - from
			t.milliJ += milliJ
			if max(fromW, toW) <= NoDrawW {
				t.restingMS += to - from
			}
			if t.each != nil {
				t.each[t.next+i].coveredMS += to - from
				t.each[t.next+i].milliJ += milliJ
			}
			t.maxW = max(t.maxW, fromW-s.lagW, toW-s.lagW)
			continue
		}
		if t.gapsMS == nil {
			t.gapsMS = map[string]float64{}
		}
		t.gapsMS[s.status] += to - from
		if s.status == trace.PowerClipped && !math.IsNaN(fromW) {
			t.maxW = max(t.maxW, fromW)
		}
	}
}

// Power returns the figures that need only the meter. A gap is never taken as
// 0 W: the mean of the covered share stands for the whole window.
func (t *Tally) Power() *summary.Power {
	power := &summary.Power{Meter: t.meter.Name, Point: t.meter.Point, Partial: t.meter.Partial, Accuracy: t.meter.Accuracy}
	totalMS := t.windows.DurationMS()
	if !(totalMS > 0) {
		return power
	}
	power.Coverage = min(1, summary.Round(t.coveredMS/totalMS))
	_, power.Clipped = t.gapsMS[trace.PowerClipped]
	if t.coveredMS > 0 {
		power.MeanW = summary.Number(t.milliJ / t.coveredMS)
	}
	power.MaxW = summary.Number(t.maxW)
	// A filter's readings can stay below the mean of a short burst.
	if t.meter.FilterMS > 0 && t.coveredMS > 0 {
		power.MaxW = summary.Number(max(t.maxW, t.milliJ/t.coveredMS))
	}
	if power.Coverage >= summary.MinCoverage {
		power.EnergyJ = summary.Number(t.milliJ / t.coveredMS * totalMS / 1000)
	}
	power.GapsS = t.namedGaps(totalMS - t.coveredMS)
	return power
}

// RestingShare is the share of the covered time in which next to nothing flowed, or power flowed backwards.
func (t *Tally) RestingShare() float64 { return t.restingMS / t.coveredMS }

// Each returns the joules of each window of [Integrator.OverEach]. The mean of all of them stands in for a gap.
func (t *Tally) Each() []float64 {
	joules := make([]float64, len(t.each))
	for i, part := range t.each {
		gapMS := t.windows[i].ToMS - t.windows[i].FromMS - part.coveredMS
		joules[i] = (part.milliJ + float64(gapMS*t.milliJ/t.coveredMS)) / 1000
	}
	return joules
}

func (t *Tally) namedGaps(uncoveredMS float64) map[string]float64 {
	gaps := map[string]float64{}
	for _, status := range slices.Sorted(maps.Keys(t.gapsMS)) {
		uncoveredMS -= t.gapsMS[status]
		gaps[status] = summary.Round(t.gapsMS[status] / 1000)
	}
	if rest := summary.Round(uncoveredMS / 1000); rest > 0 {
		gaps[Missing] += rest
	}
	if len(gaps) == 0 {
		return nil
	}
	return gaps
}
