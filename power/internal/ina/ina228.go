package ina

import (
	"cmp"
	"fmt"
	"time"
)

// The registers of the INA228 and INA238, beside regConfig.
const (
	reg228ADC    = 0x01
	reg228Cal    = 0x02
	reg228Shunt  = 0x04
	reg228Bus    = 0x05
	reg228Energy = 0x09 // INA228 only
	reg228Flags  = 0x0B
	reg228Maker  = 0x3E
	reg228Die    = 0x3F
)

const (
	narrowRange       = 1 << 4
	mode228Continuous = 0xB << 12 // shunt and bus, with no time lost to the temperature
	// cal228 makes the current register equal the shunt register, on both chips and in both ranges.
	cal228 = 4096
	// latchFlags keeps the ready flag up until it is read. Bit 0 reports sound trim memory, and is written as it reads.
	latchFlags = 1<<15 | 1
)

// INA228 describes that chip.
func INA228() Model {
	m := family228(0x228, 312.5e-9, 1<<19-1)
	m.accuracy = "±0.05 % of the current, ±0.05 % of the voltage and ±1 µV on the shunt, plus the shunt's tolerance"
	m.shunt, m.bus, m.energy, m.busLSB = result{reg228Shunt, 3, 4}, result{reg228Bus, 3, 4}, result{reg228Energy, 5, 0}, 195.3125e-6
	return m
}

// INA238 describes that chip.
func INA238() Model {
	m := family228(0x238, 5e-6, 1<<15-1)
	m.accuracy = "±0.1 % of the current, ±0.1 % of the voltage and ±5 µV on the shunt, plus the shunt's tolerance"
	m.shunt, m.bus, m.busLSB = result{reg228Shunt, 2, 0}, result{reg228Bus, 2, 0}, 3.125e-3
	return m
}

func family228(die uint16, wideLSB float64, fullScale int) Model {
	return Model{
		Name:     fmt.Sprintf("INA%X", die),
		readyReg: reg228Flags, readyBit: 1 << 1, clearReg: reg228Flags, latchBit: 1 << 15,
		ranges: []uint16{narrowRange, 0},
		scale: func(config uint16) (float64, int) {
			if config&narrowRange != 0 {
				return wideLSB / 4, fullScale
			}
			return wideLSB, fullScale
		},
		setup:   setup228,
		modeReg: reg228ADC, modeBits: mode228Continuous,
		identify: func(c *Chip) error { return identify228(c, die) },
	}
}

// setup228 writes the mode last, since that starts the first conversion.
func setup228(rangeBits uint16, interval time.Duration) ([]setting, time.Duration) {
	averages, bus, shunt, conversion := nearestTiming(interval, [8]time.Duration{50, 84, 150, 280, 540, 1052, 2074, 4120})
	return []setting{
		{regConfig, rangeBits}, {reg228Cal, cal228}, {reg228Flags, latchFlags},
		{reg228ADC, mode228Continuous | bus<<9 | shunt<<6 | averages},
	}, conversion
}

func identify228(c *Chip, wantDie uint16) error {
	config, err := c.read(regConfig)
	if err != nil {
		return err
	}
	id, err := c.readAll(reg228Maker, reg228Die)
	if err == nil && id[0] == makerTI && id[1]>>4 == wantDie {
		return nil
	}
	// Another chip may fail any of these reads, which then count as no ID.
	maker, _ := c.read(regMaker)
	die, _ := c.read(regDie)
	other := c.otherChip(maker, die)
	if other == "" && config == reset219 {
		other = `probably an INA219: use driver = "ina219"`
	}
	if other == "" && err != nil {
		return err
	}
	return c.refuse(cmp.Or(other, "a part without that chip's ID: check the address and the driver"))
}
