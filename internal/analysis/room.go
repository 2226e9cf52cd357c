package analysis

import (
	"cmp"
	"math"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

const remedyRoom = `Add a [[probe]] named "ambient", or give the room's temperature as ambient_c under [environment].`

// hasRoomProbe reports whether the plan measures the room. Its ambient_c then counts for nothing, even if the probe fails.
func (s sensors) hasRoomProbe() bool {
	return slices.ContainsFunc(s.Channels.Columns, func(c trace.Channel) bool {
		return c.Role == trace.RoleProbe && c.Subject == manifest.AmbientProbe
	})
}

func (s sensors) knowsRoom() bool { return s.hasRoomProbe() || known(s.setting(manifest.KeyAmbientC)) }

// rise works out the hottest zone less the room, row by row.
type rise struct {
	// chip and probe are places in the telemetry's series. With no probe, roomC holds.
	chip, probe int
	roomC       float64
}

// newRise is nil if the chip's temperature or the room's has no source.
func (a *analyser) newRise(all []series) *rise {
	r := &rise{
		chip:  slices.IndexFunc(all, func(s series) bool { return s.role == trace.RoleTemperature }),
		probe: slices.IndexFunc(all, func(s series) bool { return s.role == trace.RoleProbe && s.subject == manifest.AmbientProbe }),
		roomC: a.sensors.setting(manifest.KeyAmbientC),
	}
	if r.chip < 0 || !a.sensors.knowsRoom() {
		return nil
	}
	return r
}

// at needs the other series to have taken the row at ms. A probe is read more seldom than the chip, so its last reading stands.
func (r *rise) at(all []series, ms float64) float64 {
	chip := &all[r.chip]
	switch {
	case chip.lastMS != ms:
		return math.NaN()
	case r.probe < 0:
		return summary.Round(chip.latest - r.roomC)
	case ms-all[r.probe].lastMS <= all[r.probe].staleMS:
		return summary.Round(chip.latest - all[r.probe].latest)
	}
	return math.NaN()
}

// layOutQuarters cuts a group with a steady window in four, to see whether its warming up has ended.
func (a *analyser) layOutQuarters(g *group) {
	if g.steady == nil || a.test.Host(g.plan) != nil || !a.sensors.knowsRoom() {
		return
	}
	fromMS, lengthMS := g.steadyWindow.groupStartMS, (g.steadyWindow.endMS-g.steadyWindow.groupStartMS)/4
	for i := range 4 {
		g.quarters = append(g.quarters, a.stretch(fromMS+float64(float64(i)*lengthMS), fromMS+float64(float64(i+1)*lengthMS)))
	}
}

// maxAmbient reckons the room in which a group's load would begin to throttle the board: a room that is warmer by the
// headroom. The heat is that of all that ran together, so a part has the figure of its repeat.
func (a *analyser) maxAmbient(inner *group) (*float64, findings) {
	g := a.find(a.test.Outermost(inner.plan).Name)
	switch {
	case !a.sensors.knowsRoom():
		return nil, saw("the room's temperature is not known").remedy(remedyRoom)
	case g.steadyWindow == nil:
		return nil, saw("the group has no steady window").remedy("Give the group a steady rule, and run the whole plan.")
	case g.steady == nil:
		return nil, saw("no steady window: %s", g.steadyWindow.whyNot()).remedy(remedySettle)
	}
	totals := g.steady.sensorTotals
	headroom, over := totals.level(metrics.RoleHeadroom, anySubject), totals.level(metrics.RoleRise, anySubject)
	throttledMS := totals.amount(roleThrottled, anySubject)
	switch {
	case throttledMS > 0:
		return nil, saw("the board was throttled for %s of the steady window, which held its temperature down",
			human.Duration(throttledMS)).
			remedy(remedyCooling)
	case headroom == nil:
		return nil, saw("%s", cmp.Or(a.sensors.lacks(metrics.SensorTrip, "", nil), "no zone with a trip point was read")).
			remedy("Bound temperature_rise_c.max instead.")
	case headroom.Min <= 0:
		return nil, saw("the board reached the trip point at which it throttles").remedy(remedyCooling)
	case over == nil || min(over.Coverage, headroom.Coverage) < summary.MinCoverage:
		return nil, saw("the temperature of the chip or the room is missing for over 5 %% of the steady window").remedy(remedySensor)
	}
	if why := stillWarming(g.quarters); why != nil {
		return nil, why
	}
	roomC := a.sensors.setting(manifest.KeyAmbientC)
	if probe := totals.level(trace.RoleProbe, manifest.AmbientProbe); probe != nil {
		roomC = probe.Mean
	}
	return summary.Number(roomC + headroom.Min), nil
}

const remedySettle = "Give the group a longer duration or a longer hold, so that the board can settle."

// stillWarming does not take the steady rule's word: a rule by the clock looks at no
// temperature, and a heavy enclosure can meet a slope with degrees still to go.
func stillWarming(quarters []*window) findings {
	const (
		mostToGoC = 0.5
		// A last step this small is noise, if it is also slow, or small beside the whole rise.
		noiseC, slowCPerMin, flatShare = 0.3, 0.1, 0.1
		// But noise does not repeat its step. A heavy enclosure does, for hours. A room seldom drifts this fast.
		leastStepC, driftCPerMin, alike = 0.05, 0.03, 0.75
	)
	var means []float64
	for _, quarter := range quarters {
		level := quarter.sensorTotals.level(metrics.RoleRise, anySubject)
		if level == nil {
			return saw("the temperature is missing for a quarter of the group, so it may not have settled").remedy(remedySensor)
		}
		means = append(means, level.Mean)
	}
	quarterMS := quarters[0].board.DurationMS()
	before, last := means[2]-means[1], means[3]-means[2]
	climbs := last > max(leastStepC, driftCPerMin*quarterMS/60e3) && min(before, last) > alike*max(before, last)
	if last <= 0 || !climbs && last <= noiseC && (last <= slowCPerMin*quarterMS/60e3 || last <= flatShare*(means[3]-means[0])) {
		return nil
	}
	// An enclosure nears its final temperature by the same ratio in each quarter. This is what is left after the last one.
	if ratio := last / before; ratio > 0 && ratio < 1 {
		steps := ratio / (1 - ratio)
		if last*steps*steps*-math.Log(ratio) <= mostToGoC {
			return nil
		}
	}
	return saw("the board had not settled: it was %s °C warmer in the group's last %s than in the %[2]s before",
		human.Short(last), human.Duration(quarterMS)).remedy(remedySettle)
}

// addMaxAmbient gives a group and its steady window the same figure.
func (a *analyser) addMaxAmbient(out *summary.Group, g *group) {
	if out.Steady != nil {
		out.MaxAmbientC, _ = a.maxAmbient(g)
		out.Steady.MaxAmbientC = out.MaxAmbientC
	}
}
