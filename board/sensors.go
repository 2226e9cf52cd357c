package board

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/internal/sys/sysfs"
)

// Sensor is a file, other than a zone or a rail, that tells how the board is doing.
type Sensor struct {
	Kind Kind
	Name string // what it is about: "cpu0", "gpu", "npu", "memory", "fan", "oc1"
	// Path may be missing or closed to this user, where such a board should have it.
	Path string
	// Scale is what the file holds for one of its kind's unit.
	Scale float64
	// Costly marks a file whose reading asks firmware, crosses a bus or takes a lock.
	Costly bool
	// Unavailable says why the file, even if it is there, does not tell the truth on this board.
	Unavailable string
	// Pinned is set on a [Ceiling] whose floor has been raised to it, as jetson_clocks does.
	Pinned bool
	// FloorMoves is set on a [Ceiling] whose floor the kernel raises by itself.
	// What such a floor reads is then not what anyone has set.
	FloorMoves bool
}

// Kind says what a sensor's file holds.
type Kind int

// The kinds of sensor, with the unit of those that have a scale.
const (
	CPUClock          Kind = iota + 1 // MHz
	Clock                             // MHz, of any other unit
	Ceiling                           // MHz, the limit in force
	Residency                         // cpufreq's time_in_state
	PinnedResidency                   // the same, of a clock that stays at its ceiling unless it is throttled
	Load                              // percent, perhaps followed by "@" and a clock
	CoreLoads                         // a percentage for each NPU core
	FanSpeed                          // rpm
	FanDuty                           // percent
	GPUMemory                         // nvmap's table of clients
	InputVoltage                      // V
	CoolingState                      // above 0 while heat caps a clock
	CoolingResidency                  // the time spent in each such state
	HeatCount                         // times that heat has cut the clock
	OverCurrentCount                  // alarms that cut the clock
	OverCurrentNotice                 // alarms that are set not to
	OverCurrentLog                    // the kernel's log, where alarms have no counter
	UnderVoltageAlarm                 // 0 or 1
	FirmwareFlags                     // the Raspberry Pi's get_throttled
	PowerModeStatus                   // changes when [Board.PowerMode] does
	GatedLoad                         // percent; reading it keeps the unit powered for a while
	FirmwareMailbox                   // the Raspberry Pi's /dev/vcio, to ask for get_throttled
	Governor                          // the name of a cluster's governor
)

const (
	perKHz = 1e3
	perHz  = 1e6
	perPWM = 2.55
)

// devfreqUnits name the devfreq devices that matter. The first match decides.
var devfreqUnits = []struct {
	pattern, name string
	load          []Sensor // candidates, with paths inside the device's folder
}{
	{"gpu-gpc-*", "gpu", nil},
	{"gpu-nvd-*", "gpu_nvd", nil},
	{"*.gpu*", "gpu", gpuLoads},
	{"*.gv11b", "gpu", gpuLoads},
	{"*.ga10b", "gpu", gpuLoads},
	{"*.npu", "npu", nil},
	{"dmc", "memory", []Sensor{rockchipLoad}},
	{"bwmgr", "memory", nil},
}

var (
	// Rockchip's file may take the counters that the clock's governor goes by, so it is read seldom.
	rockchipLoad = Sensor{Kind: Load, Path: "load", Scale: 1, Costly: true}
	// Jetson counts tenths of a percent.
	gpuLoads = []Sensor{{Kind: GatedLoad, Path: "device/load", Scale: 10}, rockchipLoad}
)

// monitorFiles are the sensors of hwmon devices, by the device's name.
var monitorFiles = []struct {
	monitor string
	Sensor
}{
	{"pwmfan", Sensor{Kind: FanDuty, Name: "fan", Path: "pwm1", Scale: perPWM}},
	{"pwm_tach", Sensor{Kind: FanSpeed, Name: "fan", Path: "rpm", Scale: 1}},
	{"*", Sensor{Kind: FanSpeed, Name: "fan", Path: "fan[0-9]_input", Scale: 1, Costly: true}},
	{"rpi_volt", Sensor{Kind: UnderVoltageAlarm, Name: "supply", Path: "in0_lcrit_alarm"}},
}

// Sensors lists what the board has to tell besides its zones and rails.
func (b *Board) Sensors() []Sensor {
	var sensors []Sensor
	// The mode comes before the ceilings, since it decides what they mean.
	if status, found := b.firstPlace([]string{"var/lib/nvpmodel/status"}); found {
		sensors = append(sensors, Sensor{Kind: PowerModeStatus, Name: "nvpmodel", Path: status})
	}
	sensors = slices.Concat(sensors, b.clocks(), b.coolers(), b.inputVoltage())
	for _, monitor := range b.monitors() {
		for _, row := range monitorFiles {
			if !matchesAny(monitor.name, row.monitor) {
				continue
			}
			for _, path := range sysfs.Glob(monitor.dir, row.Path) {
				row.Path = path
				sensors = append(sensors, row.Sensor)
			}
		}
		if monitor.name == "soctherm_oc" {
			sensors = append(sensors, overCurrentCounts(monitor.dir)...)
		}
	}
	for _, f := range b.module.family.files {
		listed := slices.ContainsFunc(sensors, func(s Sensor) bool { return s.Kind == f.Kind && s.Name == f.Name })
		path, found := b.firstPlace(f.places)
		if !listed && (found || !f.optional) {
			f.Path = path
			sensors = append(sensors, b.adapt(f.Sensor))
		}
	}
	if slices.Contains(b.compatible, "nvidia,tegra210") {
		sensors = append(sensors, Sensor{Kind: OverCurrentLog, Name: "oc", Path: b.path("dev/kmsg")})
	}
	return sensors
}

// adapt corrects a family's sensor for this module and kernel.
func (b *Board) adapt(sensor Sensor) Sensor {
	switch {
	case sensor.Kind == GPUMemory && b.Module() == "thor":
		// The table is there and reads 0, however much CUDA has taken.
		sensor.Unavailable = "on Thor, CUDA takes its memory without nvmap, and only nvidia-smi may count it; " +
			"memory_available_bytes falls by it all the same"
	case sensor.Kind == FirmwareFlags:
		// The file is a copy that only the rpi_volt driver refreshes.
		_, err := os.Stat(sensor.Path)
		refreshed := err == nil && slices.ContainsFunc(b.monitors(), func(m monitor) bool { return m.name == "rpi_volt" })
		if mailbox, found := b.firstPlace([]string{"dev/vcio_gencmd", "dev/vcio"}); found && !refreshed {
			sensor.Kind, sensor.Path = FirmwareMailbox, mailbox
		}
	}
	return sensor
}

// firstPlace returns the first place that is not known to be missing, or else the first.
func (b *Board) firstPlace(places []string) (path string, found bool) {
	for _, place := range places {
		if _, err := os.Stat(b.path(place)); !errors.Is(err, fs.ErrNotExist) {
			return b.path(place), true
		}
	}
	return b.path(places[0]), false
}

func (b *Board) policies() []string {
	if dirs := sysfs.Glob(b.root, "sys/devices/system/cpu/cpufreq/policy*"); len(dirs) > 0 {
		return dirs
	}
	return sysfs.Glob(b.root, "sys/devices/system/cpu/cpu[0-9]*/cpufreq")
}

func (b *Board) clocks() []Sensor {
	var sensors []Sensor
	add := func(kind Kind, name, dir, file string, scale float64) bool {
		paths := sysfs.Glob(dir, file)
		if len(paths) > 0 {
			sensors = append(sensors, Sensor{Kind: kind, Name: name, Path: paths[0], Scale: scale})
		}
		return len(paths) > 0
	}
	for _, dir := range b.policies() {
		name := strings.Replace(filepath.Base(strings.TrimSuffix(dir, "/cpufreq")), "policy", "cpu", 1)
		// Not cpuinfo_cur_freq: on Jetson it spins on the core that it measures.
		add(CPUClock, name, dir, "scaling_cur_freq", perKHz)
		floorMoves := b.Module() == "rk3588" && name == "cpu0"
		// Rockchip's kernel raises the little cores' floor whenever a big core is busy, right up to
		// their ceiling. That shows pinning only if the big cores are pinned too.
		pinned := floorAtCeiling(dir+"/scaling_") && (!floorMoves || b.everyCPUAtCeiling())
		if add(Ceiling, name, dir, "scaling_max_freq", perKHz) {
			sensors[len(sensors)-1].Pinned, sensors[len(sensors)-1].FloorMoves = pinned, floorMoves
		}
		residency := Residency
		if pinned || sysfs.Text(filepath.Join(dir, "scaling_governor")) == "performance" {
			residency = PinnedResidency
		}
		add(residency, name, dir, "stats/time_in_state", perKHz)
		add(Governor, name, dir, "scaling_governor", 0)
	}
	for _, dir := range sysfs.Glob(b.root, "sys/class/devfreq/*") {
		for _, unit := range devfreqUnits {
			if !matchesAny(filepath.Base(dir), unit.pattern) {
				continue
			}
			add(Clock, unit.name, dir, "cur_freq", perHz)
			if add(Ceiling, unit.name, dir, "max_freq", perHz) {
				sensors[len(sensors)-1].Pinned = floorAtCeiling(dir + "/")
			}
			for _, load := range unit.load {
				if add(load.Kind, unit.name, dir, load.Path, load.Scale) {
					sensors[len(sensors)-1].Costly = load.Costly
					break
				}
			}
			break
		}
	}
	return sensors
}

// floorAtCeiling takes what the paths of a clock's min_freq and max_freq begin with.
func floorAtCeiling(prefix string) bool {
	floor := sysfs.Text(prefix + "min_freq")
	return floor != "" && floor == sysfs.Text(prefix+"max_freq")
}

// everyCPUAtCeiling passes over a cluster that is offline, whose files cannot be read.
func (b *Board) everyCPUAtCeiling() bool {
	return !slices.ContainsFunc(b.policies(), func(dir string) bool {
		return sysfs.Text(dir+"/scaling_min_freq") != sysfs.Text(dir+"/scaling_max_freq")
	})
}

func (b *Board) coolers() []Sensor {
	var sensors []Sensor
	for _, dir := range sysfs.Glob(b.root, "sys/class/thermal/cooling_device*") {
		name := sysfs.Text(filepath.Join(dir, "type"))
		if !matchesAny(name, throttlingCoolers...) {
			continue
		}
		sensors = append(sensors, Sensor{Kind: CoolingState, Name: name, Path: filepath.Join(dir, "cur_state")})
		for _, path := range sysfs.Glob(dir, "stats/time_in_state_ms") {
			sensors = append(sensors, Sensor{Kind: CoolingResidency, Name: name, Path: path})
		}
	}
	return sensors
}

func overCurrentCounts(dir string) []Sensor {
	var sensors []Sensor
	for _, path := range sysfs.Glob(dir, "oc[0-9]_*_cnt") {
		name, _, _ := strings.Cut(filepath.Base(path), "_")
		kind := OverCurrentCount
		if sysfs.Text(filepath.Join(dir, name+"_throt_en")) == "0" {
			kind = OverCurrentNotice
		}
		sensors = append(sensors, Sensor{Kind: kind, Name: name, Path: path})
	}
	return sensors
}

// inputVoltage finds the module's supply, whose sag explains over-current
// alarms even in a run that takes its watts from another meter.
func (b *Board) inputVoltage() []Sensor {
	for _, row := range []struct{ label, name, millivolts string }{
		{"sys/bus/i2c/drivers/ina3221/*/hwmon/hwmon*/in1_label", "VDD_IN", "in1_input"},
		{"sys/bus/i2c/drivers/ina3221x/*/iio:device*/rail_name_0", "POM_5V_IN", "in_voltage0_input"},
		{"sys/bus/i2c/drivers/ina3221x/*/iio:device*/rail_name_0", "VDD_IN", "in_voltage0_input"},
	} {
		for _, path := range sysfs.Glob(b.root, row.label) {
			if sysfs.Text(path) == row.name {
				return []Sensor{{Kind: InputVoltage, Name: "input", Path: filepath.Join(filepath.Dir(path), row.millivolts), Scale: 1000, Costly: true}}
			}
		}
	}
	return nil
}

type monitor struct{ name, dir string }

func (b *Board) monitors() []monitor {
	var monitors []monitor
	for _, dir := range sysfs.Glob(b.root, "sys/class/hwmon/hwmon*") {
		monitors = append(monitors, monitor{sysfs.Text(filepath.Join(dir, "name")), dir})
	}
	return monitors
}
