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
	*usertext.Table
	titles []string // the headers with the units of the row below them, if there is one
}

func (l *Log) readCSV(file *usertext.File, o Options) error {
	table, err := file.Table(func(cells []string) bool {
		return slices.ContainsFunc(cells, isTime) &&
			(slices.ContainsFunc(cells, isPower) || o.Column != "" && usertext.FindColumn(cells, o.Column) >= 0)
	})
	if err != nil {
		return err
	}
	s := &sheet{Log: l, Table: table, titles: slices.Clone(table.Header)}
	s.takeUnitsRow()
	column, err := s.takeOneMeter(o.Column)
	if err != nil {
		return err
	}
	power, err := s.powerColumn(column)
	if err != nil {
		return err
	}
	l.Meter.Name, l.Meter.Driver = cmp.Or(l.Meter.Name, table.Header[power]), "csv"
	times, err := s.timeColumns(power)
	if err != nil {
		return err
	}
	s.dropFooter(times[0], power)
	cells := make([]string, len(table.Rows))
	for i, row := range table.Rows {
		if cells[i] = row.Cells[times[0]]; len(times) > 1 {
			cells[i] = row.Cells[times[1]] + " " + cells[i]
		}
	}
	if err := s.readWatts(power); err != nil {
		return err
	}
	return l.setTimes(cells, lastUnit(s.titles[times[0]], timeUnit), table.Notation(times[0]))
}

func hasDigit(cell string) bool { return strings.ContainsAny(cell, "0123456789") }

func (s *sheet) takeUnitsRow() {
	if len(s.Rows) == 0 || slices.ContainsFunc(s.Rows[0].Cells, hasDigit) {
		return
	}
	for i, unit := range s.Rows[0].Cells {
		s.titles[i] += " " + unit
	}
	s.Rows = s.Rows[1:]
}

// takeOneMeter keeps one meter's rows of a file in which several take turns,
// and returns what is left of the user's choice.
func (s *sheet) takeOneMeter(choice string) (string, error) {
	column := s.Column("meter", "device", "sensor", "channel", "rail", "entity_id")
	if column < 0 {
		return choice, nil
	}
	seen := map[string]bool{}
	var names []string
	for _, row := range s.Rows {
		if name := row.Cells[column]; name != "" && !seen[name] && !row.Short {
			seen[name], names = true, append(names, name)
		}
	}
	switch {
	case seen[choice]:
		s.Meter.Name = choice
		s.Rows = slices.DeleteFunc(s.Rows, func(row usertext.Row) bool { return row.Cells[column] != choice })
		return "", nil
	case len(names) > 1:
		return "", s.errorf(s.HeaderLine, "the column %q names several meters; choose one with --column: %s", s.Header[column], usertext.Suggest(choice, names[:min(len(names), 20)]))
	}
	return choice, nil
}

func (s *sheet) powerColumn(choice string) (int, error) {
	if choice != "" {
		column := s.Column(choice)
		if number, err := strconv.Atoi(choice); column < 0 && err == nil && number >= 1 && number <= len(s.Header) {
			column = number - 1
		}
		if column < 0 {
			return 0, s.errorf(s.HeaderLine, "there is no column %q; %s", choice, usertext.Suggest(choice, s.Header))
		}
		if title := s.titles[column]; !isPower(title) && (isTime(title) || hasWord(title, otherQuantities+" v mv volts voltage ma amps current")) {
			return 0, s.errorf(s.HeaderLine, "by its name, the column %q does not hold power; choose one in W or mW", s.Header[column])
		}
		return column, nil
	}
	var columns []int
	var names []string
	for i, title := range s.titles {
		if isPower(title) {
			columns, names = append(columns, i), append(names, s.Header[i])
		}
	}
	switch len(columns) {
	case 0:
		return 0, s.errorf(s.HeaderLine, `no column is named for power, as "Power (W)" or "power_mw" are; choose one with --column from %q`, s.Header)
	case 1:
		return columns[0], nil
	}
	return 0, s.errorf(s.HeaderLine, "several columns hold power; choose one with --column from %q", names)
}

// timeColumns returns the column of the times, followed by that of their dates if it stands apart.
func (s *sheet) timeColumns(power int) ([]int, error) {
	if len(s.Rows) == 0 {
		return nil, s.errorf(s.HeaderLine, "there are no readings below the header")
	}
	times, dates := -1, -1
	for i, cell := range s.Rows[0].Cells {
		_, isStamp := parseStamp(cell)
		switch {
		case i == power:
		case !isStamp && new(stamp).parseDate(cell):
			dates = i
		case times >= 0 && s.changes(times):
		case isStamp || isTime(s.titles[i]):
			times = i
		}
	}
	if times < 0 {
		return nil, s.errorf(s.HeaderLine, `no column holds the time of each reading; name one of %q "time_s" or "timestamp"`, s.Header)
	}
	if first, ok := parseStamp(s.Rows[0].Cells[times]); ok && !first.hasDate && dates >= 0 {
		return []int{times, dates}, nil
	}
	return []int{times}, nil
}

// changes tells a column of times from one that repeats when the log began.
func (s *sheet) changes(column int) bool {
	return slices.ContainsFunc(s.Rows, func(row usertext.Row) bool {
		return hasDigit(row.Cells[column]) && row.Cells[column] != s.Rows[0].Cells[column]
	})
}

// dropFooter leaves out the totals below the readings, and a last line that was cut off.
func (s *sheet) dropFooter(times, power int) {
	end := len(s.Rows)
	for ; end > 1; end-- {
		row := s.Rows[end-1]
		_, isStamp := parseStamp(row.Cells[times])
		number, _ := cutUnit(row.Cells[times])
		isNumber := hasDigit(number) && strings.Trim(number, "0123456789.,+-eE \u00a0\u202f'") == ""
		cut := row.Short && (!s.Rows[0].Short || row.Cells[power] == "")
		if !cut && (isStamp || isNumber) {
			break
		}
		// So many are no footer, but readings whose times cannot be read.
		if len(s.Rows)-end == 20 {
			return
		}
	}
	if end < len(s.Rows) {
		s.note("line %d and what follows is no whole reading, and was left out", s.Rows[end].Line)
	}
	s.Rows = s.Rows[:end]
}

func (s *sheet) readWatts(column int) error {
	unit := lastUnit(s.titles[column], powerUnit)
	units := make([]float64, len(s.Rows))
	for i, row := range s.Rows {
		units[i] = unit
		if number, word := cutUnit(row.Cells[column]); powerUnit(word) != 0 {
			row.Cells[column], units[i] = number, powerUnit(word)
		}
	}
	// A run's own power.csv names its gaps.
	status := -1
	if s.Column("elapsed_ms") >= 0 && s.Column("meter") >= 0 {
		status = s.Column("status")
	}
	notation := s.Notation(column)
	var bare []float64
	for i, row := range s.Rows {
		value, err := parseWatts(row.Cells[column], notation)
		if err != nil {
			return s.errorf(row.Line, "column %q: %w", s.Header[column], err)
		}
		if math.Abs(value) < 1e30 {
			if units[i] == 0 {
				bare = append(bare, value)
			}
			value *= cmp.Or(units[i], 1)
		}
		s.samples = append(s.samples, sample{watts: value, line: row.Line})
		if status >= 0 && row.Cells[status] != trace.PowerOK {
			s.samples[i].status = cmp.Or(asName(row.Cells[status]), "invalid")
		}
	}
	if usual := median(bare); usual >= 1000 {
		return s.errorf(s.HeaderLine, "the column %q has no unit, and its values of about %g may be W or mW; name the unit in the header, as in power_w or power_mw", s.Header[column], usual)
	}
	if len(bare) > 0 {
		s.note("the header gives the power no unit, so it was taken as watts; name another as in power_mw")
	}
	return nil
}

// parseWatts reads a number, NaN for the marks of no value, and +Inf for those of over-range.
func parseWatts(cell string, notation usertext.Notation) (float64, error) {
	switch strings.ToLower(strings.Trim(cell, "+- ")) {
	case "inf", "infinity", "ol", "over", "overload":
		return math.Inf(1), nil
	case "err", "error", "unavailable", "unknown", "[n/a]", "#div/0!", "#value!", "#num!", "#ref!":
		return math.NaN(), nil
	}
	return notation.Parse(cell)
}
