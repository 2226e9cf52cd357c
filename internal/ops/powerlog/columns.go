package powerlog

import (
	"cmp"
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
	if len(cells) < 2 || isHomeAssistant(cells) {
		return len(cells) >= 2
	}
	// A row of readings can hold such words too.
	if slices.ContainsFunc(cells, func(cell string) bool { stamp, ok := parseStamp(cell); return ok && stamp.hasDate }) {
		return false
	}
	hasCurrent := slices.ContainsFunc(cells, isAmps) && (o.givesVolts() || slices.ContainsFunc(cells, isVolts))
	return (slices.ContainsFunc(cells, isTime) || names(o.TimeColumn)) &&
		(slices.ContainsFunc(cells, isPower) || names(o.Column) || hasCurrent)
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
		if name = strconv.Quote(name); s.unnamed && len(s.Sample) > 0 {
			name = strconv.Itoa(i+1) + " (" + strconv.Quote(s.Sample[0].Cells[i]) + ")"
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

func (s *sheet) takeUnitsRow() {
	if len(s.Sample) == 0 || s.unnamed || slices.ContainsFunc(s.Sample[0].Cells, hasDigit) {
		return
	}
	for i, unit := range s.Sample[0].Cells {
		s.titles[i] += " " + unit
	}
	s.Sample = s.Sample[1:]
}

// valuesOf returns the first few different cells of a column, and how often it changes back to an earlier one.
func (s *sheet) valuesOf(column int) (values []string, returns int) {
	last := ""
	for _, row := range s.Sample {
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
	return len(label) < 12 && slices.Contains([]string{"total", "totals", "sum", "summe", "mean", "average"},
		strings.ToLower(strings.TrimRight(label, ":")))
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
		if mayName && (returns > 0 || len(values) > 1 && 2*len(values) <= len(s.Sample) && hasWord(title, "gpu uuid serial host hostname ip")) {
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
	if o.Device == "" && column != "" &&
		(at < 0 || slices.Contains(s.devices, column) && (!isDigits(column) || isTime(s.titles[at]) || at == s.device)) {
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
	return !slices.ContainsFunc([]string{"entity_id", "state", "last_changed"}, func(name string) bool {
		return usertext.FindColumn(header, name) < 0
	})
}
