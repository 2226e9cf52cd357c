package selftest

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/ops/powerlog"
)

// fastestCore is what frequency_mhz holds.
var fastestCore = Quantity{"cpu", megahertz}

func (t *Tool) add(ms float64, values map[Quantity]float64) {
	if t.Readings == nil {
		t.Readings = map[Quantity]Series{}
	}
	for quantity, value := range values {
		t.Readings[quantity] = append(t.Readings[quantity], Point{ms, value})
	}
}

func (t *Tool) quantities() []Quantity {
	return slices.SortedFunc(maps.Keys(t.Readings), func(a, b Quantity) int {
		return cmp.Or(cmp.Compare(a.Unit, b.Unit), cmp.Compare(a.Name, b.Name))
	})
}

func parseNumber(text string) (float64, bool) {
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
}

// parseTegrastats reads "CPU [1%@729,off] cpu@48.4C VDD_IN 4761mW/4778mW".
func parseTegrastats(line string) map[Quantity]float64 {
	values := map[Quantity]float64{}
	_, milliwatts := powerlog.TegraRails(line)
	for rail, value := range milliwatts {
		values[Quantity{rail, watts}] = value / 1000
	}
	for field := range strings.FieldsSeq(line) {
		zone, rest, _ := strings.Cut(field, "@")
		number, _, isHeat := strings.Cut(rest, "C")
		if value, ok := parseNumber(number); ok && isHeat && value > -256 { // -256 is a block that is off
			values[Quantity{strings.ToLower(zone), celsius}] = value
		}
	}
	_, cores, _ := strings.Cut(line, "CPU [")
	cores, _, _ = strings.Cut(cores, "]")
	for core := range strings.SplitSeq(cores, ",") {
		_, number, _ := strings.Cut(core, "@")
		if value, ok := parseNumber(number); ok {
			values[fastestCore] = max(values[fastestCore], value)
		}
	}
	return values
}

// parseVcgencmd reads "temp=52.1'C" or "frequency(0)=2400020480".
func parseVcgencmd(answer string) map[Quantity]float64 {
	key, number, _ := strings.Cut(strings.TrimSpace(answer), "=")
	switch value, ok := parseNumber(strings.TrimSuffix(number, "'C")); {
	case ok && key == "temp":
		return map[Quantity]float64{{"cpu", celsius}: value}
	case ok && strings.HasPrefix(key, "frequency"):
		return map[Quantity]float64{fastestCore: value / 1e6}
	}
	return nil
}

// ours finds edgesoak's own readings of a quantity.
func (j *judge) ours(q Quantity) Series {
	switch q.Unit {
	case megahertz:
		if !j.throttled { // firmware that throttles leaves the kernel's figure behind
			return j.channel("frequency_mhz").Series
		}
	case watts:
		for _, m := range j.Meters {
			if m.Settings["rails"] == q.Name {
				return m.Watts
			}
		}
	case celsius:
		for _, c := range j.Channels {
			stem, _, _ := strings.Cut(strings.ReplaceAll(strings.ToLower(c.Subject), "_", "-"), "-")
			if strings.HasPrefix(c.Name, "zone_") && stem == q.Name {
				return c.Series
			}
		}
	}
	return nil
}

// agree allows for the two being read at different instants.
func agree(unit string, ours, theirs float64) bool {
	allowed := 0.1 * math.Abs(theirs)
	switch unit {
	case celsius:
		allowed = 3
	case watts:
		allowed += 0.2
	}
	return math.Abs(ours-theirs) <= allowed
}

func (j *judge) tools() (checks []Check) {
	for _, tool := range j.Tools {
		checks = append(checks, j.tool(tool).named(tool.Name))
	}
	if len(checks) == 0 {
		checks = append(checks, outcome(Skipped, "no tegrastats or vcgencmd to compare with").named("vendor tool"))
	}
	return checks
}

func (j *judge) tool(tool Tool) Check {
	var agreed, differed []string
	for _, q := range tool.quantities() {
		ours, theirs := j.respond(j.ours(q), 0), j.respond(tool.Readings[q], 0)
		switch {
		case !ours.known() || !theirs.known():
		case !agree(q.Unit, ours.loaded, theirs.loaded):
			differed = append(differed,
				fmt.Sprintf("%s under load is %s %s here and %s there", q.Name, amount(ours.loaded), q.Unit, amount(theirs.loaded)))
		case q.Unit != megahertz && !agree(q.Unit, ours.idle, theirs.idle): // at rest, asking is enough to raise a clock
			differed = append(differed, fmt.Sprintf("%s at rest is %s %s here and %s there", q.Name, amount(ours.idle), q.Unit, amount(theirs.idle)))
		default:
			agreed = append(agreed, q.Name+" "+q.Unit)
		}
	}
	switch {
	case len(differed) > 0:
		return outcome(Fail, "%s: edgesoak may read the wrong file or units on this board", strings.Join(differed, "; "))
	case len(agreed) == 0:
		return outcome(Skipped, "it showed nothing that edgesoak reads too").quoting(tool.Fault)
	}
	return outcome(Pass, "agrees on %s", strings.Join(agreed, ", "))
}
