package power

import (
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"periph.io/x/conn/v3/i2c"

	simchip "edgesoak/internal/sim/chip"
	"edgesoak/trace"
)

// wideChip holds each register as the bytes that the chip sends.
type wideChip struct {
	simchip.Bus
	registers map[byte]string
}

func (c wideChip) Tx(_ uint16, w, r []byte) error {
	if len(w) == 3 && w[0] != 0x0B {
		c.registers[w[0]] = string(w[1:])
	}
	clear(r)
	copy(r, c.registers[w[0]])
	return nil
}

func newWideChip(t *testing.T, driver, shunt, bus string) (wideChip, Options) {
	c := wideChip{registers: map[byte]string{
		0: raw("0000"), 1: raw("FB68"), 2: raw("0FD2"), 4: raw(shunt), 5: raw(bus), 0x0B: raw("0003"), 0x3E: "TI", 0x3F: raw(driver[3:] + "1"),
	}}
	o := bareOptions(t)
	o.OpenI2C = func(int) (i2c.BusCloser, error) { return c, nil }
	return c, o
}

// The first rows of each chip are its maker's design example: 97.2 mV on 16.2 mΩ, at 48 V.
func TestTheMakersExampleOfTheINA228AndINA238(t *testing.T) {
	for _, v := range []struct {
		driver, shunt, bus string
		maxAmps            *float64
		status             string
		watts, amps        float64
	}{
		{"ina228", "4BF000", "3C0000", nil, "ok", 288, 6}, // 311040 and 245760
		{"ina228", "B41000", "3C0000", nil, "negative", -288, -6},
		{"ina228", "4BF000", "3C0000", new(2.0), "ok", 72, 1.5}, // the narrow range
		{"ina228", "7FFFF0", "3C0000", nil, "clipped", 485.4509, 10.113561},
		{"ina228", "800000", "3C0000", nil, "clipped", -485.4519, -10.11358},
		{"ina238", "4BF0", "3C00", nil, "ok", 288, 6}, // 19440 and 15360
		{"ina238", "B410", "3C00", nil, "negative", -288, -6},
		{"ina238", "4BF0", "3C00", new(2.0), "ok", 72, 1.5},
		{"ina238", "7FFF", "3C00", nil, "clipped", 485.437, 10.113272},
	} {
		synctest.Test(t, func(t *testing.T) {
			chip, options := newWideChip(t, v.driver, v.shunt, v.bus)
			found, config := maps.Clone(chip.registers), chipConfig(v.driver, 0.0162)
			config.MaxAmps = v.maxAmps
			if seen, err := Inspect(t.Context(), config, options); err != nil || v.status == "ok" && seen.Watts != 288 ||
				!maps.Equal(chip.registers, found) {
				t.Errorf("%+v: Inspect = %+v, %v, and left %X", v, seen, err, chip.registers)
			}
			recorded := record(t, mustOpen(t, config, options))
			time.Sleep(time.Second)
			recorded.stop()
			wantRow(t, recorded.rows[0], v.status, v.watts, 48, v.amps)
			if recorded.Close(); !maps.Equal(chip.registers, found) {
				t.Errorf("%+v: left as %X", v, chip.registers)
			}
		})
	}
}

func TestTheINA228sEnergyRegisterIsItsCounter(t *testing.T) {
	// The example counts 1061683200 steps of 976.5625 µJ in an hour of 288 W. This shunt gives that step.
	const ohms = 312.5e-9 / (10.0 / (1 << 19))
	synctest.Test(t, func(t *testing.T) {
		chip, options := newWideChip(t, "ina228", "4CCCC0", "3C0000")
		chip.registers[9] = raw("003F480000")
		m := mustOpen(t, chipConfig("ina228", ohms), options)
		if !near(m.first.Joules, 1036800, 1e-3) || !near(m.first.Watts, 288, 1e-3) {
			t.Errorf("got %+v", m.first)
		}
	})
	// The register has no sign, so it would disagree with a battery that charges.
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "ina228", steady(-20))
		r.config.Point = "battery"
		recorded := r.record(t)
		time.Sleep(15 * time.Second)
		if recorded.stop(); len(recorded.eventsOf(trace.EventMeterCounter)) > 0 || !near(*recorded.over(1, 14).MeanW, -20, 0.01) {
			t.Errorf("got %+v", recorded.events)
		}
	})
}
