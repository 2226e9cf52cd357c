package run

import (
	"fmt"
	"slices"
	"testing"
)

func TestOnlyUnchangedPagesOfTheProgramAreReleased(t *testing.T) {
	const program = "/opt/my tools/edgesoak"
	var smaps string
	for i, m := range []struct {
		mode, file         string
		anonymous, swapped int
	}{
		{"r-xp", program, 0, 0},
		{"r--p", program, 4, 0}, // relocated by a loader
		{"r--p", program, 0, 4}, // the same, swapped out
		{"rw-p", program, 0, 0},
		{"r-xp", "", 0, 0},
		{"r-xp", "/lib/libc.so.6", 0, 0},
		{"r--p", program, 0, 0},
	} {
		smaps += fmt.Sprintf("%08x-%08x %s 00000000 fe:00 12    %s\nRss:  8 kB\nAnonymous:  %d kB\nSwap:  %d kB\nSwapPss:  0 kB\nVmFlags: rd mr\n",
			(i+10)<<16, (i+11)<<16, m.mode, m.file, m.anonymous, m.swapped)
	}
	want := []addressRange{{10 << 16, 11 << 16}, {16 << 16, 17 << 16}}
	if got := unchangedParts(smaps, program); !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
	if got := unchangedParts(smaps, ""); got != nil {
		t.Errorf("with no path for the program, got %x", got)
	}
}
