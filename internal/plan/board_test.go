package plan

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"edgesoak/internal/record/manifest"
)

func TestBoardSettingsReplaceRequirements(t *testing.T) {
	folder(t, map[string]string{
		"plan.toml": "[require]\npower_mode = '15W'\ngovernor = 'schedutil'\n[board]\ncpu_governor = 'performance'\n",
		"site.toml": "[board]\npower_mode = '25W'\ngpu_max_mhz = 624.75\npin_clocks = false\n",
	})
	for site, want := range map[string]Plan{
		"": {Board: manifest.BoardSettings{CPUGovernor: "performance"}, Require: Require{PowerMode: "15W"}},
		"site.toml": {
			Board: manifest.BoardSettings{PowerMode: "25W", GPUMaxMHz: 624.75, PinClocks: new(false)}, Require: Require{Governor: "schedutil"},
		},
	} {
		p, err := LoadForRecord("plan.toml", Options{Site: site})
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want.Board, p.Board) + cmp.Diff(want.Require, p.Require); diff != "" {
			t.Errorf("with the site %q: %s", site, diff)
		}
	}
}

func TestFaultsInBoardSettings(t *testing.T) {
	for line, says := range map[string]string{
		"power_mode = 2":        "by its name",
		"cpu_max_mhz = 1800000": "from 10 to 10000",
		"governor = 'ondemand'": "cpu_governor",
		"pin_clocks = 'yes'":    "true or false",
	} {
		folder(t, map[string]string{"plan.toml": "[board]\n" + line})
		if _, err := LoadForRecord("plan.toml", Options{}); err == nil || !strings.Contains(err.Error(), says) ||
			!strings.Contains(err.Error(), "plan.toml:2") {
			t.Errorf("%s: %v", line, err)
		}
	}
}
