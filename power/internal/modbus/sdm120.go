package modbus

import (
	"context"
	"encoding/binary"
	"math"
	"time"

	"edgesoak/power/internal/serialport"
	"edgesoak/power/internal/source"
)

const (
	sdmVolts     = 0x00
	sdmAmps      = 0x06
	sdmWatts     = 0x0C // active power; volts × amps is not
	sdmImportKWh = 0x48
	// sdmPause is what the meter needs between a reply and the next request.
	sdmPause = 100 * time.Millisecond
)

// sdm120 is an Eastron SDM120.
type sdm120 struct {
	unit byte
	pace source.Pace
	// owed is set while a reply that did not come in time may still arrive.
	owed bool
}

// SDM120 returns that meter's protocol.
func SDM120(address byte, interval time.Duration) (serialport.Protocol, source.Info) {
	return &sdm120{unit: address, pace: source.Pace{Period: interval}}, source.Info{
		Period: interval, Accuracy: "class 1 (±1 %), from 20 mA",
		Notes:      []string{"an SDM120 reads nothing below 20 mA, about 4.6 W at 230 V, which an idle board can be under"},
		StuckAfter: time.Minute, CounterStep: joulesPerWh,
	}
}

func (*sdm120) Begin(context.Context, *serialport.Wire) error { return nil }

func (*sdm120) Farewell() string { return "" }

func (s *sdm120) Next(ctx context.Context, w *serialport.Wire) (source.Reading, error) {
	if err := s.pace.Wait(ctx); err != nil {
		return source.Empty(), err
	}
	return s.Peek(ctx, w)
}

func (s *sdm120) Peek(ctx context.Context, w *serialport.Wire) (source.Reading, error) {
	// A reply does not name its register, so late volts would pass for watts. The first one is thrown away.
	if s.owed {
		if _, err := s.value(ctx, w, sdmWatts); !source.Answered(err) {
			return source.Empty(), err
		}
	}
	watts, err := s.value(ctx, w, sdmWatts)
	if err != nil {
		return source.Empty(), err
	}
	r := source.Empty()
	r.At, r.Watts = w.Arrived(), watts
	for _, extra := range []struct {
		register uint16
		value    *float64
	}{{sdmVolts, &r.Volts}, {sdmAmps, &r.Amps}, {sdmImportKWh, &r.Joules}} {
		// The watts stand without these.
		if *extra.value, _ = s.value(ctx, w, extra.register); s.owed {
			break
		}
	}
	r.Joules = math.Round(r.Joules*1000) * joulesPerWh
	return checkMains(r)
}

func (s *sdm120) value(ctx context.Context, w *serialport.Wire, register uint16) (float64, error) {
	if err := source.SleepUntil(ctx, w.Arrived().Add(sdmPause)); err != nil {
		return math.NaN(), err
	}
	data, err := readRegisters(ctx, w, s.unit, register, 2)
	if s.owed = err != nil && source.Status(err) != source.Refused; err != nil {
		return math.NaN(), err
	}
	value := float64(math.Float32frombits(binary.BigEndian.Uint32(data)))
	if !(math.Abs(value) < 1e9) {
		return math.NaN(), source.Gapf(source.Invalid, "register 0x%04X holds %g", register, value)
	}
	return value, nil
}
