package trace

import (
	"bytes"
	"encoding/csv"
	"math"
	"strconv"
	"strings"
)

const (
	timeDecimals  = 3
	powerDecimals = 6
	// exactDigits is how many decimal digits a float64 always holds.
	exactDigits = 15
)

var powersOfTen = [exactDigits + 1]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

func telemetryHeader(columns []Channel) []byte {
	header := []byte("elapsed_ms")
	for _, column := range columns {
		header = appendText(append(header, ','), column.Name)
	}
	return append(header, '\n')
}

func appendTelemetryRow(rows []byte, elapsedMS float64, values []float64, decimals []int) []byte {
	rows = appendFixed(rows, elapsedMS, timeDecimals)
	for i, digits := range decimals {
		rows = append(rows, ',')
		if i < len(values) {
			rows = appendFixed(rows, values[i], digits)
		}
	}
	return append(rows, '\n')
}

func appendPowerRow(rows []byte, r PowerReading) []byte {
	rows = append(appendFixed(rows, r.ElapsedMS, timeDecimals), ',')
	rows = append(appendText(rows, r.Meter), ',')
	for _, v := range [...]float64{r.Watts, r.Volts, r.Amps} {
		rows = appendFixed(rows, v, powerDecimals)
		// One decimal stays, so that other tools do not take the column for integers.
		for finite(v) && rows[len(rows)-1] == '0' && rows[len(rows)-2] != '.' {
			rows = rows[:len(rows)-1]
		}
		rows = append(rows, ',')
	}
	return append(appendText(rows, r.Status), '\n')
}

// appendText keeps a cell on one line, since frames and readers go by lines.
func appendText(rows []byte, text string) []byte {
	if !strings.ContainsAny(text, ",\"\r\n") {
		return append(rows, text...)
	}
	text = strings.NewReplacer(`"`, `""`, "\r", " ", "\n", " ").Replace(text)
	return append(append(append(rows, '"'), text...), '"')
}

// appendFixed writes v with so many decimals, and nothing if it is not finite.
func appendFixed(rows []byte, v float64, decimals int) []byte {
	if !finite(v) {
		return rows
	}
	decimals = min(max(decimals, 0), exactDigits)
	scaled := math.Round(math.Abs(v) * powersOfTen[decimals])
	if scaled >= powersOfTen[exactDigits] {
		return strconv.AppendFloat(rows, v, 'f', decimals, 64)
	}
	var text [exactDigits + 3]byte
	at := len(text)
	for n, digit := uint64(scaled), 0; n > 0 || digit <= decimals; n, digit = n/10, digit+1 {
		if digit == decimals && digit > 0 {
			at--
			text[at] = '.'
		}
		at--
		text[at] = '0' + byte(n%10)
	}
	if v < 0 && scaled > 0 {
		rows = append(rows, '-')
	}
	return append(rows, text[at:]...)
}

// cutNumber reads the first cell of a line, NaN if it is empty. What follows,
// its comma included, is rest.
func cutNumber(line []byte) (v float64, rest []byte, ok bool) {
	var mantissa uint64
	end, point := 0, -1
	for ; end < len(line); end++ {
		if digit := line[end] - '0'; digit <= 9 {
			mantissa = mantissa*10 + uint64(digit)
		} else if line[end] == '.' && point < 0 && end > 0 {
			point = end
		} else {
			break
		}
	}
	if end <= exactDigits && (end == len(line) || line[end] == ',') {
		switch {
		case end == 0:
			return math.NaN(), line, true
		case point < 0:
			return float64(int64(mantissa)), line[end:], true
		}
		// Both are exact, so the quotient is the nearest float to the text.
		return float64(int64(mantissa)) / powersOfTen[end-point-1], line[end:], true
	}
	if end = bytes.IndexByte(line, ','); end < 0 {
		end = len(line)
	}
	v, err := strconv.ParseFloat(string(line[:end]), 64)
	return v, line[end:], err == nil && finite(v)
}

// parseTelemetryRow fills values, and fails unless the line has a cell for each.
func parseTelemetryRow(line []byte, values []float64) (elapsedMS float64, ok bool) {
	elapsedMS, line, ok = cutNumber(line)
	if !ok || !finite(elapsedMS) {
		return 0, false
	}
	return elapsedMS, parsePlainCells(line, values) || parseCells(line, values)
}

// parseCells reads a cell for each of values, each after a comma.
func parseCells(line []byte, values []float64) (ok bool) {
	for i := range values {
		if len(line) == 0 {
			return false
		}
		if values[i], line, ok = cutNumber(line[1:]); !ok {
			return false
		}
	}
	return len(line) == 0
}

// parsePlainCells is parseCells in half the time, for a line that has no sign, exponent or long number.
func parsePlainCells(line []byte, values []float64) bool {
	at := 0
	for i := range values {
		if at >= len(line) || line[at] != ',' {
			return false
		}
		start := at + 1
		var mantissa int64
		if at, mantissa = addDigits(line, start, 0); at == start {
			values[i] = math.NaN()
			continue
		}
		point := at
		if at < len(line) && line[at] == '.' {
			at, mantissa = addDigits(line, at+1, mantissa)
		}
		if at-start > exactDigits {
			return false
		}
		if values[i] = float64(mantissa); at > point {
			values[i] /= powersOfTen[at-point-1]
		}
	}
	return at == len(line)
}

// addDigits appends the digits from a place on to those of n.
func addDigits(text []byte, from int, n int64) (end int, sum int64) {
	for end = from; uint(end) < uint(len(text)); end++ {
		digit := text[end] - '0'
		if digit > 9 {
			break
		}
		n = n*10 + int64(digit)
	}
	return end, n
}

func parseTelemetryCell(line []byte, column int) (elapsedMS, v float64, ok bool) {
	elapsedMS, line, ok = cutNumber(line)
	for skipped := 0; skipped <= column && ok; skipped++ {
		_, line, ok = bytes.Cut(line, []byte(","))
	}
	if !ok || !finite(elapsedMS) {
		return 0, 0, false
	}
	v, _, ok = cutNumber(line)
	return elapsedMS, v, ok
}

// parsePowerRow takes its strings from names, so that a row costs no allocation.
func parsePowerRow(line []byte, names map[string]string) (r PowerReading, ok bool) {
	var cells [6][]byte
	if bytes.IndexByte(line, '"') >= 0 {
		quoted := splitQuoted(line)
		if len(quoted) != len(cells) {
			return r, false
		}
		for i, cell := range quoted {
			cells[i] = []byte(cell)
		}
	} else {
		for i := range cells {
			var more bool
			if cells[i], line, more = bytes.Cut(line, []byte(",")); more != (i < len(cells)-1) {
				return r, false
			}
		}
	}
	var numbers [4]float64
	for i, cell := range [...][]byte{cells[0], cells[2], cells[3], cells[4]} {
		if numbers[i], cell, ok = cutNumber(cell); !ok || len(cell) > 0 {
			return r, false
		}
	}
	r = PowerReading{numbers[0], intern(names, cells[1]), numbers[1], numbers[2], numbers[3], intern(names, cells[5])}
	return r, finite(r.ElapsedMS)
}

func intern(names map[string]string, text []byte) string {
	if string(text) == PowerOK {
		return PowerOK
	}
	name, ok := names[string(text)]
	if !ok {
		if name = string(text); len(names) < 256 {
			names[name] = name
		}
	}
	return name
}

func splitQuoted(line []byte) []string {
	cells, _ := csv.NewReader(bytes.NewReader(line)).Read() // a bad line has too few cells
	return cells
}
