package trace

import (
	"bytes"
	"encoding/json"
	"strconv"
	"unicode/utf8"
)

// jsonReader reads JSON as this package writes it, several times faster than
// encoding/json. At anything else it gives up, and the caller asks encoding/json.
type jsonReader struct {
	rest   []byte
	gaveUp bool
}

func (in *jsonReader) giveUp() { in.rest, in.gaveUp = nil, true }

// whole reports whether all of the line was understood.
func (in *jsonReader) whole() bool { return !in.gaveUp && len(in.rest) == 0 }

// skip passes over text if that comes next.
func (in *jsonReader) skip(text string) bool {
	found := len(in.rest) >= len(text) && string(in.rest[:len(text)]) == text
	if found {
		in.rest = in.rest[len(text):]
	}
	return found
}

func (in *jsonReader) expect(text string) {
	if !in.skip(text) {
		in.giveUp()
	}
}

// object calls readValue after each key. It gives up at an empty object.
func (in *jsonReader) object(readValue func(key []byte)) {
	in.expect("{")
	for more := true; more; more = in.skip(",") {
		key := in.bytes()
		in.expect(":")
		readValue(key)
	}
	in.expect("}")
}

// standsForItself marks the bytes that need no decoding inside a string.
var standsForItself = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// bytes reads a string. The result may be part of the line.
func (in *jsonReader) bytes() []byte {
	if len(in.rest) == 0 || in.rest[0] != '"' {
		in.giveUp()
		return nil
	}
	line, plain := in.rest, true
	for end := 1; end < len(line); end++ {
		for end < len(line)-1 && standsForItself[line[end]] {
			end++
		}
		switch line[end] {
		case '"':
			quoted := line[:end+1]
			if in.rest = line[end+1:]; plain {
				return quoted[1:end]
			}
			return in.unquote(quoted)
		case '\\':
			end++
		}
		plain = false
	}
	in.giveUp()
	return nil
}

func (in *jsonReader) unquote(quoted []byte) []byte {
	var text string
	if json.Unmarshal(quoted, &text) != nil {
		in.giveUp()
	}
	return []byte(text)
}

func (in *jsonReader) string() string { return string(in.bytes()) }

func (in *jsonReader) bool() bool {
	if in.skip("true") {
		return true
	}
	in.expect("false")
	return false
}

func (in *jsonReader) int() int {
	const digitsIn32Bits = 9
	end, n := addDigits(in.rest, 0, 0)
	if end == 0 || end > digitsIn32Bits || end > 1 && in.rest[0] == '0' {
		in.giveUp()
		return 0
	}
	in.rest = in.rest[end:]
	return int(n)
}

// plainFloat reads the number at a place, if it is short and has no sign or exponent.
func plainFloat(text []byte, start int) (v float64, end int, ok bool) {
	point, mantissa := addDigits(text, start, 0)
	end, decimals := point, 0
	if point < len(text) && text[point] == '.' {
		end, mantissa = addDigits(text, point+1, mantissa)
		decimals = end - point - 1
	}
	wellFormed := (point == start+1 || point > start+1 && text[start] != '0') && end != point+1
	if !wellFormed || end-start > exactDigits || end < len(text) && text[end]|' ' == 'e' {
		return 0, start, false
	}
	// Both are exact, so the quotient is the nearest float to the text.
	return float64(mantissa) / powersOfTen[decimals], end, true
}

func (in *jsonReader) float() float64 {
	v, end, ok := plainFloat(in.rest, 0)
	if !ok {
		return in.anyFloat()
	}
	in.rest = in.rest[end:]
	return v
}

func (in *jsonReader) anyFloat() float64 {
	text := in.rest[:max(0, bytes.IndexAny(in.rest, ",]}"))]
	v, err := strconv.ParseFloat(string(text), 64)
	if in.rest = in.rest[len(text):]; err != nil || !json.Valid(text) {
		in.giveUp()
	}
	return v
}

func (in *jsonReader) floats() []float64 {
	if in.skip("null") {
		return nil
	}
	in.expect("[")
	text, _, _ := bytes.Cut(in.rest, []byte("]"))
	list := make([]float64, 0, bytes.Count(text, []byte(","))+1)
	// This loop takes the plain numbers that have another after them, which is nearly all.
	at := 0
	for {
		v, end, ok := plainFloat(text, at)
		if !ok || end == len(text) || text[end] != ',' {
			break
		}
		list, at = append(list, v), end+1
	}
	in.rest = in.rest[at:]
	for more := len(text) > 0; more; more = in.skip(",") {
		list = append(list, in.float())
	}
	in.expect("]")
	return list
}

func (in *jsonReader) floatOrNull() *float64 {
	if in.skip("null") {
		return nil
	}
	return new(in.float())
}

func (in *jsonReader) intOrNull() *int {
	if in.skip("null") {
		return nil
	}
	return new(in.int())
}
