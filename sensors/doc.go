// Package sensors samples a board's heat, clocks, load and throttling, the
// system's memory, and the processes under test, on the run's clock.
//
// Files stay open and a sample allocates nothing. A file that fails, vanishes
// or hangs costs only its own cell, which is then NaN and never 0.
package sensors

// Probe is a temperature file of the user's choosing: hwmon or 1-Wire.
type Probe struct {
	Name string
	Path string
}
