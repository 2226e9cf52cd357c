package analysis

import (
	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
)

// drop is an arrival that found no free slot, lateMS after it was due.
type drop struct{ dueMS, lateMS float64 }

// toleratedLatenessMS is how late edgesoak may be without changing the load.
func toleratedLatenessMS(latency *summary.Distribution) float64 {
	const lateMS, lateShare = 10, 0.05
	return most(lateMS, lateShare*metrics.Median(latency))
}

func (s *window) toleratedLatenessMS() float64 {
	return toleratedLatenessMS(metrics.Distribute(s.requests, func(r *Request) float64 { return r.LatencyMS }))
}

// countDrops tells apart the drops that may be edgesoak's own doing. After a
// stall all overdue arrivals want a slot at once, and those that get one keep
// it for longer than they would have.
func (s *window) countDrops(drops []drop) {
	if s.dropped = len(drops); s.dropped == 0 {
		return
	}
	tolerated := s.toleratedLatenessMS()
	var overstays []energy.Window
	for _, r := range s.requests.All() {
		if late := r.LatenessMS(); late > tolerated {
			overstays = append(overstays, energy.Window{FromMS: r.DoneMS - late, ToMS: r.DoneMS})
		}
	}
	overstayed := energy.Union(overstays...)
	s.ownDrops = len(filter(drops, func(d drop) bool { return d.lateMS > tolerated || overstayed.Contains(d.dueMS) }))
}

// onSchedule returns the window's requests and drops as if edgesoak had kept to its schedule.
func (s *window) onSchedule() (requests metrics.List, dropped int) {
	tolerated := s.toleratedLatenessMS()
	requests = s.requests.Amended(func(r *Request) {
		if r.LatenessMS() > tolerated {
			r.ScheduledMS = r.SentMS
		}
	})
	return requests, s.dropped - s.ownDrops
}

// ownLateness is nil where lateness may be the server's: the dispatcher waits
// for no reply, but it does wait for the warm-up after a restart.
func ownLateness(figures *summary.Group) *summary.Distribution {
	if orNaN(figures.UnplannedExits) > 0 {
		return nil
	}
	return figures.LatenessMS
}
