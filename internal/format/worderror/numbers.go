package worderror

import (
	"slices"
	"strconv"
	"strings"
)

// The words for the numbers below 20 and for the tens from 20 on, then the same as ordinals.
var (
	smallWords = strings.Fields(`zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
		sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety`)
	ordinalWords = strings.Fields(`zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
		fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth fortieth fiftieth sixtieth seventieth
		eightieth ninetieth`)
	scales = map[string]int64{"hundred": 100, "thousand": 1000, "million": 1_000_000, "billion": 1_000_000_000}
)

// valueIn returns the number that a word stands for in one of the two lists, or -1.
func valueIn(list []string, word string) int64 {
	at := int64(slices.Index(list, word))
	if at > 20 {
		return (at - 18) * 10
	}
	return at
}

// numbersAsDigits writes each English number as one word of digits.
func numbersAsDigits(words []string) (out []string) {
	for len(words) > 0 {
		word, used := readNumber(words)
		if used == 0 {
			word, used = words[0], 1
		}
		last := len(out) - 1
		afterNumber := last >= 0 && isDigits(out[last])
		if word == "oh" && afterNumber && len(words) > 1 && (words[1] == "oh" || isSmall(words[1])) {
			word = "0"
		}
		switch {
		case afterNumber && isDigits(word): // years, times and codes are spoken in parts, and written in many ways
			out[last] += word
		case afterNumber && word == "2nd" && len(out[last]) == 2 && out[last][1] == '0' && out[last] >= "20":
			out[last] = out[last][:1] + word // "a 30-second timer" sounds like "a thirty-second timer"
		case afterNumber && len(words) > 2 && slices.Equal(words[:3], []string{"and", "a", "half"}):
			out[last], used = out[last]+".5", 3
		default:
			out = append(out, word)
		}
		words = words[used:]
	}
	return out
}

func isDigits(word string) bool { return strings.Trim(word, "0123456789") == "" }

// spoken is a number that is being read, word by word.
type spoken struct {
	// total holds the thousands and above, and rest what has been said since.
	total, rest int64
	// room bounds the next small number: after "twenty" it is 10, and after "five" nothing fits. scale does so for thousands and above.
	room, scale int64
}

func (n *spoken) addSmall(value int64) bool {
	if value < 0 || value >= n.room || value == 0 && n.total+n.rest > 0 {
		return false
	}
	if n.rest, n.room = n.rest+value, 0; value >= 20 {
		n.room = 10
	}
	return true
}

func (n *spoken) addScale(scale int64) bool {
	switch {
	case scale == 0 || n.rest == 0 || scale >= n.scale || scale == 100 && n.rest >= 100:
		return false
	case scale == 100:
		n.rest *= scale
	default:
		n.total, n.rest, n.scale = n.total+n.rest*scale, 0, scale
	}
	n.room = 100
	return true
}

// readNumber reads the number with which words begin, and says how many words it took.
func readNumber(words []string) (digits string, used int) {
	n := spoken{room: 100, scale: 1 << 40}
	// A number may also begin as in "a hundred" and "5 million".
	if len(words) > 1 && scales[words[1]] > 0 {
		if value, err := strconv.ParseInt(words[0], 10, 16); err == nil || words[0] == "a" {
			n.rest, used = max(value, 1), 1
		}
	}
	for ; used < len(words); used++ {
		word := words[used]
		if word == "and" && used > 0 && n.room == 100 && used+1 < len(words) && isSmall(words[used+1]) {
			continue
		}
		if n.addSmall(valueIn(ordinalWords, word)) {
			return ordinal(n.total + n.rest), used + 1
		}
		if !n.addSmall(valueIn(smallWords, word)) && !n.addScale(scales[word]) {
			break
		}
	}
	if used == 0 {
		return "", 0
	}
	fraction := readFraction(words[used:])
	return strconv.FormatInt(n.total+n.rest, 10) + fraction, used + len(fraction)
}

func isSmall(word string) bool {
	return valueIn(smallWords, word) > 0 || valueIn(ordinalWords, word) > 0
}

// readFraction reads "point one four" as ".14", which has a character for each word.
func readFraction(words []string) string {
	if len(words) == 0 || words[0] != "point" {
		return ""
	}
	fraction := "."
	for _, word := range words[1:] {
		digit := valueIn(smallWords, word)
		if digit < 0 || digit > 9 {
			break
		}
		fraction += strconv.FormatInt(digit, 10)
	}
	return strings.TrimSuffix(fraction, ".")
}

func ordinal(n int64) string {
	ending := "th"
	if last := n % 10; last >= 1 && last <= 3 && n%100/10 != 1 {
		ending = []string{"st", "nd", "rd"}[last-1]
	}
	return strconv.FormatInt(n, 10) + ending
}
