package compare

import (
	"maps"
	"math"
	"slices"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/analysis/versus"
	"edgesoak/internal/record/manifest"
)

// evidence is what lies behind the figures of one window, in order of time.
type evidence struct {
	requests metrics.List
	// ends holds the request that ended each step; it is empty if none did.
	ends  metrics.List
	steps []step
	// joules holds each meter's energy in each step.
	joules map[string][]float64
}

// step is a piece of a window.
type step struct{ fromMS, toMS float64 }

// completions cuts the window of requests at each outcome. With turns, the time between two turns is left out.
func completions(requests metrics.List, turns bool) (steps []step, ends metrics.List) {
	var ended metrics.Builder
	for requests.Len() > 0 {
		first := requests.At(0)
		n := requests.Index(func(r *analysis.Request) bool { return turns && r.Turn != first.Turn })
		if n < 0 {
			n = requests.Len()
		}
		from := first.SentMS
		for _, r := range requests.Slice(0, n).SortedBy(func(r *analysis.Request) float64 { return r.DoneMS }).All() {
			steps, from = append(steps, step{from, r.DoneMS}), r.DoneMS
			ended.Add(r)
		}
		requests = requests.Slice(n, requests.Len())
	}
	return steps, ended.List()
}

func evenSteps(fromMS, toMS float64) []step {
	steps := make([]step, 20)
	length := (toMS - fromMS) / float64(len(steps))
	for i := range steps {
		steps[i] = step{fromMS: fromMS + float64(i)*length, toMS: fromMS + float64(i+1)*length}
	}
	return steps
}

// window names the evidence of a group, or of its steady window.
type window struct {
	group  string
	steady bool
}

// gather cuts every window of a run into steps, and asks the analysis for the energy in each.
func gather(analysed *analysis.Run) map[window]*evidence {
	s, all := analysed.Summary, map[window]*evidence{}
	if s.Idle != nil {
		all[window{group: summary.IdleGroup}] = &evidence{steps: evenSteps(s.Idle.StartMS, s.Idle.EndMS)}
	}
	if len(s.Groups) == 0 {
		all[window{group: wholeRun}] = &evidence{steps: evenSteps(s.Run.StartMS, s.Run.EndMS)}
	}
	for i := range s.Groups {
		g := &s.Groups[i]
		all[window{g.Name, false}] = groupEvidence(analysed, g, math.Inf(-1))
		if g.Steady != nil {
			all[window{g.Name, true}] = groupEvidence(analysed, g, g.Steady.StartMS)
		}
	}
	list := slices.Collect(maps.Values(all))
	sets := make([]energy.Windows, len(list))
	for i, e := range list {
		for _, s := range e.steps {
			sets[i] = append(sets[i], energy.Window{FromMS: s.fromMS, ToMS: s.toMS})
		}
	}
	for i, joules := range analysed.EnergyByWindow(sets) {
		list[i].joules = joules
	}
	return all
}

func groupEvidence(analysed *analysis.Run, g *summary.Group, fromMS float64) *evidence {
	e := &evidence{requests: analysed.Requests.Filter(func(r *analysis.Request) bool {
		own := r.Group == g.Name
		if part := analysed.Summary.Group(r.Group); !own && part != nil {
			own = part.Role == string(manifest.RolePart) && part.Parent == g.Name
		}
		return own && r.SentMS >= fromMS
	})}
	e.steps, e.ends = completions(e.requests, g.Role != string(manifest.RoleRepeat))
	if e.requests.Len() == 0 && g.StartMS != nil && g.EndMS != nil {
		e.steps = evenSteps(*g.StartMS, *g.EndMS)
	}
	return e
}

// noise estimates a figure's noise from this run alone, where its samples allow.
func (e *evidence) noise(metric metrics.Metric, g *summary.Group) versus.Noise {
	row, statistic := metric.Row, metric.Statistic()
	samples := metric.Samples(e.requests)
	if metric.Needs(metrics.ToolOutput) && statistic == "mean" {
		samples = g.Tool[metric.Name()].Values
	}
	joules := e.joules[metric.Name()]
	switch p, isPercentile := map[string]float64{"p50": 0.5, "p95": 0.95, "p99": 0.99}[statistic]; {
	case len(samples) > 0 && isPercentile:
		return versus.OfQuantile(samples, p)
	case len(samples) > 0 && statistic == "mean":
		return versus.OfMean(samples)
	case row.Rate != nil:
		return versus.OfQuotient(e.work(metric, row.Rate), e.lengths())
	case row.Per != nil && joules != nil:
		return versus.OfQuotient(joules, e.work(metric, row.Per))
	case row.Name == "power.mean_w" && joules != nil:
		return versus.OfQuotient(joules, e.lengths())
	}
	return versus.Noise{}
}

func (e *evidence) lengths() []float64 {
	lengths := make([]float64, len(e.steps))
	for i, s := range e.steps {
		lengths[i] = s.toMS - s.fromMS
	}
	return lengths
}

// work is what the request that ended each step adds to a figure.
func (e *evidence) work(metric metrics.Metric, amount func(*analysis.Request) float64) []float64 {
	work := make([]float64, len(e.steps))
	for i, r := range e.ends.All() {
		if metric.Selects(r) && !math.IsNaN(amount(r)) {
			work[i] = amount(r)
		}
	}
	return work
}
