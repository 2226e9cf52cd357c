package energy

// Counter follows a meter's own energy total. A fall is a reset or a wrap,
// never negative energy, so the count starts again there.
type Counter struct {
	started      bool
	window       Window
	first, last  float64
	coarsestStep float64
}

// Add takes the next reading of the total, and the size of one count.
func (c *Counter) Add(ms, joules, stepJoules float64) {
	if !c.started || joules < c.last {
		*c = Counter{started: true, window: Window{FromMS: ms}, first: joules}
	}
	c.window.ToMS, c.last, c.coarsestStep = ms, joules, max(c.coarsestStep, stepJoules)
}

// Energy returns what was counted since the last reset, how far that may be
// off, and the time that it took.
func (c *Counter) Energy() (joules, plusMinus float64, window Window) {
	return c.last - c.first, c.coarsestStep, c.window
}
