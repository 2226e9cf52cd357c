package knobs

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"edgesoak/board"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sys/sysfs"
)

// userspace is the governor that holds a clock at a speed written to a file.
const userspace = "userspace"

// freeGovernors follow the load. The first that a clock offers replaces userspace.
var freeGovernors = []string{"schedutil", "ondemand", "rknpu_ondemand", "dmc_ondemand", "nvhost_podgov", "simple_ondemand"}

// clock is a cpufreq policy or a devfreq device, in its files' own unit.
type clock struct {
	name   string // "cpu4", "gpu"
	unit   string // "cpu" for every cluster
	perMHz float64

	floorFile, ceilingFile, governorFile, speedFile string

	limits
	// steps ascend. Without a list, any speed from lowest to highest will do.
	steps           []int64
	lowest, highest int64
	// topUnknown is set where highest is merely the ceiling in force.
	topUnknown bool
	// pinned and floorMoves are as in [board.Sensor]. A floor that moves is taken to be set at its lowest.
	pinned, floorMoves bool
	governors          []string
}

// limits are what can be set on a clock.
type limits struct {
	floor, ceiling int64
	governor       string
}

// clocks leaves out a cluster with no core online, whose files cannot be read.
func (d *device) clocks() []clock {
	var clocks []clock
	for _, sensor := range d.board.Sensors() {
		if sensor.Kind != board.Ceiling {
			continue
		}
		dir, _ := filepath.Rel(d.root, filepath.Dir(sensor.Path)) // it was found under the root
		c := clock{name: sensor.Name, unit: sensor.Name, perMHz: sensor.Scale, speedFile: dir + "/userspace/set_freq"}
		prefix := dir + "/"
		if strings.HasPrefix(c.name, "cpu") {
			prefix += "scaling_"
			c.unit, c.speedFile = "cpu", prefix+"setspeed"
		}
		c.floorFile, c.ceilingFile, c.governorFile = prefix+"min_freq", prefix+"max_freq", prefix+"governor"
		c.limits = limits{d.number(c.floorFile), d.number(c.ceilingFile), d.text(c.governorFile)}
		c.governors = strings.Fields(d.text(prefix + "available_governors"))
		for word := range strings.FieldsSeq(d.text(prefix + "available_frequencies")) {
			if step, err := sysfs.ParseInt([]byte(word)); err == nil && step > 0 {
				c.steps = append(c.steps, step)
			}
		}
		c.lowest, c.highest = cmp.Or(d.number(dir+"/cpuinfo_min_freq"), c.floor), cmp.Or(d.number(dir+"/cpuinfo_max_freq"), c.ceiling)
		if slices.Sort(c.steps); len(c.steps) > 0 {
			c.lowest, c.highest = c.steps[0], c.steps[len(c.steps)-1]
		}
		c.topUnknown = len(c.steps) == 0 && d.number(dir+"/cpuinfo_max_freq") == 0
		if c.pinned, c.floorMoves = sensor.Pinned, sensor.FloorMoves; c.floorMoves && !c.pinned {
			c.floor = c.lowest
		}
		if c.ceiling > 0 {
			clocks = append(clocks, c)
		}
	}
	return clocks
}

func (c clock) mhz(speed int64) string {
	return strconv.FormatFloat(float64(speed)/c.perMHz, 'f', -1, 64)
}

// atMost returns the clock's highest speed that is no more than mhz, or 0.
// A step of 1190.4 MHz may be written as 1190.
func (c clock) atMost(mhz float64) (speed int64, exact bool) {
	if len(c.steps) == 0 {
		if speed = min(int64(math.Round(mhz*c.perMHz)), c.highest); speed < c.lowest {
			return 0, false
		}
	}
	for _, step := range c.steps {
		if float64(step)/c.perMHz < mhz+1 {
			speed = step
		}
	}
	return speed, speed > 0 && math.Abs(float64(speed)/c.perMHz-mhz) < 1
}

// choose returns the limits that each clock is to get. A clock that was
// pinned stays so at its new ceiling, unless the settings say otherwise.
func (d *device) choose(clocks []clock, want manifest.BoardSettings, mode powerMode, wasPinned map[string]bool) ([]limits, error) {
	targets := make([]limits, len(clocks))
	for i, c := range clocks {
		targets[i] = c.limits
	}
	err := errors.Join(
		chooseGovernor(clocks, targets, want.CPUGovernor),
		d.chooseCeilings(clocks, targets, mode, "cpu", want.CPUMaxMHz),
		d.chooseCeilings(clocks, targets, mode, "gpu", want.GPUMaxMHz),
		d.chooseCeilings(clocks, targets, mode, "npu", want.NPUMaxMHz),
	)
	if want.PinClocks != nil && len(clocks) == 0 {
		err = errors.Join(err, errors.New("[board] has pin_clocks, but this board shows no clock that can be set"))
	}
	for i, c := range clocks {
		target := &targets[i]
		switch {
		case want.PinClocks == nil:
			if wasPinned[c.name] {
				target.floor = target.ceiling
			}
		case !*want.PinClocks:
			err = errors.Join(err, c.free(target))
		case c.unit == "memory" && slices.Contains(c.governors, "performance"):
			// Its floor reads as whatever other drivers ask for just now, so it could not be put back.
			target.governor = "performance"
		default:
			target.floor = target.ceiling
		}
		target.floor = min(target.floor, target.ceiling)
	}
	return targets, err
}

// free undoes both ways of pinning a clock.
func (c clock) free(target *limits) error {
	if c.pinned {
		target.floor = c.lowest
	}
	if target.governor != userspace {
		return nil
	}
	for _, governor := range freeGovernors {
		if slices.Contains(c.governors, governor) {
			target.governor = governor
			return nil
		}
	}
	return fmt.Errorf("[board] has pin_clocks = false, but %s is held by the userspace governor and offers none of %s",
		c.name, strings.Join(freeGovernors, ", "))
}

func chooseGovernor(clocks []clock, targets []limits, governor string) error {
	if governor == "" {
		return nil
	}
	found := false
	for i, c := range clocks {
		if c.unit != "cpu" || c.governor == "" {
			continue
		}
		// userspace would hold whatever speed the clock happens to have.
		choices := slices.DeleteFunc(slices.Clone(c.governors), func(name string) bool { return name == userspace })
		if governor == userspace || len(choices) > 0 && !slices.Contains(choices, governor) {
			return fmt.Errorf("[board] asks for cpu_governor = %q, but the choices here are %s",
				governor, cmp.Or(strings.Join(choices, ", "), "the others"))
		}
		targets[i].governor, found = governor, true
	}
	if !found {
		return errors.New("[board] has cpu_governor, but this board shows no CPU governor")
	}
	return nil
}

// chooseCeilings needs mhz to be a step of one of the unit's clocks. Clusters
// differ in their steps, so each of the others gets its next lower one.
func (d *device) chooseCeilings(clocks []clock, targets []limits, mode powerMode, unit string, mhz float64) error {
	if mhz == 0 {
		return nil
	}
	var ofUnit []clock
	anyExact, allFit, inMode := false, true, ""
	for i, c := range clocks {
		if c.unit != unit {
			continue
		}
		// A mode's ceilings protect the supply, so they are never raised.
		if limit, stated := d.ceilingOf(mode, c); stated && limit < c.highest {
			c.steps = slices.DeleteFunc(slices.Clone(c.steps), func(step int64) bool { return step > max(limit, c.lowest) })
			c.highest, inMode = limit, " in power mode "+mode.Name
		}
		speed, exact := c.atMost(mhz)
		targets[i].ceiling, anyExact, allFit = speed, anyExact || exact, allFit && speed > 0
		ofUnit = append(ofUnit, c)
	}
	switch {
	case len(ofUnit) == 0:
		return fmt.Errorf("[board] has %s_max_mhz, but this board shows no %s clock that can be set", unit, strings.ToUpper(unit))
	case !anyExact || !allFit:
		return fmt.Errorf("[board] asks for %s_max_mhz = %g, but the choices%s are %s", unit, mhz, cmp.Or(inMode, " here"), speedChoices(ofUnit))
	}
	return nil
}

func speedChoices(clocks []clock) string {
	var steps []int64
	var lowest, highest int64
	for _, c := range clocks {
		steps, lowest, highest = append(steps, c.steps...), max(lowest, c.lowest), max(highest, c.highest)
	}
	if len(steps) == 0 {
		return "from " + clocks[0].mhz(lowest) + " to " + clocks[0].mhz(highest)
	}
	slices.Sort(steps)
	var choices []string
	for _, step := range slices.Compact(steps) {
		if step >= lowest {
			choices = append(choices, clocks[0].mhz(step))
		}
	}
	return strings.Join(choices, ", ")
}

// writesFor lists the files that differ from target.
func (c clock) writesFor(target limits) []value {
	var writes []value
	if target.ceiling != c.ceiling {
		writes = append(writes, numberValue(c.ceilingFile, target.ceiling))
	}
	if target.floor != c.floor {
		writes = append(writes, numberValue(c.floorFile, target.floor))
	}
	if target.governor != c.governor {
		writes = append(writes, value{c.governorFile, target.governor + "\n"})
	}
	return writes
}
