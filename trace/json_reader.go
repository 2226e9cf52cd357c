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

// bytes reads a string. The result may be part of the line.
func (in *jsonReader) bytes() []byte {
	if len(in.rest) == 0 || in.rest[0] != '"' {
		in.giveUp()
		return nil
	}
	plain := true
	for end := 1; end < len(in.rest); end++ {
		switch c := in.rest[end]; {
		case c == '"':
			quoted := in.rest[:end+1]
			if in.rest = in.rest[end+1:]; plain {
				return quoted[1:end]
			}
			return in.unquote(quoted)
		case c == '\\':
			plain, end = false, end+1
		case c < ' ' || c >= utf8.RuneSelf:
			plain = false
		}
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

// digits adds the digits from a place on to those of n.
func (in *jsonReader) digits(from int, n int64) (end int, sum int64) {
	for end = from; end < len(in.rest) && in.rest[end]-'0' <= 9; end++ {
		n = n*10 + int64(in.rest[end]-'0')
	}
	return end, n
}

func (in *jsonReader) int() int {
	const digitsIn32Bits = 9
	end, n := in.digits(0, 0)
	if end == 0 || end > digitsIn32Bits || end > 1 && in.rest[0] == '0' {
		in.giveUp()
		return 0
	}
	in.rest = in.rest[end:]
	return int(n)
}

func (in *jsonReader) float() float64 {
	point, mantissa := in.digits(0, 0)
	end, decimals := point, 0
	if point < len(in.rest) && in.rest[point] == '.' {
		end, mantissa = in.digits(point+1, mantissa)
		decimals = end - point - 1
	}
	wellFormed := (point == 1 || point > 1 && in.rest[0] != '0') && end != point+1
	if !wellFormed || end > exactDigits || end < len(in.rest) && in.rest[end]|' ' == 'e' {
		return in.anyFloat()
	}
	in.rest = in.rest[end:]
	// Both are exact, so the quotient is the nearest float to the text.
	return float64(mantissa) / powersOfTen[decimals]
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
