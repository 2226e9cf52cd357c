// Package supply reads a battery that the kernel knows, under /sys/class/power_supply.
//
// Drivers disagree on the sign of the current and the power. So the size comes
// from those files, and the direction from the battery's status.
package supply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"edgesoak/internal/sys/sysfs"
	"edgesoak/power/internal/source"
)

const (
	classDir = "sys/class/power_supply"
	// The files count in µV, µA and µW.
	perUnit = 1e6
	// A battery that gives power cannot hold its voltage and its current this long.
	stuckAfter = 5 * time.Minute
)

// Battery is one battery, with the chargers that could feed the board beside it.
type Battery struct {
	root, dir string
	// The names of the files that it has. Each may be empty.
	power, volts, amps string
	pace               source.Pace
}

// Open finds the battery with a name, or with no name the only one.
func Open(root, name string, interval time.Duration) (*Battery, source.Info, error) {
	dir, err := choose(root, name)
	if err != nil {
		return nil, source.Info{}, err
	}
	b := &Battery{root: root, dir: dir, pace: source.Pace{Period: interval}}
	b.power, b.volts, b.amps = b.firstReadable("power"), b.firstReadable("voltage"), b.firstReadable("current")
	if b.power == "" && (b.volts == "" || b.amps == "") {
		return nil, source.Info{}, fmt.Errorf("%s has neither power_now, nor voltage_now with current_now, so it cannot give watts; "+
			"put an INA226 in the battery's lead", dir)
	}
	return b, source.Info{
		Period: interval, Accuracy: "not stated", StuckAfter: stuckAfter, Settings: map[string]string{"supply": filepath.Base(dir)},
	}, nil
}

// supplies lists the folders of the supplies that can feed the board, and whose type is wanted.
func supplies(root string, wanted func(kind string) bool) (dirs []string) {
	for _, dir := range sysfs.Glob(root, classDir+"/*") {
		// A mouse's battery has the scope Device. The kernel's test module makes up supplies whose names begin with test_.
		feedsBoard := sysfs.Text(filepath.Join(dir, "scope")) != "Device" && !strings.HasPrefix(filepath.Base(dir), "test_")
		if feedsBoard && wanted(sysfs.Text(filepath.Join(dir, "type"))) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func isBattery(kind string) bool { return kind == "Battery" || kind == "UPS" }

func isCharger(kind string) bool {
	return kind == "Mains" || kind == "Wireless" || strings.HasPrefix(kind, "USB")
}

func choose(root, name string) (dir string, err error) {
	dirs := slices.DeleteFunc(supplies(root, isBattery), isEmptyBay)
	var names []string
	for _, dir := range dirs {
		names = append(names, filepath.Base(dir))
	}
	switch at := slices.Index(names, name); {
	case at >= 0:
		return dirs[at], nil
	case len(dirs) == 0:
		return "", fmt.Errorf("the kernel knows no battery in /%s; load its driver, or put an INA226 in the battery's lead", classDir)
	case name != "":
		return "", fmt.Errorf("the kernel knows no battery %q, only %s", name, strings.Join(names, ", "))
	case len(dirs) > 1:
		return "", fmt.Errorf("the kernel knows the batteries %s; name one, as in supply = %q", strings.Join(names, ", "), names[0])
	}
	return dirs[0], nil
}

func isEmptyBay(dir string) bool { return sysfs.Text(filepath.Join(dir, "present")) == "0" }

// firstReadable prefers the present value to the gauge's own average. Some drivers list a file that they cannot fill.
func (b *Battery) firstReadable(quantity string) string {
	for _, name := range []string{quantity + "_now", quantity + "_avg"} {
		if _, err := sysfs.Int(filepath.Join(b.dir, name)); err == nil {
			return name
		}
	}
	return ""
}

// Next takes one reading. It is a gap unless this battery alone feeds the board.
func (b *Battery) Next(ctx context.Context) (source.Reading, error) {
	if err := b.pace.Wait(ctx); err != nil {
		return source.Empty(), err
	}
	r := source.Empty()
	var faults [3]error
	r.Watts, faults[0] = b.size(b.power)
	r.Volts, faults[1] = b.size(b.volts)
	r.Amps, faults[2] = b.size(b.amps)
	if err := cmp.Or(faults[0], faults[1], faults[2], b.checkAlone()); err != nil {
		return source.Empty(), err
	}
	if !(r.Watts > 0) && !math.IsNaN(r.Volts*r.Amps) {
		r.Watts = r.Volts * r.Amps
	}
	return r, nil
}

// size reads a file without its sign. It is NaN for a file that the battery does not have.
func (b *Battery) size(name string) (float64, error) {
	if name == "" {
		return math.NaN(), nil
	}
	n, err := sysfs.Int(filepath.Join(b.dir, name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = &source.Gap{Status: source.Unplugged, Cause: err}
	case errors.Is(err, sysfs.ErrNotNumber):
		err = &source.Gap{Status: source.Garbage, Cause: err}
	}
	return math.Abs(float64(n)) / perUnit, err
}

// checkAlone says why the battery's power is not what the board draws, if it is not.
func (b *Battery) checkAlone() error {
	name, status := filepath.Base(b.dir), sysfs.Text(filepath.Join(b.dir, "status"))
	if status == "Charging" || status == "Full" || status == "Not charging" {
		return source.Gapf(source.Charging, "the status of %s is %q, so the board does not run on it; unplug the charger", name, status)
	}
	// A weak charger leaves the battery discharging, but with only a part of the load.
	var unplugged bool
	for _, charger := range supplies(b.root, isCharger) {
		online, err := sysfs.Int(filepath.Join(charger, "online"))
		if online > 0 {
			return source.Gapf(source.Charging, "the charger %s feeds the board beside %s; unplug it", filepath.Base(charger), name)
		}
		unplugged = unplugged || err == nil
	}
	if status != "Discharging" && !unplugged {
		return source.Gapf(source.Invalid,
			"%s does not say whether it charges or discharges, and no charger says that it is unplugged", name)
	}
	return nil
}

// Close has nothing to free: the files are opened for each reading, so a battery that comes back is read again.
func (*Battery) Close() error { return nil }
