package power

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Config is one [[power]] table of a plan. A key left at its zero value takes
// the driver's default. Durations are written like "100ms".
type Config struct {
	Name   string `toml:"name"`
	Driver string `toml:"driver"`
	// Point is where the meter sits: wall, dc_input, battery or board_rail.
	Point    string `toml:"point"`
	Interval string `toml:"interval"`
	// Accuracy replaces the maker's statement, say for a calibrated unit.
	Accuracy string `toml:"accuracy"`
	// StuckAfter makes a gap of readings that stay exactly equal for this long; "0s" never does.
	StuckAfter string `toml:"stuck_after"`

	Bus *int `toml:"bus"`
	// Address is a chip's on I2C, or a meter's on Modbus.
	Address   *int     `toml:"address"`
	ShuntOhms *float64 `toml:"shunt_ohms"`
	// MaxAmps is the most that the device draws; a shunt that cannot show it is refused.
	MaxAmps *float64 `toml:"max_amps"`
	// MakerID accepts an INA226 look-alike that answers this ID.
	MakerID *int `toml:"maker_id"`

	// Path is a folder under /sys that holds a monitor's files, or its device's.
	Path string `toml:"path"`
	// Rails are the labels of the rails to add up.
	Rails []string `toml:"rails"`

	// Supply is a battery's name under /sys/class/power_supply, where there are several.
	Supply string `toml:"supply"`

	Port     string `toml:"port"`
	Baud     *int   `toml:"baud"`
	DataBits *int   `toml:"data_bits"`
	Parity   string `toml:"parity"` // none, even or odd
	StopBits *int   `toml:"stop_bits"`

	// URL is a smart plug's address, with no path.
	URL  string `toml:"url"`
	User string `toml:"user"`
	// PasswordEnv names the environment variable that holds the plug's password.
	PasswordEnv string `toml:"password_env"`

	// VoltRange and AmpRange fix an analyser's ranges.
	VoltRange *float64 `toml:"volt_range"`
	AmpRange  *float64 `toml:"amp_range"`

	// Pattern describes a line meter's line. Its named groups hold the values.
	Pattern    string   `toml:"pattern"`
	Scale      *float64 `toml:"scale"`
	Checksum   string   `toml:"checksum"`
	Terminator string   `toml:"terminator"`
	Start      string   `toml:"start"`
	Poll       string   `toml:"poll"`
	Stop       string   `toml:"stop"`
	Invalid    []string `toml:"invalid"`
	MinWatts   *float64 `toml:"min_watts"`
	MaxWatts   *float64 `toml:"max_watts"`
	Averages   bool     `toml:"averages"`
	Lag        string   `toml:"lag"`
}

// KeyError is a fault in one key of a [Config]. The key may be a missing one.
type KeyError struct {
	Key     string
	Problem string // reads on from the key: "is needed"
}

func (e *KeyError) Error() string { return e.Key + " " + e.Problem }

func keyError(key, format string, args ...any) error {
	return &KeyError{Key: key, Problem: fmt.Sprintf(format, args...)}
}

const (
	pointWall    = "wall"
	pointDCInput = "dc_input"
	pointBattery = "battery"
	pointRail    = "board_rail"
)

// Check reports the first fault in c as a [*KeyError]. It touches no device.
func (c Config) Check() error {
	d, err := c.driver()
	if err != nil {
		return err
	}
	if c.Name != "" && strings.ContainsFunc(c.Name, notInName) {
		return keyError("name", "%q may hold only letters, digits, _ and -", c.Name)
	}
	given := c.givenKeys()
	allowed := slices.Concat([]string{"name", "driver", "point", "interval", "accuracy", "stuck_after"}, d.needs, d.takes)
	slices.Sort(allowed)
	allowed = slices.Compact(allowed)
	for _, key := range given {
		if !slices.Contains(allowed, key) {
			return keyError(key, "does not apply to the %s driver, whose keys are %s", d.name, strings.Join(allowed, ", "))
		}
	}
	for _, key := range d.needs {
		if !slices.Contains(given, key) {
			return keyError(key, "is needed by the %s driver: %s", d.name, keyHints[key])
		}
	}
	if points := []string{pointWall, pointDCInput, pointBattery, pointRail}; c.Point != "" && !slices.Contains(points, c.Point) {
		return keyError("point", "%q is not one of %s", c.Point, strings.Join(points, ", "))
	}
	if err := c.checkQuantities(); err != nil {
		return err
	}
	if least := d.fastest; c.Interval != "" && duration(c.Interval) < least {
		return keyError("interval", "%s is too short: the %s driver has a new value every %s at best", c.Interval, d.name, least)
	}
	return d.check(c)
}

var keyHints = map[string]string{
	"bus":        "the N of /dev/i2c-N",
	"address":    "0x40 to 0x4F, as the chip's A0 and A1 pins set it",
	"shunt_ohms": "the resistor's marking gives it (R100 is 0.1, R010 is 0.01), and no register does",
	"interval":   `how often the meter sends or is polled, such as "1s"`,
	"port":       "a path such as /dev/serial/by-id/usb-meter",
	"url":        `the plug's address, such as "http://192.168.1.50"`,
	"pattern":    `a regular expression with a named group, such as 'P=(?P<watts>\S+)'`,
}

func notInName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
}

func (c Config) givenKeys() []string {
	var keys []string
	for field, value := range reflect.ValueOf(c).Fields() {
		if !value.IsZero() {
			keys = append(keys, field.Tag.Get("toml"))
		}
	}
	return keys
}

func (c Config) checkQuantities() error {
	for _, d := range []struct{ key, text string }{{"interval", c.Interval}, {"stuck_after", c.StuckAfter}, {"lag", c.Lag}} {
		if value, err := time.ParseDuration(d.text); d.text != "" && (err != nil || value < 0 || value > time.Hour) {
			return keyError(d.key, `%q is not a duration of up to an hour, such as "100ms" or "2s"`, d.text)
		}
	}
	for _, q := range []struct {
		key   string
		value *float64
	}{
		{"shunt_ohms", c.ShuntOhms}, {"max_amps", c.MaxAmps}, {"volt_range", c.VoltRange},
		{"amp_range", c.AmpRange}, {"scale", c.Scale}, {"max_watts", c.MaxWatts},
	} {
		if q.value != nil && (!(*q.value > 0) || math.IsInf(*q.value, 0)) {
			return keyError(q.key, "%v must be a number above 0", *q.value)
		}
	}
	if c.ShuntOhms != nil && *c.ShuntOhms > 1 {
		return keyError("shunt_ohms", "%v is too large to feed a board; it is in ohms, so 10 mΩ (R010) is 0.01", *c.ShuntOhms)
	}
	if c.Bus != nil && *c.Bus < 0 {
		return keyError("bus", "%d is not %s", *c.Bus, keyHints["bus"])
	}
	return nil
}

// duration reads a checked duration; one that is not given is 0.
func duration(text string) time.Duration {
	d, _ := time.ParseDuration(text)
	return d
}

// or returns a key's value, or else its default.
func or[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}
