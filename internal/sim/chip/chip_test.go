package chip

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestRegistersMatchTheDataSheets(t *testing.T) {
	for _, c := range []struct {
		start             func(context.Context, float64, Load) *Chip
		ohms, volts, amps float64
		cal               uint16
		want              [4]uint16 // shunt, bus, power, current
	}{
		{INA219, 0.002, 11.98, 10, 0x5000, [4]uint16{0x07D0, 0x5D9A, 0x1766, 0x2710}},
		{INA219, 0.1, 5, 4, 0x1000, [4]uint16{0x7D00, 0x2712, 0x1F40, 0x7D00}},
		{INA226, 0.002, 11.98, 10, 0x0A00, [4]uint16{0x1F40, 0x2570, 0x12B8, 0x2710}},
		{INA226, 0.1, 19, 1.5, 0x0800, [4]uint16{0x7FFF, 0x3B60, 0x6146, 0x7FFF}},
		{INA226, 0.01, 19, 3, 0, [4]uint16{0x2EE0, 0x3B60, 0, 0}},
	} {
		synctest.Test(t, func(t *testing.T) {
			bus := Bus{0x40: c.start(t.Context(), c.ohms, func() (float64, float64) { return c.volts, c.amps })}
			if err := bus.Tx(0x40, []byte{regCal, byte(c.cal >> 8), byte(c.cal)}, nil); err != nil {
				t.Fatal(err)
			}
			time.Sleep(22 * time.Millisecond)
			for i, want := range c.want {
				var in [2]byte
				if err := bus.Tx(0x40, []byte{byte(regShunt + i)}, in[:]); err != nil || uint16(in[0])<<8|uint16(in[1]) != want {
					t.Errorf("%v A on %v Ω: register %d is %X (%v), want %04X", c.amps, c.ohms, regShunt+i, in, err, want)
				}
			}
		})
	}
}
