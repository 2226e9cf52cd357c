// Package chip simulates INA219, INA226, INA228 and INA238 current monitors register
// by register: conversion times, averaging, ready flags, clipping and resets. Its
// INA3221 is the kernel's view of one.
//
// It shares no code with the driver, so that a slip in one shows in the other.
package chip

import (
	"context"
	"math"
	"time"
)

// Load gives the supply's voltage and current at this moment.
type Load func() (volts, amps float64)

const (
	regConfig = iota
	regShunt
	regBus
	regPower
	regCurrent
	regCal
	regMask
	regLimit
)

// Chip is an INA219 or an INA226. It converts until the context that made it ends.
type Chip struct {
	model
	shuntOhms float64
	load      Load
	restart   chan struct{}

	device
	registers [8]uint16
	ready     bool
}

// INA219 returns that chip, fresh from a reset, on a shunt.
func INA219(ctx context.Context, shuntOhms float64, load Load) *Chip {
	return start(ctx, ina219(), shuntOhms, load)
}

// INA226 returns that chip, fresh from a reset, on a shunt.
func INA226(ctx context.Context, shuntOhms float64, load Load) *Chip {
	return start(ctx, ina226(), shuntOhms, load)
}

func start(ctx context.Context, m model, shuntOhms float64, load Load) *Chip {
	c := &Chip{model: m, shuntOhms: shuntOhms, load: load, restart: make(chan struct{}, 1)}
	c.file = c
	c.reset()
	c.finish(c.sample(m.resetConfig))
	go c.convert(ctx)
	return c
}

func (c *Chip) reset() {
	c.registers = [8]uint16{}
	c.configure(c.resetConfig)
}

func (c *Chip) configure(config uint16) {
	c.registers[regConfig], c.ready = config&c.configBits|c.resetConfig&^c.configBits, false
	signal(c.restart)
}

// sample returns the load in counts. Each sample clips on its own, so a mean can hide it.
func (c *Chip) sample(config uint16) (shunt, bus float64) {
	volts, amps := c.load()
	low, high := c.shuntLimits(config)
	return min(max(amps*c.shuntOhms/c.shuntLSB, low), high), min(max(volts/c.busLSB, 0), c.busLimit)
}

func (c *Chip) convert(ctx context.Context) {
	keepConverting(ctx, c.restart, func() (time.Duration, func() (float64, float64)) {
		c.mu.Lock()
		defer c.mu.Unlock()
		config := c.registers[regConfig]
		return c.conversion(config), func() (float64, float64) { return c.sample(config) }
	}, func(shunt, bus float64) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.restart) == 0 && !c.stalled && c.registers[regConfig]&7 == 7 {
			c.finish(shunt, bus)
		}
	})
}

func (c *Chip) finish(shunt, bus float64) {
	shunt, bus = math.Round(shunt), math.Round(bus)
	current := math.Trunc(shunt * float64(c.registers[regCal]) / c.calDivisor)
	current = min(max(current, math.MinInt16), math.MaxInt16)
	c.registers[regShunt] = uint16(int16(shunt))
	c.registers[regBus] = uint16(bus) << c.busShift
	c.registers[regCurrent] = uint16(int16(current))
	c.registers[regPower] = uint16(math.Abs(current) * bus / c.powerDivisor)
	c.ready = true
}

func (c *Chip) store(register byte, value uint16) {
	switch {
	case register == regConfig && value&0x8000 != 0:
		c.reset()
	case register == regConfig:
		c.configure(value)
	case register == regCal:
		c.registers[regCal] = value & c.calBits
	case register == regMask && c.lastRegister >= regMask:
		c.registers[regMask] = value & 0xFC03
	case register == regLimit && c.lastRegister >= regLimit:
		c.registers[regLimit] = value
	}
}

func (c *Chip) fetch(register byte, message []byte) {
	value := c.ids[register]
	if register <= c.lastRegister {
		value = c.registers[register]
	}
	if c.ready && register == c.readyRegister {
		value |= c.readyBit
	}
	if register == c.clearRegister {
		c.ready = false
	}
	copy(message, []byte{byte(value >> 8), byte(value)})
}
