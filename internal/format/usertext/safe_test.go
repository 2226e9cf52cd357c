package usertext

import "testing"

func TestControlCharactersAreDisarmed(t *testing.T) {
	const hostile = "a\x1b[2Jb\r\nc\u202ed\x9be 温度"
	if got, want := SafeLine(hostile), "a\uFFFD[2Jb  c\uFFFDd\uFFFDe 温度"; got != want {
		t.Errorf("SafeLine = %q, want %q", got, want)
	}
	if got, want := SafeLines(hostile), "a\uFFFD[2Jb \nc\uFFFDd\uFFFDe 温度"; got != want {
		t.Errorf("SafeLines = %q, want %q", got, want)
	}
}
