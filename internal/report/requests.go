package report

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

// attempt is a request with its group's plan, which a warm-up request lacks.
type attempt struct {
	*analysis.Request
	plan *manifest.Group
}

// attempts lends all of them, in the order in which they were sent.
func (r *run) attempts() iter.Seq[attempt] {
	return func(yield func(attempt) bool) {
		for _, request := range r.analysed.Requests.All() {
			if !yield(attempt{request, r.manifest.Test.Find(request.Group)}) {
				return
			}
		}
	}
}

// maxListed bounds each list of requests; the CSV format has them all.
const maxListed = 40

// notable are the requests that the report shows one by one, in the order in which they were sent.
type notable struct {
	attempts []attempt
	board    []during
	peaks    peaks
	// times are those in which a request can be the slowest.
	times []*metrics.Figure
	// slowest says in what a request was its group's slowest.
	slowest map[string][]string
	// texts hold the error of a failed request.
	texts             map[string]string
	failed, abandoned int
}

func pickNotable(all iter.Seq[attempt], times []*metrics.Figure) *notable {
	n := &notable{times: times, slowest: map[string][]string{}, texts: map[string]string{}}
	for _, figure := range times {
		worst := map[string]*analysis.Request{}
		for a := range all {
			ms, held := figure.Sample(a.Request), worst[a.Group]
			if a.plan != nil && a.Succeeded() && isKnown(ms) && (held == nil || ms > figure.Sample(held)) {
				worst[a.Group] = a.Clone()
			}
		}
		for _, request := range worst {
			n.slowest[request.ID] = append(n.slowest[request.ID], figure.Label)
		}
	}
	// The first failure of each kind in each group is listed, however many came before.
	kinds := map[[2]string]bool{}
	for a := range all {
		listed := false
		if kind := [2]string{a.Group, failureKind(a.Status, a.ErrorCode, a.HTTPStatus)}; a.Abandoned {
			n.abandoned++
			listed = n.abandoned <= maxListed
		} else if !a.Succeeded() {
			n.failed++
			listed, kinds[kind] = n.failed <= maxListed || !kinds[kind], true
		}
		if listed {
			n.texts[a.ID] = ""
		}
		if listed || n.slowest[a.ID] != nil {
			n.attempts = append(n.attempts, attempt{a.Clone(), a.plan})
		}
	}
	n.peaks = peaks{requests: n.attempts, meters: map[string]*meterPeaks{}}
	return n
}

func (n *notable) readTexts(analysed *analysis.Run) error {
	wanted, enough := len(n.texts), errors.New("all texts are found")
	if wanted == 0 {
		return nil
	}
	err := analysed.EachRequest(func(row *trace.Request, request *analysis.Request) error {
		if _, ok := n.texts[request.ID]; !ok {
			return nil
		}
		n.texts[request.ID] = human.Clip(row.Error, maxMessage)
		if wanted--; wanted == 0 {
			return enough
		}
		return nil
	})
	if errors.Is(err, enough) {
		return nil
	}
	return err
}

// listed is a row of a table of notable requests.
type listed struct {
	attempt
	*during
	peakW float64
}

func (n *notable) table(meter string, keep func(attempt) bool, own ...column[listed]) layout.Table {
	var rows []listed
	for i, a := range n.attempts {
		if keep(a) {
			rows = append(rows, listed{a, &n.board[i], n.peaks.of(meter, i)})
		}
	}
	table := tabulate(rows, slices.Concat([]column[listed]{
		label("sent", func(x listed) string { return human.Clock(x.SentMS) }),
		label("group", func(x listed) string { return x.Group }),
		label("request", func(x listed) string { return human.Clip(x.ID, 24) }),
		label("prompt", func(x listed) string { return human.Clip(x.PromptID, 24) }),
		measured("tokens in", human.Exact, func(x listed) float64 { return x.InputTokens }),
	}, own, []column[listed]{
		measured("peak W", human.Figure, func(x listed) float64 { return x.peakW }),
		measured("max °C", celsius, func(x listed) float64 { return x.during[duringTemperature].most }),
		measured("least MHz", human.Figure, func(x listed) float64 { return x.during[duringClock].least }),
		label("throttled", func(x listed) string {
			if most := x.during[duringThrottle].most; isKnown(most) {
				return map[bool]string{true: "yes", false: "no"}[most > 0]
			}
			return ""
		}),
		measured("least available", human.Bytes, func(x listed) float64 { return x.during[duringAvailable].least }),
	})...)
	for i, x := range rows {
		table.Rows[i][0].Moment = &layout.Span{Name: human.Clip(x.ID, 24) + ", sent", FromMS: x.SentMS, ToMS: x.DoneMS}
	}
	return table
}

func measured(title string, write func(float64) string, of func(listed) float64) column[listed] {
	return number(title, func(x listed) string { return human.Optional(summary.Number(of(x)), write) })
}

func (n *notable) tables(power *summary.Power) (blocks []layout.Block) {
	meter := ""
	if power != nil {
		meter = power.Meter
	}
	text := func(x listed) string { return n.texts[x.ID] }
	some := func(table layout.Table, caption string, of int) layout.Table {
		if table.Caption = caption; len(table.Rows) < of {
			table.Note = fmt.Sprintf("%d of %d. 'edgesoak report RUN --format csv' lists them all.", len(table.Rows), of)
		}
		return table
	}
	failed := n.table(meter, func(a attempt) bool { return !a.Succeeded() && !a.Abandoned },
		label("failed at", func(x listed) string { return human.Clock(x.DoneMS) }),
		label("after", func(x listed) string { return human.Duration(x.DoneMS - x.SentMS) }),
		prose("cause", func(x listed) string {
			return joinKnown(": ", failureKind(x.Status, x.ErrorCode, x.HTTPStatus), text(x))
		}))
	blocks = append(blocks, some(failed, "Failed requests", n.failed))
	abandoned := n.table(meter, func(a attempt) bool { return a.Abandoned },
		label("given up after", func(x listed) string { return human.Duration(x.DoneMS - x.SentMS) }),
		measured("TTFT", human.Figure, func(x listed) float64 { return x.TTFTMS }))
	blocks = append(blocks, some(abandoned, "Requests that the plan's cancel abandoned. They are not failures", n.abandoned))
	columns := []column[listed]{label("slowest in", func(x listed) string { return strings.Join(n.slowest[x.ID], ", ") })}
	for _, figure := range n.times {
		columns = append(columns, measured(figure.Label, human.Figure, func(x listed) float64 { return figure.Sample(x.Request) }))
	}
	for _, via := range []string{manifest.ViaServer, manifest.ViaProduct} {
		slowest := n.table(meter, func(a attempt) bool { return n.slowest[a.ID] != nil && a.plan.Via == via }, columns...)
		blocks = append(blocks, some(slowest, "Each group's slowest at the "+via+", in ms", 0))
	}
	if len(n.attempts) > 0 {
		note := "Each time of sending leads to that moment in the timeline. " +
			"The last columns say what the board was doing while the request was open."
		if power != nil {
			note += " Watts are from " + meterName(power.Meter, power.Point, power.Partial) +
				", and are left out where it took no reading in that time."
		}
		blocks = append(blocks, layout.Note(note))
	}
	return blocks
}
