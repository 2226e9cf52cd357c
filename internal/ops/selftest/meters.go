package selftest

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"edgesoak/trace"
)

// draw bounds what a whole board takes, in watts: the least at rest, and what
// loading every core adds. The bounds are estimates, wide enough for any power
// mode and supply, so they catch a factor of 10 and not one of 2.
type draw struct{ leastIdle, leastRise, mostRise float64 }

var draws = map[string]draw{
	"nano": {0.7, 0.3, 9}, "nano-2gb": {0.7, 0.3, 9},
	"xavier-nx": {1.2, 0.3, 14}, "agx-xavier": {1.5, 0.3, 30},
	"orin-nano": {1.5, 0.3, 10}, "orin-nx": {1.5, 0.3, 18}, "agx-orin": {2.5, 0.5, 40}, "thor": {5, 1, 100},
	"rk3588": {0.8, 0.5, 18}, "pi5": {1.2, 0.5, 14},
}

func (j *judge) draw() draw {
	if d, known := draws[j.Module]; known {
		return d
	}
	if j.Embedded {
		return draw{0.5, 0.2, 60}
	}
	return draw{1, 1, 1500}
}

// reading is a meter with how it followed the pulses.
type reading struct {
	Meter
	response
	lagMS float64
}

// part reports whether the meter sees only some of the board.
func (m Meter) part() bool { return m.Partial && m.Point == "board_rail" }

func (m Meter) feedsCores() bool {
	return !m.part() || m.Driver == "pi5_pmic" || containsAny(m.Settings["rails"], "cpu")
}

func (j *judge) meters() []Check {
	if len(j.Meters) == 0 {
		return []Check{outcome(Skipped, "no meter: the board shows no rail, and no plan names one").named("power")}
	}
	var checks []Check
	var usable []reading
	for _, meter := range j.Meters {
		m := reading{Meter: meter, lagMS: j.lagMS(meter.Watts)}
		m.response = j.respond(m.Watts, m.lagMS)
		check, lost := m.lostReadings()
		if !lost {
			check = j.meter(m)
		}
		checks = append(checks, check.named("meter "+m.Name))
		// One that has failed by itself would only put the blame on its neighbours.
		if check.Result != Fail && m.known() {
			usable = append(usable, m)
		}
	}
	return append(checks, feeds(usable)...)
}

func (m Meter) lostReadings() (check Check, lost bool) {
	gaps := 0
	for _, n := range m.Gaps {
		gaps += n
	}
	all := gaps + len(m.Watts)
	switch {
	case all == 0 && !m.Declared:
		check = outcome(Skipped, "not measured")
	case all == 0:
		check = outcome(Fail, "it gives no reading")
	case m.Gaps["negative"] > all/5:
		check = outcome(Fail, "it reads negative watts: the shunt or clamp is reversed, so swap its two wires")
	case m.Gaps[trace.PowerClipped] > 0:
		check = outcome(Fail,
			"%d of %d readings were over its range, and inference draws more than this load: fit a smaller shunt, or choose a wider range",
			m.Gaps[trace.PowerClipped], all)
	case m.Gaps["stuck"] > all/5:
		check = outcome(Fail, "its readings stand still. %s, or it has frozen", m.flatCause())
	case m.Gaps["invalid"] > all/5:
		check = outcome(Fail, "%d of %d readings cannot be true: check its wiring, and whether its units are off by 1,000",
			m.Gaps["invalid"], all)
	case gaps > all/5:
		check = outcome(Fail, "%d of %d readings were lost", gaps, all)
	default:
		return check, false
	}
	return check.quoting(m.Fault), true
}

func (j *judge) meter(m reading) Check {
	levels := fmt.Sprintf("%s W at rest, %s W under load", amount(m.idle), amount(m.loaded))
	d := j.draw()
	switch {
	case !m.known() || 3*max(m.PeriodMS, m.FilterMS) > j.shortestMS():
		return outcome(Skipped, tooFewReadings)
	case m.loaded > 100*d.mostRise:
		return outcome(Fail, "%s, which is too much for this board: %s", levels, m.scaleCause(true))
	case !m.feedsCores() && (!m.follows() || m.rise() < 0):
		return outcome(Skipped, "%s: this rail does not feed the cores", levels)
	case !m.follows() && m.tooCoarse():
		return outcome(Skipped, "%s: whole watts are too coarse for so small a rise; on a Tasmota plug, set WattRes 2", levels)
	case !m.follows():
		return j.noRise("%s: it does not follow the load. %s", levels, m.flatCause())
	case m.rise() < 0:
		return outcome(Fail, "%s: it falls with the load, so the shunt or clamp is reversed", levels)
	case m.rise() > d.mostRise:
		return outcome(Fail, "%s, but the cores of this board add at most %g W: %s", levels, d.mostRise, m.scaleCause(m.rise() > 20*d.mostRise))
	case m.feedsCores() && m.loaded < d.leastIdle/10:
		return outcome(Fail, "%s, which is too little for this board: %s", levels, m.scaleCause(true))
	case !m.part() && (m.idle < d.leastIdle || m.rise() < d.leastRise && !j.busy()):
		return outcome(Fail, "%s, but this board takes at least %g W, and its cores add at least %g W: %s",
			levels, d.leastIdle, d.leastRise, m.scaleCause(false))
	}
	// A mean trails by half its period, and a filter is half way after 0.69 of its time.
	expectedMS := m.FilterMS * math.Ln2
	if m.Averages {
		expectedMS += m.PeriodMS / 2
	}
	const slackMS = 2000
	levels += fmt.Sprintf(", with a lag of %.1f s", math.Round(m.lagMS/100)/10+0) // adding 0 turns -0 into 0
	if m.feedsCores() && math.Abs(m.lagMS-expectedMS) > m.PeriodMS+slackMS {
		return outcome(Fail,
			"%s where %.1f s is expected, so energy would go to the wrong group. "+
				"Turn the meter's own averaging down, or correct its lag in the plan",
			levels, expectedMS/1000)
	}
	return outcome(Pass, "%s", levels)
}

// tooCoarse reports whether a rise in every pulse is lost in the rounding to whole watts.
func (m reading) tooCoarse() bool {
	return slices.Min(m.rises) > 0 && m.rise() < 2 && m.noise < 1 &&
		!slices.ContainsFunc(m.Watts, func(p Point) bool { return p.Value != math.Round(p.Value) })
}

// amount writes watts with three digits, and never with an exponent.
func amount(value float64) string {
	decimals := 2
	if size := math.Abs(value); size > 0 {
		decimals = min(max(2-int(math.Floor(math.Log10(size))), 0), 5)
	}
	return fmt.Sprintf("%.*f", decimals, value)
}

func (m Meter) flatCause() string {
	switch m.Point {
	case "wall":
		return "The meter is on the wrong outlet, or other devices share it"
	case "battery":
		return "The board is not running on this battery, or the shunt is bypassed"
	case "dc_input":
		return "The meter is on the wrong supply or outlet, or the board has a second supply, such as USB"
	}
	return "The monitor is stuck, or this rail has the wrong label"
}

func (m Meter) hasShunt() bool { return strings.HasPrefix(m.Driver, "ina") || m.Driver == "hwmon" }

func (m Meter) scaleCause(thousandfold bool) string {
	const units = "the units are off by 1,000 (mW for W, or mΩ for Ω)"
	switch {
	case thousandfold && m.Driver == "line":
		return units + "; check scale"
	case thousandfold && m.hasShunt() && m.Declared:
		return units + "; check shunt_ohms"
	case thousandfold:
		return units
	case m.hasShunt() && m.Declared:
		return "shunt_ohms is likely mistyped (R100 is 0.1, R010 is 0.01)"
	case m.hasShunt():
		return "the device tree likely names the wrong shunt"
	}
	return "the meter's scale or calibration is likely wrong"
}

// depth orders meters from the wall inwards. A battery is outside that order while it may be charging.
func (m Meter) depth() int {
	switch {
	case m.Point == "wall":
		return 0
	case m.Point != "board_rail":
		return 1
	case !m.part():
		return 2
	}
	return 3
}

// feeds holds each meter against the nearest that feeds it.
func feeds(meters []reading) (checks []Check) {
	for _, inner := range meters {
		var nearest *reading
		for i, outer := range meters {
			if outer.depth() < inner.depth() && inner.Point != "battery" && (nearest == nil || outer.depth() > nearest.depth()) {
				nearest = &meters[i]
			}
		}
		if nearest != nil {
			checks = append(checks, feed(*nearest, inner).named(nearest.Name+" feeds "+inner.Name))
		}
	}
	return checks
}

func feed(outer, inner reading) Check {
	// Both meters err, and some show only whole watts. No supply loses more than half of what the load adds.
	const share, slackWatts, mostLoss = 0.92, 0.5, 2
	levels := fmt.Sprintf("%s against %s W at rest, %s against %s W under load",
		amount(outer.idle), amount(inner.idle), amount(outer.loaded), amount(inner.loaded))
	cause := "one has the wrong point or scale"
	if outer.hasShunt() && outer.Declared || inner.hasShunt() && inner.Declared {
		cause = "shunt_ohms is likely mistyped, or one has the wrong point"
	}
	switch {
	case outer.idle+slackWatts < share*inner.idle || outer.loaded+slackWatts < share*inner.loaded:
		return outcome(Fail, "%s: a meter cannot read less than one that it feeds, so %s", levels, cause)
	case !inner.part() && inner.follows() && outer.rise() > mostLoss*inner.rise()+slackWatts:
		return outcome(Fail, "%s: the load adds %.1f times as much outside, and no supply loses that, so %s",
			levels, outer.rise()/inner.rise(), cause)
	}
	return outcome(Pass, "%s", levels)
}
