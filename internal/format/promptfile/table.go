package promptfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"

	"edgesoak/internal/format/usertext"
)

// table is CSV or TSV from a spreadsheet: a prompt in each row, and a key in each column.
type table struct {
	*usertext.Table
	names names
	// columns holds the name of each column, as a JSON line would have it.
	columns []string
	doubts  []Fault
}

// ColumnsAdvice says how to name the prompts' column, or their key.
const ColumnsAdvice = `name the one that holds the prompts under [workload], as in columns = { prompt = "body" }`

// findTable returns nil for plain text. isSheet is set when the file's name ends in .csv or .tsv.
func findTable(text string, n names, isSheet bool) (*table, *Fault) {
	mostTitles := 5
	if isSheet {
		mostTitles = 50
	}
	t := &table{Table: usertext.FindTable(text, n.isHeader), names: n}
	if t.Table == nil || len(t.Titles) > mostTitles || !isSheet && t.mayBeProse() {
		if fault := lacksPromptColumn(text, n, isSheet); fault != nil || !isSheet {
			return nil, fault
		}
		return onlyColumn(text, n), nil
	}
	if len(t.Titles) > 0 {
		t.doubts = []Fault{{t.HeaderLine, "this line is taken for the header, and the lines above it are not sent"}}
	}
	for _, title := range t.Header {
		name := n.columnName(title)
		if n.meaning(name) != nil && slices.Contains(t.columns, name) {
			return nil, &Fault{t.HeaderLine, fmt.Sprintf("two columns are named %q; rename or remove one", name)}
		}
		t.columns = append(t.columns, name)
	}
	return t, nil
}

// columnName returns our own key for any spelling of it, such as "Max tokens".
func (n names) columnName(title string) string {
	for _, k := range n.keys {
		if sameName(title, k.name) && isTitle(title) {
			return k.name
		}
	}
	return strings.ToLower(title)
}

// isTitle tells a column's title from a sentence, and from several titles under the wrong separator.
func isTitle(cell string) bool {
	return !strings.ContainsAny(cell, "?.!,;\t|`") && len(strings.Fields(cell)) <= 4
}

// isHeader reports whether a row names the column of what is sent. Other names than our own are everyday
// words, so they count only in a row without sentences.
func (n names) isHeader(cells []string) bool {
	hasSentence := slices.ContainsFunc(cells, func(cell string) bool {
		return strings.ContainsAny(cell, "?!") || strings.HasSuffix(cell, ".")
	})
	return slices.ContainsFunc(cells, func(cell string) bool {
		name := n.columnName(cell)
		k := n.meaning(name)
		isChosen := k != nil && strings.EqualFold(n.columns[k.name], cell)
		return k != nil && k.main && (isChosen || isTitle(cell) && (k.name == name || !hasSentence))
	})
}

// mayBeProse holds if the header has only everyday words, as in "Message, then call", and the lines around it make no table.
func (t *table) mayBeProse() bool {
	isOurs := func(cell string) bool {
		return t.names.find(t.names.columnName(cell)) != nil || t.names.chosenKey(cell) != ""
	}
	if slices.ContainsFunc(t.Header, isOurs) {
		return false
	}
	for row, err := range t.Rows() {
		if err == nil && row.Short {
			return true
		}
	}
	return len(t.Titles) > 0
}

// lacksPromptColumn tells a table with the wrong titles from sentences that hold commas.
func lacksPromptColumn(text string, n names, isSheet bool) *Fault {
	const mostTitles, rowsTried = 4, 20
	t := usertext.FindTable(text, func(cells []string) bool { return len(cells) > 1 })
	if t == nil || len(t.Titles) > mostTitles {
		return nil
	}
	below, even := 0, true
	for row, err := range t.Rows() {
		if below, even = below+1, even && err == nil && !row.Short; below == rowsTried {
			break
		}
	}
	titled := slices.ContainsFunc(t.Header, func(cell string) bool { return n.meaning(n.columnName(cell)) != nil })
	sentence := slices.ContainsFunc(t.Header, func(cell string) bool { return strings.ContainsAny(cell, "?.!") })
	regular := isSheet && even && (below > 1 || below == 1 && !sentence)
	switch {
	case usertext.FindColumn(t.Header, lengthNames...) >= 0:
		return &Fault{t.HeaderLine, errOnlyLengths.Error()}
	case regular || titled && !sentence:
		return &Fault{t.HeaderLine, fmt.Sprintf(`no column is named "prompt"; this row has %.200q. Put that title above the column, or %s`,
			t.Header, ColumnsAdvice)}
	}
	return nil
}

// onlyColumn reads a sheet of one column, whatever its title, or with none.
func onlyColumn(text string, n names) *table {
	t := &table{Table: &usertext.Table{Text: text, Separator: usertext.OneColumn, Header: []string{""}}, names: n, columns: []string{"prompt"}}
	for row, err := range usertext.Records(text, t.Separator) {
		if err == nil && looksLikeTitle(row.Cells[0], n) {
			t.Header, t.HeaderLine = row.Cells[:1], row.Line
			t.doubts = []Fault{{row.Line, fmt.Sprintf(`%q is taken for the column's title, and is not sent; `+
				`write "prompt" as the title to leave no doubt`, row.Cells[0])}}
		}
		break
	}
	return t
}

// looksLikeTitle holds for one word, and for two of which one is a usual title, as in "Test question".
func looksLikeTitle(cell string, n names) bool {
	if strings.ContainsFunc(cell, func(r rune) bool { return r > unicode.MaxLatin1 || !unicode.IsLetter(r) && r != '_' && r != ' ' }) {
		return false
	}
	words := strings.Fields(strings.ToLower(cell))
	return len(words) < 2 || len(words) == 2 && (words[0] == "prompt" || n.isHeader(words[1:]))
}

func (t *table) split(string) iter.Seq2[Place, error] {
	return func(yield func(Place, error) bool) {
		for row, err := range t.Rows() {
			if err == nil && isMarkdownRule(t.Text[row.Start:row.End]) {
				continue
			}
			// Beside other cells, "---" only stands for no value.
			if err == nil && strings.Join(row.Cells[1:], "") == "" {
				err = refuseDivider(row.Cells[0])
			}
			if !yield(Place{Start: row.Start, End: row.End, Line: row.Line}, err) {
				return
			}
		}
	}
}

// isMarkdownRule holds for the line below the header of a Markdown table.
func isMarkdownRule(line string) bool {
	return strings.Contains(line, "|") && strings.Trim(line, "|-: \t\n") == ""
}

func (t *table) decode(text string) (Keys, error) {
	keys, hasMain := Keys{}, false
	for row, err := range usertext.Records(text, t.Separator) { // there is one
		if err != nil {
			return nil, err
		}
		for i, cell := range row.Cells[:min(len(row.Cells), len(t.columns))] {
			name := t.nameOf(i, cell)
			if name == "" || cell == "" {
				continue
			}
			k := t.names.meaning(name)
			if k == nil {
				k = &key{}
			}
			// A column such as "function" or "conversation" may just be the user's own label.
			if k.shape == asJSON && k.name != name && t.names.chosenKey(name) == "" && cell[0] != '[' && cell[0] != '{' {
				continue
			}
			var err error
			if keys[name], err = cellValue(k, cell, t.Separator); err != nil {
				return nil, err
			}
			hasMain = hasMain || k.main
		}
	}
	if !hasMain {
		return nil, errors.New("the row has no prompt; fill in that cell, or remove the row")
	}
	return keys, nil
}

// nameOf returns the name that a cell stands under. The only column holds prompts, even under the title
// "query" or "input": a query alone is no rerank, and an embedding takes a prompt as its input.
func (t *table) nameOf(column int, cell string) string {
	name := t.columns[column]
	if len(t.columns) == 1 && t.names.chosenKey(name) == "" && (name == "query" || name == "input" && !strings.HasPrefix(cell, `["`)) {
		return "prompt"
	}
	return name
}

// cellValue turns a cell into JSON.
func cellValue(k *key, cell string, separator rune) (json.RawMessage, error) {
	switch k.shape {
	case asText:
		return encode(cell), nil
	case asFlag:
		return json.RawMessage(strings.ToLower(cell)), nil
	case asNumber:
		whole, fraction, comma := strings.Cut(cell, ",")
		if comma && len(fraction) == 3 && whole != "0" && (separator != ';' || k.name == "max_tokens") {
			return nil, fmt.Errorf("%s is %s, where the comma may mark decimals or thousands; write %s.%s or %[3]s%[4]s",
				k.name, cell, whole, fraction)
		}
		return encode(strings.Replace(cell, ",", ".", 1)), nil
	}
	if k.shape == asJSON || strings.HasPrefix(cell, `["`) || strings.HasPrefix(cell, `[{`) {
		if _, problem := JSONFault(cell); problem != "" {
			return nil, fmt.Errorf("%s: %s", k.name, problem)
		}
	}
	switch {
	case (cell[0] == '[' || k.shape == asJSON) && json.Valid([]byte(cell)):
		return json.RawMessage(cell), nil
	case k.shape == asTextOrList:
		return encode(cell), nil // a text to embed may have several lines
	}
	return encode(strings.FieldsFunc(cell, func(r rune) bool { return r == '\n' })), nil
}
