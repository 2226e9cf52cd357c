package plan

import (
	"fmt"

	"edgesoak/internal/record/manifest"
)

// readRange reads a rate or a concurrency that is written as { from, to }, and returns from.
func (d *declared) readRange(key string, least, most float64) float64 {
	const usualAttainment = 0.95
	t := d.t.table(key)
	end := func(name string) float64 {
		if key == "concurrency" {
			return float64(t.integer(name, 0, int(least), int(most)))
		}
		if n := t.get(name); n != nil {
			rate, _ := t.rateAt(name, n, least, most)
			return rate
		}
		return 0
	}
	r := manifest.Range{From: end("from"), To: end("to"), Attainment: usualAttainment, AnyInFlight: key == "rate" && !d.t.has("max_in_flight")}
	if share := t.optionalNumber("attainment", 0.01, 100); share != nil && *share > 1 {
		t.fault("attainment", "attainment is a share from 0 to 1, so %v %% is written %v", *share, *share/100)
	} else if share != nil {
		r.Attainment = *share
	}
	t.finish()
	t.need("from", "1")
	t.need("to", "16")
	if r.To > 0 && r.From >= r.To {
		t.fault("to", "to (%v) must be above from (%v); for one load, write %s = %v", r.To, r.From, key, r.From)
	}
	d.t.refuse(fmt.Sprintf("does not apply to a range of %s, whose steps are short; soak the load that it finds in a group of its own",
		key), "steady")
	if key == manifest.SweepLength || d.Sweep == manifest.SweepLength {
		d.t.fault(key, "a range is for rate or concurrency, with one input_tokens at most")
		return r.From
	}
	if !d.t.has("order") {
		d.Order = manifest.OrderSpread // a step is short, and must still meet every class
	}
	d.Role, d.Sweep, d.Range = manifest.RoleRange, key, &r
	return r.From
}

// checkCapacity checks a criterion on the capacity of a range.
func checkCapacity(t *table, c manifest.Criterion, r *manifest.Range) {
	switch {
	case c.Metric != "capacity":
	case c.Max != nil:
		t.fault("max", "capacity takes a min: more of it is never a fault")
	case c.Min != nil && *c.Min > r.To:
		t.fault("min", "group %s tries no load above %v, so it could never reach %v; raise its to", c.Group, r.To, *c.Min)
	}
}
