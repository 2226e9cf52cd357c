package nvpmodel

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const sample = `# < POWER_MODEL ID=9 NAME=example >
< PARAM TYPE=CLOCK NAME=GPU >
MAX_FREQ /sys/old/max_freq
MAX_FREQ_KNEXT /sys/new/max_freq

<POWER_MODEL ID=1 NAME=7W>
TPC_POWER_GATING TPC_PG_MASK 252
GPU MAX_FREQ 408000000 # a cap
< PM_CONFIG DEFAULT=0 >
GPU MAX_FREQ 1
`

func TestParse(t *testing.T) {
	want := Conf{
		Modes: []Mode{{1, "7W", map[Setting]string{{"TPC_POWER_GATING", "TPC_PG_MASK"}: "252", {"GPU", "MAX_FREQ"}: "408000000"}}},
		Files: map[Setting][]string{{"GPU", "MAX_FREQ"}: {"/sys/old/max_freq", "/sys/new/max_freq"}},
	}
	for _, text := range []string{sample, strings.ReplaceAll(sample, "\n", "\r\n")} {
		if diff := cmp.Diff(want, parse(text)); diff != "" {
			t.Error(diff)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		if modes := parse(text).Modes; len(modes) > strings.Count(text, "POWER_MODEL") {
			t.Errorf("made up a mode: %v", modes)
		}
	})
}
