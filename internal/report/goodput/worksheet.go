package goodput

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/usertext"
)

// The fields of a worksheet, each with the names that it goes by. Letter case
// and punctuation do not matter. A time's name must carry its unit.
var (
	idField      = []string{"id", "request_id", "request"}
	ttftField    = []string{"ttftMs"}
	gapField     = []string{"maxGapMs"}
	latencyField = []string{"latencyMs"}
	tokensField  = []string{"tokens", "output_tokens"}
	successField = []string{"success", "status"}
	// These three hold for the whole file.
	windowField  = []string{"windowSeconds", "window_s"}
	ttftSLOField = []string{"ttftSloMs"}
	gapSLOField  = []string{"maxGapSloMs"}
)

// row gives a field's text, whether the row has the field, and how its numbers are written.
type row func(names []string) (cell string, found bool, notation usertext.Notation)

func (r row) number(names []string, whole bool) (float64, error) {
	cell, _, notation := r(names)
	value, err := notation.Parse(cell)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", names[0], err)
	}
	return value, checkNumber(names[0], value, whole)
}

func (o object) row(names []string) (string, bool, usertext.Notation) {
	cell, found := o.text(names...)
	return cell, found, usertext.DecimalPoint
}

// addAttempt reads one request. Its errors go on from the place of the row.
func (f *foreign) addAttempt(r row, place int) error {
	id, _, _ := r(idField)
	_, hasGap, _ := r(gapField)
	// A copy, since the id would keep its whole row in memory.
	a := attempt{id: cmp.Or(strings.Clone(id), strconv.Itoa(len(f.attempts)+1)), place: int32(place), gapUnknown: !hasGap}
	switch outcome, _, _ := r(successField); strings.ToLower(strings.TrimSpace(outcome)) {
	case "true", "t", "yes", "y", "1", "1.0", "ok", "success", "wahr", "vrai", "verdadero":
		a.outcome = succeeded
	case "false", "f", "no", "n", "0", "0.0", "fail", "failed", "failure", "error", "falsch", "faux", "falso":
		a.outcome = failed
	case "timeout":
		a.outcome = timedOut
	case "cancelled":
		a.outcome = cancelled
	case "":
		return errors.New("success is empty; write true or false, or delete the row if it holds totals, units or a note")
	default:
		return fmt.Errorf("success is %.40q; write true or false", outcome)
	}
	var faults [4]error
	a.ttftMS, faults[0] = r.number(ttftField, false)
	a.maxGapMS, faults[1] = r.number(gapField, false)
	a.latencyMS, faults[2] = r.number(latencyField, false)
	a.tokens, faults[3] = r.number(tokensField, true)
	if err := cmp.Or(faults[:]...); err != nil {
		return err
	}
	if a.outcome == succeeded && math.IsNaN(a.tokens) {
		return errors.New("the request succeeded but has no tokens; give its count")
	}
	f.attempts = append(f.attempts, a)
	return nil
}

// addSettings reads the window and the bounds from a row that has them. All rows must agree.
func (f *foreign) addSettings(r row) error {
	window := summary.Number(f.windowS)
	for _, setting := range []struct {
		names []string
		held  **float64
	}{{windowField, &window}, {ttftSLOField, &f.slo.TTFTMS}, {gapSLOField, &f.slo.MaxGapMS}} {
		value, err := r.number(setting.names, false)
		switch held := *setting.held; {
		case err != nil:
			return err
		case math.IsNaN(value):
		case held != nil && *held != summary.Round(value):
			return fmt.Errorf("%s is %v here and %v above; it holds for the whole file", setting.names[0], value, *held)
		default:
			*setting.held = summary.Number(value)
		}
	}
	if window != nil {
		f.windowS = *window
	}
	return nil
}

func parseWorksheet(top object) (*foreign, error) {
	f := &foreign{format: "worksheet", unit: "request", windowS: math.NaN()}
	requests := top["requests"]
	if requests[0] != '[' {
		return nil, errors.New(`"requests" is not a list`)
	}
	if err := f.addSettings(top.row); err != nil {
		return nil, err
	}
	f.attempts = make([]attempt, 0, strings.Count(requests, "{"))
	for text := range parts(requests) {
		place := len(f.attempts) + 1
		request, err := parseObject(text)
		if err == nil {
			err = cmp.Or(f.addSettings(request.row), f.addAttempt(request.row, place))
		}
		if err != nil {
			return nil, fmt.Errorf("request %d: %w", place, err)
		}
	}
	return f, nil
}

// surveyCSV finds the header, checks every row and counts them. The table keeps
// only the few rows that show how its numbers are written.
func surveyCSV(file *usertext.File) (table *usertext.Table, rows int, err error) {
	isHeader := func(cells []string) bool {
		return usertext.FindColumn(cells, tokensField...) >= 0 && usertext.FindColumn(cells, successField...) >= 0
	}
	if table = cmp.Or(file.FindHeader(isHeader), file.FindHeader(nil)); table == nil {
		_, err := file.Table(isHeader) // says what is wrong
		return nil, 0, err
	}
	shown, hasComma := make([]bool, len(table.Header)), make([]bool, len(table.Header))
	err = eachRow(file, table, func(row usertext.Row) error {
		telling := rows == 0
		for c, cell := range row.Cells {
			if !shown[c] && usertext.NotationOf(cell) != usertext.UnknownNotation {
				shown[c], telling = true, true
			}
			if !hasComma[c] && strings.Contains(cell, ",") {
				hasComma[c], telling = true, true
			}
		}
		if rows++; telling {
			table.Rows = append(table.Rows, row)
		}
		return nil
	})
	return table, rows, err
}

// eachRow visits the rows that the table would hold, one at a time.
func eachRow(file *usertext.File, table *usertext.Table, visit func(usertext.Row) error) (fault error) {
	one := *table
	err := usertext.EachRow(file.Text, table.Separator, func(row usertext.Row) bool {
		if one.Rows = nil; row.Line > table.HeaderLine {
			fault = one.Add(row)
		}
		if len(one.Rows) > 0 {
			fault = visit(one.Rows[0])
		}
		return fault == nil
	})
	if err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	return fault
}

func parseCSV(file *usertext.File) (*foreign, error) {
	table, rows, err := surveyCSV(file)
	if err != nil {
		return nil, err
	}
	if table.Column("request_sent_ms") >= 0 {
		return nil, fmt.Errorf("%s: is the CSV report of a run; name the run's folder instead", file.Path)
	}
	type column struct {
		at       int
		notation usertext.Notation
	}
	columns := map[string]column{}
	for _, names := range [][]string{idField, ttftField, gapField, latencyField, tokensField, successField, windowField, ttftSLOField, gapSLOField} {
		at := table.Column(names...)
		switch required := names[0] == tokensField[0] || names[0] == successField[0]; {
		case at < 0 && required:
			return nil, fmt.Errorf("%s:%d: there is no column %q among %.200q; the columns are id, ttftMs, maxGapMs, tokens and success",
				file.Path, table.HeaderLine, names[0], strings.Join(table.Header, ", "))
		case at < 0:
		case usertext.FindColumn(slices.Delete(slices.Clone(table.Header), at, at+1), table.Header[at]) >= 0:
			return nil, fmt.Errorf("%s:%d: there are two columns %q; keep one", file.Path, table.HeaderLine, table.Header[at])
		default:
			columns[names[0]] = column{at, table.Notation(at)}
		}
	}
	f := &foreign{format: "CSV", unit: "line", windowS: math.NaN(), attempts: make([]attempt, 0, rows)}
	if err := f.addTitleSettings(file, table); err != nil {
		return nil, err
	}
	return f, eachRow(file, table, func(line usertext.Row) error {
		cells := func(names []string) (string, bool, usertext.Notation) {
			if c, ok := columns[names[0]]; ok {
				return line.Cells[c.at], true, c.notation
			}
			return "", false, usertext.DecimalPoint
		}
		if err := cmp.Or(f.addSettings(cells), f.addAttempt(cells, line.Line)); err != nil {
			return fmt.Errorf("%s:%d: %w", file.Path, line.Line, err)
		}
		return nil
	})
}

// addTitleSettings reads lines above the header such as "windowSeconds,20" or "# ttftSloMs: 300".
func (f *foreign) addTitleSettings(file *usertext.File, table *usertext.Table) error {
	separator := string(table.Separator)
	for i, line := range strings.SplitN(file.Text, "\n", table.HeaderLine)[:table.HeaderLine-1] {
		at := strings.IndexAny(line, separator+":=")
		if at < 0 {
			continue
		}
		err := f.addSettings(func(names []string) (string, bool, usertext.Notation) {
			if usertext.FindColumn([]string{line[:at]}, names...) < 0 {
				return "", false, usertext.DecimalPoint
			}
			return strings.Trim(line[at+1:], separator+"\" \r"), true, usertext.UnknownNotation
		})
		if err != nil {
			return fmt.Errorf("%s:%d: %w", file.Path, i+1, err)
		}
	}
	return nil
}
