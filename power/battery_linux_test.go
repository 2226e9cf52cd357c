package power

import (
	"math"
	"strings"
	"testing"

	"edgesoak/board"
	"edgesoak/internal/sim/boardtest"
)

// inspectSupplies reads a tree that has these files, each given as "NAME/FILE=TEXT".
func inspectSupplies(t *testing.T, name, files string) (Inspection, error) {
	t.Helper()
	root := t.TempDir()
	for file := range strings.SplitSeq(files, ",") {
		path, text, _ := strings.Cut(strings.TrimSpace(file), "=")
		boardtest.Write(t, root, "sys/class/power_supply/"+path, text+"\n")
	}
	return Inspect(t.Context(), Config{Driver: "power_supply", Supply: name}, Options{Board: board.Detect(root)})
}

const (
	discharging = "BAT0/type=Battery, BAT0/status=Discharging, "
	nineWatts   = "BAT0/voltage_now=12000000, BAT0/current_now=750000"
)

func TestABatteryGivesItsWattsWhateverTheirSign(t *testing.T) {
	for name, files := range map[string]string{
		"a positive current":  discharging + nineWatts,
		"a negative current":  discharging + "BAT0/voltage_now=12000000, BAT0/current_now=-750000",
		"a negative power":    discharging + "BAT0/power_now=-9000000",
		"power and current":   discharging + "BAT0/power_now=9000000, BAT0/voltage_now=12000000, BAT0/current_now=700000",
		"a power left at 0":   discharging + "BAT0/power_now=0, " + nineWatts,
		"only an average":     discharging + "BAT0/voltage_now=12000000, BAT0/current_avg=-750000",
		"a UPS":               "ups/type=UPS, ups/status=Discharging, ups/power_now=9000000",
		"no status":           "BAT0/type=Battery, AC/type=Mains, AC/online=0, " + nineWatts,
		"beside a mouse":      discharging + "hid/type=Battery, hid/scope=Device, " + nineWatts,
		"beside an empty bay": discharging + "BAT1/type=Battery, BAT1/present=0, " + nineWatts,
		"the test module":     discharging + "test_battery/type=Battery, test_ac/type=Mains, test_ac/online=1, " + nineWatts,
	} {
		if got, err := inspectSupplies(t, "", files); err != nil || got.Watts != 9 {
			t.Errorf("%s: %+v, %v; want 9 W", name, got, err)
		}
	}
	two := discharging + nineWatts + ", BAT1/type=Battery, BAT1/status=Full, BAT1/power_now=0"
	if got, err := inspectSupplies(t, "BAT0", two); err != nil || got.Watts != 9 {
		t.Errorf("one of two: %+v, %v; want 9 W", got, err)
	}
}

func TestABatteryThatDoesNotFeedTheBoardAloneGivesNoWatts(t *testing.T) {
	for files, says := range map[string]string{
		"BAT0/type=Battery, BAT0/status=Charging, ":     "unplug the charger",
		"BAT0/type=Battery, BAT0/status=Full, ":         "unplug the charger",
		"BAT0/type=Battery, BAT0/status=Not charging, ": "unplug the charger",
		"BAT0/type=Battery, BAT0/status=Unknown, ":      "does not say whether",
		discharging + "usb/type=USB, usb/online=1, ":    "the charger usb feeds the board",
	} {
		got, err := inspectSupplies(t, "", files+nineWatts)
		if err != nil || !math.IsNaN(got.Watts) || !strings.Contains(strings.Join(got.Notes, " "), says) {
			t.Errorf("%s: %+v, %v; want no watts and %q", files, got, err, says)
		}
	}
}

func TestABatteryThatCannotBeChosenOrReadIsRefusedWithTheFix(t *testing.T) {
	for _, c := range []struct{ name, files, says string }{
		{"", "AC/type=Mains, AC/online=1", "knows no battery"},
		{"", discharging + "BAT1/type=Battery", `name one, as in supply = "BAT0"`},
		{"../BAT0", discharging + nineWatts, "only BAT0"},
		{"", discharging + "BAT0/capacity=80, BAT0/voltage_now=12000000", "cannot give watts"},
	} {
		if _, err := inspectSupplies(t, c.name, c.files); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: %v; want %q", c.files, err, c.says)
		}
	}
}
