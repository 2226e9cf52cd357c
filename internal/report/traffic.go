package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report/layout"
)

// addConversations shows how the wait and the cache change from turn to turn.
func (r *run) addConversations(d *layout.Document, charts bool) {
	for _, g := range r.started(func(g *summary.Group) bool { return len(g.ByTurn) > 1 }) {
		var rows []window
		var turns layout.Values
		for turn := 1; len(rows) < len(g.ByTurn) && turn <= 1000; turn++ {
			if figures := g.ByTurn[strconv.Itoa(turn)]; figures != nil {
				rows, turns = append(rows, window{strconv.Itoa(turn), g, &summary.Figures{Requests: *figures}}), append(turns, float64(turn))
			}
		}
		blocks := []layout.Block{turnTable(g, rows, charts)}
		if charts {
			at := func(i int, path string) float64 { return lookUp(g, "by_turn."+rows[i].name+"."+path) }
			blocks = append(blocks, slices.Concat(
				curve("TTFT by turn", "turn", "ms", turns, at, line{"p50", "ttft_ms.p50"}, line{"p95", "ttft_ms.p95"}),
				curve("Prompt by turn", "turn", "tokens", turns, at, line{"all, p50", "input_tokens.p50"},
					line{"from the cache, p50", "cached_tokens.p50"}),
			))
		}
		d.Add("Conversations of "+g.Name, blocks...)
	}
}

func turnTable(g *summary.Group, rows []window, whole bool) layout.Table {
	const shown = 10
	note := "In ms and tokens. Each turn carries the server's own answers as its history."
	if !whole && len(rows) > shown {
		rows = append(rows[:shown-1:shown-1], rows[len(rows)-1])
		note += " The HTML and JSON reports have every turn."
	}
	table := tabulate(rows, number("turn", windowName), number("n/sent", outcomes),
		number("TTFT p50", func(w window) string { return p50(w.TTFTMS) }),
		number("p95", func(w window) string { return p95(w.TTFTMS) }),
		number("TPOT p50", func(w window) string { return p50(w.TPOTMS) }),
		number("input p50", func(w window) string { return tokensP50(w.InputTokens) }),
		number("cached p50", func(w window) string { return tokensP50(w.CachedTokens) }),
		number("answers passed", func(w window) string { return share(w.AnswerPassRate) }),
	)
	if table.Note = note; g.UnsentTurns > 0 {
		table.Caption = fmt.Sprintf("Never sent, because an earlier turn failed: %s.", human.Count(g.UnsentTurns, "turn"))
	}
	return table
}

func tokensP50(d *summary.Distribution) string {
	if d == nil {
		return ""
	}
	return human.Exact(d.P50)
}

// line is one curve of a plot: its name, and the path of its metric.
type line struct{ name, path string }

// curve draws the lines that have any value. It gives no plot if none has.
func curve(title, xUnit, unit string, x layout.Values, at func(i int, path string) float64, lines ...line) layout.Plots {
	plot := layout.Plot{Title: title, Unit: unit, X: x, XUnit: xUnit}
	for _, line := range lines {
		series := layout.Series{Name: line.name}
		for i := range x {
			series.Values = append(series.Values, at(i, line.path))
		}
		if slices.ContainsFunc(series.Values, isKnown) {
			plot.Series = append(plot.Series, series)
		}
	}
	if len(plot.Series) == 0 {
		return nil
	}
	return layout.Plots{plot}
}

// lengthTable is the table of a sweep over the length of the prompt.
func (r *run) lengthTable(sweep summary.Sweep) layout.Table {
	steps, _ := r.sweepSteps(sweep)
	of := func(path string, write func(float64) string) func(summary.Step) string {
		return func(s summary.Step) string {
			if value := lookUp(r.Group(s.Group), path); isKnown(value) {
				return write(value)
			}
			return ""
		}
	}
	table := tabulate(steps, number("tokens", func(s summary.Step) string { return human.Exact(s.Load) }),
		label("result", func(summary.Step) string { return "" }),
		number("counted", of("input_tokens.p50", human.Exact)),
		number("TTFT p50", of("ttft_ms.p50", human.Figure)),
		number("TPOT p50", of("tpot_ms.p50", human.Figure)),
		number("peak RSS", of("peak_process_rss_bytes", human.Bytes)),
		number("J/request", of("power.j_per_request", human.Figure)),
		prose("", func(s summary.Step) string { return s.Reason }),
	)
	for i, step := range steps {
		table.Rows[i][1] = ResultCell(step.Result)
	}
	if table.Note = "Times in ms. Counted: the server's own count of a prompt, median."; sweep.HighestPassing != nil {
		table.Caption = "Longest prompts that passed: " + *sweep.HighestPassing + "."
	}
	return table
}

func (r *run) lengthCurves(sweep summary.Sweep) layout.Plots {
	steps, _ := r.sweepSteps(sweep)
	var lengths layout.Values
	for _, step := range steps {
		lengths = append(lengths, step.Load)
	}
	at := func(i int, path string) float64 {
		value := lookUp(r.Group(steps[i].Group), path)
		if strings.HasSuffix(path, "_bytes") {
			return value / (1 << 20)
		}
		return value
	}
	against := func(what, unit string, lines ...line) layout.Plots {
		return curve(what+" against prompt length", "input tokens", unit, lengths, at, lines...)
	}
	return slices.Concat(
		against("TTFT", "ms", line{"p50", "ttft_ms.p50"}, line{"p95", "ttft_ms.p95"}),
		against("TPOT", "ms", line{"p50", "tpot_ms.p50"}, line{"p95", "tpot_ms.p95"}),
		against("Memory", "MiB", line{"peak RSS", "peak_process_rss_bytes"}, line{"peak GPU memory", "peak_gpu_memory_bytes"}),
		against("Energy", "J a request", line{"all", "power.j_per_request"}, line{"above idle", "power.j_per_request_above_idle"}),
	)
}
