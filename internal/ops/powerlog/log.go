// Package powerlog reads the power logs of other tools (CSV, MLPerf's spl.txt
// and tegrastats), gives their energy, and aligns them to a run.
package powerlog

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/usertext"
	"edgesoak/trace"
)

// The limits of a log.
const (
	MaxBytes    = 128 << 20
	MaxReadings = 10_000_000
)

// Options hold what a file does not say of itself. Each has a default.
type Options struct {
	Column     string // a column, a rail, or one of several meters
	Device     string // one of several meters
	TimeColumn string
	// Unit and TimeUnit replace what the file says.
	Unit, TimeUnit string
	// The power of a log of current is that times Volts, or times the column VoltsColumn, whose unit VoltsUnit may give.
	Volts                  float64
	VoltsColumn, VoltsUnit string
	Point                  string
	// Averages is true when a reading is the mean of the span that ends at it, and Holds when it lasts until the next.
	Averages, Holds bool
	// Interval is the time between the lines of a tegrastats log that has no times.
	Interval time.Duration
	// MaxGap is the longest time between two readings that is no gap.
	MaxGap time.Duration
}

func (o Options) givesVolts() bool { return o.Volts > 0 || o.VoltsColumn != "" }

func (o Options) check() error {
	switch {
	case !(o.Volts >= 0 && o.Volts <= mostDCVolts):
		return fmt.Errorf("--volts takes a DC supply of up to %d V; at the mains, volts times amps is not the power", mostDCVolts)
	case o.Volts > 0 && o.VoltsColumn != "":
		return errors.New("--volts and --volts-column contradict each other; give one")
	case o.VoltsUnit != "" && (o.VoltsColumn == "" || voltUnit(strings.ToLower(o.VoltsUnit)) == 0):
		return errors.New("--volts-unit takes V or mV, and goes with --volts-column")
	case o.Unit != "" && o.givesVolts() && ampUnit(strings.ToLower(o.Unit)) == 0:
		return fmt.Errorf("--unit %q is not A, mA or uA; with the volts given, the column holds a current", o.Unit)
	case o.Unit != "" && !o.givesVolts() && powerUnit(strings.ToLower(o.Unit)) == 0:
		return fmt.Errorf("--unit %q is not W, mW, uW or kW; for a current, also give --volts or --volts-column", o.Unit)
	case o.TimeUnit != "" && timeUnit(o.TimeUnit) == 0 && o.TimeUnit != minutesSeconds && o.TimeUnit != hoursMinutes:
		return fmt.Errorf("--time-unit %q is not ns, us, ms, s, min, h, days, mm:ss or hh:mm", o.TimeUnit)
	case o.Averages && o.Holds:
		return errors.New("--averages and --holds contradict each other; give one")
	}
	return nil
}

// Log is one series of readings.
type Log struct {
	Path   string
	Source trace.File
	Meter  trace.Meter // its Name is the column's
	// Notes tell what was assumed or left out.
	Notes []string

	readings []reading
	statuses []string // the first is none
	scale    timescale
	holds    bool
	maxGapS  float64
	whole    Window
}

// Read reads a log in any of the formats. Its errors name the file.
func Read(path string, o Options) (*Log, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	// Loggers write a degree sign or a name in all sorts of encodings, in columns that are not needed.
	hash := sha256.New()
	file, size, err := usertext.ReadLog(path, MaxBytes, hash)
	if err != nil {
		return nil, err
	}
	return parse(file, trace.File{Name: filepath.Base(path), Bytes: size, SHA256: hex.EncodeToString(hash.Sum(nil))}, o)
}

func parse(file *usertext.File, source trace.File, o Options) (*Log, error) {
	l := &Log{Path: file.Path, Source: source, statuses: []string{"", "invalid"}, holds: o.Holds}
	read, isTable := l.readCSV, false
	switch {
	case startsAsJSON(file.Text):
		return nil, l.errorf(0, "is JSON, which is not read; make a table of its time and power, as in: "+
			"(echo time,watts; jq -r '[.TIME, .POWER] | @csv' FILE) > power.csv")
	case anyEarlyLine(file.Text, isSPL):
		read = l.readSPL
	case anyEarlyLine(file.Text, isTegrastats):
		read = l.readTegrastats
	default:
		isTable = true
	}
	if !isTable && (o.Unit+o.TimeUnit+o.TimeColumn+o.Device != "" || o.givesVolts()) {
		return nil, l.errorf(0, "this kind of log fixes its own units and times; "+
			"leave out --unit, --time-unit, --time-column, --volts and --device")
	}
	l.readings = make([]reading, 0, min(strings.Count(file.Text, "\n")+1, MaxReadings))
	if err := read(file, o); err != nil {
		return nil, err
	}
	if o.Interval > 0 && !l.scale.counted {
		l.note("the file has its own times, so --interval is not used")
	}
	l.Meter.Point, l.Meter.Averages = cmp.Or(o.Point, l.Meter.Point, trace.Unknown), o.Averages
	period, err := l.order()
	if err != nil {
		return nil, err
	}
	if period == 0 {
		return nil, l.errorf(0, "needs readings at two different times at least, and has %d in all; "+
			"if another column holds the times, choose it with --time-column", len(l.readings))
	}
	if !slices.ContainsFunc(l.readings, func(r reading) bool { return !math.IsNaN(r.watts) }) {
		return nil, l.errorf(0, "has no readings: no row has a value for %q; check that the logger can read this device's power", l.Meter.Name)
	}
	l.Meter.PeriodMS, l.maxGapS = max(math.Round(period*1e6)/1e3, 0.001), cmp.Or(o.MaxGap.Seconds(), 3*period)
	if l.holds {
		l.maxGapS = cmp.Or(o.MaxGap.Seconds(), math.Inf(1))
	}
	l.survey()
	return l, nil
}

func startsAsJSON(text string) bool {
	return regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`).MatchString(text[:min(len(text), 1024)])
}

// survey finds the log's ends, and flags a power that no board draws.
func (l *Log) survey() {
	const leastWatts, mostWatts = 0.25, 500
	var sizes median
	l.whole.from = math.Inf(1)
	for s := range l.samples() {
		l.whole = Window{min(l.whole.from, s.s), s.s}
		if s.status == trace.PowerOK {
			sizes.add(math.Abs(s.watts))
		}
	}
	const fix = "if the file's unit is wrong, give the real one with --unit"
	switch usual := sizes.value(); {
	case sizes.seen == 0 || l.Meter.Driver != "csv":
	case usual > mostWatts:
		l.note("the readings are about %.4g W, and no board draws so much; %s", usual, fix)
	case usual < leastWatts && !l.Meter.Partial:
		l.note("the readings are about %.4g W, and no board draws so little; %s", usual, fix)
	}
}

// statusCode numbers the name of a gap.
func (l *Log) statusCode(name string) uint8 {
	const mostNames = 64
	if name != "" && len(l.statuses) < mostNames && !slices.Contains(l.statuses, name) {
		l.statuses = append(l.statuses, strings.Clone(name))
	}
	return uint8(max(1, slices.Index(l.statuses, name)))
}

// Holds reports whether each reading lasts until the next.
func (l *Log) Holds() bool { return l.holds }

func (l *Log) errorf(line int, format string, args ...any) error {
	place := l.Path
	if line > 0 {
		place = fmt.Sprintf("%s:%d", l.Path, line)
	}
	fault := fmt.Errorf(format, args...)
	// A cell that is quoted with such bytes looks right in the user's editor.
	if strings.Contains(fault.Error(), "\ufffd") || strings.Contains(fault.Error(), `\x00`) {
		return fmt.Errorf("%s: %w; some of these bytes are not UTF-8 text, so first save the file as UTF-8", place, fault)
	}
	return fmt.Errorf("%s: %w", place, fault)
}

func (l *Log) note(format string, args ...any) {
	l.Notes = append(l.Notes, fmt.Sprintf(format, args...))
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
func (l *Log) Whole() Window { return l.whole }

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
	var last sample
	for s := range l.samples() {
		// A value that holds is a level line up to the next, and then a step.
		if l.holds && last.status != "" && s.s-last.s <= l.maxGapS {
			integrator.Add(s.s*1000, last.watts, last.status)
		}
		integrator.Add(s.s*1000, s.watts, s.status)
		last = s
	}
	power := tally.Power()
	// The mean of a small part would be taken for that of the whole.
	if power.EnergyJ == nil {
		power.MeanW = nil
	}
	return power
}
