package standings

import (
	"cmp"
	"math"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
)

// tradeOff sets each candidate's objective against the figure of one limit.
type tradeOff struct {
	criterion summary.Criterion
	ofAnswers bool
	points    map[int]layout.Point // by candidate
}

// tradeOffs gives one against the answers, if the plan limits them, and one against the tightest other limit.
func (r *Report) tradeOffs() (all []*tradeOff) {
	isAnswers := func(m metrics.Metric) bool { return m.Figure() == "answer_pass_rate" }
	isOther := func(m metrics.Metric) bool { return !isOfAnswers(m) }
	if t := cmp.Or(r.tightest(isFidelity), r.tightest(isAnswers)); t != nil {
		t.ofAnswers, all = true, append(all, t)
	}
	if t := r.tightest(isOther); t != nil {
		all = append(all, t)
	}
	return all
}

// limitFigures gives a candidate's criteria with their values: from the whole plan
// if it ran that, and otherwise the median of its short runs.
func limitFigures(c Candidate) (figures []summary.Criterion) {
	if whole := c.whole(); whole != nil {
		return whole.Criteria
	}
	values := map[string][]float64{}
	for _, run := range c.runs {
		for _, criterion := range run.Criteria {
			name := limitName(criterion)
			if values[name] == nil {
				figures = append(figures, criterion)
			}
			values[name] = append(values[name], *criterion.Value)
		}
	}
	for i := range figures {
		sorted := slices.Sorted(slices.Values(values[limitName(figures[i])]))
		figures[i].Value = new((sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2)
	}
	return figures
}

// tightest takes, among some limits, the one that the first candidate, or one with a
// better objective, comes nearest to or breaks most. It is nil if none has a figure.
func (r *Report) tightest(among func(metrics.Metric) bool) *tradeOff {
	sign := 1.0
	if r.Maximize {
		sign = -1
	}
	candidates := slices.DeleteFunc(slices.Clone(r.rows), func(c Candidate) bool { return r.plotted(c) == nil })
	t, tightness := &tradeOff{points: map[int]layout.Point{}}, math.Inf(-1)
	for _, c := range candidates {
		for _, criterion := range limitFigures(c) {
			metric, err := metrics.Parse(criterion.Metric)
			// A figure that sits on its bound, as no failures does, shows no trade-off.
			by := cmp.Or(over(criterion), -1)
			if err == nil && among(metric) && sign**r.plotted(c) <= sign**r.plotted(candidates[0]) && by > tightness {
				t.criterion, tightness = criterion, by
			}
		}
	}
	if t.criterion.Value == nil {
		return nil
	}
	for _, c := range candidates {
		worst := math.Inf(-1)
		for _, criterion := range limitFigures(c) {
			if limitName(criterion) == limitName(t.criterion) && over(criterion) > worst {
				worst = over(criterion)
				t.points[c.standing.Candidate] = layout.Point{Name: c.Label, X: *criterion.Value, Y: *r.plotted(c), Tone: tones[c.State]}
			}
		}
	}
	t.joinFront(slices.DeleteFunc(candidates, isOut), sign)
	return t
}

// plotted is the objective as the ranking shows it. Totals of short and whole runs share no axis.
func (r *Report) plotted(c Candidate) *float64 {
	if r.race.Total && r.hasShortRuns() {
		return c.Screened
	}
	return c.Value
}

// joinFront marks those of the choices that no other choice beats in both figures.
func (t *tradeOff) joinFront(choices []Candidate, sign float64) {
	safer := 1.0
	if _, bound := report.Margin(t.criterion); t.criterion.Max == nil || bound != *t.criterion.Max {
		safer = -1
	}
	for _, c := range choices {
		p, plotted := t.points[c.standing.Candidate]
		if !plotted {
			continue
		}
		p.Joined = !slices.ContainsFunc(choices, func(other Candidate) bool {
			q, plotted := t.points[other.standing.Candidate]
			x, y := safer*(q.X-p.X), sign*(q.Y-p.Y)
			return plotted && x <= 0 && y <= 0 && x+y < 0
		})
		t.points[c.standing.Candidate] = p
	}
}

func (t *tradeOff) title() string { return t.criterion.Group + " " + t.criterion.Metric }

// amount writes the limit's figure so that rounding never moves it across the bound.
func (t *tradeOff) amount(value float64) string {
	if report.Unit(t.criterion.Metric) == "" {
		return report.CriterionValue(t.criterion, &value)
	}
	return report.Amount(t.criterion.Metric, value)
}

func (r *Report) chart(t *tradeOff) layout.Scatter {
	withUnit := func(title, metric string) string {
		if unit := report.Unit(metric); unit != "" {
			return title + " (" + unit + ")"
		}
		return title
	}
	chart := layout.Scatter{
		Title:  "The objective against the tightest limit",
		Note:   "A set-up's figures are from the whole plan if it ran that, and otherwise from its short runs.",
		XLabel: withUnit(t.title(), t.criterion.Metric), YLabel: withUnit(r.Group+" "+r.Metric, r.Metric),
	}
	if t.ofAnswers {
		chart.Title = "The objective against the quality of the answers"
	}
	if r.race.Total {
		chart.Note = ""
	}
	for _, bound := range []*float64{t.criterion.Min, t.criterion.Max} {
		if bound != nil {
			chart.XLevels = append(chart.XLevels, layout.Level{Name: "limit", Value: *bound, Limit: true})
		}
	}
	joined := 0
	for _, c := range r.rows {
		if point, ok := t.points[c.standing.Candidate]; ok {
			if chart.Points = append(chart.Points, point); point.Joined {
				joined++
			}
		}
	}
	if joined > 1 {
		chart.Note += " The line is the Pareto front of the set-ups that are not ruled out: no other of them is better in both figures."
	}
	return chart
}
