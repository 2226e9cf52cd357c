package goodput

import (
	"cmp"
	"encoding/json"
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
	requests, err := perRequest("requests", top["requests"])
	if err := cmp.Or(err, f.addSettings(top.row)); err != nil {
		return nil, err
	}
	f.attempts = make([]attempt, 0, len(requests))
	for i, text := range requests {
		place := i + 1
		var written map[string]json.RawMessage
		_ = json.Unmarshal(text, &written) // anything but an object leaves it nil
		request, err := foldKeys(written)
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
	if table = usertext.FindTable(file.Text, isHeader); table == nil {
		table = usertext.FindTable(file.Text, nil)
	}
	switch {
	case strings.TrimSpace(file.Text) == "":
		return nil, 0, fmt.Errorf("%s: is empty", file.Path)
	case table == nil:
		return nil, 0, fmt.Errorf("%s: found no header row; the columns need names, separated by commas, semicolons or tabs", file.Path)
	}
	shown, hasComma := make([]bool, len(table.Header)), make([]bool, len(table.Header))
	err = eachRow(file, table, func(row usertext.Row) error {
		if rows == maxRequests {
			return errTooMany
		}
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
			table.Sample = append(table.Sample, row)
		}
		return nil
	})
	return table, rows, err
}

// eachRow visits the table's rows, and puts the place before the first fault.
func eachRow(file *usertext.File, table *usertext.Table, visit func(usertext.Row) error) error {
	for row, err := range table.Rows() {
		if err == nil {
			err = visit(row)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", file.Path, row.Line, err)
		}
	}
	return nil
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
	for _, names := range [][]string{
		idField, ttftField, gapField, latencyField, tokensField, successField, windowField, ttftSLOField, gapSLOField,
	} {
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
		return cmp.Or(f.addSettings(cells), f.addAttempt(cells, line.Line))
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
