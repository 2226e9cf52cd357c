package chat

import (
	"math"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// maxDepth bounds the nesting of an event's JSON.
const maxDepth = 64

// scanner walks JSON in place. encoding/json would allocate for every token,
// on the cores that the server is being measured on. A value of a type that
// the caller does not expect is skipped; only broken syntax sets bad.
type scanner struct {
	text  []byte
	at    int
	depth int
	bad   bool
}

// peek returns the next byte that is not white space, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (s *scanner) fail() { s.bad, s.at = true, len(s.text) }

func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

// whole reports whether the text was one value and nothing else.
func (s *scanner) whole() bool { return s.peek() == 0 && s.at == len(s.text) && !s.bad }

// list calls item for each entry between the brackets, or skips another value.
func (s *scanner) list(opening, closing byte, item func()) {
	if !s.accept(opening) {
		s.skip()
		return
	}
	if s.accept(closing) {
		return
	}
	if s.depth++; s.depth > maxDepth {
		s.fail()
	}
	for more := true; more && !s.bad; more = s.accept(',') {
		item()
	}
	if s.depth--; !s.accept(closing) {
		s.fail()
	}
}

// array calls item, which must consume a value, for each element.
func (s *scanner) array(item func()) { s.list('[', ']', item) }

// object calls member, which must consume a value, for each key.
func (s *scanner) object(member func(key []byte)) {
	s.list('{', '}', func() {
		key := s.quoted()
		if !s.accept(':') {
			s.fail()
			return
		}
		member(key)
	})
}

// skip consumes any value and returns its text.
func (s *scanner) skip() []byte {
	first := s.peek()
	start := s.at
	switch first {
	case '{':
		s.object(func([]byte) { s.skip() })
	case '[':
		s.array(func() { s.skip() })
	case '"':
		s.quoted()
	default:
		s.bare()
	}
	return s.text[start:s.at]
}

// bare consumes a number or a literal. It lets through NaN and Infinity, which
// servers written in Python put in fields that are not read here.
func (s *scanner) bare() {
	start := s.at
	for ; s.at < len(s.text); s.at++ {
		c := s.text[s.at]
		if (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z') && c != '-' && c != '+' && c != '.' {
			break
		}
	}
	switch word := s.text[start:s.at]; string(word) {
	case "null", "true", "false", "NaN", "Infinity":
	default:
		if len(word) == 0 || word[0] != '-' && (word[0] < '0' || word[0] > '9') {
			s.fail()
		}
	}
}

// quoted consumes a string and returns what is between its quotes, still escaped.
func (s *scanner) quoted() []byte {
	if s.accept('"') {
		for start := s.at; s.at < len(s.text); s.at++ {
			switch s.text[s.at] {
			case '\\':
				s.at++
			case '"':
				s.at++
				return s.text[start : s.at-1]
			}
		}
	}
	s.fail()
	return nil
}

// string is like quoted, but skips any other value.
func (s *scanner) string() []byte {
	if s.peek() != '"' {
		s.skip()
		return nil
	}
	return s.quoted()
}

// number consumes a value and returns it, or absent unless it is a number that
// a count or a duration could be.
func (s *scanner) number() float64 { return s.numberUpTo(math.MaxInt32) }

// nanosecondsAsMS is like number, and rounds to a microsecond.
func (s *scanner) nanosecondsAsMS() float64 {
	if ns := s.numberUpTo(math.MaxInt32 * 1e6); ns != absent {
		return math.Round(ns/1e3) / 1e3
	}
	return absent
}

func (s *scanner) numberUpTo(most float64) float64 {
	text := s.skip()
	if len(text) == 0 || len(text) > 32 || text[0] < '0' || text[0] > '9' {
		return absent
	}
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil || value > most {
		return absent
	}
	return value
}

// appendUnescaped appends the text of a JSON string's inside.
func appendUnescaped(out, escaped []byte) []byte {
	for i := 0; i < len(escaped); i++ {
		c := escaped[i]
		if c != '\\' || i+1 == len(escaped) {
			out = append(out, c)
			continue
		}
		if r, ok := unicodeEscape(escaped[i:]); ok {
			i += 5
			if low, ok := unicodeEscape(escaped[i+1:]); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
				r, i = utf16.DecodeRune(r, low), i+6
			}
			out = utf8.AppendRune(out, r)
			continue
		}
		i++
		switch c = escaped[i]; c {
		case 'b':
			c = '\b'
		case 'f':
			c = '\f'
		case 'n':
			c = '\n'
		case 'r':
			c = '\r'
		case 't':
			c = '\t'
		}
		out = append(out, c)
	}
	return out
}

func unicodeEscape(text []byte) (rune, bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	code, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(code), err == nil
}
