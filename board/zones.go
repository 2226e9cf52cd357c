package board

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/internal/sys/sysfs"
)

// Zone is a temperature that the board measures.
type Zone struct {
	Name string // the kernel's type; its number varies from boot to boot
	Path string // holds thousandths of a degree Celsius
	// SoC is false for a sensor elsewhere on the board. Those are often slow to read.
	SoC bool
	// Gated marks the zone of a block that gives no reading while it is powered off.
	Gated bool
	// ThrottleC and CriticalC are where clocks are cut and where the board
	// shuts down. Each is 0 where the board does not say.
	ThrottleC, CriticalC float64
	// TargetC is the temperature at which throttling holds the zone. It is
	// above ThrottleC under a governor that begins to cut clocks early.
	TargetC float64
}

var (
	// A constant and an estimate.
	unrealZones  = []string{"pmic-die", "thermal-fan-est"}
	offChipZones = []string{
		"tboard*", "tdiode*", "*wifi*", "*wlan*", "mt79*", "ath1*", "*bat*", "*charger*", "tcpm*", "*pmic*",
		"*nvme*", "pch_*", "int34*", "sen[0-9]*", "*skin*", "*ambient*", "*board*", "acpitz",
	}
	// Fans and alerts are cooling devices too, but take no speed away.
	throttlingCoolers = []string{
		"cpufreq-*", "devfreq-*", "thermal-cpufreq-*", "thermal-devfreq-*", "*-balanced", "processor", "intel_powerclamp", "idle-*",
	}
	// cpuMonitors stand in for zones on machines that have none for the processor.
	cpuMonitors = []string{"coretemp", "k10temp"}
)

// Zones lists every real zone, those that cannot be read just now included.
func (b *Board) Zones() []Zone {
	var zones []Zone
	for _, dir := range sysfs.Glob(b.root, "sys/class/thermal/thermal_zone*") {
		name := sysfs.Text(filepath.Join(dir, "type"))
		if name == "" {
			name = filepath.Base(dir)
		}
		if matchesAny(name, unrealZones...) {
			continue
		}
		zone := Zone{
			Name:  name,
			Path:  filepath.Join(dir, "temp"),
			SoC:   !matchesAny(name, offChipZones...),
			Gated: matchesAny(name, b.module.family.gatedZones...),
		}
		zone.ThrottleC, zone.TargetC, zone.CriticalC = b.module.family.trips(dir)
		zones = append(zones, zone)
	}
	if slices.ContainsFunc(zones, func(z Zone) bool { return z.SoC }) {
		return zones
	}
	for _, monitor := range b.monitors() {
		if matchesAny(monitor.name, cpuMonitors...) {
			zones = append(zones, Zone{Name: monitor.name, Path: filepath.Join(monitor.dir, "temp1_input"), SoC: true})
		}
	}
	return zones
}

// trips takes the lowest trip that is bound to a throttling device for the
// target. Where the bindings are not shown, it is the highest passive one.
// Most governors throttle from there. The power allocator does so from the
// lowest passive trip, to which nothing is bound.
func (f *family) trips(zoneDir string) (throttleC, targetC, criticalC float64) {
	bound := map[string]bool{}
	for _, path := range sysfs.Glob(zoneDir, "cdev*_trip_point") {
		if matchesAny(sysfs.Text(strings.TrimSuffix(path, "_trip_point")+"/type"), throttlingCoolers...) {
			bound["trip_point_"+sysfs.Text(path)+"_temp"] = true
		}
	}
	passiveC, switchOnC := f.firmwareThrottleC, 0.0
	for _, path := range sysfs.Glob(zoneDir, "trip_point_*_temp") {
		milli, err := sysfs.Int(path)
		celsius := float64(milli) / 1000
		if err != nil || celsius <= 0 || celsius > 200 { // an unused trip holds an extreme value
			continue
		}
		switch kind := sysfs.Text(strings.TrimSuffix(path, "temp") + "type"); {
		case kind == "critical":
			criticalC = lowest(criticalC, celsius)
		case bound[filepath.Base(path)]:
			targetC = lowest(targetC, celsius)
		case kind == "passive" && celsius != f.alertTripC:
			passiveC, switchOnC = max(passiveC, celsius), lowest(switchOnC, celsius)
		}
	}
	targetC = cmp.Or(targetC, passiveC)
	if cmp.Or(sysfs.Text(filepath.Join(zoneDir, "policy")), f.usualGovernor) == "power_allocator" {
		return lowest(switchOnC, targetC), targetC, criticalC
	}
	return targetC, targetC, criticalC
}

// lowest is min, with 0 for "none yet".
func lowest(soFar, next float64) float64 {
	if soFar == 0 {
		return next
	}
	return min(soFar, next)
}
