package ina

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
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
	// Bidirectional leaves the energy register unread, since it counts up whichever way the current flows.
	Bidirectional bool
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
	in  [5]byte

	config     uint16
	settings   []setting
	conversion time.Duration
	period     time.Duration
	found      []setting // to put back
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
	c.settings, c.conversion = o.Model.setup(rangeBits, o.Interval)
	c.config, c.period = valueOf(c.settings, regConfig), max(c.conversion, o.Interval.Round(c.conversion))
	if err = c.remember(); err == nil {
		err = c.setUp()
	}
	if err != nil {
		c.bus.Close()
		return nil, source.Info{}, err
	}
	info := source.Info{Period: c.period, Averages: true, Accuracy: o.Model.accuracy,
		FullScaleAmps: fullScale, CounterStep: c.energyLSB(), Settings: map[string]string{
			"shunt_ohms": strconv.FormatFloat(o.ShuntOhms, 'g', -1, 64),
			"config":     fmt.Sprintf("0x%04X", c.config),
		}}
	if o.Model.modeReg != regConfig {
		info.Settings["adc_config"] = fmt.Sprintf("0x%04X", valueOf(c.settings, o.Model.modeReg))
	}
	if o.MakerID != nil {
		info.Accuracy = "not stated: a look-alike of the INA226"
	}
	return c, info, nil
}

func valueOf(settings []setting, register byte) uint16 {
	return settings[slices.IndexFunc(settings, func(s setting) bool { return s.register == register })].value
}

// remember reads the registers that are about to be written.
func (c *Chip) remember() error {
	for _, s := range c.settings {
		value, err := c.read(s.register)
		if err != nil {
			return err
		}
		c.found = append(c.found, setting{s.register, value})
	}
	return nil
}

// Peek reads the chip as it is set up now, and writes nothing.
func Peek(o Options) (reading source.Reading, fullScaleAmps float64, err error) {
	c, err := attach(o)
	if err != nil {
		return source.Empty(), 0, err
	}
	defer c.bus.Close()
	_, fullScaleAmps, _ = o.Model.Range(o.ShuntOhms, o.MaxAmps)
	r, err := c.readAll(regConfig, o.Model.modeReg)
	if err != nil {
		return source.Empty(), 0, err
	}
	if c.config = r[0]; r[1]&o.Model.modeBits != o.Model.modeBits {
		return source.Empty(), fullScaleAmps, source.Gapf(source.Invalid, "the %s answers but is not converting; a run starts it", o.Model.Name)
	}
	shunt, bus, err := c.readResults()
	if err != nil {
		return source.Empty(), 0, err
	}
	reading, err = c.decode(shunt, bus)
	return reading, fullScaleAmps, err
}

func (c *Chip) setUp() error {
	c.lastReady = time.Now()
	return c.program(c.settings)
}

// program is the only place that writes. It checks the chip's owner and ID each
// time, since a driver can be bound, or a plug moved, while a run goes on.
func (c *Chip) program(settings []setting) error {
	if err := c.checkUnowned(); err != nil {
		return err
	}
	if err := c.Model.identify(c); err != nil {
		return err
	}
	for _, s := range settings {
		c.out[0] = s.register
		binary.BigEndian.PutUint16(c.out[1:], s.value)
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
			if lsb := c.energyLSB(); lsb > 0 {
				// The reading is good without it.
				if counts, err := c.readResult(c.Model.energy); err == nil {
					r.Joules = float64(counts) * lsb
				}
			}
			return r, clipped
		}
	}
}

// energyLSB returns the joules in one count of the energy register, or 0 if that is not read.
func (c *Chip) energyLSB() float64 {
	if c.Model.energy.bytes == 0 || c.Bidirectional {
		return 0
	}
	// With cal228, one count of the current register is one of the shunt register.
	lsb, _ := c.Model.scale(c.config)
	return 16 * 3.2 * lsb / c.ShuntOhms
}

// convert waits for the next conversion and reads it.
func (c *Chip) convert(ctx context.Context) (source.Reading, error) {
	late := c.awaitReady(ctx)
	if late != nil && source.Status(late) != source.Stuck {
		return source.Empty(), late
	}
	shunt, bus, err := c.readResults()
	if err == nil {
		// The settings are read after the values, so that they vouch for them.
		err = c.checkSettings()
	}
	if err = cmp.Or(err, late); err != nil {
		return source.Empty(), err
	}
	reading, err := c.decode(shunt, bus)
	reading.At = c.lastReady
	return reading, err
}

// checkSettings sets the chip up again if it has lost a setting.
func (c *Chip) checkSettings() error {
	for _, s := range c.settings {
		if s.register == c.Model.clearReg {
			continue // reading it would take the next conversion's flag
		}
		value, err := c.read(s.register)
		if err != nil {
			return err
		}
		if value != s.value {
			return cmp.Or(c.setUp(), source.Gapf(source.BrownOut, "the %s lost its settings (register %d holds 0x%04X) and was set up again; "+
				"its supply dipped, or another program uses it", c.Model.Name, s.register, value))
		}
	}
	return nil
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
		if flags&c.Model.latchBit != c.Model.latchBit {
			break // the chip was reset, and its flag will not stay up
		}
		look = time.Now().Add(step)
	}
	return source.Gapf(source.Stuck, "the %s answers but finishes no conversion; switch its supply off and on", c.Model.Name)
}

// decode works from the shunt and bus registers. They need no calibration,
// keep the sign, and show clipping, which the overflow flag does not.
func (c *Chip) decode(shunt, bus int64) (source.Reading, error) {
	lsb, fullScale := c.Model.scale(c.config)
	counts := float64(shunt)
	r := source.Empty()
	r.Volts = float64(bus) * c.Model.busLSB
	r.Amps = counts * lsb / c.ShuntOhms
	if r.Volts < 0.1 {
		return r, source.Gapf(source.Invalid,
			"the %s sees no bus voltage; join the grounds and wire VBUS, if it has that pin, to the load's supply", c.Model.Name)
	}
	r.Watts = r.Volts * r.Amps
	if math.Abs(counts) >= float64(fullScale) {
		return r, source.Gapf(source.Clipped, "the current is at or over the %.3g A that the shunt can show; fit a smaller shunt",
			math.Abs(r.Amps))
	}
	return r, nil
}

// Close leaves the chip set up as it was found, if it can still be reached.
func (c *Chip) Close() error {
	_ = c.program(c.found)
	return c.bus.Close()
}

func (c *Chip) place() string { return fmt.Sprintf("0x%02x on I2C bus %d", c.Address, c.Bus) }

func (c *Chip) tx(out, in []byte) error {
	if err := c.bus.Tx(uint16(c.Address), out, in); err != nil {
		return source.Gapf(source.NoReply, "nothing answers at %s (%w)", c.place(), err)
	}
	return nil
}

// readResult reads a register of any width, high byte first.
func (c *Chip) readResult(r result) (int64, error) {
	c.out[0] = r.register
	if err := c.tx(c.out[:1], c.in[:r.bytes]); err != nil {
		return 0, err
	}
	var value int64
	for _, b := range c.in[:r.bytes] {
		value = value<<8 | int64(b)
	}
	return value >> r.shift, nil
}

func (c *Chip) readResults() (shunt, bus int64, err error) {
	if shunt, err = c.readResult(c.Model.shunt); err == nil {
		bus, err = c.readResult(c.Model.bus)
	}
	// The shunt's top bit is its sign.
	unused := 64 - 8*c.Model.shunt.bytes + c.Model.shunt.shift
	return shunt << unused >> unused, bus, err
}

func (c *Chip) read(register byte) (uint16, error) {
	value, err := c.readResult(result{register, 2, 0})
	return uint16(value), err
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
