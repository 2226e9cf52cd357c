package standings

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/search/decide"
)

// front sets each candidate's objective against the tightest limit.
type front struct {
	criterion summary.Criterion
	// whole is set when the figures are from the whole plan, since short runs could judge no limit.
	whole  bool
	points map[int]layout.Point // by candidate
}

// front is nil when no run has a figure for a limit.
func (r *Report) front() *front {
	for _, whole := range []bool{false, true} {
		if f := r.frontOf(whole); f != nil {
			return f
		}
	}
	return nil
}

// limitMeans gives a candidate's criteria, each with its mean value over the runs of one stage.
func limitMeans(c Candidate, whole bool) (means []summary.Criterion) {
	counts := map[string]float64{}
	for _, run := range c.runs {
		if whole != (run.Round == decide.Whole) {
			continue
		}
		for _, criterion := range run.Criteria {
			name := limitName(criterion)
			counts[name]++
			if at := slices.IndexFunc(means, func(m summary.Criterion) bool { return limitName(m) == name }); at >= 0 {
				means[at].Value = new(*means[at].Value + (*criterion.Value-*means[at].Value)/counts[name])
			} else {
				means = append(means, criterion)
			}
		}
	}
	return means
}

func (r *Report) frontOf(whole bool) *front {
	objective := func(c Candidate) *float64 {
		if whole {
			return c.Confirmed
		}
		return c.Screened
	}
	sign := 1.0
	if r.Maximize {
		sign = -1
	}
	candidates := slices.DeleteFunc(slices.Clone(r.Candidates), func(c Candidate) bool { return objective(c) == nil })

	// The tightest limit is the one that the best candidate, or one with a better figure, comes nearest to or breaks most.
	f := &front{whole: whole, points: map[int]layout.Point{}}
	tightness := math.Inf(-1)
	for _, c := range candidates {
		for _, criterion := range limitMeans(c, whole) {
			// A figure that sits on its bound, as no failures does, shows no trade-off.
			if share := over(criterion, *criterion.Value); sign**objective(c) <= sign**objective(candidates[0]) && cmp.Or(share, -1) > tightness {
				f.criterion, tightness = criterion, cmp.Or(share, -1)
			}
		}
	}
	if f.criterion.Value == nil {
		return nil
	}
	for _, c := range candidates {
		for _, criterion := range limitMeans(c, whole) {
			if limitName(criterion) == limitName(f.criterion) {
				f.points[c.standing.Candidate] = layout.Point{Name: c.Label, X: *criterion.Value, Y: *objective(c), Tone: tones[c.State]}
			}
		}
	}
	safer := 1.0
	if _, bound := report.Margin(f.criterion); f.criterion.Max == nil || bound != *f.criterion.Max {
		safer = -1
	}
	// One that is out for another reason than this limit is no choice, and hides nobody.
	choices := maps.Clone(f.points)
	for _, c := range candidates {
		if isOut(c) && over(f.criterion, f.points[c.standing.Candidate].X) <= 0 {
			delete(choices, c.standing.Candidate)
		}
	}
	for id, p := range choices {
		p.Joined = true
		for _, other := range choices {
			if x, y := safer*(other.X-p.X), sign*(other.Y-p.Y); x <= 0 && y <= 0 && x+y < 0 {
				p.Joined = false
			}
		}
		f.points[id] = p
	}
	return f
}

func (f *front) title() string { return f.criterion.Group + " " + f.criterion.Metric }

func (r *Report) chart(f *front) layout.Scatter {
	withUnit := func(title, metric string) string {
		if unit := report.Unit(metric); unit != "" {
			return title + " (" + unit + ")"
		}
		return title
	}
	chart := layout.Scatter{
		Title:  "The objective against the tightest limit",
		Note:   "Means of the short runs, which do not show a hot board.",
		XLabel: withUnit(f.title(), f.criterion.Metric), YLabel: withUnit(r.Group+" "+r.Metric, r.Metric),
	}
	if f.whole {
		chart.Note = "From runs of the whole plan."
	}
	for _, bound := range []*float64{f.criterion.Min, f.criterion.Max} {
		if bound != nil {
			chart.XLevels = append(chart.XLevels, layout.Level{Name: "limit", Value: *bound, Limit: true})
		}
	}
	var best []string
	for _, c := range r.Candidates {
		if point, ok := f.points[c.standing.Candidate]; ok {
			if chart.Points = append(chart.Points, point); point.Joined {
				best = append(best, point.Name)
			}
		}
	}
	switch {
	case len(best) == 1:
		chart.Note += " The Pareto front is one point: of those that could be shipped, " + best[0] + " is best in both."
	case len(best) > 1:
		chart.Note += " The line is the Pareto front: nothing that could be shipped is better in both."
	}
	return chart
}
