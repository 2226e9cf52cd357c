// Package ina drives Texas Instruments' INA219 and INA226 current monitors.
//
// Scales, fields and conversion times are those of the data sheets, SBOS448G
// and SBOS547B.
package ina

import (
	"fmt"
	"math"
	"time"
)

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

	modeBits       = 7
	modeContinuous = 7 // shunt and bus
)

// Model is what differs between the chips.
type Model struct {
	Name     string
	accuracy string
	shuntLSB float64 // volts
	busLSB   float64
	busShift int
	// cal makes the current register equal the shunt register, so it fits
	// whatever the shunt is. A reset clears it.
	cal uint16
	// readyBit of readyReg is set by each conversion, and cleared by reading clearReg.
	readyReg, clearReg byte
	readyBit           uint16
	// ranges are the configuration bits of each shunt range, narrowest first.
	ranges []uint16
	// fullScale is the count at which the shunt register sticks under a configuration.
	fullScale func(config uint16) int
	// timing gives the bits, and the time of one conversion, that suit an interval.
	timing   func(interval time.Duration) (uint16, time.Duration)
	identify func(*Chip) error
}

// INA219 describes that chip.
func INA219() Model {
	const bus32V = 1 << 13
	return Model{
		Name: "INA219", accuracy: "±0.5 % of the current, ±0.5 % of the voltage and up to ±200 µV on the shunt, plus the shunt's tolerance",
		shuntLSB: 10e-6, busLSB: 4e-3, busShift: 3, cal: 4096,
		readyReg: regBus, readyBit: 1 << 1, clearReg: regPower,
		ranges:    []uint16{bus32V, bus32V | 1<<11, bus32V | 2<<11, bus32V | 3<<11},
		fullScale: func(config uint16) int { return 4000 << (config >> 11 & 3) },
		timing:    timing219,
		identify:  identify219,
	}
}

// INA226 describes that chip.
func INA226() Model {
	return Model{
		Name: "INA226", accuracy: "±0.1 % of the current, ±0.1 % of the voltage and ±10 µV on the shunt, plus the shunt's tolerance",
		shuntLSB: 2.5e-6, busLSB: 1.25e-3, cal: 2048,
		readyReg: regMask, readyBit: 1 << 3, clearReg: regMask,
		ranges:    []uint16{0x4000}, // the reserved bits, as they read back
		fullScale: func(uint16) int { return math.MaxInt16 },
		timing:    timing226,
		identify:  identify226,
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

// timing226 finds the setting nearest to the interval that spends at least half
// its time on the shunt, in at least 16 samples spread over the conversion.
func timing226(interval time.Duration) (bits uint16, conversion time.Duration) {
	// Longer conversions would be slow to show a reset, and hide more clipped peaks.
	interval = min(interval, time.Second)
	micros := []time.Duration{140, 204, 332, 588, 1100, 2116, 4156, 8244}
	averages := []time.Duration{1, 4, 16, 64, 128, 256, 512, 1024}
	for a := 2; a < len(averages); a++ {
		for shunt := range micros {
			for bus := range shunt + 1 {
				if t := averages[a] * (micros[shunt] + micros[bus]) * time.Microsecond; bits == 0 || (t-interval).Abs() < (conversion-interval).Abs() {
					bits, conversion = uint16(a<<9|bus<<6|shunt<<3), t
				}
			}
		}
	}
	return bits, conversion
}

// Range returns the configuration bits of the narrowest range that holds
// maxAmps, or of the widest when that is 0, and the current at which it clips.
func (m Model) Range(shuntOhms, maxAmps float64) (bits uint16, fullScaleAmps float64, err error) {
	for _, bits = range m.ranges {
		fullScaleAmps = float64(m.fullScale(bits)) * m.shuntLSB / shuntOhms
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
