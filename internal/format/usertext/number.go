package usertext

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Notation says which mark a file's numbers use for their decimals.
type Notation byte

// A file whose numbers do not show their notation has UnknownNotation.
const (
	UnknownNotation Notation = 0
	DecimalPoint    Notation = '.'
	DecimalComma    Notation = ','
)

// Notation finds a column's notation from a number that can be read only one
// way: in the column itself, else anywhere in the table.
func (t *Table) Notation(column int) Notation {
	for _, row := range t.Sample {
		if shown := NotationOf(row.Cells[column]); shown != UnknownNotation {
			return shown
		}
	}
	for _, row := range t.Sample {
		for _, cell := range row.Cells {
			if shown := NotationOf(cell); shown != UnknownNotation {
				return shown
			}
		}
	}
	// Spreadsheets turn to semicolons because the comma is their decimal mark, so
	// only there can 1.234 be a thousand. A lone 1,234 is in doubt everywhere.
	for _, row := range t.Sample {
		if t.Separator == ';' || strings.Contains(row.Cells[column], ",") {
			return UnknownNotation
		}
	}
	return DecimalPoint
}

// NotationOf returns the notation of a number that can be read only one way, and otherwise UnknownNotation.
func NotationOf(cell string) Notation {
	if !strings.ContainsAny(cell, ".,") {
		return UnknownNotation
	}
	_, point := DecimalPoint.read(cell)
	_, comma := DecimalComma.read(cell)
	switch {
	case point && !comma:
		return DecimalPoint
	case comma && !point:
		return DecimalComma
	}
	return UnknownNotation
}

// Parse reads one cell. One that is empty, or says that there is no value (NaN,
// N/A, null, -), is NaN. With UnknownNotation it refuses a number that can be read two ways.
func (n Notation) Parse(cell string) (float64, error) {
	cell = strings.TrimSpace(cell)
	if n != UnknownNotation {
		if value, ok := n.read(cell); ok {
			return value, nil
		}
	}
	switch strings.ToLower(cell) {
	case "", "nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "---", "–", "—", `\n`:
		return math.NaN(), nil
	}
	withPoint, point := DecimalPoint.read(cell)
	withComma, comma := DecimalComma.read(cell)
	switch {
	case !point && !comma:
		return 0, fmt.Errorf("%.40q is not a number", cell)
	case n != UnknownNotation:
		return 0, fmt.Errorf("%.40q does not have the decimal mark %q of the other numbers; use one mark throughout", cell, rune(n))
	case point && comma && withPoint != withComma:
		return 0, errors.New(strconv.Quote(cell) + " is ambiguous: it may be " + plainNumber(withPoint) + " or " + plainNumber(withComma) +
			"; save the file with commas between cells, decimal points and no thousands separators")
	case point:
		return withPoint, nil
	}
	return withComma, nil
}

func plainNumber(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

// read accepts a sign, digits that may be grouped in threes, decimals and an exponent.
func (n Notation) read(cell string) (float64, bool) {
	sign := ""
	for _, prefix := range [...]string{"-", "−", "+"} {
		if rest, ok := strings.CutPrefix(cell, prefix); ok {
			if cell = rest; prefix != "+" {
				sign = "-"
			}
			break
		}
	}
	mantissa, exponent := cell, ""
	if at := strings.IndexAny(cell, "eE"); at >= 0 {
		mantissa, exponent = cell[:at], cell[at:]
	}
	whole, fraction, _ := strings.Cut(mantissa, string(rune(n)))
	if !allDigits(whole) {
		var ok bool
		if whole, ok = ungroup(whole); !ok || exponent != "" {
			return 0, false
		}
	}
	if !allDigits(fraction) || whole == "" && fraction == "" || strings.Contains(exponent, "_") {
		return 0, false
	}
	value, err := strconv.ParseFloat(sign+whole+"."+fraction+exponent, 64)
	return value, err == nil
}

// ungroup drops thousands separators, which must all be alike and three digits apart.
func ungroup(whole string) (string, bool) {
	for _, mark := range [...]string{",", ".", " ", "\u00a0", "\u202f", "\u2009", "'", "’"} {
		groups := strings.Split(whole, mark)
		if len(groups) == 1 {
			continue
		}
		for i, group := range groups {
			first := i == 0 && group != "" && len(group) <= 3 && group[0] != '0'
			if later := i > 0 && len(group) == 3; !allDigits(group) || !first && !later {
				return "", false
			}
		}
		return strings.Join(groups, ""), true
	}
	return "", false
}

func allDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}
