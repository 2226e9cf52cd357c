package analysis

import (
	"math"

	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

// sensorTotals gathers every series over one extent's windows.
type sensorTotals struct {
	telemetry *telemetry
	windows   energy.Windows
	totalMS   float64
	// next is the first window that had not ended at the last row.
	next    int
	tallies []tally
}

// tally is one series inside the windows.
type tally struct {
	n                          int
	first, last, min, max, sum float64
	// held is the reading in force in a window too short to hold one of its own.
	held      float64
	coveredMS float64
	amount    float64
	firstAtMS float64 // when the amount first rose
}

func newSensorTotals(t *telemetry, windows energy.Windows) *sensorTotals {
	w := &sensorTotals{telemetry: t, windows: windows, totalMS: windows.DurationMS(), tallies: make([]tally, len(t.series))}
	for i := range w.tallies {
		w.tallies[i].held, w.tallies[i].firstAtMS = math.NaN(), math.NaN()
	}
	return w
}

// take counts one row's steps, none of which reaches back before earliestMS.
func (w *sensorTotals) take(steps []step, earliestMS float64) {
	if len(steps) == 0 {
		return
	}
	ms := steps[0].ms
	for w.next < len(w.windows) && w.windows[w.next].ToMS < ms {
		w.next++
	}
	from, to := w.next, w.next
	for from > 0 && w.windows[from-1].ToMS >= earliestMS {
		from--
	}
	inside := to < len(w.windows) && w.windows[to].FromMS <= ms
	if inside {
		to++
	}
	if inside && w.windows[w.next].FromMS <= earliestMS {
		// Nearly every row lies wholly inside one window, and needs no clipping.
		for i := range steps {
			s := &steps[i]
			t := &w.tallies[s.series]
			t.read(s.value)
			if t.coveredMS += s.toMS - s.fromMS; s.amount > 0 {
				t.amount, t.firstAtMS = t.amount+s.amount, least(t.firstAtMS, s.amountSinceMS)
			}
		}
		return
	}
	for _, window := range w.windows[from:to] {
		for i := range steps {
			w.tallies[steps[i].series].overlap(&steps[i], window)
		}
	}
	if inside {
		for i := range steps {
			w.tallies[steps[i].series].read(steps[i].value)
		}
	}
}

func (t *tally) read(v float64) {
	if t.n == 0 {
		t.first, t.min, t.max = v, v, v
	}
	if v < t.min {
		t.min = v
	} else if v > t.max {
		t.max = v
	}
	t.n, t.last, t.sum = t.n+1, v, t.sum+v
}

func (t *tally) overlap(s *step, window energy.Window) {
	if ms := clipped(s.fromMS, s.toMS, window); ms >= 0 {
		t.coveredMS += ms
		if !known(t.held) {
			t.held = s.held
		}
	}
	if s.amount == 0 {
		return
	}
	if ms := clipped(s.amountSinceMS, s.ms, window); ms > 0 {
		t.amount += s.amount * ms / (s.ms - s.amountSinceMS)
		t.firstAtMS = least(t.firstAtMS, max(s.amountSinceMS, window.FromMS))
	}
}

// clipped is the length of a stretch inside a window, and negative for one outside.
func clipped(fromMS, toMS float64, window energy.Window) float64 {
	if fromMS < window.FromMS {
		fromMS = window.FromMS
	}
	if toMS > window.ToMS {
		toMS = window.ToMS
	}
	return toMS - fromMS
}

const anySubject = "*"

// each visits the tallies of a role, in the order of their columns.
func (w *sensorTotals) each(role trace.Role, subject string, visit func(subject string, t *tally)) {
	for i, s := range w.telemetry.series {
		if s.role == role && (subject == anySubject || subject == s.subject) {
			visit(s.subject, &w.tallies[i])
		}
	}
}

func (w *sensorTotals) coverage(role trace.Role, subject string) (share float64) {
	w.each(role, subject, func(_ string, t *tally) {
		if w.totalMS > 0 {
			share = max(share, min(1, summary.Round(t.coveredMS/w.totalMS)))
		}
	})
	return share
}

// level is nil if the series has no reading in the windows.
func (w *sensorTotals) level(role trace.Role, subject string) (level *summary.Level) {
	w.each(role, subject, func(_ string, t *tally) {
		switch {
		case level != nil:
		case t.n > 0:
			level = &summary.Level{Start: t.first, End: t.last, Min: t.min, Mean: summary.Round(t.sum / float64(t.n)), Max: t.max}
		case known(t.held):
			level = &summary.Level{Start: t.held, End: t.held, Min: t.held, Mean: t.held, Max: t.held}
		}
	})
	if level != nil {
		level.Coverage = w.coverage(role, subject)
	}
	return level
}

func (w *sensorTotals) peak(role trace.Role, subject string) *int64 {
	if level := w.level(role, subject); level != nil {
		return metrics.Whole[int64](level.Max)
	}
	return nil
}

// peakInside is for a series that is read so seldom that the reading before a
// window may be of another process.
func (w *sensorTotals) peakInside(role trace.Role, subject string) (peak *int64) {
	w.each(role, subject, func(_ string, t *tally) {
		if t.n > 0 {
			peak = metrics.Whole[int64](t.max)
		}
	})
	return peak
}

// amount adds up the rises of a role's series; it is NaN if none was read.
func (w *sensorTotals) amount(role trace.Role, subject string) float64 {
	sum := math.NaN()
	w.each(role, subject, func(_ string, t *tally) {
		if t.coveredMS > 0 || t.amount > 0 {
			sum = plus(sum, t.amount)
		}
	})
	return sum
}
