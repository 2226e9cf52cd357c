package selftest

import (
	"fmt"
	"slices"
	"strings"

	"edgesoak/internal/format/usertext"
	"edgesoak/trace"
)

// The results of a check.
const (
	Pass    = "pass"
	Fail    = "fail"
	Skipped = "skipped"
)

// Check says whether one channel behaved, and if not, the likely cause.
type Check struct {
	Name   string `json:"name"`
	Result string `json:"result"`
	Detail string `json:"detail"`
	// quoted ends Detail. It is a driver's or a program's own text, which may
	// hold a port's serial number or a plug's host name.
	quoted string
}

func outcome(result, format string, args ...any) Check {
	return Check{Result: result, Detail: fmt.Sprintf(format, args...)}
}

func (c Check) named(name string) Check {
	c.Name = name
	return c
}

func (c Check) quoting(text string) Check {
	if text != "" {
		c.quoted = " (" + text + ")"
		c.Detail += c.quoted
	}
	return c
}

const (
	// fullLoadPct leaves room for the edges of a pulse. Above busyLoadPct a board is not at rest.
	fullLoadPct, busyLoadPct = 85, 50
	tooFewReadings           = "too few readings in each pulse; give a longer --duration"
)

type judge struct {
	*Record
	load      response
	throttled bool
}

// Judge says for each channel whether it behaved.
func Judge(r *Record) []Check {
	j := &judge{Record: r, load: r.respond(r.channel("cpu_load_pct").Series, 0)}
	for _, c := range r.Channels {
		_, most := c.Series.extremes()
		j.throttled = j.throttled || c.Role == trace.RoleThrottle && c.Subject != "over_current" && most > 0
	}
	checks := []Check{j.heat().named("heat")}
	if len(r.Pulses) == 0 {
		return checks
	}
	checks = append(checks, j.cpuLoad().named("cpu load"))
	return slices.Concat(checks, j.meters(), j.temperatures(), j.clocks(), j.tools())
}

// busy reports whether other work left the pulses little to add.
func (j *judge) busy() bool { return !j.Simulated && j.load.idle > busyLoadPct }

// noRise fails a channel that did not follow the pulses, unless they changed little.
func (j *judge) noRise(format string, args ...any) Check {
	if j.busy() {
		return outcome(Skipped, "no rise, but the board was busy before the pulses too")
	}
	return outcome(Fail, format, args...)
}

func (j *judge) heat() Check {
	hottest := j.channel("temperature_c").Series
	_, peak := hottest.extremes()
	switch {
	case len(j.Pulses) == 0:
		return outcome(Fail, "the board reached %.1f °C and the load stops at %g °C, so nothing was tested. "+
			"Let it cool, or check its heat sink. If it is not hot, a zone reads wrong: see 'edgesoak doctor'", peak, j.StopC)
	case j.TooHot:
		return outcome(Skipped, "the load was stopped early at %g °C, so the checks rest on %d of %d pulses",
			j.StopC, len(j.Pulses), len(schedule))
	case len(hottest) == 0:
		return outcome(Skipped, "no temperature was read, so nothing could have stopped the load early")
	}
	return outcome(Pass, "%.1f °C at most; the load would have stopped at %g °C", peak, j.StopC)
}

func (j *judge) cpuLoad() Check {
	levels := fmt.Sprintf("%.0f %% at rest, %.0f %% under load", j.load.idle, j.load.loaded)
	switch {
	case len(j.channel("cpu_load_pct").Series) == 0:
		return outcome(Fail, "/proc/stat gave no reading").quoting(j.channel("cpu_load_pct").Fault)
	case !j.load.known():
		return outcome(Skipped, tooFewReadings)
	case j.busy():
		return outcome(Fail, "%s: other work keeps the board busy, which hides the pulses. Stop it, and try again", levels)
	case j.load.idle > busyLoadPct:
		return outcome(Skipped, "%s: this machine was busy already, but it is not the board", levels)
	case j.load.loaded >= fullLoadPct:
		return outcome(Pass, "%s", levels)
	case j.OwnLoadPct < fullLoadPct && j.load.loaded >= j.OwnLoadPct*fullLoadPct/100:
		return outcome(Skipped, "%s: edgesoak was given only %.0f %% of the cores, as under taskset or in a container", levels, j.OwnLoadPct)
	}
	return outcome(Fail, "%s, though the pulses used %.0f %% of the cores: /proc/stat may be another machine's, as in some containers",
		levels, j.OwnLoadPct)
}

// Count returns how many checks have that result.
func Count(checks []Check, result string) (n int) {
	for _, check := range checks {
		if check.Result == result {
			n++
		}
	}
	return n
}

// Text gives the checks for a terminal, with the count last, where the eye lands.
func Text(checks []Check, simulated bool) string {
	var text strings.Builder
	width := 0
	for _, check := range checks {
		width = max(width, len(check.Name))
	}
	for _, check := range checks {
		result := strings.Replace(check.Result, Fail, "FAIL", 1)
		fmt.Fprintf(&text, "%-7s  %-*s  %s\n", result, width, usertext.SafeLine(check.Name), usertext.SafeLine(check.Detail))
	}
	fmt.Fprintf(&text, "\n%d passed, %d failed, %d skipped", Count(checks, Pass), Count(checks, Fail), Count(checks, Skipped))
	if Count(checks, Skipped) == len(checks) {
		text.WriteString(", so nothing was tested")
	}
	if simulated {
		text.WriteString(" (SIMULATED: read from a sysroot)")
	}
	return text.String() + "\n"
}
