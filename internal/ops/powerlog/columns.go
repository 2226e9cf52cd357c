package powerlog

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/format/usertext"
)

// The columns are chosen by the header and by the rows at the top of the file.

// isHeader reports whether a row names a time and a power.
func (o Options) isHeader(cells []string) bool {
	names := func(choice string) bool {
		return choice != "" && !isDigits(choice) && usertext.FindColumn(cells, choice) >= 0
	}
	if isHomeAssistant(cells) {
		return true
	}
	// A row of readings can hold such words too.
	if slices.ContainsFunc(cells, func(cell string) bool { stamp, ok := parseStamp(cell); return ok && stamp.hasDate }) {
		return false
	}
	return (slices.ContainsFunc(cells, isTime) || names(o.TimeColumn)) &&
		(slices.ContainsFunc(cells, isPower) || names(o.Column) || slices.ContainsFunc(cells, isVolts) && slices.ContainsFunc(cells, isAmps))
}

// find returns the column that a flag names or numbers, or -1.
func (s *sheet) find(choice string) int {
	column := s.Column(choice)
	if number, err := strconv.Atoi(choice); column < 0 && err == nil && number >= 1 && number <= len(s.Header) {
		return number - 1
	}
	return column
}

// columnList names the columns in a message, or shows their first cells if they have no names.
func (s *sheet) columnList() string {
	var names []string
	for i, name := range s.Header[:min(len(s.Header), 40)] {
		if name = strconv.Quote(name); s.unnamed && len(s.Rows) > 0 {
			name = strconv.Itoa(i+1) + " (" + strconv.Quote(s.Rows[0].Cells[i]) + ")"
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

func (s *sheet) takeUnitsRow() {
	if len(s.Rows) == 0 || s.unnamed || slices.ContainsFunc(s.Rows[0].Cells, hasDigit) {
		return
	}
	for i, unit := range s.Rows[0].Cells {
		s.titles[i] += " " + unit
	}
	s.Rows = s.Rows[1:]
}

// valuesOf returns the first few different cells of a column, and how often it changes back to an earlier one.
func (s *sheet) valuesOf(column int) (values []string, returns int) {
	last := ""
	for _, row := range s.Rows {
		switch cell := row.Cells[column]; {
		case cell == "" || cell == last || row.Short || isBareTotal(row):
			continue
		case slices.Contains(values, cell):
			returns++
		case len(values) == mostDevices:
			return values, 0
		default:
			values = append(values, cell)
		}
		last = row.Cells[column]
	}
	return values, returns
}

const mostDevices = 20

// isTotal reports whether a row is labelled as a spreadsheet's totals are.
func isTotal(row usertext.Row) bool {
	label := row.Cells[0]
	return len(label) < 12 && slices.Contains([]string{"total", "totals", "sum", "summe", "mean", "average"}, strings.ToLower(strings.TrimRight(label, ":")))
}

// isBareTotal tells such a row from one of a meter named "total", which has a time beside its value.
func isBareTotal(row usertext.Row) bool {
	return isTotal(row) && len(slices.DeleteFunc(slices.Clone(row.Cells), func(cell string) bool { return !hasDigit(cell) })) < 2
}

// deviceColumn finds the column that tells several meters' rows apart, or returns -1.
func (s *sheet) deviceColumn(choice string) int {
	if column := s.Column("meter", "device", "sensor", "channel", "rail", "entity_id"); column >= 0 {
		return column
	}
	// Other names can be a row's number too, so they count only if their values take turns.
	found := -1
	for column, title := range slices.Backward(s.titles) {
		values, returns := s.valuesOf(column)
		if len(values) == 0 {
			continue
		}
		_, notNumber := parseWatts(usertext.UnknownNotation, values[0])
		_, isStamp := parseStamp(values[0])
		mayName := isDeviceName(title) || s.unnamed && notNumber != nil && !isStamp && !strings.HasSuffix(strings.ToLower(values[0]), "w")
		if mayName && slices.Contains(values, choice) {
			return column
		}
		if mayName && (returns > 0 || len(values) > 1 && 2*len(values) <= len(s.Rows) && hasWord(title, "gpu uuid serial host hostname ip")) {
			found = column
		}
	}
	return found
}

// chooseDevice returns what is left of --column, which may name a meter too.
func (s *sheet) chooseDevice(o Options) (column string, err error) {
	column, s.deviceName = o.Column, o.Device
	if s.device = s.deviceColumn(cmp.Or(o.Device, o.Column)); s.device < 0 {
		if o.Device != "" {
			return "", s.errorf(s.HeaderLine, "no column names the meter %q; leave --device out", o.Device)
		}
		return column, nil
	}
	s.devices, _ = s.valuesOf(s.device)
	// A number is a column's if it can be, since meters are numbered too.
	at := s.find(column)
	if o.Device == "" && column != "" && (at < 0 || slices.Contains(s.devices, column) && (!isDigits(column) || isTime(s.titles[at]) || at == s.device)) {
		column, s.deviceName = "", column
	}
	if s.deviceName == "" && len(s.devices) > 1 {
		return "", s.severalDevices()
	}
	if s.Meter.Name = s.deviceName; isDigits(s.deviceName) {
		s.Meter.Name = s.Header[s.device] + " " + s.deviceName
	}
	return column, nil
}

func (s *sheet) severalDevices() error {
	return s.errorf(s.HeaderLine, "the column %q names several meters; choose one with --device from %q", s.Header[s.device], s.devices)
}

// isHomeAssistant knows the export of its history, which has a row only when a value changes.
func isHomeAssistant(header []string) bool {
	return !slices.ContainsFunc([]string{"entity_id", "state", "last_changed"}, func(name string) bool { return usertext.FindColumn(header, name) < 0 })
}

// isJtop knows jtop's logger, which writes milliwatts and names no unit.
func (s *sheet) isJtop() bool {
	return s.Column("Power TOT", "power cur") >= 0 && s.Column("uptime", "power avg") >= 0 || s.Column("uptime") >= 0 && s.Column("jetson_clocks", "nvp model") >= 0
}

func (s *sheet) choosePower(choice string, o Options) error {
	all := func(is func(string) bool) (columns []int, names []string) {
		for i, title := range s.titles {
			if is(title) {
				columns, names = append(columns, i), append(names, s.Header[i])
			}
		}
		return columns, names
	}
	powers, names := all(isPower)
	volts, _ := all(isVolts)
	amps, _ := all(isAmps)
	total := s.Column("Power TOT", "power cur")
	switch s.amps = -1; {
	case isHomeAssistant(s.Header) && (choice == "" || s.find(choice) == s.Column("state")):
		s.power = s.Column("state")
		entity := s.deviceName
		if entity == "" && len(s.devices) > 0 {
			entity = s.devices[0]
		}
		if s.Meter.Name = entity; o.Unit == "" && (hasWord(entity, "energy kwh wh voltage temperature factor apparent") || strings.HasSuffix(entity, "_current")) {
			return s.errorf(s.HeaderLine, "by its name, %q does not hold power; export the sensor of the watts, or give its unit with --unit", entity)
		}
	case choice != "":
		if s.power = s.find(choice); s.power < 0 {
			return s.errorf(s.HeaderLine, "there is no column %q for --column; %s", choice, usertext.Suggest(choice, s.Header))
		}
		if title := s.titles[s.power]; o.Unit == "" && !isPower(title) && (isTime(title) || hasWord(title, otherQuantities+" v mv volts voltage ma amps current")) {
			return s.errorf(s.HeaderLine, "by its name, the column %q does not hold power; choose one in W or mW with --column, or give its unit with --unit", s.Header[s.power])
		}
	case s.isJtop() && total >= 0:
		s.power = total
	case len(powers) == 1:
		s.power = powers[0]
	case len(powers) > 1:
		return s.errorf(s.HeaderLine, "several columns hold power; choose one with --column from %q", names)
	case len(volts) == 1 && len(amps) == 1:
		s.power, s.amps = volts[0], amps[0]
		s.Meter.Name = cmp.Or(s.Meter.Name, s.Header[s.power]+" × "+s.Header[s.amps])
		s.note("there is no power column, so the volts were multiplied by the amps; that holds for DC only")
	case s.unnamed:
		return s.errorf(0, "has no header; choose the power with --column from %s", s.columnList())
	default:
		return s.errorf(s.HeaderLine, `no column is named for power, as "Power (W)" or "power_mw" are; choose one with --column from %s`, s.columnList())
	}
	s.Meter.Name = cmp.Or(s.Meter.Name, s.Header[s.power])
	s.unit = lastUnit(s.titles[s.power], powerUnit)
	if s.amps >= 0 {
		s.voltsUnit = lastUnit(s.titles[s.power], voltUnit)
		s.unit = s.voltsUnit * lastUnit(s.titles[s.amps], ampUnit)
	}
	if s.isJtop() && s.unit == 0 && s.amps < 0 {
		s.Meter.Point, s.Meter.Partial = "board_rail", s.power != total && !hasWord(s.titles[s.power], "in vin") || hasWord(s.titles[s.power], "sys")
		if s.unit = 1e-3; o.Unit == "" {
			s.note("this is jtop's log, so the power was taken as mW; give another unit with --unit")
		}
	}
	return nil
}

// chooseTime finds the column of the times, and that of their dates if it stands apart.
func (s *sheet) chooseTime(choice string) error {
	if len(s.Rows) == 0 {
		return s.errorf(s.HeaderLine, "there are no readings below the header")
	}
	s.time, s.date = -1, -1
	cells, serial := s.Rows[0].Cells, -1
	for i, cell := range cells {
		_, isStamp := parseStamp(cell)
		number, _ := strconv.ParseFloat(cell, 64)
		switch _, isDate := dateOf(cell); {
		case i == s.power || i == s.amps:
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
	if choice != "" {
		if s.time = s.find(choice); s.time < 0 || s.time == s.power {
			return s.errorf(s.HeaderLine, "--time-column %q is not a column beside the power; choose from %s", choice, s.columnList())
		}
	}
	if s.time < 0 {
		return s.errorf(s.HeaderLine, "no column holds the time of each reading, by its name; choose one with --time-column from %s", s.columnList())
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
	return slices.ContainsFunc(s.Rows, func(row usertext.Row) bool {
		return hasDigit(row.Cells[column]) && row.Cells[column] != s.Rows[0].Cells[column]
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
