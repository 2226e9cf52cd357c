package human

import (
	"strings"
	"testing"
)

func TestClipApartKeepsWhatDiffers(t *testing.T) {
	for texts, want := range map[string]string{
		"short|names": "short|names",
		"assistant-with-a-long-name-v1|assistant-with-a-long-name-v2": "assi…name-v1|assi…name-v2",
		"assistant-with-v1-and-a-tail|assistant-with-v2-and-a-tail":   "assi…-v1-an…|assi…-v2-an…",
		"one-very-long-name|another-long-name|one-very-long-name":     "one-very-lo…|another-lon…|one-very-lo…",
	} {
		if got := strings.Join(ClipApart(strings.Split(texts, "|"), 12), "|"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
