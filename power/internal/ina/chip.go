package ina

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"

	"periph.io/x/conn/v3/i2c"

	"edgesoak/power/internal/source"
)

// Options say which chip to read, and how.
type Options struct {
	Model        Model
	Bus, Address int
	ShuntOhms    float64
	MaxAmps      float64 // 0 takes the widest range
	MakerID      *int
	Interval     time.Duration
	// Roots are the file systems whose sys/ tells what the kernel owns.
	Roots   []string
	OpenBus func(bus int) (i2c.BusCloser, error)
}

// Chip is an open monitor.
type Chip struct {
	Options
	bus i2c.BusCloser
	// periph hands the kernel bare addresses, so its buffers must not be on a stack that can move.
	out [3]byte
	in  [2]byte

	config     uint16
	conversion time.Duration
	period     time.Duration
	found      []uint16  // configuration and calibration, to put back
	lastReady  time.Time // when the newest conversion was seen, or a first one begun
}

// attach opens the bus and proves that the chip is the one asked for, without writing to it.
func attach(o Options) (*Chip, error) {
	c := &Chip{Options: o}
	if err := c.checkUnowned(); err != nil {
		return nil, err
	}
	var err error
	if c.bus, err = o.OpenBus(o.Bus); err != nil {
		return nil, err
	}
	if err := o.Model.identify(c); err != nil {
		c.bus.Close()
		if source.Status(err) == source.NoReply {
			err = fmt.Errorf("%w; check the chip's supply, ground, SDA and SCL, the bus number, and the address that A0 and A1 set", err)
		}
		return nil, err
	}
	return c, nil
}

// Open sets the chip up, so that its conversions follow each other without a pause.
func Open(o Options) (*Chip, source.Info, error) {
	rangeBits, fullScale, err := o.Model.Range(o.ShuntOhms, o.MaxAmps)
	if err != nil {
		return nil, source.Info{}, err
	}
	c, err := attach(o)
	if err != nil {
		return nil, source.Info{}, err
	}
	timingBits, conversion := o.Model.timing(o.Interval)
	c.config, c.conversion = rangeBits|timingBits|modeContinuous, conversion
	c.period = max(conversion, o.Interval.Round(conversion))
	if c.found, err = c.readAll(regConfig, regCal); err == nil {
		err = c.setUp()
	}
	if err != nil {
		c.bus.Close()
		return nil, source.Info{}, err
	}
	info := source.Info{Period: c.period, Averages: true, Accuracy: o.Model.accuracy, FullScaleAmps: fullScale, Settings: map[string]string{
		"shunt_ohms": strconv.FormatFloat(o.ShuntOhms, 'g', -1, 64),
		"config":     fmt.Sprintf("0x%04X", c.config),
	}}
	if o.MakerID != nil {
		info.Accuracy = "not stated: a look-alike of the INA226"
	}
	return c, info, nil
}

// Peek reads the chip as it is set up now, and writes nothing.
func Peek(o Options) (reading source.Reading, fullScaleAmps float64, err error) {
	c, err := attach(o)
	if err != nil {
		return source.Empty(), 0, err
	}
	defer c.bus.Close()
	_, fullScaleAmps, _ = o.Model.Range(o.ShuntOhms, o.MaxAmps)
	r, err := c.readAll(regConfig, regShunt, regBus)
	if err != nil {
		return source.Empty(), 0, err
	}
	if c.config = r[regConfig]; c.config&modeBits != modeContinuous {
		return source.Empty(), fullScaleAmps, source.Gapf(source.Invalid, "the %s answers but is not converting; a run starts it", o.Model.Name)
	}
	reading, err = c.decode(r[regShunt], r[regBus])
	return reading, fullScaleAmps, err
}

func (c *Chip) setUp() error {
	c.lastReady = time.Now()
	return c.program(c.config, c.Model.cal)
}

// program is the only place that writes. It checks the chip's owner and ID each
// time, since a driver can be bound, or a plug moved, while a run goes on.
func (c *Chip) program(config, cal uint16) error {
	if err := c.checkUnowned(); err != nil {
		return err
	}
	if err := c.Model.identify(c); err != nil {
		return err
	}
	for _, w := range []struct {
		register byte
		value    uint16
	}{{regCal, cal}, {regConfig, config}} {
		c.out[0] = w.register
		binary.BigEndian.PutUint16(c.out[1:], w.value)
		if err := c.tx(c.out[:], nil); err != nil {
			return err
		}
	}
	return nil
}

// Next returns the mean of the conversions of one period.
func (c *Chip) Next(ctx context.Context) (source.Reading, error) {
	end := c.lastReady.Add(c.period - c.conversion/2)
	var sum source.Reading
	var clipped error
	for n := 1.0; ; n++ {
		r, err := c.convert(ctx)
		if source.Status(err) == source.Clipped {
			clipped = err
		} else if err != nil {
			return r, err
		}
		sum.Watts, sum.Volts, sum.Amps = sum.Watts+r.Watts, sum.Volts+r.Volts, sum.Amps+r.Amps
		if !r.At.Before(end) {
			r.Watts, r.Volts, r.Amps = sum.Watts/n, sum.Volts/n, sum.Amps/n
			return r, clipped
		}
	}
}

// convert waits for the next conversion and reads it.
func (c *Chip) convert(ctx context.Context) (source.Reading, error) {
	late := c.awaitReady(ctx)
	if late != nil && source.Status(late) != source.Stuck {
		return source.Empty(), late
	}
	// The settings are read after the values, so that they vouch for them.
	r, err := c.readAll(regShunt, regBus, regConfig, regCal)
	if err != nil {
		return source.Empty(), err
	}
	if config, cal := r[2], r[3]; config != c.config || cal != c.Model.cal {
		if err := c.setUp(); err != nil {
			return source.Empty(), err
		}
		return source.Empty(), source.Gapf(source.BrownOut, "the %s lost its settings (configuration 0x%04X, calibration %d) and was set up again; "+
			"its supply dipped, or another program uses it", c.Model.Name, config, cal)
	}
	if late != nil {
		return source.Empty(), late
	}
	reading, err := c.decode(r[0], r[1])
	reading.At = c.lastReady
	return reading, err
}

// awaitReady follows the chip's own clock, which can be a tenth off ours. It
// looks a little early, so that each conversion is read once, soon after its end.
func (c *Chip) awaitReady(ctx context.Context) error {
	step := max(c.conversion/12, time.Millisecond)
	look := c.lastReady.Add(c.conversion - step*3/2)
	defer func() { c.lastReady = time.Now() }()
	// Counting looks, not time, keeps a stall of this process from passing for one of the chip.
	for range 24 {
		if err := source.SleepUntil(ctx, look); err != nil {
			return err
		}
		flags, err := c.read(c.Model.readyReg)
		if err != nil {
			return err
		}
		if flags&c.Model.readyBit != 0 {
			if c.Model.clearReg != c.Model.readyReg {
				_, err = c.read(c.Model.clearReg)
			}
			return err
		}
		look = time.Now().Add(step)
	}
	return source.Gapf(source.Stuck, "the %s answers but finishes no conversion; switch its supply off and on", c.Model.Name)
}

// decode works from the shunt and bus registers. They need no calibration,
// keep the sign, and show clipping, which the overflow flag does not.
func (c *Chip) decode(shunt, bus uint16) (source.Reading, error) {
	counts := float64(int16(shunt))
	r := source.Empty()
	r.Volts = float64(bus>>c.Model.busShift) * c.Model.busLSB
	r.Amps = counts * c.Model.shuntLSB / c.ShuntOhms
	if r.Volts < 0.1 {
		return r, source.Gapf(source.Invalid, "the %s sees no bus voltage; join the grounds and, on an INA226, wire VBUS to the load's supply", c.Model.Name)
	}
	r.Watts = r.Volts * r.Amps
	if math.Abs(counts) >= float64(c.Model.fullScale(c.config)) {
		return r, source.Gapf(source.Clipped, "the current is at or over the %.3g A that the shunt can show; fit a smaller shunt", math.Abs(r.Amps))
	}
	return r, nil
}

// Close leaves the chip set up as it was found, if it can still be reached.
func (c *Chip) Close() error {
	_ = c.program(c.found[0], c.found[1])
	return c.bus.Close()
}

func (c *Chip) place() string { return fmt.Sprintf("0x%02x on I2C bus %d", c.Address, c.Bus) }

func (c *Chip) tx(out, in []byte) error {
	if err := c.bus.Tx(uint16(c.Address), out, in); err != nil {
		return source.Gapf(source.NoReply, "nothing answers at %s (%w)", c.place(), err)
	}
	return nil
}

func (c *Chip) read(register byte) (uint16, error) {
	c.out[0] = register
	if err := c.tx(c.out[:1], c.in[:]); err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint16(c.in[:]), nil
}

func (c *Chip) readAll(registers ...byte) ([]uint16, error) {
	values := make([]uint16, len(registers))
	for i, register := range registers {
		var err error
		if values[i], err = c.read(register); err != nil {
			return nil, err
		}
	}
	return values, nil
}
