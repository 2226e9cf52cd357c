package report

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report/layout"
)

// ResultCell shows how a criterion came out.
func ResultCell(result summary.Result) layout.Cell {
	tone := map[summary.Result]layout.Tone{summary.Pass: layout.Good, summary.Fail: layout.Bad, summary.Undecided: layout.Doubt}[result]
	return layout.Cell{Text: string(result), Tone: tone}
}

// CriterionGroup names what a criterion is about.
func CriterionGroup(c summary.Criterion) string { return cmp.Or(c.Group, "whole run") }

// CriterionLimit writes a criterion's bounds in full.
func CriterionLimit(c summary.Criterion) string { return limitIn(c, human.Exact) }

func limitIn(c summary.Criterion, write func(float64) string) string {
	switch {
	case c.Min != nil && c.Max != nil:
		return write(*c.Min) + " to " + write(*c.Max)
	case c.Min != nil:
		return "min " + write(*c.Min)
	case c.Max != nil:
		return "max " + write(*c.Max)
	}
	return ""
}

// CriterionValue writes a value so that rounding never moves it across the nearest bound.
func CriterionValue(c summary.Criterion, value *float64) string {
	if c.Value = value; value == nil || cmp.Or(c.Max, c.Min) == nil {
		return human.Optional(value, human.Figure)
	}
	_, bound := Margin(c)
	return human.Against(*value, bound)
}

// Margin is the distance from a criterion's value to its nearest bound, and
// negative beyond it. It is not finite without a value or a bound.
func Margin(c summary.Criterion) (margin, bound float64) {
	margin = math.Inf(1)
	if c.Value != nil && c.Max != nil {
		margin, bound = *c.Max-*c.Value, *c.Max
	}
	if c.Value != nil && c.Min != nil && *c.Value-*c.Min < margin {
		margin, bound = *c.Value-*c.Min, *c.Min
	}
	return margin, bound
}

// marginShare is the margin as a share of what the limit allows, or nil where that has no meaning.
// A min of 90 % on a share allows 10 % to go wrong, just as a max of 10 % does.
func marginShare(c summary.Criterion) *float64 {
	margin, bound := Margin(c)
	if unitOf(c.Metric) == metrics.Share && c.Min != nil && bound == *c.Min {
		bound = 1 - bound
	}
	return summary.Number(margin / math.Abs(bound))
}

func unitOf(path string) metrics.Unit {
	metric, err := metrics.Parse(path)
	if err != nil {
		return metrics.Count
	}
	return metric.Unit()
}

// MarginText writes a margin as a percentage of the limit, or as a multiple of it if it is larger than the limit.
// That of a temperature is in degrees, and that of a share in percentage points.
func MarginText(c summary.Criterion) string {
	margin, bound := Margin(c)
	sign := map[bool]string{true: "+"}[margin > 0]
	switch share := marginShare(c); {
	case math.IsInf(margin, 0):
		return ""
	case unitOf(c.Metric) == metrics.Celsius:
		return sign + human.Against(summary.Round(margin), 0) + " °C"
	case share == nil:
		return ""
	case unitOf(c.Metric) == metrics.Share:
		return sign + human.Against(summary.Round(100*margin), 0) + " points"
	case math.Abs(*share) > 1 && bound > 0 && *c.Value > 0:
		return human.Short(*c.Value/bound) + "× the limit"
	}
	return sign + human.Against(100**marginShare(c), 0) + " %"
}

const noGrowth = "no growth"

// passedWithoutGrowth tells the one pass that has no value from a figure that was not measured.
func passedWithoutGrowth(c summary.Criterion) bool {
	return c.Metric == metrics.HoursToFull && c.Value == nil && c.Result == summary.Pass
}

// ValueAndLimit writes a criterion's value and bounds for people: sizes in binary units, unless that would make the two look equal.
func ValueAndLimit(c summary.Criterion) (value, limit, unit string) {
	if passedWithoutGrowth(c) {
		return noGrowth, CriterionLimit(c), Unit(c.Metric)
	}
	_, bound := Margin(c)
	if unitOf(c.Metric) != metrics.Bytes || c.Value != nil && *c.Value != bound && human.Bytes(*c.Value) == human.Bytes(bound) {
		return CriterionValue(c, c.Value), CriterionLimit(c), Unit(c.Metric)
	}
	return human.Optional(c.Value, human.Bytes), limitIn(c, human.Bytes), ""
}

// Tightest returns the plan's own criterion with the least margin for its size, or nil.
// One that could not be judged has no margin to speak of.
func Tightest(s *summary.Summary) (tightest *summary.Criterion) {
	for i, c := range s.Criteria {
		if c.Implicit || c.Result == summary.Undecided {
			continue
		}
		if share := marginShare(c); share != nil && (tightest == nil || *share < *marginShare(*tightest)) {
			tightest = &s.Criteria[i]
		}
	}
	return tightest
}

// CriterionWords says how a criterion stands: "B tpot_ms.p50 (time per token) is 95 ms, over its limit of 80 ms".
func CriterionWords(c summary.Criterion) string {
	subject, unit := joinKnown(" ", c.Group, c.Metric), labelled(" ", Unit(c.Metric), "")
	margin, bound := Margin(c)
	if math.IsInf(margin, 0) {
		return subject + labelled(": ", c.Reason, "")
	}
	side := "within"
	switch {
	case margin < 0:
		side = map[bool]string{true: "over", false: "under"}[*c.Value > bound]
	case c.Result == summary.Fail:
		side = "against"
	case margin == 0:
		side = "at"
	case *c.Value > bound:
		side = "above"
	}
	value, limit := CriterionValue(c, c.Value)+unit, human.Exact(bound)+unit
	if unitOf(c.Metric) == metrics.Bytes && human.Bytes(*c.Value) != human.Bytes(bound) {
		value, limit = human.Bytes(*c.Value), human.Bytes(bound)
	}
	return subject + Gloss(c.Metric) + " is " + value + ", " + side + " its limit of " + limit
}

// listedCriteria returns those that the table shows, failures first, and counts
// the implicit ones that it leaves out because their group never started.
func listedCriteria(s *summary.Summary) (listed []summary.Criterion, unstarted int) {
	for _, c := range s.Criteria {
		switch g := s.Group(c.Group); {
		case c.Implicit && c.Result == summary.Pass:
		case c.Implicit && c.Result == summary.Undecided && g != nil && g.State == summary.StateNotStarted:
			unstarted++
		default:
			listed = append(listed, c)
		}
	}
	order := map[summary.Result]int{summary.Fail: -2, summary.Undecided: -1}
	slices.SortStableFunc(listed, func(a, b summary.Criterion) int { return order[a.Result] - order[b.Result] })
	return listed, unstarted
}

// tally counts the rows of the criteria table.
func (r *run) tally() string {
	listed, _ := listedCriteria(r.Summary)
	counts := map[summary.Result]int{}
	for _, c := range listed {
		counts[c.Result]++
	}
	return cmp.Or(labelled("Criteria, frozen before the first request: ", joinKnown(", ", labelled("", some(counts[summary.Fail]), " failed"),
		labelled("", some(counts[summary.Undecided]), " inconclusive"), labelled("", some(counts[summary.Pass]), " passed")), "."),
		"No criterion was judged.")
}

// criteria is the table of them. A page has room to explain each.
func (r *run) criteria(page bool) []layout.Block {
	table := layout.Table{Keys: 3, Columns: slices.Concat(
		layout.Columns(layout.Label, "result", "group", "metric"), layout.Columns(layout.Number, "value", "limit"),
		layout.Columns(layout.Label, "unit"), layout.Columns(layout.Number, "margin", "95 % upper", "n"),
		layout.Columns(layout.Label, ""), layout.Columns(layout.Prose, "what it is"),
	)}
	var reasons layout.List
	listed, unstarted := listedCriteria(r.Summary)
	for _, c := range listed {
		metric, result := c.Metric, ResultCell(c.Result)
		if c.Implicit {
			metric += " (implicit)"
		}
		explanation := layout.Cell{Tone: layout.Quiet}
		if page {
			explanation.Text = explain(c.Metric)
		}
		value, limit, unit := ValueAndLimit(c)
		table.Rows = append(table.Rows, slices.Concat([]layout.Cell{result},
			layout.Cells(CriterionGroup(c), metric, cmp.Or(value, layout.Missing), limit, unit, MarginText(c),
				CriterionValue(c, c.Upper95), count(c.N)),
			[]layout.Cell{{Tone: result.Tone, Gauge: gauge(c)}, explanation},
		))
		if c.Reason != "" {
			reasons = merged(reasons, layout.Item{Label: CriterionGroup(c) + " " + c.Metric, Tone: result.Tone, Text: c.Reason})
		}
	}
	if page && slices.ContainsFunc(listed, func(c summary.Criterion) bool { return gauge(c) != nil }) {
		table.Note = "The margin is the room that is left to the limit. In the gauge, the upright line is the limit and the dot is the value; " +
			"a bar past the dot ends at the 95 % upper bound, below which the true percentile lies."
	}
	return []layout.Block{table, reasons, layout.Note(r.implicitNote(listed, unstarted))}
}

// implicitNote accounts for the implicit criteria that the table leaves out.
func (r *run) implicitNote(listed []summary.Criterion, unstarted int) string {
	var held []string
	for _, c := range r.Criteria {
		if c.Implicit && c.Result == summary.Pass && !slices.Contains(held, c.Metric) {
			held = append(held, c.Metric)
		}
	}
	where := ""
	if unstarted > 0 {
		where = " in the groups that ran"
	}
	if slices.ContainsFunc(listed, func(c summary.Criterion) bool { return c.Implicit }) {
		where += ", where not listed above"
	}
	text := labelled("Implicit criteria passed"+where+": ", strings.Join(held, ", "), ".")
	if unstarted > 0 {
		text = joinKnown(" ", text, "Not judged: "+strconv.Itoa(unstarted)+" more implicit ones, of groups that never started.")
	}
	return text
}

func gauge(c summary.Criterion) *layout.Gauge {
	const mark = 0.7
	bound := cmp.Or(c.Max, c.Min)
	if c.Value == nil || bound == nil || *bound <= 0 || c.Min != nil && c.Max != nil {
		return nil
	}
	scale := mark / *bound
	return &layout.Gauge{Value: *c.Value * scale, High: *cmp.Or(c.Upper95, c.Value) * scale, Mark: mark}
}
