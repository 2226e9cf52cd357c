package powerlog

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"edgesoak/internal/format/usertext"
)

// chooseTime finds the column of the times, and that of their dates if it stands apart.
func (s *sheet) chooseTime(choice string) error {
	if len(s.Sample) == 0 {
		return s.errorf(s.HeaderLine, "there are no readings below the header")
	}
	s.time, s.date = -1, -1
	cells, serial := s.Sample[0].Cells, -1
	for i, cell := range cells {
		_, isStamp := parseStamp(cell)
		number, _ := strconv.ParseFloat(cell, 64)
		switch _, isDate := dateOf(cell); {
		case i == s.power || i == s.volts:
		case !isStamp && new(stamp).parseDate(cell):
			s.date = i
		case isDate && serial < 0 && (s.unnamed || hasWord(s.titles[i], "date datum day")):
			serial = i
		case s.time >= 0 && s.changes(s.time):
		case isStamp || isTime(s.titles[i]) || s.unnamed && number >= 1e9:
			s.time = i
		}
	}
	// Such a number is a date only beside a time of day. Alone it is the time itself.
	if s.time < 0 && serial >= 0 && !s.unnamed && isTime(s.titles[serial]) {
		s.time = serial
	}
	if choice == "" && s.time >= 0 {
		if err := s.chooseAmongTrials(); err != nil {
			return err
		}
	}
	if choice != "" {
		if s.time = s.find(choice); s.time < 0 || s.time == s.power {
			return s.errorf(s.HeaderLine, "--time-column %q is not a column beside the power; choose from %s", choice, s.columnList())
		}
	}
	if s.time < 0 {
		return s.errorf(s.HeaderLine, "no column holds the time of each reading, by its name; choose one with --time-column from %s",
			s.columnList())
	}
	first, isStamp := parseStamp(cells[s.time])
	fraction, err := s.Notation(s.time).Parse(cells[s.time])
	hasSerial := serial >= 0 && serial != s.time
	switch {
	case isStamp && !first.hasDate && s.date >= 0:
	case isStamp && !first.hasDate && hasSerial:
		s.date = serial
		s.note("the numbers in %q were taken as dates", s.Header[serial])
	case hasSerial && err == nil && fraction > 0 && fraction < 1 && lastUnit(s.titles[s.time], timeUnit) == 0:
		s.date, s.dayFractions = serial, true
	default:
		s.date = -1
	}
	return nil
}

// changes tells a column of times from one that repeats when the log began.
func (s *sheet) changes(column int) bool {
	return slices.ContainsFunc(s.Sample, func(row usertext.Row) bool {
		return hasDigit(row.Cells[column]) && row.Cells[column] != s.Sample[0].Cells[column]
	})
}

// dateOf returns the date that a whole number stands for: a spreadsheet's count of days, or 20250317.
func dateOf(cell string) (date string, ok bool) {
	switch number, err := strconv.ParseFloat(cell, 64); {
	case err != nil || number != math.Trunc(number):
		return cell, false
	case isSpreadsheetDate(number):
		return spreadsheetDate(number), true
	case len(cell) == 8 && strings.HasPrefix(cell, "20") && cell[4:6] <= "12":
		return cell[:4] + "-" + cell[4:6] + "-" + cell[6:], true
	}
	return cell, false
}

// chooseAmongTrials deals with logs that stand side by side, each with times of its own.
// The power's own times are those with the same number in their title.
func (s *sheet) chooseAmongTrials() error {
	powers := s.columnsOf(isPower)
	number := func(column int) string {
		return strings.Join(strings.FieldsFunc(s.Header[column], func(r rune) bool { return !unicode.IsDigit(r) }), " ")
	}
	var matching []int
	inDoubt := false
	for column, title := range s.titles {
		_, isStamp := parseStamp(s.Sample[0].Cells[column])
		if column == s.power || !isStamp && !isTime(title) || !s.changes(column) {
			continue
		}
		betweenPowers := len(powers) > 1 && column > powers[0] && column < powers[len(powers)-1]
		differs := slices.ContainsFunc(s.Sample, func(row usertext.Row) bool { return row.Cells[column] != row.Cells[s.time] })
		inDoubt = inDoubt || differs && (betweenPowers || slices.Equal(words(title), words(s.titles[s.time])))
		if number(column) == number(s.power) {
			matching = append(matching, column)
		}
	}
	switch {
	case !inDoubt:
	case len(matching) == 1 && number(s.power) != "":
		s.time = matching[0]
		s.note("several columns hold times, and those of %q were taken; choose others with --time-column", s.Header[s.time])
	default:
		return s.errorf(s.HeaderLine, "several columns hold times; choose those of %q with --time-column from %s",
			s.Header[s.power], s.columnList())
	}
	return nil
}
