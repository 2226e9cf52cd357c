package power

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"edgesoak/power/internal/ina"
	"edgesoak/power/internal/plug"
	"edgesoak/power/internal/scpi"
)

// driver is a row of the table of meters.
type driver struct {
	name         string
	needs, takes []string      // keys, beside those of every driver
	point        string        // the default
	fastest      time.Duration // the shortest interval with a new value
	transport
}

func drivers() []driver {
	const ms = time.Millisecond
	chipKeys, port := []string{"bus", "address", "shunt_ohms"}, []string{"port"}
	plugKeys := []string{"user", "password_env", "lag"}
	framing := func(more ...string) []string {
		return append([]string{"baud", "data_bits", "parity", "stop_bits"}, more...)
	}
	return []driver{
		{"ina219", chipKeys, []string{"max_amps"}, pointDCInput, 10 * ms, chip{ina.INA219}},
		{"ina226", chipKeys, []string{"max_amps", "maker_id"}, pointDCInput, 10 * ms, chip{ina.INA226}},
		{"ina228", chipKeys, []string{"max_amps"}, pointDCInput, 10 * ms, chip{ina.INA228}},
		{"ina238", chipKeys, []string{"max_amps"}, pointDCInput, 10 * ms, chip{ina.INA238}},
		{"hwmon", nil, []string{"path", "bus", "address", "rails", "shunt_ohms"}, pointRail, 10 * ms, kernelFiles{}},
		{piDriver, nil, nil, pointRail, 100 * ms, piFirmware{}},
		{"nvidia", nil, nil, pointRail, 100 * ms, nvidiaGPU{}},
		{"power_supply", nil, []string{"supply"}, pointBattery, 100 * ms, kernelBattery{}},
		{"shelly", []string{"url"}, plugKeys, pointWall, time.Second, smartPlug{plug.Shelly, "turn its eco mode off"}},
		{"tasmota", []string{"url"}, plugKeys, pointWall, time.Second, smartPlug{plug.Tasmota, "that its HTTP API is on (SetOption128 1)"}},
		{"pzem004t", port, framing("address"), pointWall, time.Second,
			serial{9600, pzem, "check that it is on mains, that its 5 V pin is fed, that RX and TX are crossed, and the address"}},
		{"sdm120", port, framing("address"), pointWall, time.Second,
			serial{2400, sdm120, "check that it is on mains, that A and B are not swapped, and the baud, parity and address on its display"}},
		{"wattsup", port, framing(), pointWall, time.Second,
			serial{115200, wattsUp, "check that it is on mains and that this is its port"}},
		{"wt310", port, framing("volt_range", "amp_range"), pointWall, 100 * ms,
			serial{9600, wt310, "check that the cable is a null-modem one, and the baud and RS-232 settings on its panel"}},
		{"gpm8213", port, framing("volt_range", "amp_range"), pointWall, 100 * ms,
			serial{9600, analyser(scpi.GPM8213, 500*ms), "check the interface (USB or RS-232) and the baud on its panel"}},
		{"line", []string{"port", "pattern", "interval"},
			framing("scale", "checksum", "terminator", "start", "poll", "stop", "invalid", "min_watts",
				"max_watts", "averages", "lag"), pointDCInput, 5 * ms,
			serial{115200, lineMeter, "check that its logging is on, and the baud, terminator and pattern"}},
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

// Where returns the point at which the meter sits: its own, or else its driver's usual one.
func (c Config) Where() string {
	d, _ := c.driver() // an unknown driver has no point
	return cmp.Or(c.Point, d.point)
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
