package workload

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/maphash"
	"math"
	"slices"
	"unicode"
)

// What is wrong with a vector that no working model gives.
var (
	errNotFinite  = errors.New("holds a value that is not a finite number")
	errAllZeros   = errors.New("is all zeros")
	errSameVector = errors.New("is the same vector that a different text got")
)

// dimensionOf counts the numbers of a vector, which is a list or packed in base64.
func dimensionOf(vector json.RawMessage) (int, error) {
	dimension, finite, zeros := 0, true, true
	err := eachValue(vector, func(value float64) {
		dimension, finite, zeros = dimension+1, finite && !math.IsNaN(value) && !math.IsInf(value, 0), zeros && value == 0
	})
	switch {
	case err != nil:
		return 0, err
	case !finite:
		return 0, errNotFinite
	case zeros:
		return 0, errAllZeros
	}
	return dimension, nil
}

// eachValue visits a vector's numbers, and NaN for an item that is none.
func eachValue(vector json.RawMessage, visit func(float64)) error {
	var packed string
	if bytes.HasPrefix(vector, []byte(`"`)) && json.Unmarshal(vector, &packed) == nil {
		floats, err := base64.StdEncoding.DecodeString(packed)
		if err != nil || len(floats) == 0 || len(floats)%4 != 0 {
			return errors.New("is not 32-bit numbers in base64")
		}
		for bits := range slices.Chunk(floats, 4) {
			visit(float64(math.Float32frombits(binary.LittleEndian.Uint32(bits))))
		}
		return nil
	}
	list, isList := bytes.CutPrefix(vector, []byte("["))
	if list = bytes.TrimSpace(bytes.TrimSuffix(list, []byte("]"))); !isList || len(list) == 0 || list[0] == '[' {
		return errors.New("is not one list of numbers")
	}
	// llama.cpp writes NaN as null, which encoding/json would read as 0.
	for item := range bytes.SplitSeq(list, []byte(",")) {
		item = bytes.TrimSpace(item)
		value, finite := number(item)
		if !finite || item[0] == '"' {
			value = math.NaN()
		}
		visit(value)
	}
	return nil
}

var vectorSeed = maphash.MakeSeed()

// gaveToAnotherText notes the text that got a vector, and reports whether a different one got it before.
func (s *Source) gaveToAnotherText(vector json.RawMessage, text string) bool {
	const remembered = 1024
	hash, letters := maphash.Bytes(vectorSeed, vector), openingLetters(text)
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier, seen := s.vectors[hash]; seen {
		return !slices.EqualFunc(earlier, letters, func(a, b rune) bool { return a == b || isAccented(a) || isAccented(b) })
	}
	if s.vectors == nil || len(s.vectors) == remembered {
		s.vectors = map[uint64][]rune{}
	}
	s.vectors[hash] = letters
	return false
}

// openingLetters keeps what every model sees of a text. A tokenizer may drop
// letter case, accents and spacing, and a server may cut a long text.
func openingLetters(text string) (letters []rune) {
	const most = 128
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			if letters = append(letters, unicode.ToLower(r)); len(letters) == most {
				break
			}
		}
	}
	return letters
}

func isAccented(r rune) bool { return r > unicode.MaxASCII && unicode.Is(unicode.Latin, r) }
