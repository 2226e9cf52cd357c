package powerlog

import (
	"errors"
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
	form       string // of a time with two parts
	counted    bool   // the file has no times, and its lines were counted
}

// spreadsheetZero is 1899-12-30, from which spreadsheets count their dates in days.
const spreadsheetZero = -25569 * day

// timeUnit returns the seconds in the unit that a word names, or 0.
func timeUnit(word string) float64 {
	switch word {
	case "ns", "nanos", "nanoseconds":
		return 1e-9
	case "us", "µs", "μs", "usec", "micros", "microseconds":
		return 1e-6
	case "ms", "msec", "msecs", "millis", "milliseconds":
		return 1e-3
	case "s", "sec", "secs", "second", "seconds":
		return 1
	case "min", "mins", "minute", "minutes":
		return 60
	case "h", "hr", "hrs", "hour", "hours":
		return 3600
	case "day", "days":
		return day
	}
	return 0
}

func spreadsheetDate(days float64) string {
	return time.Unix(int64(days)*day+spreadsheetZero, 0).UTC().Format(time.DateOnly)
}

func (t timescale) count(value float64) float64 {
	return math.Round((value*t.unit+t.zero-float64(t.origin))*1e6) / 1e6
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
	s, ok := parseStampAs(text, t.form)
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
