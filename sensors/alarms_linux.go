package sensors

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"

	"golang.org/x/sys/unix"

	"edgesoak/board"
	"edgesoak/trace"
)

// counter turns a count since boot into one that starts at 0 and never falls.
type counter struct {
	last, total float64
	started     bool
}

// advance returns how much the count has risen.
func (c *counter) advance(count float64) (rise float64) {
	if c.started {
		rise = max(count-c.last, 0)
	}
	c.last, c.total, c.started = count, c.total+rise, true
	return rise
}

func alarmChannel(name string) trace.Channel {
	return trace.Channel{Name: name + "_alarms_count", Unit: "count", Subject: name}
}

// addAlarmCount takes a whole tick for throttled if an alarm fell in it, since
// the hardware does not say for how long it cut the clock.
func (s *Sampler) addAlarmCount(sensor board.Sensor) {
	src, f := s.addSensor(sensor, oneNumber, everyTick)
	column := s.addColumn(src, alarmChannel(sensor.Name))
	var sig *signal
	switch sensor.Kind {
	case board.HeatCount:
		sig = s.addSignal(heat, src)
	case board.OverCurrentCount:
		sig = s.addSignal(overCurrent, src)
	}
	var alarms counter
	src.apply = func() error {
		count, err := f.number()
		if err != nil {
			return err
		}
		if rise := alarms.advance(count); sig != nil {
			s.reportIf(sig, rise > 0)
		}
		s.row[column] = alarms.total
		return nil
	}
}

// alarmLog counts the over-current alarms that reach the kernel's log.
type alarmLog struct {
	fd    int
	buf   [8192]byte // the kernel refuses to split a record
	count int
}

func (l *alarmLog) fetch() error {
	for {
		n, err := unix.Read(l.fd, l.buf[:])
		switch {
		case errors.Is(err, unix.EPIPE), errors.Is(err, unix.EINTR): // EPIPE: records were overwritten
		case errors.Is(err, unix.EAGAIN), n == 0:
			return nil
		case err != nil:
			return err
		default:
			l.count += bytes.Count(l.buf[:n], []byte("soctherm: OC ALARM"))
		}
	}
}

func (l *alarmLog) close() {
	if l.fd >= 0 {
		unix.Close(l.fd)
	}
}

func (s *Sampler) addAlarmLog(sensor board.Sensor) {
	fd, err := unix.Open(sensor.Path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err == nil {
		_, err = unix.Seek(fd, 0, io.SeekEnd)
	}
	log := &alarmLog{fd: fd}
	src := s.addSource(log, s.onBoard(sensor.Path), everyTick)
	if err != nil {
		src.unavailable = whyClosed(src.origin, &fs.PathError{Err: err})
	}
	column, sig := s.addColumn(src, alarmChannel(sensor.Name)), s.addSignal(overCurrent, src)
	alarms := counter{started: true}
	src.apply = func() error {
		s.reportIf(sig, alarms.advance(float64(log.count)) > 0)
		s.row[column] = alarms.total
		return nil
	}
}

func (s *Sampler) addUnderVoltageAlarm(sensor board.Sensor) {
	var sig *signal
	channel := trace.Channel{Name: sensor.Name + "_low_state", Unit: "state", Subject: sensor.Name}
	src := s.addLevel(sensor, often, channel, math.Inf(1), func(alarm float64) { s.reportIf(sig, alarm > 0) })
	sig = s.addSignal(underVoltage, src)
}
