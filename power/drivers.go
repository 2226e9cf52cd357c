package power

import (
	"slices"
	"strings"
	"time"
)

// driver is a row of the table of meters.
type driver struct {
	name         string
	needs, takes []string      // keys, beside those of every driver
	point        string        // the default
	fastest      time.Duration // the shortest interval with a new value
	check        func(Config) error
}

func drivers() []driver {
	chip := []string{"bus", "address", "shunt_ohms"}
	port := []string{"port"}
	wire := func(more ...string) []string {
		return append([]string{"baud", "data_bits", "parity", "stop_bits"}, more...)
	}
	none := func(Config) error { return nil }
	return []driver{
		{"ina219", chip, []string{"max_amps"}, pointDCInput, 10 * time.Millisecond, none},
		{"ina226", chip, []string{"max_amps", "maker_id"}, pointDCInput, 10 * time.Millisecond, none},
		{"hwmon", nil, []string{"path", "bus", "address", "rails", "shunt_ohms"}, pointRail, 10 * time.Millisecond, none},
		{"pzem004t", port, wire("address"), pointWall, time.Second, none},
		{"sdm120", port, wire("address"), pointWall, time.Second, none},
		{"wattsup", port, wire(), pointWall, time.Second, none},
		{"wt310", port, wire("volt_range", "amp_range"), pointWall, 100 * time.Millisecond, none},
		{"gpm8213", port, wire("volt_range", "amp_range"), pointWall, 100 * time.Millisecond, none},
		{"line", []string{"port", "pattern"}, wire("scale", "checksum", "terminator", "start", "poll", "stop",
			"invalid", "min_watts", "max_watts", "averages", "lag"), pointDCInput, 5 * time.Millisecond, none},
	}
}

// Drivers lists the values that [Config.Driver] can have.
func Drivers() []string {
	var names []string
	for _, d := range drivers() {
		names = append(names, d.name)
	}
	return names
}

func (c Config) driver() (driver, error) {
	table := drivers()
	if i := slices.IndexFunc(table, func(d driver) bool { return d.name == c.Driver }); i >= 0 {
		return table[i], nil
	}
	if c.Driver == "" {
		return driver{}, keyError("driver", "is needed: one of %s", strings.Join(Drivers(), ", "))
	}
	return driver{}, keyError("driver", "%q is not one of %s", c.Driver, strings.Join(Drivers(), ", "))
}
