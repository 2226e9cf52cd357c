package chip

import (
	"math"
	"time"
)

// model holds a chip's facts, from its data sheet.
type model struct {
	resetConfig, configBits, calBits uint16
	lastRegister                     byte
	ids                              map[byte]uint16

	shuntLSB, busLSB, busLimit float64
	busShift                   int
	calDivisor, powerDivisor   float64

	readyRegister, clearRegister byte
	readyBit                     uint16

	shuntLimits func(config uint16) (low, high float64)
	conversion  func(config uint16) time.Duration
}

func ina219() model {
	micros := func(code uint16) time.Duration {
		if code&8 == 0 {
			return [...]time.Duration{84, 148, 276, 532}[code&3]
		}
		return [...]time.Duration{532, 1060, 2130, 4260, 8510, 17020, 34050, 68100}[code&7]
	}
	return model{
		resetConfig: 0x399F, configBits: 0x3FFF, calBits: 0xFFFE, lastRegister: regCal,
		shuntLSB: 10e-6, busLSB: 4e-3, busLimit: 8000, busShift: 3, calDivisor: 4096, powerDivisor: 5000,
		readyRegister: regBus, readyBit: 0x02, clearRegister: regPower,
		shuntLimits: func(config uint16) (float64, float64) {
			limit := [...]float64{4000, 8000, 16000, 32000}[config>>11&3]
			return -limit, limit
		},
		conversion: func(config uint16) time.Duration { return (micros(config>>7) + micros(config>>3)) * time.Microsecond },
	}
}

func ina226() model {
	micros := [...]time.Duration{140, 204, 332, 588, 1100, 2116, 4156, 8244}
	averages := [...]time.Duration{1, 4, 16, 64, 128, 256, 512, 1024}
	return model{
		resetConfig: 0x4127, configBits: 0x0FFF, calBits: 0x7FFF, lastRegister: regLimit,
		ids:      map[byte]uint16{0xFE: 0x5449, 0xFF: 0x2260},
		shuntLSB: 2.5e-6, busLSB: 1.25e-3, busLimit: math.MaxInt16, calDivisor: 2048, powerDivisor: 20000,
		readyRegister: regMask, readyBit: 0x08, clearRegister: regMask,
		shuntLimits: func(uint16) (float64, float64) { return math.MinInt16, math.MaxInt16 },
		conversion: func(config uint16) time.Duration {
			return averages[config>>9&7] * (micros[config>>6&7] + micros[config>>3&7]) * time.Microsecond
		},
	}
}
