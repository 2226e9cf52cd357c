package powerlog

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"edgesoak/internal/format/usertext"
	"edgesoak/trace"
)

// sheet is a table on its way to becoming a log.
type sheet struct {
	*Log
	layout
	titles []string // the headers with the units of the row below them, if there is one

	// The columns; one that is not used is -1. With volts, or with givenVolts, power holds the current.
	power, volts, time, date, device, status int
	firstLine                                int  // of the readings
	dayFractions                             bool // the time is a part of its date's day
	deviceName                               string
	devices                                  []string

	unit, givenUnit       float64 // watts or amps in one count, by the header and by --unit
	voltsUnit, givenVolts float64
	values, voltages      numbers
	bare                  median // the values that have no unit
	clock                 *clock
}

const (
	// sampleRows is how many rows at the top show which column holds what.
	sampleRows = 10_000
	// footerRows is the most rows below the readings. More are readings whose times cannot be read.
	footerRows = 20
)

func (l *Log) readCSV(file *usertext.File, o Options) error {
	s, err := l.openSheet(file, o)
	if err != nil {
		return err
	}
	openLine := 0 // a last line that has no line end
	if !strings.HasSuffix(file.Text, "\n") {
		openLine = usertext.LineAt(file.Text, len(file.Text))
	}
	// The last rows wait, since they may be a footer.
	var waiting []usertext.Row
	for row, err := range s.rows {
		if errors.Is(err, usertext.ErrOpenQuote) && row.Line == openLine {
			row.Cells, row.Short = make([]string, len(s.Header)), true
		} else if err != nil {
			return l.errorf(row.Line, "%w", err)
		}
		// A shorter one of several logs side by side has empty cells below its end.
		if row.Line < s.firstLine || !row.Short && row.Cells[s.time]+row.Cells[s.power] == "" || !s.isChosen(row) {
			continue
		}
		if waiting = append(waiting, row); len(waiting) > footerRows+2 {
			if err := s.read(waiting[:1]); err != nil {
				return err
			}
			waiting = waiting[1:]
		}
	}
	if err := s.read(s.withoutFooter(waiting, openLine)); err != nil {
		return err
	}
	return s.finish(o)
}

// openSheet finds the table and chooses its columns.
func (l *Log) openSheet(file *usertext.File, o Options) (*sheet, error) {
	found, err := l.findLayout(file.Text, o.isHeader)
	if err != nil {
		return nil, cmp.Or(file.NotText, err)
	}
	s := &sheet{Log: l, layout: found, titles: slices.Clone(found.Header), givenVolts: o.Volts}
	s.givenUnit = cmp.Or(powerUnit(strings.ToLower(o.Unit)), ampUnit(strings.ToLower(o.Unit)))
	for row, fault := range s.rows {
		if fault != nil && len(s.Sample) == 0 {
			return nil, cmp.Or(file.NotText, l.errorf(row.Line, "%w", fault))
		}
		if fault != nil || len(s.Sample) == sampleRows {
			break
		}
		s.Sample = append(s.Sample, row)
	}
	if s.decimals {
		l.note("each number has a decimal comma and no quotes, so the cells were joined in pairs")
	}
	if err := s.chooseColumns(o); err != nil {
		// Zeros mark a workbook or an archive, whose columns would be listed as nonsense.
		if strings.Contains(file.Text, "\x00") {
			return nil, cmp.Or(file.NotText, err)
		}
		return nil, err
	}
	// The byte that is lost may be the µ of a unit.
	isBroken := func(column int, givenUnit string) bool {
		return column >= 0 && givenUnit == "" && strings.ContainsRune(s.titles[column], utf8.RuneError)
	}
	if isBroken(s.power, o.Unit) || isBroken(s.volts, o.VoltsUnit) || isBroken(s.time, o.TimeUnit) {
		return nil, l.errorf(s.HeaderLine, "the title of a needed column is not UTF-8 text, so its unit is in doubt; "+
			"save the file as UTF-8, or give the unit with --unit or --time-unit")
	}
	s.firstLine = s.Sample[0].Line
	return s, nil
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
	for _, row := range s.Sample {
		row.Cells = slices.Clone(row.Cells)
		row.Cells[s.power], _ = cutUnit(row.Cells[s.power])
		bare.Sample = append(bare.Sample, row)
	}
	if s.values = numbersOf(bare, s.power); s.volts >= 0 {
		s.voltages = numbersOf(s.Table, s.volts)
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
	if last != s.power && last != s.volts {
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
		watts, err := s.readWatts(row)
		if err != nil {
			return err
		}
		r := reading{line: int32(row.Line), watts: watts}
		if err := s.clock.read(s.timeCell(row), &r); err != nil {
			return err
		}
		if s.status >= 0 && row.Cells[s.status] != trace.PowerOK {
			r.status = s.statusCode(asName(row.Cells[s.status]))
		}
		if err := s.add(r); err != nil {
			return err
		}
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

func (s *sheet) isCurrent() bool { return s.volts >= 0 || s.givenVolts > 0 }

func (s *sheet) readWatts(row usertext.Row) (float64, error) {
	cell, unit, cellUnit := row.Cells[s.power], s.unit, powerUnit
	if s.isCurrent() {
		cellUnit = ampUnit
	}
	if number, word := cutUnit(cell); cellUnit(word) != 0 {
		cell, unit = number, cellUnit(word)
	}
	value, err := s.values.parse(cell, parseWatts)
	if err != nil {
		return 0, s.errorf(row.Line, "column %q: %w", s.Header[s.power], err)
	}
	factor := cmp.Or(s.givenVolts, 1)
	if s.volts >= 0 {
		if factor, err = s.voltages.parse(row.Cells[s.volts], parseWatts); err != nil {
			return 0, s.errorf(row.Line, "column %q: %w", s.Header[s.volts], err)
		}
		factor = product(factor, cmp.Or(s.voltsUnit, 1))
		// With no unit, a number in the thousands is millivolts and no mains.
		if factor > mostDCVolts && !math.IsInf(factor, 1) && (s.voltsUnit != 0 || factor < 500) {
			return 0, s.errorf(row.Line,
				"%g V is mains, where volts times amps is not the power; log the watts, and choose them with --column", factor)
		}
		if s.voltsUnit == 0 {
			unit = 0
		}
	}
	if unit = cmp.Or(s.givenUnit, unit); unit == 0 && math.Abs(value*factor) < 1e30 {
		s.bare.add(value * factor)
	}
	return product(value, factor*cmp.Or(unit, 1)), nil
}

func (s *sheet) finish(o Options) error {
	switch usual := s.bare.value(); {
	case s.deviceName == "" && len(s.devices) > 1:
		return s.severalDevices()
	case s.deviceName != "" && len(s.readings) == 0 && o.Device == "":
		return s.errorf(s.HeaderLine, "there is no column or meter %q for --column; %s",
			s.deviceName, usertext.Suggest(s.deviceName, slices.Concat(s.devices, s.Header)))
	case s.deviceName != "" && len(s.readings) == 0:
		return s.errorf(s.HeaderLine, "there is no meter %q for --device; %s", s.deviceName, usertext.Suggest(s.deviceName, s.devices))
	case s.isCurrent() && o.Point == "wall":
		return s.errorf(s.HeaderLine, "at the wall, volts times amps is not the power; log the watts, or give another --point")
	case s.isCurrent() && s.bare.seen > 0 && (o.givesVolts() || usual >= 1000):
		return s.errorf(s.HeaderLine, "the volts or the current of %q have no unit; "+
			"give the current's with --unit, and the volts with --volts, or with --volts-column and --volts-unit", s.Meter.Name)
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
	case "err", "error", "unavailable", "unknown", "[n/a]", "[not supported]", "[unknown error]",
		"#div/0!", "#value!", "#num!", "#ref!":
		return math.NaN(), nil
	}
	return notation.Parse(cell)
}
