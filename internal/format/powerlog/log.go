// Package powerlog reads the power logs of other tools (CSV, MLPerf's spl.txt
// and tegrastats), gives their energy, and aligns them to a run.
package powerlog

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"time"

	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/usertext"
	"edgesoak/trace"
)

// MaxBytes is the size of the largest log.
const MaxBytes = 128 << 20

// Options hold what a file does not say of itself. Each has a default.
type Options struct {
	Column string // a column, a rail, or one of several meters
	Point  string
	// Averages is true when a reading is the mean of the span that ends at it.
	Averages bool
	// Interval is the time between the lines of a tegrastats log that has no times.
	Interval time.Duration
	// MaxGap is the longest time between two readings that is no gap.
	MaxGap time.Duration
}

// Log is one series of readings in time order.
type Log struct {
	Path   string
	Source trace.File
	Meter  trace.Meter // its Name is the column's
	// Notes tell what was assumed or left out.
	Notes []string

	samples []sample
	scale   timescale
	maxGapS float64
}

type sample struct {
	s, watts float64 // seconds since the timescale's origin
	status   string
	line     int
}

// Read reads a log in any of the formats. Its errors name the file.
func Read(path string, o Options) (*Log, error) {
	file, err := usertext.Read(path, MaxBytes)
	if err != nil {
		return nil, err
	}
	return parse(file, o)
}

func parse(file *usertext.File, o Options) (*Log, error) {
	sum := sha256.Sum256(file.Raw)
	l := &Log{Path: file.Path, Source: trace.File{Name: filepath.Base(file.Path), Bytes: int64(len(file.Raw)), SHA256: hex.EncodeToString(sum[:])}}
	read := l.readCSV
	switch {
	case anyEarlyLine(file.Text, isSPL):
		read = l.readSPL
	case anyEarlyLine(file.Text, isTegrastats):
		read = l.readTegrastats
	}
	if err := read(file, o); err != nil {
		return nil, err
	}
	if o.Interval > 0 && !l.scale.counted {
		l.note("the file has its own times, so --interval is not used")
	}
	if err := l.order(); err != nil {
		return nil, err
	}
	period := medianStep(l.samples)
	if period == 0 {
		return nil, l.errorf(0, "needs readings at two different times at least, and has %d in all", len(l.samples))
	}
	l.Meter.Point, l.Meter.Averages = cmp.Or(o.Point, l.Meter.Point, trace.Unknown), o.Averages
	l.Meter.PeriodMS, l.maxGapS = max(math.Round(period*1e6)/1e3, 0.001), cmp.Or(o.MaxGap.Seconds(), 3*period)
	for i := range l.samples {
		l.samples[i].judge(l.Meter.Point)
	}
	return l, nil
}

// judge names the gap that a value stands for, if any.
func (s *sample) judge(point string) {
	switch {
	case math.IsInf(s.watts, 0) || math.Abs(s.watts) == 9.9e37:
		s.watts, s.status = math.NaN(), trace.PowerClipped
	case !(math.Abs(s.watts) < 1e30):
		s.watts, s.status = math.NaN(), cmp.Or(s.status, "invalid")
	case s.status != "":
	case s.watts < -0.05 && point != "battery":
		s.status = "negative"
	default:
		s.status = trace.PowerOK
	}
}

func (l *Log) errorf(line int, format string, args ...any) error {
	place := l.Path
	if line > 0 {
		place = fmt.Sprintf("%s:%d", l.Path, line)
	}
	return fmt.Errorf("%s: %w", place, fmt.Errorf(format, args...))
}

func (l *Log) note(format string, args ...any) {
	l.Notes = append(l.Notes, fmt.Sprintf(format, args...))
}

// order turns a log round that has its newest reading first. Any other step
// back is a clock that was set, or two logs in one, and sorting would mix them.
func (l *Log) order() error {
	if n := len(l.samples); n > 0 && l.samples[n-1].s < l.samples[0].s &&
		slices.IsSortedFunc(l.samples, func(a, b sample) int { return cmp.Compare(b.s, a.s) }) {
		slices.Reverse(l.samples)
	}
	for i := 1; i < len(l.samples); i++ {
		if back := l.samples[i-1].s - l.samples[i].s; back > 0 {
			return l.errorf(l.samples[i].line, "the time goes back by %g s from the reading before; sort the rows by time, "+
				"or split the file here if the logger restarted or its clock was set", math.Round(back*1e6)/1e6)
		}
	}
	if l.scale.kind != elapsed {
		l.spread()
	}
	return nil
}

// spread shares each tick among its readings where the clock is coarser than
// the logging, as with whole seconds at ten lines a second.
func (l *Log) spread() {
	var starts []int
	for i, s := range l.samples {
		if i == 0 || s.s != l.samples[i-1].s {
			starts = append(starts, i)
		}
	}
	if len(starts) < 2 || len(starts)*4 > len(l.samples)*3 {
		return
	}
	tick := medianStep(l.samples)
	starts = append(starts, len(l.samples))
	var sizes []float64
	for i := 1; i < len(starts); i++ {
		sizes = append(sizes, float64(starts[i]-starts[i-1]))
	}
	usual := median(slices.Clone(sizes))
	for g, size := range sizes {
		span, slots, skipped := tick, size, 0.0
		if g+1 < len(sizes) {
			span = min(tick, l.samples[starts[g+1]].s-l.samples[starts[g]].s)
		}
		// The log began and ended inside a tick.
		if g == 0 || g == len(sizes)-1 {
			slots = max(size, usual)
		}
		if g == 0 {
			skipped = slots - size
		}
		for i := range int(size) {
			l.samples[starts[g]+i].s += span * (skipped + float64(i)) / slots
		}
	}
	l.note("several readings share each time, so they were spread evenly over its %g s", tick)
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// medianStep is the usual time from one reading to the next at another time.
func medianStep(samples []sample) float64 {
	var steps []float64
	for i := 1; i < len(samples); i++ {
		if step := math.Abs(samples[i].s - samples[i-1].s); step > 0 {
			steps = append(steps, step)
		}
	}
	return median(steps)
}

// Window is a stretch of a log, in its own seconds.
type Window struct{ from, to float64 }

// Seconds returns the window's length.
func (w Window) Seconds() float64 { return w.to - w.from }

// Share returns the part of the window, from 0 to 1, that lies within other.
func (w Window) Share(other Window) float64 {
	return max(0, min(w.to, other.to)-max(w.from, other.from)) / w.Seconds()
}

// Whole returns the window from the first reading to the last.
func (l *Log) Whole() Window { return Window{l.samples[0].s, l.samples[len(l.samples)-1].s} }

// Window reads two times written as the file writes its own. One that is "" is the log's end.
func (l *Log) Window(from, to string) (Window, error) {
	whole := l.Whole()
	w := whole
	for _, edge := range []struct {
		flag, text string
		s          *float64
	}{{"--from", from, &w.from}, {"--to", to, &w.to}} {
		if edge.text == "" {
			continue
		}
		var err error
		if *edge.s, err = l.scale.moment(edge.text, whole); err != nil {
			return w, fmt.Errorf("%s %w; %s runs from %s", edge.flag, err, l.Path, l.Describe(whole))
		}
	}
	if w.to <= w.from || w.from >= whole.to || w.to <= whole.from {
		return w, fmt.Errorf("nothing was logged from %s; %s runs from %s", l.Describe(w), l.Path, l.Describe(whole))
	}
	return w, nil
}

// Describe writes a window in the file's own time.
func (l *Log) Describe(w Window) string {
	return l.scale.format(w.from) + " to " + l.scale.format(w.to)
}

// Power integrates the readings over a window.
func (l *Log) Power(w Window) *summary.Power {
	integrator := energy.NewIntegrator(l.Meter)
	integrator.MaxSpanMS = l.maxGapS*1000 + 0.001
	tally := integrator.Over(energy.Windows{{FromMS: w.from * 1000, ToMS: w.to * 1000}})
	for _, s := range l.samples {
		integrator.Add(s.s*1000, s.watts, s.status)
	}
	return tally.Power()
}
