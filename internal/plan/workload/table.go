package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"edgesoak/internal/format/usertext"
)

// plainText is a prompt on each line.
type plainText struct{}

func (plainText) split(text string, visit func(record, error) bool) {
	at := record{line: 1}
	for line := range strings.Lines(text) {
		at.end = at.start + len(line)
		if prompt := trimCell(line); prompt != "" && !isNote(prompt) && !visit(at, nil) {
			return
		}
		at.start, at.line = at.end, at.line+1
	}
}

func (plainText) decode(text string) (map[string]json.RawMessage, error) {
	return map[string]json.RawMessage{"prompt": encode(trimCell(text))}, nil
}

// isNote tells a comment from a prompt such as "#1 on the menu is what?".
func isNote(line string) bool { return line == "#" || strings.HasPrefix(line, "# ") }

func trimCell(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' })
}

// table is CSV or TSV from a spreadsheet: a prompt in each row, and a key in each column.
type table struct {
	separator byte // 0 if each row is one cell
	header    []string
	keys      []string // of each column; empty for one that is not read
	body      record   // where the rows begin
	doubts    []Fault
}

const separators = ",;\t|"

var (
	// mainColumns hold what is sent, so a header has one of them.
	mainColumns = []string{"prompt", "turns", "messages", "input", "query"}
	// otherTitles are what people put above a single column of prompts.
	otherTitles = []string{"prompts", "question", "questions", "text", "message", "instruction", "utterance", "request", "queries", "content"}
)

// findTable returns nil for plain text. named is set when the file's name ends in .csv or .tsv.
func findTable(text string, named bool) (*table, *Fault) {
	titleRows := 5
	if named {
		titleRows = 50
	}
	var best *table
	for _, separator := range []byte(separators) {
		t := findHeader(text, separator, titleRows)
		if t != nil && (best == nil || t.body.line < best.body.line || t.body.line == best.body.line && t.width() > best.width()) {
			best = t
		}
	}
	if best != nil {
		return best, best.checkHeader()
	}
	for _, separator := range []byte(separators) {
		if fault := lacksPromptColumn(text, separator, named); fault != nil {
			return nil, fault
		}
	}
	return onlyColumn(text, named), nil
}

func (t *table) width() int { return len(t.header) }

func findHeader(text string, separator byte, titleRows int) (found *table) {
	eachRow(text, separator, record{line: 1}, func(at record, cells []string, err error) bool {
		t := &table{separator: separator, header: cells, body: after(text, at)}
		if err == nil && strings.IndexByte(text[at.start:at.end], separator) < 0 {
			t.separator = 0 // a comma in the only column is part of the prompt
		}
		for _, cell := range cells {
			t.keys = append(t.keys, columnKey(cell))
		}
		if err == nil && slices.ContainsFunc(t.keys, func(key string) bool { return slices.Contains(mainColumns, key) }) {
			found = t
		}
		titleRows--
		return found == nil && titleRows >= 0
	})
	return found
}

func after(text string, row record) record {
	return record{start: row.end, line: row.line + strings.Count(text[row.start:row.end], "\n")}
}

func columnKey(title string) string {
	for _, key := range lineKeys() {
		// Punctuation makes it a prompt or several titles, and _ a column of the user's own.
		if usertext.Fold(title) == usertext.Fold(key) && !strings.ContainsAny(title, "?.!"+separators) && !strings.HasPrefix(title, "_") {
			return key
		}
	}
	return ""
}

func (t *table) checkHeader() *Fault {
	line := max(t.body.line-1, 1)
	for i, key := range t.keys {
		if key != "" && slices.Index(t.keys, key) < i {
			return &Fault{line, fmt.Sprintf("two columns are named %q; rename or remove one", key)}
		}
		title := t.header[i]
		if meant := usertext.Nearest(title, lineKeys()); key == "" && meant != "" && !slices.Contains(t.keys, meant) && !strings.HasPrefix(title, "_") {
			t.doubts = append(t.doubts, Fault{line, fmt.Sprintf("the column %q is not read; did you mean %q? (a column of your own starts with _)", title, meant)})
		}
	}
	return nil
}

// lacksPromptColumn tells a table with the wrong titles from sentences that hold commas.
func lacksPromptColumn(text string, separator byte, named bool) (fault *Fault) {
	var first []string
	line, rows, below, even := 0, 0, 0, true
	eachRow(text, separator, record{line: 1}, func(at record, cells []string, _ error) bool {
		if rows++; len(first) < 2 && rows <= 5 {
			first, line = cells, at.line
		} else {
			below, even = below+1, even && len(cells) == len(first)
		}
		return rows < 20
	})
	titled := slices.ContainsFunc(first, func(cell string) bool {
		return columnKey(cell) != "" || slices.Contains(otherTitles, usertext.Fold(cell))
	})
	sentence := slices.ContainsFunc(first, func(cell string) bool { return strings.ContainsAny(cell, "?.!") })
	regular := named && even && (below > 1 || below == 1 && !sentence)
	if len(first) < 2 || !regular && (!titled || sentence) {
		return nil
	}
	return &Fault{line, fmt.Sprintf(`no column is named "prompt"; this row has %.200q. Put that title above the column of prompts`, first)}
}

// onlyColumn reads a sheet of one column, whatever its title, or with none.
func onlyColumn(text string, named bool) *table {
	t := &table{keys: []string{"prompt"}, body: record{line: 1}}
	titled := false
	eachRow(text, 0, t.body, func(at record, cells []string, err error) bool {
		if err != nil {
			return false
		}
		if titled = slices.Contains(otherTitles, strings.ToLower(cells[0])); !titled && named && looksLikeTitle(cells[0]) {
			t.doubts = []Fault{{at.line, fmt.Sprintf(`%q is taken for the column's title, and is not sent; write "prompt" as the title to leave no doubt`, cells[0])}}
		}
		if titled || t.doubts != nil {
			t.header, t.body = cells, after(text, at)
		}
		return false
	})
	if !named && !titled {
		return nil
	}
	return t
}

// looksLikeTitle holds for one word, and for two of which one is a usual title, as in "User prompt".
func looksLikeTitle(cell string) bool {
	if strings.ContainsFunc(cell, func(r rune) bool { return r > unicode.MaxLatin1 || !unicode.IsLetter(r) && r != '_' && r != ' ' }) {
		return false
	}
	words := strings.Fields(strings.ToLower(cell))
	return len(words) < 2 || len(words) == 2 && (words[0] == "prompt" || slices.Contains(mainColumns, words[1]) || slices.Contains(otherTitles, words[1]))
}

func (t *table) split(text string, visit func(record, error) bool) {
	eachRow(text, t.separator, t.body, func(at record, cells []string, err error) bool {
		// Joining two files repeats the header.
		return err == nil && slices.EqualFunc(cells, t.header, strings.EqualFold) || visit(at, err)
	})
}

func (t *table) decode(text string) (map[string]json.RawMessage, error) {
	cells, _, err := cutRow(text, t.separator)
	if err != nil {
		return nil, err
	}
	if len(cells) > len(t.keys) {
		return nil, fmt.Errorf("the row has %d cells and the header %d; put quotes around a cell that holds %q", len(cells), len(t.keys), t.separator)
	}
	keys := map[string]json.RawMessage{}
	for i, cell := range cells {
		if key := t.keyOf(i, cell); key != "" && cell != "" {
			if keys[key], err = cellValue(key, cell, t.separator); err != nil {
				return nil, err
			}
		}
	}
	if !slices.ContainsFunc(mainColumns, func(key string) bool { return keys[key] != nil }) {
		return nil, errors.New("the row has no prompt; fill in that cell, or remove the row")
	}
	return keys, nil
}

// keyOf returns the key that a cell stands for. The only column holds prompts, even under the title
// "query" or "input": a query alone is no rerank, and an embedding takes a prompt as its input.
func (t *table) keyOf(column int, cell string) string {
	key := t.keys[column]
	if len(t.keys) == 1 && (key == "query" || key == "input" && !strings.HasPrefix(cell, `["`)) {
		return "prompt"
	}
	return key
}

// cellValue turns a cell into JSON. A list is written as JSON, or with an item on each line of the cell.
func cellValue(key, cell string, separator byte) (json.RawMessage, error) {
	switch key {
	case "id", "class", "prompt", "system", "query":
		return encode(cell), nil
	case "expect_json":
		return json.RawMessage(strings.ToLower(cell)), nil
	case "at_s", "max_tokens":
		whole, fraction, comma := strings.Cut(cell, ",")
		if comma && len(fraction) == 3 && whole != "0" && (separator != ';' || key == "max_tokens") {
			return nil, fmt.Errorf("%s is %s, where the comma may mark decimals or thousands; write %s.%s or %[3]s%[4]s", key, cell, whole, fraction)
		}
		return encode(strings.Replace(cell, ",", ".", 1)), nil
	}
	if key == "fields" || key == "messages" || strings.HasPrefix(cell, `["`) || strings.HasPrefix(cell, `[{`) {
		if _, problem := jsonFault(cell); problem != "" {
			return nil, fmt.Errorf("%s: %s", key, problem)
		}
	}
	if (cell[0] == '[' || key == "fields") && json.Valid([]byte(cell)) {
		return json.RawMessage(cell), nil
	}
	if key == "input" {
		return encode(cell), nil // a text to embed may have several lines
	}
	return encode(strings.FieldsFunc(cell, func(r rune) bool { return r == '\n' })), nil
}

// eachRow visits the rows that hold something, from a place on, until visit returns false or a row is broken.
func eachRow(text string, separator byte, at record, visit func(at record, cells []string, err error) bool) {
	for at.start < len(text) {
		cells, length, err := cutRow(text[at.start:], separator)
		at.end = at.start + length
		skipped := err == nil && (len(cells) == 0 || len(cells) == 1 && isNote(trimCell(text[at.start:at.end])))
		if !skipped && !visit(at, cells, err) || err != nil {
			return
		}
		at = after(text, at)
	}
}

// cutRow returns the first row's cells, without the empty ones at its end, and its length.
// encoding/csv would either refuse a quote inside a sentence, or let an open one swallow the rows below.
func cutRow(text string, separator byte) (cells []string, length int, err error) {
	ends := "\n" + string(separator)
	for more := true; more; {
		cell, n, err := cutCell(text[length:], ends)
		if err != nil {
			return nil, 0, err
		}
		cells, length = append(cells, trimCell(cell)), length+n
		more = length < len(text) && text[length] != '\n'
		length = min(length+1, len(text))
	}
	for len(cells) > 0 && (cells[len(cells)-1] == "" || separator == 0 && strings.Trim(cells[0], separators) == "") {
		cells = cells[:len(cells)-1]
	}
	return cells, length, nil
}

// cutCell returns the first cell, and its length up to the separator or line end.
func cutCell(text, ends string) (cell string, length int, err error) {
	plainEnd := func(from int) int {
		if n := strings.IndexAny(text[from:], ends); n >= 0 {
			return from + n
		}
		return len(text)
	}
	open := len(text) - len(strings.TrimLeft(text, " "))
	if !strings.HasPrefix(text[open:], `"`) {
		return text[:plainEnd(0)], plainEnd(0), nil
	}
	closing := open + 1
	for {
		n := strings.IndexByte(text[closing:], '"')
		if n < 0 {
			return "", 0, errors.New("a quote opens here and is never closed; close or remove it")
		}
		if closing += n; !strings.HasPrefix(text[closing:], `""`) {
			break
		}
		closing += 2
	}
	inside, end := text[open+1:closing], plainEnd(closing)
	switch {
	case trimCell(text[closing+1:end]) == "":
		return strings.ReplaceAll(strings.ReplaceAll(inside, `""`, `"`), "\r\n", "\n"), end, nil
	case strings.Contains(inside, "\n"):
		return "", 0, errors.New("a quote opens here and swallows the rows below; close or remove it")
	}
	return text[:end], end, nil // a sentence that starts with a quotation
}
