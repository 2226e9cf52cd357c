package powerlog

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/format/usertext"
	"edgesoak/trace"
)

// sheet is a table on its way to becoming a log.
type sheet struct {
	*Log
	layout
	titles []string // the headers with the units of the row below them, if there is one

	// The columns; one that is not used is -1. With amps, power holds the volts.
	power, amps, time, date, device, status int
	dayFractions                            bool // the time is a part of its date's day
	deviceName                              string
	devices                                 []string

	unit, givenUnit  float64 // watts in one count, by the header and by --unit
	voltsUnit        float64
	values, currents numbers
	bare             median // the values that have no unit
	clock            *clock
}

// footerRows is the most rows below the readings. More are readings whose times cannot be read.
const footerRows = 20

func (l *Log) readCSV(text *pieces, o Options) error {
	found, err := l.findLayout(text.top, o.isHeader)
	if err != nil {
		return err
	}
	s := &sheet{Log: l, layout: found, titles: slices.Clone(found.Header), givenUnit: powerUnit(strings.ToLower(o.Unit))}
	// The last rows wait, since they may be a footer.
	var waiting []usertext.Row
	for piece, linesAbove := range text.all {
		if err := s.readRows(l, piece, linesAbove); err != nil {
			return err
		}
		if s.clock == nil {
			if err := s.chooseColumns(o); err != nil {
				return err
			}
		}
		for _, row := range s.Rows {
			if s.isChosen(row) {
				waiting = append(waiting, row)
			}
		}
		sure := max(0, len(waiting)-footerRows-2)
		if err := s.read(waiting[:sure]); err != nil {
			return err
		}
		waiting = slices.Delete(waiting, 0, sure)
	}
	if text.err != nil {
		return text.err
	}
	if err := s.read(s.withoutFooter(waiting, text.openLine)); err != nil {
		return err
	}
	return s.finish(o)
}

func (s *sheet) chooseColumns(o Options) error {
	s.takeUnitsRow()
	column, err := s.chooseDevice(o)
	if err == nil {
		err = s.choosePower(column, o)
	}
	if err == nil {
		err = s.chooseTime(o.TimeColumn)
	}
	if err != nil {
		return err
	}
	// A run's own power.csv names its gaps.
	if s.status = -1; s.Column("elapsed_ms") >= 0 && s.Column("meter") >= 0 {
		s.status = s.Column("status")
	}
	if isHomeAssistant(s.Header) && !o.Averages && !s.holds {
		s.holds = true
		s.note("this is Home Assistant's history, so each value holds until the next row")
	}
	s.clock = &clock{Log: s.Log, title: s.titles[s.time], given: o.TimeUnit, numbers: numbersOf(s.Table, s.time)}
	s.Meter.Driver = "csv"
	// The notation shows only in numbers without their units.
	bare := &usertext.Table{Separator: s.Separator}
	for _, row := range s.Rows {
		row.Cells = slices.Clone(row.Cells)
		row.Cells[s.power], _ = cutUnit(row.Cells[s.power])
		bare.Rows = append(bare.Rows, row)
	}
	if s.values = numbersOf(bare, s.power); s.amps >= 0 {
		s.currents = numbersOf(s.Table, s.amps)
	}
	return nil
}

// isChosen reports whether a row is of the chosen meter, and notes the others.
func (s *sheet) isChosen(row usertext.Row) bool {
	if s.device < 0 {
		return true
	}
	name := row.Cells[s.device]
	if name != "" && !row.Short && len(s.devices) < mostDevices && !slices.Contains(s.devices, name) && !isBareTotal(row) {
		s.devices = append(s.devices, strings.Clone(name))
	}
	if s.deviceName == "" {
		return len(s.devices) <= 1
	}
	return name == s.deviceName
}

// withoutFooter leaves out the totals below the readings, and a last line that was cut off.
// openLine is the number of a last line that has no line end, or 0.
func (s *sheet) withoutFooter(rows []usertext.Row, openLine int) []usertext.Row {
	end := len(rows)
	for ; end > 1; end-- {
		row := rows[end-1]
		_, isStamp := parseStamp(row.Cells[s.time])
		number, _ := cutUnit(row.Cells[s.time])
		isNumber := hasDigit(number) && strings.Trim(number, "0123456789.,+-eE \u00a0\u202f'") == ""
		cut := row.Short && (!rows[0].Short || row.Cells[s.power] == "") || row.Line == openLine && s.looksCut(row, rows[end-2])
		if !cut && (isStamp || isNumber) && (!isTotal(row) || isTotal(rows[0])) {
			break
		}
		if len(rows)-end == footerRows {
			return rows
		}
	}
	if end < len(rows) {
		s.note("line %d and what follows is no whole reading, and was left out", rows[end].Line)
	}
	return rows[:end]
}

// looksCut reports whether a line seems to end inside a cell that is used. Many
// sound files lack their last line end too, so it takes a sign that digits are lost.
func (s *sheet) looksCut(row, before usertext.Row) bool {
	last := len(row.Cells) - 1
	for last > 0 && row.Cells[last] == "" && before.Cells[last] == "" {
		last--
	}
	cell, earlier := row.Cells[last], before.Cells[last]
	if last == s.time {
		number, _ := s.clock.numbers.notation.Parse(cell)
		earlierNumber, err := s.clock.numbers.notation.Parse(earlier)
		return len(cell) < len(earlier) && (err != nil || number < earlierNumber/2)
	}
	if last != s.power && last != s.amps {
		return false
	}
	ending := func(cell string) int { // the length of its decimals, exponent and unit
		return len(strings.TrimLeft(cell, "+-0123456789"))
	}
	if ending(cell) > 0 && ending(cell) >= ending(earlier) && strings.ContainsAny(cell, ".,") {
		return false
	}
	number, unit := cutUnit(cell)
	earlierNumber, earlierUnit := cutUnit(earlier)
	value, err := parseWatts(s.values.notation, number)
	earlierValue, _ := parseWatts(s.values.notation, earlierNumber)
	return hasDigit(cell) && (err != nil || hasDigit(earlier) && len(unit) < len(earlierUnit) || math.Abs(value) < math.Abs(earlierValue)/2)
}

func (s *sheet) read(rows []usertext.Row) error {
	for _, row := range rows {
		r := record{fieldLine: float64(row.Line)}
		if err := s.readWatts(row, &r); err != nil {
			return err
		}
		if err := s.clock.read(s.timeCell(row), &r); err != nil {
			return err
		}
		if s.status >= 0 && row.Cells[s.status] != trace.PowerOK {
			r[fieldStatus] = s.statusCode(asName(row.Cells[s.status]))
		}
		s.records.add(r)
	}
	return nil
}

func (s *sheet) timeCell(row usertext.Row) string {
	cell := row.Cells[s.time]
	if s.date < 0 {
		return cell
	}
	if s.dayFractions {
		days, errDays := strconv.ParseFloat(row.Cells[s.date], 64)
		if fraction, err := s.clock.numbers.notation.Parse(cell); err == nil && errDays == nil {
			return strings.Replace(strconv.FormatFloat(days+fraction, 'f', 11, 64), ".", string(rune(cmp.Or(s.clock.numbers.notation, '.'))), 1)
		}
	}
	date, _ := dateOf(row.Cells[s.date])
	return date + " " + cell
}

// mostDCVolts is above any supply of a board, and below any mains.
const mostDCVolts = 85

func (s *sheet) readWatts(row usertext.Row, r *record) error {
	cell, unit, cellUnit := row.Cells[s.power], s.unit, powerUnit
	if s.amps >= 0 {
		cellUnit = func(string) float64 { return 0 }
	}
	if number, word := cutUnit(cell); cellUnit(word) != 0 {
		cell, unit = number, cellUnit(word)
	}
	value, err := s.values.parse(cell, parseWatts)
	if err != nil {
		return s.errorf(row.Line, "column %q: %w", s.Header[s.power], err)
	}
	factor := 1.0
	if s.amps >= 0 {
		if factor, err = s.currents.parse(row.Cells[s.amps], parseWatts); err != nil {
			return s.errorf(row.Line, "column %q: %w", s.Header[s.amps], err)
		}
		if volts := value * s.voltsUnit; volts > mostDCVolts && volts < 1e30 || s.unit == 0 && value > mostDCVolts && value < 500 {
			return s.errorf(row.Line, "%g V is mains, where volts times amps is not the power; log the watts, and choose them with --column", value)
		}
	}
	if unit = cmp.Or(s.givenUnit, unit); unit == 0 && math.Abs(value*factor) < 1e30 {
		s.bare.add(value * factor)
	}
	r[fieldValue], r[fieldFactor] = value, factor*cmp.Or(unit, 1)
	return nil
}

func (s *sheet) finish(o Options) error {
	switch usual := s.bare.value(); {
	case s.deviceName == "" && len(s.devices) > 1:
		return s.severalDevices()
	case s.deviceName != "" && s.records.len() == 0 && o.Device == "":
		return s.errorf(s.HeaderLine, "there is no column or meter %q for --column; %s", s.deviceName, usertext.Suggest(s.deviceName, slices.Concat(s.devices, s.Header)))
	case s.deviceName != "" && s.records.len() == 0:
		return s.errorf(s.HeaderLine, "there is no meter %q for --device; %s", s.deviceName, usertext.Suggest(s.deviceName, s.devices))
	case s.amps >= 0 && o.Point == "wall":
		return s.errorf(s.HeaderLine, "at the wall, volts times amps is not the power; log the watts, or give another --point")
	case usual >= 1000:
		return s.errorf(s.HeaderLine, "%q has no unit, and its values of about %g may be W or mW; say which with --unit", s.Meter.Name, usual)
	case s.bare.seen > 0:
		s.note("the file gives the power no unit, so it was taken as watts; give another with --unit")
	}
	return s.clock.finish()
}

// parseWatts reads a number, NaN for the marks of no value, and +Inf for those of over-range.
func parseWatts(notation usertext.Notation, cell string) (float64, error) {
	switch strings.ToLower(strings.Trim(cell, "+- ")) {
	case "inf", "infinity", "ol", "over", "overload":
		return math.Inf(1), nil
	case "err", "error", "unavailable", "unknown", "[n/a]", "#div/0!", "#value!", "#num!", "#ref!":
		return math.NaN(), nil
	}
	return notation.Parse(cell)
}
