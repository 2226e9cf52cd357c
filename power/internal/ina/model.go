// Package ina drives Texas Instruments' INA219, INA226, INA228 and INA238 current monitors.
//
// Scales, fields and conversion times are those of the data sheets: SBOS448G,
// SBOS547B, SLYS021 and SLYS025B.
package ina

import (
	"fmt"
	"math"
	"time"
)

// The registers of the INA219 and INA226.
const (
	regConfig  = 0x00
	regShunt   = 0x01
	regBus     = 0x02
	regPower   = 0x03
	regCurrent = 0x04
	regCal     = 0x05
	regMask    = 0x06 // INA226 only, like the IDs
	regMaker   = 0xFE
	regDie     = 0xFF

	modeContinuous = 7 // shunt and bus
)

// Model is what differs between the chips.
type Model struct {
	Name     string
	accuracy string
	// shunt and bus are the registers of the results; energy has no bytes in a chip without one.
	shunt, bus, energy result
	busLSB             float64 // volts
	// readyBit of readyReg is set by each conversion, and cleared by reading clearReg.
	readyReg, clearReg byte
	readyBit           uint16
	latchBit           uint16 // of readyReg, in a chip that needs it for that
	// ranges are the configuration bits of each shunt range, narrowest first.
	ranges []uint16
	// scale gives the shunt register's step in volts under a configuration, and the count at which it sticks.
	scale func(config uint16) (lsb float64, fullScale int)
	// setup gives the registers to write, in order, for a range and an interval, and the time of one conversion.
	setup func(rangeBits uint16, interval time.Duration) ([]setting, time.Duration)
	// The chip converts the shunt and the bus without a pause when modeReg has all of modeBits.
	modeReg  byte
	modeBits uint16
	identify func(*Chip) error
}

// result is a register whose value stands above its lowest shift bits.
type result struct {
	register     byte
	bytes, shift int
}

type setting struct {
	register byte
	value    uint16
}

// olderSetup is the setup of the INA219 and INA226. Their cal makes the current
// register equal the shunt register, so it fits whatever the shunt is. A reset clears it.
func olderSetup(cal uint16, timing func(time.Duration) (uint16, time.Duration)) func(uint16, time.Duration) ([]setting, time.Duration) {
	return func(rangeBits uint16, interval time.Duration) ([]setting, time.Duration) {
		timingBits, conversion := timing(interval)
		return []setting{{regCal, cal}, {regConfig, rangeBits | timingBits | modeContinuous}}, conversion
	}
}

// INA219 describes that chip.
func INA219() Model {
	const bus32V = 1 << 13
	return Model{
		Name: "INA219", accuracy: "±0.5 % of the current, ±0.5 % of the voltage and up to ±200 µV on the shunt, plus the shunt's tolerance",
		shunt: result{regShunt, 2, 0}, bus: result{regBus, 2, 3}, busLSB: 4e-3,
		readyReg: regBus, readyBit: 1 << 1, clearReg: regPower,
		ranges:  []uint16{bus32V, bus32V | 1<<11, bus32V | 2<<11, bus32V | 3<<11},
		scale:   func(config uint16) (float64, int) { return 10e-6, 4000 << (config >> 11 & 3) },
		setup:   olderSetup(4096, timing219),
		modeReg: regConfig, modeBits: modeContinuous,
		identify: identify219,
	}
}

// INA226 describes that chip.
func INA226() Model {
	return Model{
		Name: "INA226", accuracy: "±0.1 % of the current, ±0.1 % of the voltage and ±10 µV on the shunt, plus the shunt's tolerance",
		shunt: result{regShunt, 2, 0}, bus: result{regBus, 2, 0}, busLSB: 1.25e-3,
		readyReg: regMask, readyBit: 1 << 3, clearReg: regMask,
		ranges:  []uint16{0x4000}, // the reserved bits, as they read back
		scale:   func(uint16) (float64, int) { return 2.5e-6, math.MaxInt16 },
		setup:   olderSetup(2048, timing226),
		modeReg: regConfig, modeBits: modeContinuous,
		identify: identify226,
	}
}

// timing219 takes one bus sample and as many shunt samples as fit, because the
// chip does not watch the shunt while it converts the bus.
func timing219(interval time.Duration) (uint16, time.Duration) {
	const oneBusSample = 3 << 7
	micros := []time.Duration{532, 1060, 2130, 4260, 8510, 17020, 34050, 68100}
	code := len(micros) - 1
	for code > 1 && (micros[code]+micros[0])*time.Microsecond > interval {
		code--
	}
	return oneBusSample | uint16(8+code)<<3, (micros[code] + micros[0]) * time.Microsecond
}

func timing226(interval time.Duration) (uint16, time.Duration) {
	averages, bus, shunt, conversion := nearestTiming(interval, [8]time.Duration{140, 204, 332, 588, 1100, 2116, 4156, 8244})
	return averages<<9 | bus<<6 | shunt<<3, conversion
}

// nearestTiming finds the codes nearest to the interval that spend at least half
// the time on the shunt, in at least 16 samples spread over the conversion.
func nearestTiming(interval time.Duration, micros [8]time.Duration) (averages, bus, shunt uint16, conversion time.Duration) {
	// Longer conversions would be slow to show a reset, and hide more clipped peaks.
	interval = min(interval, time.Second)
	counts := [8]time.Duration{1, 4, 16, 64, 128, 256, 512, 1024}
	for a := uint16(2); a < 8; a++ {
		for s := range uint16(8) {
			for b := range s + 1 {
				if t := counts[a] * (micros[s] + micros[b]) * time.Microsecond; conversion == 0 || (t-interval).Abs() < (conversion-interval).Abs() {
					averages, bus, shunt, conversion = a, b, s, t
				}
			}
		}
	}
	return averages, bus, shunt, conversion
}

// Range returns the configuration bits of the narrowest range that holds
// maxAmps, or of the widest when that is 0, and the current at which it clips.
func (m Model) Range(shuntOhms, maxAmps float64) (bits uint16, fullScaleAmps float64, err error) {
	for _, bits = range m.ranges {
		lsb, fullScale := m.scale(bits)
		fullScaleAmps = float64(fullScale) * lsb / shuntOhms
		if maxAmps > 0 && maxAmps < fullScaleAmps {
			return bits, fullScaleAmps, nil
		}
	}
	if maxAmps > 0 {
		err = fmt.Errorf("an %s on %g Ω clips at %.3g A, and no setting widens that; fit a shunt of less than %.2g Ω",
			m.Name, shuntOhms, fullScaleAmps, fullScaleAmps*shuntOhms/maxAmps)
	}
	return bits, fullScaleAmps, err
}
