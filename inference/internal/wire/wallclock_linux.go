package wire

import (
	"time"

	"edgesoak/trace"
)

// wallTolerance is how far two readings of the clocks' offset may differ
// before the wall clock is taken to have stepped.
const wallTolerance = 50 * time.Microsecond

// wallClock moves the kernel's receive stamps, which are wall-clock times, onto
// the run's clock. Slewing moves both clocks alike, so their offset changes
// only with a step or a suspend.
type wallClock struct {
	originNS int64 // the run's origin by the wall clock, at the read before
}

// place returns stampNS on the run's clock. If the wall clock stepped since the
// read before, or the result is not between that read's stamp and now, the
// stamp cannot be trusted and the answer is nowMS.
func (w *wallClock) place(stampNS, originNS int64, nowMS, earliestMS float64) float64 {
	stepped := time.Duration(originNS-w.originNS).Abs() > wallTolerance
	w.originNS = originNS
	at := trace.Millis(time.Duration(stampNS - originNS))
	if stepped || at > nowMS || at < earliestMS-trace.Millis(wallTolerance) {
		return nowMS
	}
	return at
}
