package powerlog

import (
	"cmp"
	"fmt"
	"strings"

	"edgesoak/internal/format/usertext"
)

// isJtop knows jtop's logger, which writes milliwatts and names no unit.
func (s *sheet) isJtop() bool {
	return s.Column("Power TOT", "power cur") >= 0 && s.Column("uptime", "power avg") >= 0 ||
		s.Column("uptime") >= 0 && s.Column("jetson_clocks", "nvp model") >= 0
}

func (s *sheet) choosePower(choice string, o Options) error {
	if s.volts = -1; o.givesVolts() {
		return s.chooseCurrent(choice, o)
	}
	powers, volts, amps := s.columnsOf(isPower), s.columnsOf(isVolts), s.columnsOf(isAmps)
	total := s.Column("Power TOT", "power cur")
	switch {
	case isHomeAssistant(s.Header) && (choice == "" || s.find(choice) == s.Column("state")):
		s.power = s.Column("state")
		entity := s.deviceName
		if entity == "" && len(s.devices) > 0 {
			entity = s.devices[0]
		}
		if s.Meter.Name = entity; o.Unit == "" &&
			(hasWord(entity, "energy kwh wh voltage temperature factor apparent") || strings.HasSuffix(entity, "_current")) {
			return s.errorf(s.HeaderLine,
				"by its name, %q does not hold power; export the sensor of the watts, or give its unit with --unit", entity)
		}
	case choice != "":
		if s.power = s.find(choice); s.power < 0 {
			return s.errorf(s.HeaderLine, "there is no column %q for --column; %s", choice, usertext.Suggest(choice, s.Header))
		}
		if title := s.titles[s.power]; o.Unit == "" && !isPower(title) &&
			(isTime(title) || hasWord(title, otherQuantities+" v mv volts voltage ma amps current")) {
			return s.errorf(s.HeaderLine, "by its name, the column %q does not hold power; choose one in W or mW with --column, "+
				"give its unit with --unit, or for a current give --volts", s.Header[s.power])
		}
	case s.isJtop() && total >= 0:
		s.power = total
	case len(powers) == 1:
		s.power = powers[0]
	case len(powers) > 1:
		var names []string
		for _, column := range powers {
			names = append(names, s.Header[column])
		}
		return s.errorf(s.HeaderLine, "several columns hold power; choose one with --column from %q", names)
	case len(volts) == 1 && len(amps) == 1:
		s.volts, s.power = volts[0], amps[0]
		s.Meter.Name = cmp.Or(s.Meter.Name, s.Header[s.volts]+" × "+s.Header[s.power])
		s.note("there is no power column, so the volts were multiplied by the amps; that holds for DC only")
	case len(amps) == 1 && len(volts) == 0:
		return s.errorf(s.HeaderLine, "%q holds a current, and no column the volts; give the supply's with --volts", s.Header[amps[0]])
	case s.unnamed:
		return s.errorf(0, "has no header; choose the power with --column from %s; for a current, add --unit mA, and --volts or --volts-column",
			s.columnList())
	default:
		return s.errorf(s.HeaderLine, `no column is named for power, as "Power (W)" or "power_mw" are; choose one with --column from %s`,
			s.columnList())
	}
	s.Meter.Name = cmp.Or(s.Meter.Name, s.Header[s.power])
	s.unit = lastUnit(s.titles[s.power], powerUnit)
	if s.volts >= 0 {
		s.voltsUnit, s.unit = lastUnit(s.titles[s.volts], voltUnit), lastUnit(s.titles[s.power], ampUnit)
		// --unit is then that of the product.
		if s.givenUnit != 0 && s.voltsUnit != 0 {
			s.givenUnit /= s.voltsUnit
		}
	}
	if s.isJtop() && s.unit == 0 && s.volts < 0 {
		s.Meter.Point, s.Meter.Partial = "board_rail", s.power != total && !hasWord(s.titles[s.power], "in vin") ||
			hasWord(s.titles[s.power], "sys")
		if s.unit = 1e-3; o.Unit == "" {
			s.note("this is jtop's log, so the power was taken as mW; give another unit with --unit")
		}
	}
	return nil
}

// chooseCurrent finds the columns of a log whose volts the flags give.
func (s *sheet) chooseCurrent(choice string, o Options) error {
	switch amps := s.columnsOf(isAmps); {
	case choice != "":
		s.power = s.find(choice)
	case len(amps) == 1:
		s.power = amps[0]
	default:
		s.power = -1
	}
	if s.power < 0 || o.Unit == "" && isPower(s.titles[s.power]) {
		return s.errorf(s.HeaderLine, "with the volts given, choose the column of the current with --column from %s", s.columnList())
	}
	s.Meter.Name, s.unit = cmp.Or(s.Meter.Name, fmt.Sprintf("%g V × %s", o.Volts, s.Header[s.power])), lastUnit(s.titles[s.power], ampUnit)
	if o.VoltsColumn == "" {
		return nil
	}
	if s.volts = s.find(o.VoltsColumn); s.volts < 0 || s.volts == s.power {
		return s.errorf(s.HeaderLine, "--volts-column %q is not a column beside the current; choose from %s", o.VoltsColumn, s.columnList())
	}
	s.Meter.Name = s.Header[s.volts] + " × " + s.Header[s.power]
	if s.voltsUnit = cmp.Or(voltUnit(strings.ToLower(o.VoltsUnit)), lastUnit(s.titles[s.volts], voltUnit)); s.voltsUnit == 0 {
		return s.errorf(s.HeaderLine, "%q has no unit; give it with --volts-unit V or --volts-unit mV", s.Header[s.volts])
	}
	return nil
}

// columnsOf returns the columns with a kind of title, but for those that hold only words, such as "Enabled".
func (s *sheet) columnsOf(is func(title string) bool) (columns []int) {
	for column, title := range s.titles {
		if is(title) && !s.holdsOnlyWords(column) {
			columns = append(columns, column)
		}
	}
	return columns
}

func (s *sheet) holdsOnlyWords(column int) bool {
	hasWords := false
	for _, row := range s.Sample {
		if hasDigit(row.Cells[column]) {
			return false
		}
		_, err := parseWatts(usertext.UnknownNotation, row.Cells[column])
		hasWords = hasWords || err != nil
	}
	return hasWords
}
