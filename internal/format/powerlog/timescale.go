package powerlog

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"edgesoak/internal/format/usertext"
)

const day = 86400

type timeKind int

const (
	elapsed   timeKind = iota // a number of units since the log began
	timeOfDay                 // hours, minutes and seconds with no date
	dated
)

// timescale relates the times that a file shows to its samples' seconds.
type timescale struct {
	kind timeKind
	// origin is the Unix time of second 0 of a dated log. Without it a float would lose the microseconds.
	origin int64
	// unit is the seconds in one count of a numeric column, and zero the Unix time of its 0.
	unit, zero float64
	dayFirst   bool
	zone       int
	hasZone    bool
	counted    bool // the file has no times, and its lines were counted
}

// spreadsheetZero is 1899-12-30, from which spreadsheets count their dates in days.
const spreadsheetZero = -25569 * day

// timeUnit returns the seconds in the unit that a word names, or 0.
func timeUnit(word string) float64 {
	for unit, words := range map[float64]string{
		1e-9: " ns nanos nanoseconds ", 1e-6: " us µs μs usec micros microseconds ", 1e-3: " ms msec msecs millis milliseconds ",
		1: " s sec secs second seconds ", 60: " min mins minute minutes ", 3600: " h hr hrs hour hours ", day: " day days ",
	} {
		if word != "" && strings.Contains(words, " "+word+" ") {
			return unit
		}
	}
	return 0
}

// setTimes gives each sample the time in its cell. The unit is the header's, or 0.
func (l *Log) setTimes(cells []string, unit float64, notation usertext.Notation) error {
	if len(cells) == 0 {
		return nil
	}
	if _, ok := parseStamp(cells[0]); ok {
		return l.setStamps(cells)
	}
	for i, cell := range cells {
		number, word := cutUnit(cell)
		if own := timeUnit(word); own != 0 && (i == 0 || own == unit) {
			cell, unit = number, own
		}
		value, err := notation.Parse(cell)
		if err == nil && !(math.Abs(value) < 1e19) {
			err = fmt.Errorf("%.40q is not a number", cell)
		}
		if err != nil {
			return l.errorf(l.samples[i].line, "the time %w; write seconds, a Unix time, or a date and time such as 2025-03-17 07:12:49", err)
		}
		l.samples[i].s = value
	}
	return l.scaleNumbers(unit)
}

// scaleNumbers turns counts into seconds. Their size tells a Unix time and its unit.
func (l *Log) scaleNumbers(unit float64) error {
	first, step := l.samples[0].s, medianStep(l.samples)
	scale := timescale{unit: unit}
	switch {
	case unit != 0:
	case first >= 1e17:
		scale.unit = 1e-9
	case first >= 1e14:
		scale.unit = 1e-6
	case first >= 1e13:
		return l.errorf(l.samples[0].line, "the time %.0f may be a date without its separators; write it as in 2025-03-17 07:12:49", first)
	case first >= 1e11:
		scale.unit = 1e-3
	case first > 36500 && first < 73000 && step > 0 && step < 0.002:
		scale.unit = day
		l.note("the times were taken as a spreadsheet's dates, in days")
	case math.Abs(first) < 1 && step > 0 && step < 2e-4:
		return l.errorf(0, "the times are %.2g apart, which may be days or seconds; name the unit in the header, as in time_s or time_days", step)
	default:
		scale.unit = 1
		if first < 1e9 {
			l.note("the header gives the time no unit, so it was taken as seconds; name another as in time_ms")
		}
	}
	if scale.unit == day && first > 36500 {
		scale.zero = spreadsheetZero
	}
	if start := first*scale.unit + scale.zero; start >= 9e8 && start < 1e11 {
		scale.kind, scale.origin, scale.hasZone = dated, int64(start), scale.zero == 0
	}
	l.scale = scale
	for i := range l.samples {
		l.samples[i].s = scale.count(l.samples[i].s)
	}
	return nil
}

func (t timescale) count(value float64) float64 {
	return math.Round((value*t.unit+t.zero-float64(t.origin))*1e6) / 1e6
}

func (l *Log) setStamps(cells []string) error {
	stamps := make([]stamp, len(cells))
	for i, cell := range cells {
		var ok bool
		if stamps[i], ok = parseStamp(cell); !ok || stamps[i].hasDate != stamps[0].hasDate || stamps[i].hasZone != stamps[0].hasZone {
			return l.errorf(l.samples[i].line, "%.40q is not a time written like the first, %.40q", cell, cells[0])
		}
	}
	if !stamps[0].hasDate {
		l.setTimesOfDay(stamps)
		return nil
	}
	monthFirst, badMonthFirst := dayStarts(stamps, false)
	dayFirst, badDayFirst := dayStarts(stamps, true)
	if badMonthFirst >= 0 && badDayFirst >= 0 {
		bad := max(badMonthFirst, badDayFirst)
		return l.errorf(l.samples[bad].line, "%.40q is no date, or has its day and month in another order than those above", cells[bad])
	}
	l.scale = timescale{kind: dated, zone: stamps[0].zone, hasZone: stamps[0].hasZone, dayFirst: badMonthFirst >= 0}
	if badMonthFirst < 0 && badDayFirst < 0 && stamps[0].eitherOrder {
		// A log that passes midnight moves on by a day, not by a month.
		span := func(starts []int64) float64 { return math.Abs(float64(starts[len(starts)-1] - starts[0])) }
		l.scale.dayFirst = span(dayFirst) < span(monthFirst) || span(dayFirst) == span(monthFirst) && strings.Contains(cells[0][:min(3, len(cells[0]))], ".")
	}
	starts := monthFirst
	if l.scale.dayFirst {
		starts = dayFirst
	}
	l.scale.origin = starts[0]
	for i, s := range stamps {
		l.samples[i].s = float64(starts[i]-starts[0]) + s.seconds
	}
	return nil
}

// dayStarts returns each stamp's midnight, or the index of the first stamp that has none.
func dayStarts(stamps []stamp, dayFirst bool) (starts []int64, bad int) {
	for i, s := range stamps {
		start, ok := s.midnight(dayFirst)
		if !ok {
			return nil, i
		}
		starts = append(starts, start)
	}
	return starts, -1
}

// setTimesOfDay follows a clock past midnight, in either direction.
func (l *Log) setTimesOfDay(stamps []stamp) {
	l.scale = timescale{kind: timeOfDay}
	turn, turned := float64(day), 0.0
	if stamps[0].noHours {
		turn = 3600
	}
	for i, s := range stamps {
		if i > 0 {
			// Only a step from the very end of the dial to its very start is a turn.
			switch step := s.seconds - stamps[i-1].seconds; {
			case step < -turn*0.9:
				turned += turn
			case step > turn*0.9:
				turned -= turn
			}
		}
		l.samples[i].s = s.seconds + turned
	}
}

// moment reads a time that a user gives for a log which covers whole.
func (t timescale) moment(text string, whole Window) (float64, error) {
	notTime := errors.New(strconv.Quote(text) + " is not a time as the file writes them")
	if value, err := usertext.DecimalPoint.Parse(text); err == nil && t.unit != 0 && math.Abs(value) < 1e19 {
		return t.count(value), nil
	}
	if d, err := time.ParseDuration(strings.ReplaceAll(text, " ", "")); err == nil && t.kind == elapsed {
		return d.Seconds(), nil
	}
	s, ok := parseStamp(text)
	if !ok || s.hasDate && t.kind != dated {
		return 0, notTime
	}
	if !s.hasZone || !t.hasZone {
		s.zone = t.zone
	}
	if s.hasDate {
		start, ok := s.midnight(t.dayFirst)
		if !ok {
			return 0, notTime
		}
		return float64(start-t.origin) + s.seconds, nil
	}
	if t.kind == elapsed {
		return s.seconds, nil
	}
	// A time of day is the first such that falls in the log, or else the nearest to it.
	at := s.seconds - float64((t.origin+int64(s.zone))%day)
	if at < whole.from {
		at += day * math.Ceil((whole.from-at)/day)
	}
	if at > whole.to && at-whole.to > whole.from-(at-day) && s.seconds < day {
		at -= day
	}
	return at, nil
}

func (t timescale) format(s float64) string {
	switch t.kind {
	case elapsed:
		return strconv.FormatFloat(math.Round(s/t.unit*1e6)/1e6, 'f', -1, 64)
	case timeOfDay:
		return time.UnixMilli(int64(math.Round(s * 1000))).UTC().Format("15:04:05.999")
	}
	moment := time.UnixMilli(t.origin*1000 + int64(math.Round(s*1000))).In(time.FixedZone("", t.zone))
	if t.hasZone {
		return moment.Format("2006-01-02 15:04:05.999Z07:00")
	}
	return moment.Format("2006-01-02 15:04:05.999")
}
