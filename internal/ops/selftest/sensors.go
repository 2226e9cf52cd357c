package selftest

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"edgesoak/trace"
)

const (
	// leastRiseC is what the cores' own zone gains in a pulse, even under a fan.
	leastRiseC = 0.2
	// coarseStepC is twice the coarsest step of a zone, the RK3588's.
	coarseStepC    = 2
	leastClockRise = 1.05
)

func containsAny(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(text), word) })
}

func (j *judge) temperatures() []Check {
	var zones []Channel
	bestRise := 0.0
	for _, c := range j.Channels {
		if c.Role == trace.RoleZone {
			zones, bestRise = append(zones, c), max(bestRise, j.respond(c.Series, 0).rise())
		}
	}
	var checks []Check
	if len(zones) == 0 {
		checks = append(checks, outcome(Skipped, "this machine shows no thermal zone of its processor").named("temperature"))
	}
	for _, c := range j.Channels {
		switch {
		case c.Role == trace.RoleZone:
			atCores := len(zones) == 1 || containsAny(c.Subject, "cpu", "core", "tj", "soc-thermal", "package", "pkg")
			checks = append(checks, j.zone(c, atCores, bestRise).named("zone "+c.Subject))
		case c.Role == trace.RoleProbe:
			checks = append(checks, j.offChip(c).named("probe "+c.Subject))
		case c.Role == "" && c.Unit == celsius:
			checks = append(checks, j.offChip(c).named("zone "+c.Subject))
		}
	}
	if j.ProbeFault != "" {
		checks = append(checks, outcome(Fail, "a probe of the plan cannot be read").quoting(j.ProbeFault).named("probes"))
	}
	return checks
}

// unread judges a channel with no readings. The sampler takes a block that is off for no fault.
func unread(c Channel) Check {
	switch {
	case c.Unavailable != "":
		return outcome(Skipped, "not measured").quoting(c.Unavailable)
	case c.Fault != "":
		return outcome(Fail, "no usable reading: the sensor is dead, or its units are off by 1,000").quoting(c.Fault)
	}
	return outcome(Skipped, "no reading, as when its block is powered off or its cores are offline")
}

// impossibleHeat fails readings that no working sensor gives.
func impossibleHeat(s Series) (Check, bool) {
	switch least, most := s.extremes(); {
	case least > 0 && most < 0.15:
		return outcome(Fail, "reads %.3f °C: the units are off by 1,000, since the file holds degrees and not thousandths", most), true
	case least <= -40 || most > 150:
		return outcome(Fail, "reads from %.1f to %.1f °C, which cannot be true: the sensor is dead or not connected", least, most), true
	}
	return Check{}, false
}

func (j *judge) zone(c Channel, atCores bool, bestRise float64) Check {
	if len(c.Series) == 0 {
		return unread(c)
	}
	if check, impossible := impossibleHeat(c.Series); impossible {
		return check
	}
	r := j.respond(c.Series, 0)
	least, most := c.Series.extremes()
	levels := fmt.Sprintf("%.1f °C at rest, %+.1f °C in a pulse", r.idle, r.rise())
	switch {
	case !r.known() && c.Fault != "":
		return outcome(Fail, "most of its readings are missing").quoting(c.Fault)
	case !r.known():
		return outcome(Skipped, "too few readings, as when its block is mostly powered off")
	case r.rise() >= max(leastRiseC, r.noise/2) && slices.Min(r.rises) > 0:
		return outcome(Pass, "%s", levels)
	case least == most && (atCores || bestRise >= coarseStepC):
		return j.noRise("stays at exactly %.1f °C under load: the zone is dead, so do not trust a limit on temperature", most)
	case j.throttled:
		return outcome(Skipped, "%s: the board was throttling, which holds its temperature", levels)
	case atCores || bestRise >= 4*coarseStepC:
		return j.noRise("%s: it does not follow the load, so the zone is dead, or is not on the processor", levels)
	}
	return outcome(Skipped, "%s: too far from the cores to tell in so short a pulse", levels)
}

// offChip judges a sensor that a minute of load need not move.
func (j *judge) offChip(c Channel) Check {
	if len(c.Series) == 0 {
		check := unread(c)
		if c.Role != trace.RoleProbe { // stock kernels leave some of these switched off
			check = outcome(Skipped, "no reading; it is off the processor, and no figure rests on it").quoting(c.Fault)
		}
		return check
	}
	if check, impossible := impossibleHeat(c.Series); impossible {
		return check
	}
	return outcome(Pass, "%.1f °C; it is off the processor, so no rise is asked of it", c.Series.mean())
}

func (j *judge) clocks() (checks []Check) {
	for _, c := range j.Channels {
		if c.Role == trace.RoleClock && strings.HasPrefix(c.Subject, "cpu") {
			checks = append(checks, j.clock(c).named("clock "+c.Subject))
		}
	}
	if len(checks) == 0 {
		checks = append(checks, outcome(Skipped, "this machine shows no cpufreq policy").named("clock"))
	}
	return checks
}

func (j *judge) clock(c Channel) Check {
	const slowestMHz = 20
	if len(c.Series) == 0 {
		return unread(c)
	}
	r := j.respond(c.Series, 0)
	ceiling := j.respond(j.channel(c.Subject+"_ceiling_mhz").Series, 0).loaded
	levels := fmt.Sprintf("%.0f MHz at rest, %.0f MHz under load", r.idle, r.loaded)
	pinned := slices.Contains(strings.Split(j.Board.Details["clocks_pinned"], ","), c.Subject)
	switch {
	case !r.known():
		return outcome(Skipped, tooFewReadings)
	case r.loaded > 0 && r.loaded < slowestMHz:
		return outcome(Fail, "reads %.3g MHz under load: the units are off by 1,000, since the file holds MHz and not kHz", r.loaded)
	case r.loaded > leastClockRise*r.idle:
		return outcome(Pass, "%s", levels)
	case r.loaded > 0 && (pinned || containsAny(j.Board.Governor, "performance", "powersave", "userspace")):
		return outcome(Skipped, "%s: it is pinned, or its governor (%s) holds it", levels, j.Board.Governor)
	case math.Abs(r.loaded-ceiling) < 0.1*ceiling:
		return outcome(Skipped, "%s: it was at its ceiling already", levels)
	case j.throttled:
		return outcome(Skipped, "%s: the board was throttling", levels)
	}
	return j.noRise("%s, though the governor (%s) may raise it: the reading is stuck, or something else holds the clock down",
		levels, j.Board.Governor)
}
