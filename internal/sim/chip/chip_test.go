package chip

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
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

// The makers' design example is 6 A at 48 V on 16.2 mΩ, with a calibration of 4050, for an hour.
func TestWideRegistersMatchTheDataSheets(t *testing.T) {
	for _, c := range []struct {
		start func(context.Context, float64, Load) *Wide
		width int
		want  [3]uint64 // shunt, bus, current
	}{{INA228, 3, [3]uint64{311040 << 4, 245760 << 4, 314572 << 4}}, {INA238, 2, [3]uint64{19440, 15360, 19660}}} {
		synctest.Test(t, func(t *testing.T) {
			bus := Bus{0x40: c.start(t.Context(), 0.0162, func() (float64, float64) { return 48, 6 })}
			if err := errors.Join(bus.Tx(0x40, []byte{2, 0x0F, 0xD2}, nil), bus.Tx(0x40, []byte{1, 0xBB, 0x47}, nil)); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Hour)
			read := func(register byte, width int) uint64 {
				var in [8]byte
				if err := bus.Tx(0x40, []byte{register}, in[8-width:]); err != nil {
					t.Fatal(err)
				}
				return binary.BigEndian.Uint64(in[:])
			}
			if got := [3]uint64{read(4, c.width), read(5, c.width), read(7, c.width)}; got != c.want {
				t.Errorf("got %d, want %d", got, c.want)
			}
			if power := float64(read(8, 3)); math.Abs(power/4718604-1) > 1e-4 {
				t.Errorf("the power register holds %.0f", power)
			}
			if energy := float64(read(9, 5)); c.width == 3 && math.Abs(energy/1061683200-1) > 1e-3 {
				t.Errorf("the energy register holds %.0f", energy)
			}
		})
	}
}
