package sensors

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"syscall"
	"time"

	"edgesoak/board"
	"edgesoak/internal/record/event"
	"edgesoak/internal/sys/sysfs"
	"edgesoak/trace"
)

func (s *Sampler) addBoardSensors() {
	sensors := s.options.Board.Sensors()
	tachometer := slices.ContainsFunc(sensors, func(sensor board.Sensor) bool { return sensor.Kind == board.FanSpeed })
	for _, sensor := range sensors {
		switch sensor.Kind {
		case board.CPUClock, board.Clock:
			s.addClock(sensor)
		case board.Ceiling:
			s.addCeiling(sensor)
		case board.Residency, board.PinnedResidency:
			s.addResidency(sensor)
		case board.Load:
			s.addLevel(sensor, everyTick, loadChannel(sensor.Name), 100, nil)
		case board.GatedLoad:
			s.addGatedLoad(sensor)
		case board.CoreLoads:
			s.addCoreLoads(sensor)
		case board.FanSpeed, board.FanDuty:
			s.addFan(sensor, tachometer)
		case board.GPUMemory:
			s.addGPUMemory(sensor)
		case board.InputVoltage:
			s.addLevel(sensor, seldom, trace.Channel{Name: sensor.Name + "_v", Unit: "V", Decimals: 3}, math.Inf(1), nil)
		case board.CoolingState:
			s.addCoolingState(sensor)
		case board.CoolingResidency:
			s.addCoolingResidency(sensor)
		case board.HeatCount, board.OverCurrentCount, board.OverCurrentNotice:
			s.addAlarmCount(sensor)
		case board.OverCurrentLog:
			s.addAlarmLog(sensor)
		case board.UnderVoltageAlarm:
			s.addUnderVoltageAlarm(sensor)
		case board.FirmwareFlags, board.FirmwareMailbox:
			s.addFirmwareFlags(sensor)
		case board.PowerModeStatus:
			s.addPowerMode(sensor)
		case board.Governor:
			s.addGovernor(sensor)
		}
	}
}

// addSensor reads a costly sensor seldom, whatever period its kind would have.
func (s *Sampler) addSensor(sensor board.Sensor, size int, period time.Duration) (*source, *file) {
	if sensor.Costly {
		period = seldom
	}
	src, f := s.addFile(sensor.Path, size, period)
	src.unavailable = cmp.Or(sensor.Unavailable, src.unavailable)
	return src, f
}

// addLevel adds a sensor whose file holds one number, from 0 to limit once
// scaled. Each good reading also goes to then, if there is one.
func (s *Sampler) addLevel(sensor board.Sensor, period time.Duration, channel trace.Channel, limit float64, then func(float64)) *source {
	src, f := s.addSensor(sensor, oneNumber, period)
	column := s.addColumn(src, channel)
	scale := max(sensor.Scale, 1)
	src.apply = func() error {
		text, _, _ := bytes.Cut(f.data, []byte("@"))
		n, err := sysfs.ParseInt(text)
		if err != nil {
			return err
		}
		value := float64(n) / scale
		if value < 0 || value > limit+1e-9 {
			return errOutOfRange
		}
		s.row[column] = value
		if then != nil {
			then(value)
		}
		return nil
	}
	return src
}

// coresOffline tells the answer of a cpufreq policy that has no core online.
func coresOffline(err error) bool { return errors.Is(err, syscall.EBUSY) }

const maxMHz = 20000

func clockChannel(name string) trace.Channel {
	return trace.Channel{Name: name + "_clock_mhz", Unit: "MHz", Role: trace.RoleClock, Subject: name}
}

func (s *Sampler) addClock(sensor board.Sensor) {
	channel := clockChannel(sensor.Name)
	if sensor.Kind != board.CPUClock {
		s.addLevel(sensor, everyTick, channel, maxMHz, nil)
		return
	}
	src := s.addLevel(sensor, everyTick, channel, maxMHz, func(mhz float64) { s.raise(frequencyColumn, mhz) })
	src.off = coresOffline
	if src.unavailable == "" {
		s.channels[frequencyColumn].Unavailable = ""
	}
}

func loadChannel(name string) trace.Channel {
	return trace.Channel{Name: name + "_load_pct", Unit: "%", Role: trace.RoleLoad, Subject: name, Averages: true, Decimals: 1}
}

// addCoreLoads reads "NPU load:  Core0: 86%, Core1:  0%, Core2: 61%,".
func (s *Sampler) addCoreLoads(sensor board.Sensor) {
	src, f := s.addSensor(sensor, 4*oneNumber, seldom)
	first := s.addColumn(src, loadChannel(sensor.Name+"0"))
	cores := max(1, bytes.Count([]byte(sysfs.Text(sensor.Path)), []byte("%")))
	for core := 1; core < cores; core++ {
		s.addColumn(src, loadChannel(sensor.Name+strconv.Itoa(core)))
	}
	src.apply = func() error {
		loads := s.row[first : first+cores]
		err := parseCoreLoads(f.data, loads)
		if !src.gap.open { // the gap is named for the first core that has no value
			src.name = s.channels[first+max(0, slices.IndexFunc(loads, math.IsNaN))].Name
		}
		return err
	}
}

func parseCoreLoads(text []byte, loads []float64) (err error) {
	for core := range loads {
		field, rest, found := bytes.Cut(text, []byte("%"))
		percent, parseErr := sysfs.ParseInt(field[bytes.LastIndexByte(field, ':')+1:])
		switch {
		case !found || parseErr != nil:
			return errFormat
		case percent < 0 || percent > 100: // seen after the NPU has hung
			err = errOutOfRange
		default:
			loads[core] = float64(percent)
		}
		text = rest
	}
	return err
}

var gpuMemoryChannel = trace.Channel{Name: "gpu_memory_bytes", Unit: "bytes", Role: trace.RoleGPUMemory}

func (s *Sampler) addGPUMemory(sensor board.Sensor) {
	src, f := s.addSensor(sensor, 4*onePage, seldom)
	column := s.addColumn(src, gpuMemoryChannel)
	src.apply = func() error {
		// The rows above the total overlap where clients share a buffer.
		kib, ok := sysfs.IntAfter(f.data, "\ntotal")
		if !ok {
			return errFormat
		}
		s.row[column] = float64(kib) * 1024
		return nil
	}
}

func (s *Sampler) addFan(sensor board.Sensor, tachometer bool) {
	channel, limit := trace.Channel{Name: sensor.Name + "_rpm", Unit: "rpm", Role: trace.RoleFan, Subject: sensor.Name}, 100000.0
	seen := "a fan turns at %.0f rpm"
	if sensor.Kind == board.FanDuty {
		channel.Name, channel.Unit, limit = sensor.Name+"_duty_pct", "%", 100
		seen = "the fan header is driven at %.0f %% and has no tachometer to tell whether a fan is fitted"
	}
	// A fanless product often drives an empty header, so a tachometer has the last word.
	watch := s.options.PassiveCooling && (sensor.Kind == board.FanSpeed || !tachometer)
	s.addLevel(sensor, seldom, channel, limit, func(value float64) {
		if watch && value > 0 {
			watch = false
			s.warn("fan_in_passive_plan", "the plan declares passive cooling, but "+fmt.Sprintf(seen, value))
		}
	})
}

// addGovernor watches what stands for the power mode on most boards. A service may change it some time after the boot.
func (s *Sampler) addGovernor(sensor board.Sensor) {
	src, f := s.addSensor(sensor, oneNumber, seldom)
	current := sysfs.Text(sensor.Path)
	src.off = coresOffline
	src.apply = func() error {
		name := bytes.TrimSpace(f.data)
		if len(name) == 0 || string(name) == current {
			return nil
		}
		if current != "" {
			s.warn("power_mode_changed", fmt.Sprintf("the governor of %s changed from %s to %s during the run", sensor.Name, current, name))
		}
		current = string(name)
		return nil
	}
}

// powerMode looks the mode's name up only when its status file has changed.
type powerMode struct {
	*file
	board        *board.Board
	status, name string
}

func (m *powerMode) fetch() error {
	if err := m.file.fetch(); err != nil || string(m.data) == m.status {
		return err
	}
	// The file is empty for a moment while it is rewritten.
	if name := m.board.PowerMode(); name != trace.Unknown {
		m.status, m.name = string(m.data), name
	}
	return nil
}

func (s *Sampler) addPowerMode(sensor board.Sensor) {
	src, f := s.addSensor(sensor, oneNumber, everyTick)
	current := s.options.Board.PowerMode()
	mode := &powerMode{file: f, board: s.options.Board, name: current}
	src.input = mode
	src.apply = func() error {
		if mode.name == current {
			return nil
		}
		message := fmt.Sprintf("the power mode changed from %s to %s during the run", current, mode.name)
		s.options.OnEvent(event.With(trace.Event{ElapsedMS: s.nowMS, Message: message},
			event.PowerMode{From: current, To: mode.name}))
		s.warn("power_mode_changed", message)
		s.throttle.modeChanges++
		current = mode.name
		return nil
	}
}
