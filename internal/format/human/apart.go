package human

import "slices"

// ClipApart shortens each text to a number of characters, and keeps the part that tells it from the others.
// "assistant-with-a-long-name-v1" beside "…-v2" becomes "assis…name-v1".
func ClipApart(texts []string, limit int) []string {
	clipped := make([]string, len(texts))
	for i, text := range texts {
		clipped[i] = Clip(text, limit)
		runes, shared := []rune(text), 0
		for _, other := range texts {
			if other != text {
				shared = max(shared, sharedStart(runes, []rune(other)))
			}
		}
		if len(runes) <= limit || shared < limit-1 {
			continue
		}
		// Keep the start, and go on from a little before the first difference.
		start := limit / 3
		rest := limit - start - 1
		from := min(shared-rest/3, len(runes)-rest)
		clipped[i] = string(runes[:start]) + "…" + Clip(string(runes[from:]), rest)
	}
	// A long name is better than two that look the same.
	for i := range texts {
		if first := slices.Index(clipped, clipped[i]); texts[first] != texts[i] {
			return texts
		}
	}
	return clipped
}

func sharedStart(a, b []rune) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
