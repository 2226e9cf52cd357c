package secret

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Mark stands where a secret was taken out of a text.
const Mark = "[hidden]"

// shortest is the length from which a text is unlikely to match a secret by chance.
const shortest = 8

var (
	// tokenForm finds the token inside a value such as a webhook's URL or "Bearer abc123".
	tokenForm   = regexp.MustCompile(`[A-Za-z0-9_-]{12,}`)
	urlPassword = regexp.MustCompile(`://[^/:@\s]*:([^/\s]+)@`)
)

// Hider removes known secrets from text that servers and programs wrote. Its
// zero value knows none. Hide is safe for concurrent use, once all are added.
type Hider struct {
	// Public, unless nil, reports whether a text is stored openly anyway, as a model's name is in the plan.
	Public func(text string) bool

	whole []string // longest first
	// tokens are also found by their start or their end alone, since long messages and lines are cut.
	tokens []string
	// shortKeys are found only as whole words.
	shortKeys []*regexp.Regexp
}

// AddKey adds what is certainly a secret, such as an API key.
func (h *Hider) AddKey(key string) {
	switch key = strings.TrimSpace(key); {
	case len(key) >= shortest:
		h.addWhole(key)
		h.tokens = append(h.tokens, key)
	case key != "" && !tooPlain.MatchString(key) && !h.isPublic(key):
		h.shortKeys = append(h.shortKeys, regexp.MustCompile(`(^|\W)`+regexp.QuoteMeta(key)+`(\W|$)`))
	}
}

// AddValue adds what may be a secret, or may hold one. A value of under 8 bytes
// is passed over, because it cannot be told from the words around it.
func (h *Hider) AddValue(value string) {
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= shortest && !h.isPublic(line) {
			h.addWhole(line)
		}
	}
	for _, token := range tokenForm.FindAllString(value, -1) {
		mixedCase := token != strings.ToLower(token) && token != strings.ToUpper(token)
		if (mixedCase || strings.ContainsFunc(token, unicode.IsDigit)) && !h.isPublic(token) {
			h.tokens = append(h.tokens, token)
		}
	}
	if match := urlPassword.FindStringSubmatch(value); match != nil {
		h.AddKey(match[1])
	}
}

func (h *Hider) isPublic(text string) bool { return h.Public != nil && h.Public(text) }

// addWhole also adds the spellings that the value has inside JSON and inside a URL.
func (h *Hider) addWhole(value string) {
	quoted, _ := json.Marshal(value) // a string cannot fail
	for _, spelling := range []string{value, string(quoted[1 : len(quoted)-1]), strings.ReplaceAll(value, "/", `\/`), url.QueryEscape(value)} {
		if !slices.Contains(h.whole, spelling) {
			h.whole = append(h.whole, spelling)
		}
	}
	slices.SortStableFunc(h.whole, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// Hide returns text with [Mark] in place of each secret.
func (h *Hider) Hide(text string) string {
	for _, value := range h.whole {
		text = strings.ReplaceAll(text, value, Mark)
	}
	for _, token := range h.tokens {
		text = hideEnds(hideStarts(text, token), token)
	}
	for _, key := range h.shortKeys {
		for range 2 { // one separator between two keys serves only the first match
			text = key.ReplaceAllString(text, "${1}"+Mark+"${2}")
		}
	}
	return text
}

// hideStarts hides each stretch of text that is the token, or its start.
func hideStarts(text, token string) string {
	at := strings.Index(text, token[:shortest])
	if at < 0 {
		return text
	}
	var hidden strings.Builder
	for ; at >= 0; at = strings.Index(text, token[:shortest]) {
		length := shortest
		for length < len(token) && at+length < len(text) && text[at+length] == token[length] {
			length++
		}
		hidden.WriteString(text[:at] + Mark)
		text = text[at+length:]
	}
	return hidden.String() + text
}

// hideEnds hides each stretch of text that is the token's end.
func hideEnds(text, token string) string {
	end := token[len(token)-shortest:]
	before := strings.Split(text, end)
	for i := range before[:len(before)-1] {
		for rest := token[:len(token)-shortest]; rest != "" && strings.HasSuffix(before[i], rest[len(rest)-1:]); rest = rest[:len(rest)-1] {
			before[i] = before[i][:len(before[i])-1]
		}
	}
	return strings.Join(before, Mark)
}
