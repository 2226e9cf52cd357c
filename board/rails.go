package board

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/internal/sys/sysfs"
)

// Rail is a supply whose power a kernel driver measures.
type Rail struct {
	// Label is the name that the board gives it; a chip added by a user may have none.
	Label string
	Chip  string // the kernel's name for the monitor
	// Device is the monitor's place on I2C, such as "1-0040", where that is known.
	Device string
	Dir    string // holds the files below; each name is "" where the driver has no such file
	// Millivolts, Milliamps and Power hold the readings. PowerScale is what Power holds for one watt.
	Millivolts, Milliamps, Power string
	PowerScale                   float64
	// Microohms holds the shunt that the driver reckons with, and ShuntMillivolts the voltage across it.
	Microohms, ShuntMillivolts string
}

// moduleTotals lists the rails that add up to a whole module, the widest first.
var moduleTotals = [...]string{
	"VIN",                                 // Thor, with its carrier
	"VDD_IN",                              // Xavier NX, Orin Nano and NX
	"POM_5V_IN",                           // Nano
	"VDD_GPU_SOC VDD_CPU_CV VIN_SYS_5V0",  // AGX Orin
	"VDD_GPU VDD_CPU_SOC_MSS VIN_SYS_5V0", // Thor
	"GPU CPU SOC CV VDDRQ SYS5V",          // AGX Xavier
}

// closedLabels stand in for JetPack 4's label files, which only root can read.
var closedLabels = [...]struct{ module, device, labels string }{
	{"nano", "6-0040", "POM_5V_IN POM_5V_GPU POM_5V_CPU"},
	{"xavier-nx", "7-0040", "VDD_IN VDD_CPU_GPU_CV VDD_SOC"},
	{"agx-xavier", "1-0040", "GPU CPU SOC"},
	{"agx-xavier", "1-0041", "CV VDDRQ SYS5V"},
}

// TotalRails picks from rails those that add up to a whole module with nothing
// counted twice. It returns nil when they hold no such set.
func TotalRails(rails []Rail) []Rail {
	for _, total := range moduleTotals {
		labels := strings.Fields(total)
		var found []Rail
		for _, label := range labels {
			if i := slices.IndexFunc(rails, func(r Rail) bool { return r.Label == label }); i >= 0 {
				found = append(found, rails[i])
			}
		}
		if len(found) == len(labels) {
			return found
		}
	}
	return nil
}

// Feeds reports whether r's power already holds that of inner.
func (r Rail) Feeds(inner Rail) bool {
	if r.Label == "VIN_SYS_5V0" {
		return inner.Label == "VDDQ_VDD2_1V8AO"
	}
	return r != inner && slices.Contains(moduleTotals[:], r.Label)
}

// Rails lists every rail once, whether or not this user may read it.
func (b *Board) Rails() []Rail {
	var rails []Rail
	seen := map[string]bool{}
	for _, pattern := range []string{
		"sys/bus/i2c/drivers/ina3221x/*/iio?device*",
		"sys/bus/i2c/drivers/ina*/*/hwmon/hwmon*",
		"sys/bus/i2c/devices/*/hwmon/hwmon*",
		"sys/class/hwmon/hwmon*",
	} {
		for _, dir := range sysfs.Glob(b.root, pattern) {
			// Several links lead to each monitor, but its own name is unique.
			name := filepath.Base(dir)
			if resolved, err := filepath.EvalSymlinks(dir); err == nil {
				name = filepath.Base(resolved)
			}
			device := i2cDevice(dir)
			if seen[device+name] {
				continue
			}
			found := b.railsIn(dir, device)
			if len(found) > 0 {
				seen[name], seen[device+name] = true, true
			}
			rails = append(rails, found...)
		}
	}
	return rails
}

// i2cDevice finds the bus and address in a monitor's path.
func i2cDevice(dir string) string {
	resolved, _ := filepath.EvalSymlinks(dir)
	for _, path := range []string{dir, resolved} {
		parent := filepath.Dir(path)
		if filepath.Base(parent) == "hwmon" {
			parent = filepath.Dir(parent)
		}
		var bus, address int
		name := filepath.Base(parent)
		if _, err := fmt.Sscanf(name, "%d-%x", &bus, &address); err == nil && name == fmt.Sprintf("%d-%04x", bus, address) {
			return name
		}
	}
	return ""
}

func (b *Board) railsIn(dir, device string) []Rail {
	file := func(format string, args ...any) string {
		name := fmt.Sprintf(format, args...)
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return ""
		}
		return name
	}
	text := func(format string, args ...any) string {
		return sysfs.Text(filepath.Join(dir, fmt.Sprintf(format, args...)))
	}
	monitor := Rail{Chip: text("name"), Device: device, Dir: dir}
	var rails []Rail
	switch {
	case strings.HasPrefix(filepath.Base(dir), "iio"):
		for channel := range 3 {
			r := monitor
			r.Chip, r.Label = "ina3221", cmp.Or(text("rail_name_%d", channel), b.closedLabel(device, channel))
			r.Millivolts, r.Milliamps = file("in_voltage%d_input", channel), file("in_current%d_input", channel)
			if r.Power, r.PowerScale = file("in_power%d_input", channel), 1e3; r.Power != "" && r.Label != "" {
				rails = append(rails, r)
			}
		}
	case monitor.Chip == "ina3221" || monitor.Chip == "" && file("curr3_input") != "":
		// Its further channels are shunt voltages and sums, and one without a label is switched off.
		for channel := 1; channel <= 3; channel++ {
			r := monitor
			r.Chip, r.Label, r.Microohms = "ina3221", text("in%d_label", channel), file("shunt%d_resistor", channel)
			if r.Millivolts, r.Milliamps = file("in%d_input", channel), file("curr%d_input",
				channel); r.Millivolts != "" && r.Milliamps != "" && r.Label != "" {
				rails = append(rails, r)
			}
		}
	case file("power1_input") != "":
		// USB-C supplies show their contract as volts and amps, but have no power file.
		r := monitor
		r.Label, r.Power, r.PowerScale = text("label"), "power1_input", 1e6
		if strings.HasPrefix(r.Chip, "ina") {
			r.Millivolts, r.Milliamps = file("in1_input"), file("curr1_input")
			r.Microohms, r.ShuntMillivolts = file("shunt_resistor"), file("in0_input")
		}
		rails = append(rails, r)
	}
	return slices.DeleteFunc(rails, func(r Rail) bool { return r.Label == "NC" })
}

func (b *Board) closedLabel(device string, channel int) string {
	for _, row := range closedLabels {
		if row.module == b.Module() && row.device == device {
			return strings.Fields(row.labels)[channel]
		}
	}
	return ""
}
