package analysis

import (
	"math"

	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

// sensorTotals gathers every series over the times of one window.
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
	// The readings are counted only of a level.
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

// take counts the steps of a batch of rows.
func (w *sensorTotals) take(b *stepBatch) {
	for row := 0; row < b.rows; {
		for w.next < len(w.windows) && w.windows[w.next].ToMS < b.ms[row] {
			w.next++
		}
		// Nearly every row lies wholly inside one window, and needs no clipping.
		end := row
		for w.next < len(w.windows) && end < b.rows && b.liesIn(end, w.windows[w.next]) {
			end++
		}
		if end == row {
			w.takeClipped(b, row)
			row++
			continue
		}
		for i := range w.tallies {
			w.tallies[i].addWhole(w.telemetry.series[i].kind, b.steps[i][row:end])
		}
		row = end
	}
}

// takeClipped counts the parts of a row's steps that lie in any window.
func (w *sensorTotals) takeClipped(b *stepBatch, row int) {
	from, to := w.next, w.next
	for from > 0 && w.windows[from-1].ToMS >= b.earliestMS[row] {
		from--
	}
	inside := to < len(w.windows) && w.windows[to].FromMS <= b.ms[row]
	if inside {
		to++
	}
	if from == to {
		return
	}
	for i := range w.tallies {
		t, steps := &w.tallies[i], b.steps[i][row:row+1]
		if !steps[0].taken {
			continue
		}
		for _, window := range w.windows[from:to] {
			t.overlap(&steps[0], window)
		}
		if inside && w.telemetry.series[i].kind == kindLevel {
			t.read(steps)
		}
	}
}

// addWhole counts steps that need no clipping.
func (t *tally) addWhole(kind seriesKind, steps []step) {
	coveredMS := t.coveredMS
	for i := range steps {
		s := &steps[i]
		if coveredMS += s.toMS - s.fromMS; s.amount > 0 {
			t.amount, t.firstAtMS = t.amount+s.amount, least(t.firstAtMS, s.amountSinceMS)
		}
	}
	if t.coveredMS = coveredMS; kind == kindLevel {
		t.read(steps)
	}
}

func (t *tally) read(steps []step) {
	n, last, sum := t.n, t.last, t.sum
	for i := range steps {
		if !steps[i].taken {
			continue
		}
		switch last = steps[i].value; {
		case n == 0:
			t.first, t.min, t.max = last, last, last
		case last < t.min:
			t.min = last
		case last > t.max:
			t.max = last
		}
		n, sum = n+1, sum+last
	}
	t.n, t.last, t.sum = n, last, sum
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
