package modbus

import (
	"context"
	"encoding/binary"
	"time"

	"edgesoak/power/internal/serialport"
	"edgesoak/power/internal/source"
)

// pzem is a Peacefair PZEM-004T v3.
type pzem struct {
	units []byte // the addresses to try, until one has answered
	pace  source.Pace
}

// PZEM returns that meter's protocol. With address 0 it tries the factory's
// address and then the one that reaches any lone unit.
func PZEM(address byte, interval time.Duration) (serialport.Protocol, source.Info) {
	p := &pzem{units: []byte{address}, pace: source.Pace{Period: interval}}
	if address == 0 {
		p.units = []byte{1, anyUnit}
	}
	return p, source.Info{
		// A value covers about a second, so slower polls are samples, not means.
		Period: interval, Averages: interval == time.Second,
		Accuracy:   "±0.5 %, in steps of 0.1 W, from 0.4 W",
		StuckAfter: time.Minute, CounterStep: joulesPerWh,
	}
}

func (*pzem) Begin(context.Context, *serialport.Wire) error { return nil }

func (*pzem) Farewell() string { return "" }

func (p *pzem) Next(ctx context.Context, w *serialport.Wire) (source.Reading, error) {
	if err := p.pace.Wait(ctx); err != nil {
		return source.Empty(), err
	}
	return p.Peek(ctx, w)
}

func (p *pzem) Peek(ctx context.Context, w *serialport.Wire) (source.Reading, error) {
	data, err := readRegisters(ctx, w, p.units[0], 0, 10)
	if source.Status(err) == source.NoReply && len(p.units) > 1 {
		if data, err = readRegisters(ctx, w, p.units[1], 0, 10); err == nil {
			p.units = p.units[1:]
		}
	}
	if err != nil {
		return source.Empty(), err
	}
	p.units = p.units[:1]
	word := func(register int) float64 { return float64(binary.BigEndian.Uint16(data[2*register:])) }
	pair := func(register int) float64 { return word(register) + word(register+1)*65536 } // low word first
	return checkMains(source.Reading{
		At: w.Arrived(), Volts: word(0) / 10, Amps: pair(1) / 1000, Watts: pair(3) / 10, Joules: pair(5) * joulesPerWh,
	})
}
