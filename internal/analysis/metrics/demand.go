package metrics

import "math"

// Demand counts what users asked of a group. A conversation asks for all its
// turns, also those that were never sent because it was dropped or broke off.
type Demand struct {
	Dropped int
	// later are the sent requests that are not the first of their conversation.
	sent, later, unsent, abandoned, met int
}

// Add counts a request that was sent.
func (d *Demand) Add(r *Request) {
	d.sent, d.unsent = d.sent+1, d.unsent+int(r.UnsentTurns)
	if r.ConversationTurn > 1 {
		d.later++
	}
	if r.Abandoned {
		d.abandoned++
	} else if r.Qualifies() {
		d.met++
	}
}

// Met is the number of requests that met the SLO.
func (d *Demand) Met() int { return d.met }

// Seen is the number of requests that were sent and not abandoned, and of dropped arrivals.
func (d *Demand) Seen() int { return d.sent - d.abandoned + d.Dropped }

// Offered is the number of requests that were asked for and not abandoned.
// A dropped arrival is taken to have as many turns as the others had on average.
func (d *Demand) Offered() int {
	asked := d.sent + d.unsent
	turns := max(1, float64(asked)/float64(max(1, d.sent-d.later)))
	return asked - d.abandoned + int(math.Round(float64(d.Dropped)*turns))
}
