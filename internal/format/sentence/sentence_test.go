package sentence

import (
	"strings"
	"testing"
)

func TestASentenceIsWholeAsSoonAsNothingIsInDoubt(t *testing.T) {
	// Each text has a bar where its first sentence ends.
	for _, marked := range []string{
		"Turn it off.|", "Is it on?| No.", "Wait\n|then", "好的。|谢谢", `He said "stop.|" Then`, "It is 3.5 volts.|", "It takes 3.| Then",
		"1. Unplug it.|", "Ask Dr. Watt, e.g. by phone.|", "See example.com now!|", "I can't.|", "It is 5°C.|",
		"It is 12 V.| Then", "At 5 p.m. ask J. Watt.|", "جی ہاں۔| اور", "አዎ።| እና", "Այո։| Եվ", "３．５ボルトです．|次",
		"|It is 3.", "|Ask Mr.", "|No end yet", "|...\n",
	} {
		if got, want := Next([]byte(strings.Replace(marked, "|", "", 1))), strings.Index(marked, "|"); got != want {
			t.Errorf("%q: got %d, want %d", marked, got, want)
		}
	}
	if got := Next([]byte(strings.Repeat("and so on ", 500))); got != longest {
		t.Errorf("text with no end was cut at %d", got)
	}
}

func TestSpoken(t *testing.T) {
	for text, want := range map[string]string{".. **Unplug**\n it.": "Unplug it.", " 42": "42", `" ---`: ""} {
		if got := Spoken([]byte(text)); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzNext(f *testing.F) {
	f.Add([]byte("1. Ask Dr. Watt\xe4\xbd. \"Now!\""))
	f.Fuzz(func(t *testing.T, text []byte) {
		if end := Next(text); end > len(text) || end == 0 && len(text) >= 2*longest {
			t.Errorf("a sentence of %d bytes in %d", end, len(text))
		}
	})
}
