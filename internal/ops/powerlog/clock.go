package powerlog

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/format/usertext"
)

// The two meanings of a time such as 10:30, as --time-unit and headers write them.
const (
	minutesSeconds = "mm:ss"
	hoursMinutes   = "hh:mm"
)

// clock reads the cells of a log's times, and at the end tells their scale.
type clock struct {
	*Log
	title string // the column's header
	given string // --time-unit
	// knownOrder is set for a format whose dates always have the month first.
	knownOrder bool
	numbers    numbers

	count     int
	firstCell string
	firstLine int
	isStamp   bool
	first     stamp
	unit      float64 // of a number, in seconds; 0 while it is not known
	form      string  // of a time with two parts

	firstNumber, last, turned float64
	steps                     median
	// midnights are the last reading's, month first and day first; a bad line is the first that has none.
	midnights, firstMidnights [2]float64
	badLines                  [2]int
	days                      []dayStart
}

// dayStart is the first reading of a date. Only the whole log shows which of its two midnights is right.
type dayStart struct {
	index     int
	midnights [2]float64
}

// read puts a cell's time into the reading that is added next.
func (c *clock) read(cell string, r *reading) error {
	line := int(r.line)
	if c.count++; c.count == 1 {
		if err := c.begin(cell, line); err != nil {
			return err
		}
	}
	if !c.isStamp {
		return c.readNumber(cell, r)
	}
	s, ok := parseStampAs(cell, c.form)
	if !ok || s.hasDate != c.first.hasDate || s.hasZone != c.first.hasZone {
		return c.errorf(line, "%.40q is not a time written like the first, %.40q", cell, c.firstCell)
	}
	r.s = math.Round(s.seconds*1e9) / 1e9
	if s.hasDate {
		return c.readDate(s, cell, r)
	}
	// Only a step from the very end of the dial to its very start is a turn, in either direction.
	turn := float64(day)
	if c.first.noHours {
		turn = 3600
	}
	switch step := s.seconds - c.last; {
	case c.count == 1:
	case step < -turn*0.9:
		c.turned += turn
	case step > turn*0.9:
		c.turned -= turn
	}
	c.last, r.s = s.seconds, r.s+c.turned
	return nil
}

func (c *clock) begin(cell string, line int) error {
	c.firstCell, c.firstLine = strings.Clone(cell), line
	title := strings.ToLower(c.title)
	switch {
	case c.given == minutesSeconds || c.given == hoursMinutes:
		c.form = c.given
	case strings.Contains(title, "h:m"):
		c.form = hoursMinutes
	case strings.Contains(title, "m:s") || strings.Contains(title, "min:s"):
		c.form = minutesSeconds
	}
	c.first, c.isStamp = parseStampAs(cell, c.form)
	c.unit = cmp.Or(timeUnit(c.given), lastUnit(c.title, timeUnit))
	switch {
	case c.given != "" && c.isStamp == (timeUnit(c.given) != 0):
		return c.errorf(line, "--time-unit %s does not fit the time %.40q; leave it out, or choose another column with --time-column",
			c.given, cell)
	case !c.isStamp || !c.first.twoParts || c.form != "":
	case c.first.seconds < 3600 || c.first.seconds >= day || hasWord(c.title, "elapsed duration runtime uptime"):
		return c.errorf(line,
			"the time %.40q may be minutes and seconds, or hours and minutes; say which with --time-unit mm:ss or --time-unit hh:mm", cell)
	default:
		c.note("times such as %s were taken as hours and minutes; if they are minutes and seconds, add --time-unit mm:ss", c.firstCell)
	}
	return nil
}

func (c *clock) readNumber(cell string, r *reading) error {
	number, word := cutUnit(cell)
	if own := timeUnit(word); own != 0 && (c.count == 1 && c.given == "" || own == c.unit) {
		cell, c.unit = number, own
	}
	value, err := c.numbers.parse(cell, usertext.Notation.Parse)
	if err == nil && !(math.Abs(value) < 1e19) {
		err = fmt.Errorf("%.40q is not a number", cell)
	}
	if err != nil {
		return c.errorf(int(r.line),
			"the time %w; write seconds, a Unix time, or a date and time such as 2025-03-17 07:12:49, or choose another column with --time-column",
			err)
	}
	if c.count == 1 {
		c.firstNumber = value
	} else if value != c.last {
		c.steps.add(math.Abs(value - c.last))
	}
	c.last, r.s = value, value
	return nil
}

func (c *clock) readDate(s stamp, cell string, r *reading) error {
	for order := range c.midnights {
		if midnight, ok := s.midnight(order == 1); ok {
			c.midnights[order] = float64(midnight)
		} else if c.badLines[order] == 0 {
			c.badLines[order] = int(r.line)
		}
	}
	if c.badLines[0] > 0 && c.badLines[1] > 0 {
		return c.errorf(int(r.line), "%.40q is no date, or has its day and month in another order than those above", cell)
	}
	if c.count == 1 {
		c.firstMidnights = c.midnights
	}
	if len(c.days) == 0 || c.days[len(c.days)-1].midnights != c.midnights {
		c.days = append(c.days, dayStart{len(c.readings), c.midnights})
	}
	return nil
}

// finish sets the log's timescale, and puts the readings on it.
func (c *clock) finish() error {
	switch {
	case c.count == 0:
	case !c.isStamp:
		return c.scaleNumbers()
	case !c.first.hasDate:
		c.scale = timescale{kind: timeOfDay, form: c.form}
	default:
		c.scaleDates()
	}
	return nil
}

func (c *clock) scaleDates() {
	c.scale = timescale{kind: dated, zone: c.first.zone, hasZone: c.first.hasZone, dayFirst: c.badLines[0] > 0}
	if c.badLines == [2]int{} && c.first.eitherOrder {
		// A log that passes midnight moves on by a day, not by a month.
		monthFirst, dayFirst := math.Abs(c.midnights[0]-c.firstMidnights[0]), math.Abs(c.midnights[1]-c.firstMidnights[1])
		c.scale.dayFirst = dayFirst < monthFirst || dayFirst == monthFirst && strings.Contains(c.firstCell[:min(3, len(c.firstCell))], ".")
		if !c.knownOrder && (monthFirst != dayFirst || c.firstMidnights[0] != c.firstMidnights[1]) {
			c.note("the date in %.40q was taken to have the %s first", c.firstCell, map[bool]string{false: "month", true: "day"}[c.scale.dayFirst])
		}
	}
	order := 0
	if c.scale.dayFirst {
		order = 1
	}
	c.scale.origin = int64(c.firstMidnights[order])
	end := len(c.readings)
	for _, start := range slices.Backward(c.days) {
		for i := start.index; i < end; i++ {
			c.readings[i].s += start.midnights[order] - c.firstMidnights[order]
		}
		end = start.index
	}
}

// scaleNumbers finds the unit of a count. Its size tells a Unix time and its unit.
func (c *clock) scaleNumbers() error {
	first, step := c.firstNumber, c.steps.value()
	scale := timescale{unit: c.unit}
	switch {
	case c.unit != 0 && c.given == "" && first*c.unit >= 1e11:
		return c.errorf(c.firstLine, "the time %.0f is too large for the unit that its header names; give the real one with --time-unit", first)
	case c.unit != 0:
	case first >= 1e17:
		scale.unit = 1e-9
	case first >= 1e14:
		scale.unit = 1e-6
	case first >= 1e13:
		return c.errorf(c.firstLine,
			"the time %.0f may be a date without its separators; write it as in 2025-03-17 07:12:49, or give its unit with --time-unit", first)
	case first >= 1e11:
		scale.unit = 1e-3
	case isSpreadsheetDate(first) && step > 0 && step < 0.002:
		scale.unit = day
		c.note("the times were taken as a spreadsheet's dates, in days; give another unit with --time-unit")
	case math.Abs(first) < 1 && step > 0 && step < 2e-4:
		return c.errorf(0, "the times are %.2g apart, which may be days or seconds; say which with --time-unit days or --time-unit s", step)
	default:
		scale.unit = 1
		if first < 1e9 {
			c.note("the header gives the time no unit, so it was taken as seconds; give another with --time-unit")
		}
	}
	if scale.unit == day && first > 36500 {
		scale.zero = spreadsheetZero
	}
	if start := first*scale.unit + scale.zero; start >= 9e8 && start < 1e11 {
		scale.kind, scale.origin, scale.hasZone = dated, int64(start), scale.zero == 0
	}
	c.scale = scale
	for i, r := range c.readings {
		c.readings[i].s = scale.count(r.s)
	}
	return nil
}

// isSpreadsheetDate reports whether a count of days falls in this century.
func isSpreadsheetDate(days float64) bool { return days > 36500 && days < 73000 }

// numbers reads one column's cells. Its notation comes from the top of the file,
// or else from the first cell that shows one.
type numbers struct {
	notation usertext.Notation
	// assumed is set while a decimal point is only the default.
	assumed bool
}

func numbersOf(top *usertext.Table, column int) numbers {
	n := numbers{notation: top.Notation(column), assumed: true}
	for _, row := range top.Sample {
		n.assumed = n.assumed && !strings.Contains(row.Cells[column], ",") && usertext.NotationOf(row.Cells[column]) == usertext.UnknownNotation
	}
	return n
}

func (n *numbers) parse(cell string, read func(usertext.Notation, string) (float64, error)) (float64, error) {
	if n.assumed || n.notation == usertext.UnknownNotation {
		if shown := usertext.NotationOf(cell); shown != usertext.UnknownNotation {
			*n = numbers{notation: shown}
		} else if n.notation == usertext.DecimalPoint && strings.Contains(cell, ",") {
			return read(usertext.UnknownNotation, cell)
		}
	}
	return read(n.notation, cell)
}
