//go:build linux

package run

import (
	"fmt"
	"math"
	"time"
)

// blindGrace is how long the load may go on with no temperature. The sampler
// looks for a lost sensor every second, so a driver that reloads is found in time.
const blindGrace = 3 * time.Second

// heatGuard decides when limits.max_temperature_c must stop a run.
type heatGuard struct {
	limitC   float64
	interval time.Duration
	// Samples are counted, not time, so that a stall of edgesoak is not taken for a lost sensor.
	missing int
	lastC   float64
}

func newHeatGuard(limitC float64, interval time.Duration) *heatGuard {
	return &heatGuard{limitC: limitC, interval: interval, lastC: math.NaN()}
}

// check takes each sample, NaN if it is missing. It returns nil while the run may go on.
func (g *heatGuard) check(celsius float64) *ending {
	if celsius >= g.limitC {
		return &ending{endTooHot, fmt.Sprintf("the board reached %.1f °C, and limits.max_temperature_c is %g", celsius, g.limitC)}
	}
	// A sensor that fails often reads 0 or -40 °C. A cold board gets there slowly.
	const jumpC = 20
	if failed := celsius <= 0 && g.lastC-celsius > jumpC; !failed && !math.IsNaN(celsius) {
		g.missing, g.lastC = 0, celsius
		return nil
	}
	blind := time.Duration(g.missing) * g.interval
	if g.missing++; blind < blindGrace {
		return nil
	}
	last := ""
	if !math.IsNaN(g.lastC) {
		last = fmt.Sprintf(" (the last was %.1f °C)", g.lastC)
	}
	return &ending{endNoTemperature,
		fmt.Sprintf("no temperature could be read for %v%s, so limits.max_temperature_c could not protect the board; "+
			"check the sensor with 'edgesoak doctor'", blind, last)}
}
