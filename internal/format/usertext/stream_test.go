package usertext

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
)

func streamed(t *testing.T, raw []byte, limit int64) (string, error) {
	var whole strings.Builder
	for stream := NewStream("log", bytes.NewReader(raw), limit); ; {
		text, above, err := stream.Next()
		if errors.Is(err, io.EOF) {
			return whole.String(), nil
		} else if err != nil {
			return "", err
		}
		if above != strings.Count(whole.String(), "\n") {
			t.Errorf("a piece claims %d lines above it", above)
		}
		whole.WriteString(text)
	}
}

func TestAStreamGivesWhatDecodeDoes(t *testing.T) {
	wide := func(text string) []byte {
		raw := []byte{0xff, 0xfe}
		for _, r := range text {
			raw = append(raw, byte(r), byte(r>>8))
		}
		return raw
	}
	for _, end := range []string{"\n", "\r\n", "\r", "\r\r\n"} {
		// The titles move the end of the first piece through every byte of a line.
		for title := range len("5µ" + end) {
			text := strings.Repeat("t", title) + strings.Repeat("5µ"+end, pieceBytes/3) + "last"
			for _, raw := range [][]byte{[]byte(text), wide(text), []byte(strings.ReplaceAll(text, "µ", "\xb5"))} {
				want, _ := Decode(raw)
				if got, err := streamed(t, raw, 1<<30); got != want || err != nil {
					t.Errorf("%q: got %d bytes and %v, want %d", raw[:12], len(got), err, len(want))
				}
			}
		}
	}
}

func TestAStreamNamesItsFaults(t *testing.T) {
	lines := strings.Repeat("1234567\n", 100_000)
	for _, c := range []struct {
		text  string
		limit int64
		says  string
	}{
		{lines + strings.Repeat("\x00", 2*longestLine), 1 << 30, ""},
		{lines + "a\x00b\n", 1 << 30, "log: line 100001 holds a NUL byte"},
		{lines + strings.Repeat("x", 2*longestLine), 1 << 30, "line 100001 is longer than the limit of 4 MiB"},
		{lines, 512 << 10, "larger than the limit of 512 KiB"},
	} {
		if _, err := streamed(t, []byte(c.text), c.limit); (err == nil) != (c.says == "") || err != nil && !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want %q", err, c.says)
		}
	}
}
