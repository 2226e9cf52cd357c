package sensors

import (
	"bytes"
	"fmt"
	"strconv"

	"edgesoak/board"
	"edgesoak/internal/sys/vcio"
	"edgesoak/trace"
)

// The Raspberry Pi's flags. Each has a sticky twin, 16 bits up, that stays set afterwards.
const (
	flagUnderVoltage = 1 << iota
	flagCapped
	flagThrottled
	flagSoftLimit
)

// flagWindowMS is how often the kernel copies the flags to sysfs, and clears the sticky ones.
const flagWindowMS = 2000

// mailbox asks the firmware itself for its flags.
type mailbox struct {
	firmware *vcio.Firmware
	answer   []byte
}

func (m *mailbox) fetch() (err error) {
	m.answer, err = m.firmware.Ask("get_throttled")
	return err
}

func (m *mailbox) close() {
	if m.firmware != nil {
		m.firmware.Close()
	}
}

// addFlagSource returns the source of the flags, and where it leaves their text.
func (s *Sampler) addFlagSource(sensor board.Sensor) (*source, *[]byte) {
	if sensor.Kind == board.FirmwareFlags {
		src, f := s.addSensor(sensor, oneNumber, seldom)
		return src, &f.data
	}
	firmware, err := vcio.Open(s.options.Board.Root())
	m := &mailbox{firmware: firmware}
	src := s.addSource(m, s.onBoard(sensor.Path), seldom)
	if err != nil {
		src.unavailable = fmt.Sprintf("%s: %v; run with sudo, or join the group that owns it", src.origin, bareError(err))
	}
	return src, &m.answer
}

// addFirmwareFlags is the only way to see a Raspberry Pi throttle: its cpufreq
// files go on showing the full clock.
func (s *Sampler) addFirmwareFlags(sensor board.Sensor) {
	src, text := s.addFlagSource(sensor)
	s.throttle.blind = src.unavailable
	column := s.addColumn(src, trace.Channel{Name: sensor.Name + "_flags", Unit: "flags"})
	hot, low := s.addSignal(heat, src), s.addSignal(underVoltage, src)
	old, firstMS := ^uint64(0), -1.0 // old are the sticky flags that are no news
	warned := false
	src.apply = func() error {
		hex := bytes.TrimPrefix(bytes.TrimPrefix(bytes.TrimSpace(*text), []byte("throttled=")), []byte("0x"))
		flags, err := strconv.ParseUint(string(hex), 16, 32)
		if err != nil {
			return errFormat
		}
		s.row[column] = float64(flags)
		if firstMS < 0 {
			firstMS = s.nowMS
		}
		sticky := flags >> 16
		active := flags
		switch {
		case sensor.Kind == board.FirmwareMailbox: // here a sticky flag may hold since boot
			active, old = flags|sticky&^old, flags|sticky
			if sticky != 0 && !warned {
				warned = true
				s.warn("throttle_bursts_unseen", "a short burst of throttling may go unseen, since the firmware's flag for it was already set")
			}
		case s.nowMS-firstMS <= flagWindowMS+trace.Millis(seldom)/2: // this window began before the run
			active, old = flags|sticky&^old, old&sticky
		default:
			active |= sticky
		}
		s.reportIf(low, active&flagUnderVoltage != 0)
		// A low supply sets "capped" and "throttled" too.
		s.reportIf(hot, active&flagSoftLimit != 0 || active&(flagCapped|flagThrottled) != 0 && active&flagUnderVoltage == 0)
		return nil
	}
}
