package report

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// csvRow is all that is known of one request.
type csvRow struct {
	*trace.Request
	figures *analysis.Request
	board   *csvBoard
}

// csvBoard is the part of [during] that the table shows.
type csvBoard struct{ peakRSS, leastAvailable, startC, endC float64 }

func (r *run) watchForCSV() analysis.Watcher {
	requests := r.analysed.Requests
	r.csvBoards = make([]csvBoard, requests.Len())
	r.follower = r.follow(requests.Len(), requests.Cursor(), func(i int, d *during) {
		r.csvBoards[requests.Added(i)] = csvBoard{d[duringRSS].most, d[duringAvailable].least,
			d[duringTemperature].start, d[duringTemperature].end}
	})
	return analysis.Watcher{Sample: r.follower.add}
}

// CSVText keeps a spreadsheet from taking text for a formula.
func CSVText(text string) string {
	// Nearly all text is printable ASCII, and this runs for every cell of a day's requests.
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' {
			text = usertext.SafeLines(text)
			break
		}
	}
	if first, _ := utf8.DecodeRuneInString(strings.TrimSpace(text)); strings.ContainsRune("=+-@＝＋－＠", first) {
		return "'" + text
	}
	return text
}

func csvNumber(value float64) string {
	if !isKnown(value) {
		return ""
	}
	return human.Exact(value)
}

// WriteTable writes rows as CSV. A *float64 is a number, or an empty cell if nil, and all else is text.
func WriteTable(w io.Writer, rows [][]any) error {
	table := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			text := CSVText(fmt.Sprint(cell))
			if value, isNumber := cell.(*float64); isNumber {
				text = human.Optional(value, human.Exact)
			}
			table[i] = append(table[i], text)
		}
	}
	return csv.NewWriter(w).WriteAll(table)
}

// SpanNames lists the spans that a run's product marked.
func SpanNames(s *summary.Summary) []string {
	names := map[string]bool{}
	for _, g := range s.Groups {
		for name := range g.Spans {
			names[name] = true
		}
	}
	return sortedKeys(names)
}

// WriteCSV writes the requests of several runs as one table, with a column for each of spans.
func (o Options) WriteCSV(w io.Writer, dirs, spans []string) error {
	var groups []manifest.Group
	for _, dir := range dirs {
		var m manifest.Manifest
		record, err := trace.Open(dir)
		if err == nil {
			err = record.Manifest(&m)
		}
		if err != nil {
			return err
		}
		groups = append(groups, m.Test.Groups...)
	}
	for i, dir := range dirs {
		r, err := o.Read(dir, "csv")
		if err == nil {
			err = r.csv(w, spans, groups, i == 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) csvColumns(spans []string) []column[csvRow] {
	text := func(name string, of func(csvRow) string) column[csvRow] {
		return label(name, func(x csvRow) string { return CSVText(of(x)) })
	}
	constant := func(name, text string) column[csvRow] {
		cell := CSVText(text)
		return label(name, func(csvRow) string { return cell })
	}
	value := func(name string, of func(csvRow) float64) column[csvRow] {
		return number(name, func(x csvRow) string { return csvNumber(of(x)) })
	}
	moment := func(name string, of func(csvRow) *float64) column[csvRow] {
		return number(name, func(x csvRow) string { return human.Optional(of(x), human.Exact) })
	}
	server := func(name string, of func(*trace.ServerTimings) float64) column[csvRow] {
		return number(name, func(x csvRow) string {
			if x.Server == nil {
				return ""
			}
			return csvNumber(of(x.Server))
		})
	}
	var gaps []byte // reused from row to row
	columns := []column[csvRow]{
		constant("run_id", r.RunID),
		constant("simulated", map[bool]string{true: "SIMULATED", false: "no"}[r.Simulated]),
		text("request_id", func(x csvRow) string { return x.ID }),
		text("group", func(x csvRow) string { return x.Group }),
		text("via", func(x csvRow) string {
			if g := r.Group(x.Group); g != nil {
				return g.Via
			}
			return ""
		}),
		number("turn", func(x csvRow) string { return some(x.Turn) }),
		text("prompt_id", func(x csvRow) string { return x.PromptID }),
		text("class", func(x csvRow) string { return x.Class }),
		number("prompt_bytes", func(x csvRow) string { return strconv.Itoa(x.PromptBytes) }),
		text("status", func(x csvRow) string { return string(x.Status) }),
		text("error_code", func(x csvRow) string { return string(x.ErrorCode) }),
		text("error", func(x csvRow) string { return x.Error }),
		number("http_status", func(x csvRow) string { return some(x.HTTPStatus) }),
		number("input_tokens", func(x csvRow) string { return count(x.InputTokens) }),
		number("cached_tokens", func(x csvRow) string { return count(x.CachedTokens) }),
		number("output_tokens", func(x csvRow) string { return count(x.OutputTokens) }),
		text("finish_reason", func(x csvRow) string { return x.FinishReason }),
		number("questions", func(x csvRow) string { return count(x.Questions) }),
		number("rows", func(x csvRow) string { return count(x.Rows) }),
		moment("launch_ms", func(x csvRow) *float64 { return x.LaunchMS }),
		moment("ready_ms", func(x csvRow) *float64 { return x.ReadyMS }),
		moment("scheduled_ms", func(x csvRow) *float64 { return x.ScheduledMS }),
		value("request_sent_ms", func(x csvRow) float64 { return x.SentMS }),
		moment("first_token_ms", func(x csvRow) *float64 { return x.FirstTokenMS }),
		moment("first_content_ms", func(x csvRow) *float64 { return x.FirstContentMS }),
		moment("first_visible_ms", func(x csvRow) *float64 { return x.FirstVisibleMS }),
		moment("last_content_ms", func(x csvRow) *float64 { return x.LastContentMS }),
		value("done_ms", func(x csvRow) float64 { return x.DoneMS }),
		value("ttft_ms", func(x csvRow) float64 { return x.figures.TTFTMS }),
		value("tpot_ms", func(x csvRow) float64 { return x.figures.TPOTMS }),
		value("max_gap_ms", func(x csvRow) float64 { return x.figures.MaxGapMS }),
		text("gap_unit", func(x csvRow) string { return x.GapUnit }),
		value("latency_ms", func(x csvRow) float64 { return x.figures.LatencyMS }),
		server("server_prompt_n", func(s *trace.ServerTimings) float64 { return float64(s.PromptTokens) }),
		server("server_prompt_ms", func(s *trace.ServerTimings) float64 { return s.PromptMS }),
		server("server_predicted_n", func(s *trace.ServerTimings) float64 { return float64(s.PredictedTokens) }),
		server("server_predicted_ms", func(s *trace.ServerTimings) float64 { return s.PredictedMS }),
		value("peak_process_rss_bytes", func(x csvRow) float64 { return x.board.peakRSS }),
		value("system_available_min_bytes", func(x csvRow) float64 { return x.board.leastAvailable }),
		value("temperature_start_c", func(x csvRow) float64 { return x.board.startC }),
		value("temperature_end_c", func(x csvRow) float64 { return x.board.endC }),
		constant("raw_log_path", filepath.ToSlash(filepath.Join(r.dir, trace.RequestsFile))),
		label("answer_pass", func(x csvRow) string {
			if x.AnswerPass == nil {
				return ""
			}
			return strconv.FormatBool(*x.AnswerPass)
		}),
		text("answer", func(x csvRow) string { return x.Answer }),
		label("gaps_ms", func(x csvRow) string {
			if len(x.GapsMS) == 0 {
				return ""
			}
			gaps = append(gaps[:0], '[')
			for _, gap := range x.GapsMS {
				gaps = append(human.AppendExact(gaps, gap), ',')
			}
			gaps[len(gaps)-1] = ']'
			return string(gaps)
		}),
		constant("host", r.manifest.Agent.Host),
		constant("site", r.manifest.SiteName),
		text("model", func(x csvRow) string {
			if g := r.manifest.Test.Find(x.Group); g != nil {
				return known(r.manifest.Config.Engines[g.Engine].Model)
			}
			return ""
		}),
		text("conversation_id", func(x csvRow) string { return x.ConversationID }),
		number("conversation_turn", func(x csvRow) string { return some(x.ConversationTurn) }),
		number("inputs", func(x csvRow) string { return count(x.Inputs) }),
	}
	for _, name := range spans {
		columns = append(columns, number("span_"+usertext.SafeLine(name)+"_ms", func(x csvRow) string {
			total, marked := 0.0, false
			for _, span := range x.figures.Spans {
				if span.Name == name {
					total, marked = total+span.MS, true
				}
			}
			if !marked {
				return ""
			}
			return csvNumber(summary.Round(total))
		}))
	}
	return columns
}

// withOwnColumns adds a column for each number and text that the kinds of these groups put on their rows.
func withOwnColumns(columns []column[csvRow], groups []manifest.Group) []column[csvRow] {
	add := func(next column[csvRow]) {
		if !slices.ContainsFunc(columns, func(c column[csvRow]) bool { return c.title == next.title }) {
			columns = append(columns, next)
		}
	}
	for _, kind := range metrics.Kinds {
		if !slices.ContainsFunc(groups, func(g manifest.Group) bool { return g.Kind == kind.Name }) {
			continue
		}
		for _, name := range kind.Numbers {
			add(number(name, func(x csvRow) string { return csvNumber(x.Number(name)) }))
		}
		for _, name := range kind.Texts {
			add(label(name, func(x csvRow) string { return CSVText(x.Texts[name]) }))
		}
	}
	return columns
}

// csv writes a row for each request, in the order in which they ended. The columns serve all the given spans and groups.
func (r *run) csv(w io.Writer, spans []string, groups []manifest.Group, header bool) error {
	r.follower.finish()
	boards := r.csvBoards
	buffered := bufio.NewWriterSize(w, 64<<10)
	out, columns := csv.NewWriter(buffered), withOwnColumns(r.csvColumns(spans), groups)
	cells := make([]string, len(columns))
	for i, c := range columns {
		cells[i] = c.title
	}
	if header {
		_ = out.Write(cells) // out.Error has it below
	}
	err := r.analysed.EachRequest(func(row *trace.Request, figures *analysis.Request) error {
		if len(boards) == 0 {
			return errors.New("the run's requests changed while they were read")
		}
		x := csvRow{row, figures, &boards[0]}
		boards = boards[1:]
		for i, c := range columns {
			cells[i] = c.cell(x)
		}
		return out.Write(cells)
	})
	out.Flush()
	return cmp.Or(err, out.Error(), buffered.Flush())
}
