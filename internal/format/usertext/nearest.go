package usertext

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Fold reduces a name to its lower-case letters and digits, so that
// "Power (W)" and "power_w" are one name.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// Nearest returns the valid name that name is likeliest to be a slip for, or ""
// when none is close.
func Nearest(name string, valid []string) string {
	const longest = 200 // bounds the quadratic distance
	typed := []rune(Fold(name))
	if len(typed) > longest {
		return ""
	}
	best, bestScore := "", 0
	for _, candidate := range valid {
		wanted := []rune(Fold(candidate))
		if len(wanted) > longest {
			continue
		}
		score := distance(typed, wanted)
		shorter := min(len(typed), len(wanted))
		near := score <= (shorter+1)/3
		// "temperature" for "max_temperature_c" is far by edits and near to a reader.
		contained := shorter >= 3 && (strings.Contains(string(wanted), string(typed)) || strings.Contains(string(typed), string(wanted)))
		if (near || contained) && (best == "" || score < bestScore) {
			best, bestScore = candidate, score
		}
	}
	return best
}

// Misspelt is a stricter [Nearest], for places where other names are allowed too. It returns the valid name
// from which name differs by a letter or two, or by a short ending, as "expected" does from "expect".
func Misspelt(name string, valid []string) string {
	const shortest, longest, longestEnding = 4, 40, 3
	typed := Fold(name)
	if len(typed) < shortest || len(typed) > longest {
		return ""
	}
	for _, candidate := range valid {
		wanted := Fold(candidate)
		ending, isLonger := strings.CutPrefix(typed, wanted)
		if len(wanted) >= shortest && isLonger && len(ending) <= longestEnding || distance([]rune(typed), []rune(wanted)) <= 1+len(wanted)/8 {
			return candidate
		}
	}
	return ""
}

// Suggest ends a message about an unknown name: `did you mean "x"?` when one is
// close, else a list of the valid names.
func Suggest(name string, valid []string) string {
	const listed = 30
	switch nearest := Nearest(name, valid); {
	case nearest != "":
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(valid) == 0:
		return "there are none"
	case len(valid) > listed:
		valid = append(slices.Clone(valid[:listed]), "…")
	}
	return "choose from " + strings.Join(valid, ", ")
}

// distance counts insertions, deletions, changes and swaps of neighbours.
func distance(a, b []rune) int {
	before, previous, current := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := 1; i <= len(a); i++ {
		current[0] = i
		for j := 1; j <= len(b); j++ {
			change := previous[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			current[j] = min(change, previous[j]+1, current[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				current[j] = min(current[j], before[j-2]+1)
			}
		}
		before, previous, current = previous, current, before
	}
	return previous[len(b)]
}
