// Package selftest loads every core in pulses, and checks that each sensor and
// meter answers as physics says it must. [Measure] makes a [Record], and
// [Judge] turns that into checks without touching the board.
package selftest

import (
	"time"

	"edgesoak/trace"
)

// Record is all that a selftest saw. Times are milliseconds since it began.
type Record struct {
	Board trace.Board
	// Module is the board's key, and Embedded whether it has a device tree, as a PC has not.
	Module   string
	Embedded bool
	// Simulated is true under a sysroot, where /proc tells of another machine than the board.
	Simulated bool

	Pulses []Pulse
	EndMS  float64
	// OwnLoadPct is the share of all cores that the pulses were given.
	OwnLoadPct float64
	// StopC is the temperature that ends the load, and TooHot whether it did.
	StopC  float64
	TooHot bool

	Channels []Channel
	Meters   []Meter
	Tools    []Tool
	// ProbeFault says why the plan's probes could not be read.
	ProbeFault string
}

// Pulse is a time of full load.
type Pulse struct{ FromMS, ToMS float64 }

// Channel is a sensor with its readings, and its latest fault.
type Channel struct {
	trace.Channel
	Series Series
	Fault  string
}

// Meter is a power meter with its usable readings.
type Meter struct {
	trace.Meter
	// Declared is true for a meter of the plan, and false for a rail that was found on the board.
	Declared bool
	Watts    Series
	// Gaps counts the other readings by their status.
	Gaps map[string]int
	// Fault is the driver's latest complaint, or why the meter did not open.
	Fault string
}

// Tool is what the board maker's own program showed.
type Tool struct {
	Name     string
	Readings map[Quantity]Series
	Fault    string
}

// Quantity is a zone in "°C", a rail in "W", or the fastest core in "MHz".
type Quantity struct{ Name, Unit string }

const (
	celsius   = "°C"
	watts     = "W"
	megahertz = "MHz"
)

// channel returns the channel of that name, or an empty one.
func (r *Record) channel(name string) Channel {
	for _, c := range r.Channels {
		if c.Name == name {
			return c
		}
	}
	return Channel{}
}

// UsualDuration is how long a selftest takes. Any other stretches the schedule.
const UsualDuration = scheduleSeconds * time.Second

const firstRestSeconds, scheduleSeconds = 10, 58

// schedule is in seconds. Its lengths differ, so that a device which switches
// at a steady pace on the same outlet does not pass for the board.
var schedule = []struct{ load, rest time.Duration }{{7, 7}, {9, 8}, {7, 10}}
