package sensors

import (
	"bytes"
	"math"
	"path/filepath"
	"slices"

	"edgesoak/board"
	"edgesoak/internal/sys/sysfs"
	"edgesoak/trace"
)

// addCeiling takes a fall for a cap. A ceiling that is low from the start, or
// since a change of power mode, is the mode's.
func (s *Sampler) addCeiling(sensor board.Sensor) {
	channel := trace.Channel{Name: sensor.Name + "_ceiling_mhz", Unit: "MHz", Subject: sensor.Name}
	if sensor.Name == "memory" { // its driver moves the limits as it likes
		s.addLevel(sensor, seldom, channel, maxMHz, nil)
		return
	}
	var sig *signal
	highest, modeChanges := 0.0, 0
	src := s.addLevel(sensor, everyTick, channel, maxMHz, func(mhz float64) {
		if mhz > highest || modeChanges != s.throttle.modeChanges {
			highest, modeChanges = mhz, s.throttle.modeChanges
		}
		s.reportIf(sig, mhz < highest)
	})
	src.off = coresOffline
	sig = s.addSignal(capped, src)
}

// residency follows a table with a line of "state time" for each state.
type residency struct {
	states, times, spent []int64
}

// update returns the time that has passed since the table before, which
// spent then holds by state. It is 0 for the first table and after a reset.
func (r *residency) update(text []byte) (total int64, err error) {
	row, sound := 0, true
	for line := range bytes.Lines(text) {
		state, rest, ok := sysfs.CutInt(bytes.TrimPrefix(line, []byte("state")))
		time, err := sysfs.ParseInt(rest)
		if !ok || err != nil {
			return 0, errFormat
		}
		if row == len(r.states) {
			r.states, r.times, r.spent = append(r.states, state), append(r.times, time), append(r.spent, 0)
			sound = false
		}
		sound = sound && r.states[row] == state && time >= r.times[row]
		r.states[row], r.times[row], r.spent[row] = state, time, time-r.times[row]
		total += r.spent[row]
		row++
	}
	if !sound || row != len(r.states) {
		return 0, nil
	}
	return total, nil
}

// addResidency gives the mean clock, which shows what happened between two
// samples. Time below the ceiling is throttling only for a clock that is
// pinned there; any other may just have been idle.
func (s *Sampler) addResidency(sensor board.Sensor) {
	period := seldom
	if sensor.Kind == board.PinnedResidency {
		period = everyTick
	}
	src, f := s.addSensor(sensor, onePage, period)
	src.off = coresOffline
	column := s.addColumn(src, trace.Channel{Name: sensor.Name + "_mean_mhz", Unit: "MHz", Subject: sensor.Name, Averages: true})
	var sig *signal
	var ceiling int64
	if sensor.Kind == board.PinnedResidency {
		sig = s.addSignal(capped, src)
		ceiling, _ = sysfs.Int(filepath.Join(sensor.Path, "../../scaling_max_freq"))
	}
	var table residency
	src.apply = func() error {
		total, err := table.update(f.data)
		if total <= 0 {
			return err
		}
		var pinned, below int64
		var cycles float64
		for _, khz := range table.states {
			if khz <= ceiling {
				pinned = max(pinned, khz)
			}
		}
		for i, khz := range table.states {
			cycles += float64(khz) * float64(table.spent[i])
			if khz < pinned {
				below += table.spent[i]
			}
		}
		s.row[column] = cycles / float64(total) / sensor.Scale
		if sig != nil && s.throttle.modeChanges == 0 {
			s.report(sig, float64(below)/float64(total))
		}
		return nil
	}
}

func (s *Sampler) addCoolingState(sensor board.Sensor) {
	var sig *signal
	channel := trace.Channel{Name: "cooling_" + sensor.Name + "_state", Unit: "state", Subject: sensor.Name}
	src := s.addLevel(sensor, everyTick, channel, math.Inf(1), func(state float64) { s.reportIf(sig, state > 0) })
	sig = s.addSignal(heat, src)
}

// addCoolingResidency times a cooling device exactly, where the kernel keeps count.
func (s *Sampler) addCoolingResidency(sensor board.Sensor) {
	src, f := s.addSensor(sensor, onePage, everyTick)
	exact := &signal{source: src, share: math.NaN()}
	statePath := filepath.Join(src.origin, "../../cur_state")
	signals := s.throttle.causes[heat].signals
	if i := slices.IndexFunc(signals, func(sig *signal) bool { return sig.source.origin == statePath }); i >= 0 {
		signals[i].exact = exact
	}
	var table residency
	src.apply = func() error {
		total, err := table.update(f.data)
		if total > 0 {
			s.report(exact, 1-float64(table.spent[0])/float64(total))
		}
		return err
	}
}
