package sensors

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"edgesoak/board"
	"edgesoak/internal/sys/sysfs"
	"edgesoak/trace"
)

var (
	errPoweredOff = errors.New("-256 °C, the mark of a powered-off sensor")
	errJumped     = errors.New("it jumped to 0 °C or below, as a broken sensor does")
	errChecksum   = errors.New("the 1-Wire checksum failed")
	errPowerOn    = errors.New("85 °C, which a 1-Wire sensor gives when it has lost power")
)

func (s *Sampler) addZones() {
	for _, zone := range s.options.Board.Zones() {
		s.addZone(zone)
	}
}

func (s *Sampler) addZone(zone board.Zone) {
	channel := trace.Channel{Name: "zone_" + zone.Name + "_c", Unit: "°C", Subject: zone.Name, Decimals: 1}
	period := seldom
	if zone.SoC {
		channel.Role, period = trace.RoleZone, everyTick
	}
	if zone.ThrottleC != 0 {
		channel.ThrottleC = &zone.ThrottleC
	}
	src, f := s.addFile(zone.Path, oneNumber, period)
	column := s.addColumn(src, channel)
	if zone.Gated {
		src.off = func(err error) bool {
			return errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.ENODATA) || errors.Is(err, errPoweredOff)
		}
	}
	lastC := math.NaN()
	src.apply = func() error {
		celsius, err := parseCelsius(f.data)
		if err != nil {
			return err
		}
		// Such a reading would blind the temperature limit. A cold board gets there slowly.
		if celsius <= 0 && lastC-celsius > 20 {
			return errJumped
		}
		lastC = celsius
		s.row[column] = celsius
		if zone.SoC {
			s.raise(temperatureColumn, celsius)
		}
		return nil
	}
	if zone.SoC && src.unavailable == "" {
		s.channels[temperatureColumn].Unavailable = ""
	}
}

func parseCelsius(text []byte) (float64, error) {
	milli, err := sysfs.ParseInt(text)
	switch {
	case err != nil:
		return 0, err
	case milli == -256000:
		return 0, errPoweredOff
	case milli < -100000 || milli > 250000:
		return 0, errOutOfRange
	}
	return float64(milli) / 1000, nil
}

// parseOneWire reads a DS18B20's "temperature" or "w1_slave" file.
func parseOneWire(text []byte) (float64, error) {
	if check, value, found := bytes.Cut(text, []byte("t=")); found {
		// A data line that is held low reads as zeros, whose checksum is right.
		if !bytes.Contains(check, []byte("YES")) || bytes.HasPrefix(check, []byte("00 00 00 00 00")) {
			return 0, errChecksum
		}
		text = value
	}
	celsius, err := parseCelsius(text)
	if celsius == 85 {
		return 0, errPowerOn
	}
	return celsius, err
}

func (s *Sampler) addProbe(probe Probe) error {
	path := probe.Path
	if strings.HasPrefix(path, "/sys/") {
		path = filepath.Join(s.options.Board.Root(), path)
	}
	parse, period := parseCelsius, seldom
	if strings.Contains(path, "/w1/") || strings.Contains(path, "/w1_") {
		parse, period = parseOneWire, 2*time.Second // a conversion takes 750 ms
	}
	start := time.Now()
	if err := tryProbe(path, parse); err != nil {
		return fmt.Errorf("%s: %w; %s", path, bareError(err), probeFix(err))
	}
	src, f := s.addFile(path, 2*oneNumber, period)
	src.took = time.Since(start) // so that a slow one is read alone from the first
	column := s.addColumn(src, trace.Channel{
		Name: "probe_" + probe.Name + "_c", Unit: "°C", Role: trace.RoleProbe, Subject: probe.Name, Decimals: 2,
	})
	src.apply = func() error {
		celsius, err := parse(f.data)
		if err == nil {
			s.row[column] = celsius
		}
		return err
	}
	return nil
}

// tryProbe reads twice if need be, since a first conversion is often spoilt.
func tryProbe(path string, parse func([]byte) (float64, error)) (err error) {
	for range 2 {
		var text []byte
		if text, err = sysfs.Read(path); err != nil {
			return err
		}
		if _, err = parse(text); err == nil {
			break
		}
	}
	return err
}

func probeFix(err error) string {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "look for the sensor with 'ls /sys/bus/w1/devices/*/temperature /sys/class/hwmon/*/temp*_input', and check its wiring and overlay"
	case errors.Is(err, fs.ErrPermission):
		return "run with sudo, or let this user read the file"
	case errors.Is(err, syscall.EISDIR), errors.Is(err, sysfs.ErrNotNumber):
		return "name a file that holds thousandths of a degree Celsius, such as temp1_input, temperature or w1_slave"
	}
	return "check the sensor's wiring and supply"
}
