package chip

import (
	"context"
	"math"
	"time"
)

// Wide is an INA228 or an INA238. It converts until the context that made it ends.
type Wide struct {
	bits      int // of the converter: 20 or 16
	die       uint64
	shuntOhms float64
	load      Load
	restart   chan struct{}

	device
	registers map[byte]uint64
	energy    float64 // in counts
}

const (
	wideConfig  = 0x00
	wideADC     = 0x01
	wideCal     = 0x02
	wideShunt   = 0x04
	wideBus     = 0x05
	wideCurrent = 0x07
	widePower   = 0x08
	wideEnergy  = 0x09
	wideFlags   = 0x0B

	flagLatch = 0x8000
	flagReady = 0x0002
)

// INA228 returns that chip, fresh from a reset, on a shunt.
func INA228(ctx context.Context, shuntOhms float64, load Load) *Wide {
	return startWide(ctx, &Wide{bits: 20, die: 0x2281, shuntOhms: shuntOhms, load: load})
}

// INA238 returns that chip, fresh from a reset, on a shunt.
func INA238(ctx context.Context, shuntOhms float64, load Load) *Wide {
	return startWide(ctx, &Wide{bits: 16, die: 0x2381, shuntOhms: shuntOhms, load: load})
}

func startWide(ctx context.Context, c *Wide) *Wide {
	c.restart = make(chan struct{}, 1)
	c.file = c
	c.reset()
	c.finish(c.sample(0))
	go keepConverting(ctx, c.restart, func() (time.Duration, func() (float64, float64)) {
		c.mu.Lock()
		defer c.mu.Unlock()
		config := c.registers[wideConfig]
		return c.conversion(), func() (float64, float64) { return c.sample(config) }
	}, func(shunt, bus float64) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.restart) == 0 && !c.stalled && c.registers[wideADC]&0xB000 == 0xB000 {
			c.finish(shunt, bus)
			c.energy += float64(c.registers[widePower]) / 16 * c.conversion().Seconds()
		}
	})
	return c
}

func (c *Wide) reset() {
	c.registers = map[byte]uint64{wideADC: 0xFB68, wideCal: 0x1000, wideFlags: 1, 0x3E: 0x5449, 0x3F: c.die}
	c.energy = 0
	signal(c.restart)
}

// conversion adds up the times of the inputs that the mode turns on: bus, shunt and temperature.
func (c *Wide) conversion() time.Duration {
	adc := c.registers[wideADC]
	var micros time.Duration
	for input := range 3 {
		if adc>>(12+input)&1 != 0 {
			micros += [...]time.Duration{50, 84, 150, 280, 540, 1052, 2074, 4120}[adc>>(9-3*input)&7]
		}
	}
	return micros * [...]time.Duration{1, 4, 16, 64, 128, 256, 512, 1024}[adc&7] * time.Microsecond
}

// sample returns the load in counts. The full scales are 163.84 or 40.96 mV, and 102.4 V.
func (c *Wide) sample(config uint64) (shunt, bus float64) {
	volts, amps := c.load()
	counts, fullScale := math.Ldexp(1, c.bits-1), 0.16384
	if config&0x10 != 0 {
		fullScale = 0.04096
	}
	return min(max(amps*c.shuntOhms/fullScale*counts, -counts), counts-1), min(max(volts/102.4*counts, 0), counts-1)
}

func (c *Wide) finish(shunt, bus float64) {
	shunt, bus = math.Round(shunt), math.Round(bus)
	var current float64
	if cal := c.registers[wideCal]; cal != 0 {
		current = math.Trunc(shunt * 4096 / float64(cal))
	}
	for register, counts := range map[byte]float64{wideShunt: shunt, wideBus: bus, wideCurrent: current} {
		c.registers[register] = uint64(int64(counts)) << (c.bits - 16)
	}
	c.registers[widePower] = uint64(math.Abs(current) * bus / math.Ldexp(1, 2*c.bits-26))
	// Only the latch is sure to keep the flag up.
	if c.registers[wideFlags]&flagLatch != 0 {
		c.registers[wideFlags] |= flagReady
	}
}

func (c *Wide) store(register byte, value uint16) {
	switch value := uint64(value); {
	case register == wideConfig && value&0x8000 != 0:
		c.reset()
	case register == wideConfig:
		c.registers[wideConfig] = value & 0x3FD0
	case register == wideADC:
		c.registers[wideADC] = value
		c.registers[wideFlags] &^= flagReady
		signal(c.restart)
	case register == wideCal:
		c.registers[wideCal] = value & 0x7FFF
	case register == wideFlags:
		c.registers[wideFlags] = value&0xF000 | 1
	}
}

func (c *Wide) fetch(register byte, message []byte) {
	value, width := c.registers[register], 2
	switch is228 := c.bits == 20; {
	case register == wideEnergy && is228:
		value, width = uint64(c.energy), 5
	case register == widePower || is228 && (register == wideShunt || register == wideBus || register == wideCurrent):
		width = 3
	case register == wideFlags:
		c.registers[wideFlags] &^= flagReady
	}
	for i := range message {
		if message[i] = 0xFF; i < width {
			message[i] = byte(value >> (8 * (width - 1 - i)))
		}
	}
}
