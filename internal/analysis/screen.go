package analysis

import (
	"fmt"
	"math"
	"slices"

	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/format/human"
	"edgesoak/trace"
)

// limits are the lowest and highest reading that a channel can truly give.
type limits struct{ lowest, highest float64 }

func limitsOf(role trace.Role) limits {
	switch role {
	case trace.RoleTemperature, trace.RoleZone, trace.RoleProbe:
		return limits{-100, 250}
	case trace.RoleFrequency:
		return limits{math.SmallestNonzeroFloat64, math.Inf(1)}
	case trace.RoleSystemPower: // a battery that is charged reads below 0
		return limits{math.Inf(-1), math.Inf(1)}
	}
	return limits{0, math.Inf(1)}
}

// allow is false for NaN too.
func (l limits) allow(v float64) bool { return v >= l.lowest && v <= l.highest }

// gapNoDraw names the gap in which a meter of the whole board reads next to nothing.
const gapNoDraw = "zero"

// readsNothing is true of a reading that no running board gives. A battery
// or a rail of one part may truly carry nothing.
func (m *meter) readsNothing(watts float64) bool {
	return watts <= energy.NoDrawW && m.Point != "battery" && !m.Partial
}

// heatScreen takes the temperatures that cannot be true out of each row, and
// knows when the hottest of the remaining zones is no longer the chip's hottest.
type heatScreen struct {
	sensors []heatSensor
	// lostC is the last reading of the hottest zone that is out of order, or NaN.
	// tripLost is set while a zone with a trip point is.
	lostC    float64
	tripLost bool
	// firstLoss words the first time that a zone that matters was lost.
	firstLoss string
}

type heatSensor struct {
	trace.Channel
	column int
	limits limits
	isZone bool
	// failed is set if the run reported a fault of it. A zone that is silent
	// with no fault is powered off with its unit.
	failed bool
	// The last good reading, and whether it was then among the hottest.
	lastMS, lastC float64
	amongHottest  bool
	// fallen is set while it reads freezing after a jump; fall words the first such jump.
	fallen bool
	fall   string
}

func (a *analyser) newHeatScreen() *heatScreen {
	h := &heatScreen{lostC: math.NaN()}
	for _, channel := range a.Manifest.Channels.Columns {
		column := slices.Index(a.Record.Columns(), channel.Name)
		if column >= 0 && (channel.Role == trace.RoleTemperature || channel.Role == trace.RoleZone || channel.Role == trace.RoleProbe) {
			h.sensors = append(h.sensors, heatSensor{
				Channel: channel, column: column, limits: limitsOf(channel.Role), isZone: channel.Role == trace.RoleZone,
				failed: a.journal.faulty[channel.Name], lastMS: math.NaN(), lastC: math.NaN(),
			})
		}
	}
	return h
}

// screen empties the cells of a row whose temperature cannot be true.
func (h *heatScreen) screen(sample trace.Sample) {
	// A zone this much cooler than the hottest would hardly have overtaken it.
	const nearC = 10
	hottestC := math.NaN()
	for i := range h.sensors {
		if s := &h.sensors[i]; s.read(sample) && s.isZone {
			hottestC = most(hottestC, s.lastC)
		}
	}
	h.lostC, h.tripLost = math.NaN(), false
	for i := range h.sensors {
		switch s := &h.sensors[i]; {
		case !s.isZone || !known(s.lastC):
		case s.lastMS == sample.ElapsedMS:
			s.amongHottest = s.lastC >= hottestC-nearC
		case s.fallen || s.failed && sample.ElapsedMS-s.lastMS > staleMS(s.PeriodMS):
			h.tripLost = h.tripLost || s.ThrottleC != nil
			if s.amongHottest {
				h.lostC = most(h.lostC, s.lastC)
			}
			if h.firstLoss == "" && (s.amongHottest || s.ThrottleC != nil) {
				h.firstLoss = fmt.Sprintf("%s gave no true reading after %s, when it stood at %s °C",
					s.Name, human.Duration(s.lastMS), human.Short(s.lastC))
			}
		}
	}
}

// read reports whether the row holds a good reading of the sensor.
func (s *heatSensor) read(sample trace.Sample) bool {
	// A failed sensor often reads 0 or -40 °C. A cold board gets there slowly.
	const jumpC = 20
	cell := &sample.Values[s.column]
	if !known(*cell) {
		return false
	}
	if s.fallen = !s.limits.allow(*cell) || *cell <= 0 && s.lastC-*cell > jumpC; !s.fallen {
		s.lastMS, s.lastC = sample.ElapsedMS, *cell
		return true
	}
	if s.fall == "" {
		s.fall = fmt.Sprintf("%s jumped to %s °C after %s, which cannot be true; those readings are left out",
			s.Name, human.Short(*cell), human.Duration(sample.ElapsedMS))
	}
	*cell = math.NaN()
	return false
}
