package power

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"periph.io/x/conn/v3/i2c"

	"edgesoak/board"
	"edgesoak/internal/sim/boardtest"
	simchip "edgesoak/internal/sim/chip"
	"edgesoak/trace"
)

// fixedChip holds registers that only a write changes.
type fixedChip struct {
	simchip.Bus
	registers map[byte]uint16
	writes    int
}

func (c *fixedChip) Tx(_ uint16, w, r []byte) error {
	if len(w) == 3 {
		c.registers[w[0]] = binary.BigEndian.Uint16(w[1:])
		c.writes++
		return nil
	}
	binary.BigEndian.PutUint16(r, c.registers[w[0]])
	return nil
}

func (c *fixedChip) options(t *testing.T) Options {
	o := bareOptions(t)
	o.OpenI2C = func(int) (i2c.BusCloser, error) { return c, nil }
	return o
}

func TestRegisterVectors(t *testing.T) {
	for _, v := range []struct {
		driver             string
		ohms               float64
		shunt, bus         uint16
		status             string
		watts, volts, amps float64
	}{
		{"ina219", 0.002, 0x07D0, 0x5D98, "ok", 119.8, 11.98, 10},
		{"ina226", 0.002, 0x1F40, 0x2570, "ok", 119.8, 11.98, 10},
		{"ina219", 0.1, 0x30D4, 0x9472, "ok", 23.75, 19, 1.25},
		{"ina219", 0.1, 0x30D4, 0x9473, "ok", 23.75, 19, 1.25}, // the overflow flag spoils neither register
		{"ina219", 0.1, 0x7D00, 0x2712, "clipped", 16, 5, 3.2},
		{"ina226", 0.01, 0x2EE0, 0x3B60, "ok", 57, 19, 3},
		{"ina226", 0.1, 0x7FFF, 0x3B60, "clipped", 15.564, 19, 0.819175},
		{"ina226", 0.1, 0x8000, 0x3B60, "clipped", -15.565, 19, -0.8192},
		{"ina219", 0.1, 0x8300, 0x2712, "clipped", -16, 5, -3.2},
		{"ina219", 0.1, 0xC180, 0x2712, "negative", -8, 5, -1.6},
		{"ina219", 0.1, 0xE0C0, 0x2712, "negative", -4, 5, -0.8},
		{"ina219", 0.1, 0xF060, 0x2712, "negative", -2, 5, -0.4},
		{"ina219", 0.1, 0xFFFF, 0x2712, "ok", -0.0005, 5, -0.0001},
		{"ina226", 0.1, 0x8300, 0x3B60, "negative", -15.2, 19, -0.8},
		{"ina226", 0.01, 0x2EE0, 0, "invalid", math.NaN(), 0, 3}, // VBUS is not wired
	} {
		for _, point := range []string{"dc_input", "battery"} {
			t.Run(fmt.Sprintf("%s/%04X/%04X/%s", v.driver, v.shunt, v.bus, point), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					c := &fixedChip{registers: map[byte]uint16{0: 0x399F, 1: v.shunt, 2: v.bus | 2}}
					if v.driver == "ina226" {
						c.registers = map[byte]uint16{0: 0x4127, 1: v.shunt, 2: v.bus, 6: 8, 0xFE: 0x5449, 0xFF: 0x2260}
					}
					config, status := chipConfig(v.driver, v.ohms), v.status
					if config.Point = point; point == "battery" && status == "negative" {
						status = trace.PowerOK
					}
					recorded := record(t, mustOpen(t, config, c.options(t)))
					time.Sleep(time.Second)
					recorded.stop()
					wantRow(t, recorded.rows[0], status, v.watts, v.volts, v.amps)
				})
			})
		}
	}
}

func TestConversionsFollowTheInterval(t *testing.T) {
	for _, c := range []struct {
		driver, interval, config string
		periodMS                 float64
	}{
		{"ina219", "100ms", "0x39FF", 68.632},
		{"ina219", "1s", "0x39FF", 15 * 68.632},
		{"ina219", "20ms", "0x39EF", 17.552},
		{"ina226", "35ms", "0x4527", 35.2},
		{"ina226", "75ms", "0x46DF", 75.264},
		{"ina226", "100ms", "0x4577", 100.352},
		{"ina228", "100ms", "0x0000", 16 * (4.120 + 2.074)},
		{"ina226", "5s", "0x47FF", 5 * 64 * 2 * 8.244},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, c.driver, steady(20))
			r.config.Interval = c.interval
			recorded := r.record(t)
			time.Sleep(20 * time.Second)
			recorded.stop()
			got := recorded.Describe()
			if got.Settings["config"] != c.config || !near(got.PeriodMS, c.periodMS, 0.001) || !got.Averages {
				t.Errorf("%s at %s: got %+v, want %s and %v ms", c.driver, c.interval, got, c.config, c.periodMS)
			}
			if rows, due := float64(len(recorded.rows)), 20_000/got.PeriodMS; !near(rows, due, 2) {
				t.Errorf("%s at %s: %v rows for %v periods", c.driver, c.interval, rows, due)
			}
		})
	}
}

func TestAnotherChipIsNeverWrittenTo(t *testing.T) {
	for _, c := range []struct {
		name      string
		registers map[byte]uint16
		drivers   []string
		says      string
	}{
		{"INA226", map[byte]uint16{0: 0x4127, 0xFE: 0x5449, 0xFF: 0x2261}, []string{"ina219", "ina228", "ina238"}, `driver = "ina226"`},
		{"INA219", map[byte]uint16{0: 0x399F}, chips[1:], `driver = "ina219"`},
		{"INA260", map[byte]uint16{0: 0x6127, 0xFE: 0x5449, 0xFF: 0x2270}, chips, "INA260"},
		{"INA3221", map[byte]uint16{0: 0x7127, 0xFE: 0x5449, 0xFF: 0x3220}, chips, "hwmon"},
		{"INA228", map[byte]uint16{0x3E: 0x5449, 0x3F: 0x2281}, []string{"ina219", "ina226", "ina238"}, `driver = "ina228"`},
		{"INA238", map[byte]uint16{0x3E: 0x5449, 0x3F: 0x2381}, chips[:3], `driver = "ina238"`},
		{"INA237", map[byte]uint16{0x3E: 0x5449}, chips, "hwmon"},
		{"SQ52201", map[byte]uint16{0: 0x4127, 0xFE: 0x190F}, chips, "maker_id = 0x190F"},
		{"INA231", map[byte]uint16{0: 0x4127}, chips, "check the address"},
		{"PWM controller", map[byte]uint16{0: 0x1111, 1: 0x0404, 2: 0xE2E2, 4: 0xE8E8, 5: 0xE0E0}, chips, "check the address"},
		{"zeros", map[byte]uint16{}, chips, "check the address"},
	} {
		for _, driver := range c.drivers {
			chip := &fixedChip{registers: c.registers}
			_, err := Open(t.Context(), chipConfig(driver, 0.01), chip.options(t))
			if wantError(t, err, "meter dc", "0x41 on I2C bus 7", c.says); chip.writes != 0 {
				t.Errorf("%s wrote to an %s", driver, c.name)
			}
		}
	}
}

func TestAChipIsLeftAsItWasFound(t *testing.T) {
	lookAlike := chipConfig("ina226", 0.002)
	lookAlike.MakerID = new(0x190F)
	for _, c := range []struct {
		config    Config
		registers map[byte]uint16
	}{
		// The data sheets' own examples, as another program would leave them.
		{chipConfig("ina219", 0.002), map[byte]uint16{0: 0x019F, 1: 0x07D0, 2: 0x5D9A, 3: 0x1766, 4: 0x2710, 5: 0x5000}},
		{lookAlike, map[byte]uint16{0: 0x4127, 1: 0x1F40, 2: 0x2570, 3: 0x12B8, 4: 0x2710, 5: 0x0A00, 6: 8, 0xFE: 0x190F}},
	} {
		synctest.Test(t, func(t *testing.T) {
			chip := &fixedChip{registers: maps.Clone(c.registers)}
			if seen, err := Inspect(t.Context(), c.config, chip.options(t)); err != nil || seen.Watts != 119.8 || chip.writes != 0 {
				t.Errorf("Inspect = %+v, %v after %d writes", seen, err, chip.writes)
			}
			m := mustOpen(t, c.config, chip.options(t))
			if maps.Equal(chip.registers, c.registers) {
				t.Error("the chip was not set up")
			}
			if m.Close(); !maps.Equal(chip.registers, c.registers) {
				t.Errorf("left as %04X", chip.registers)
			}
		})
	}
}

func TestAnAddressThatTheKernelDeclaredIsNotTouched(t *testing.T) {
	mux := t.TempDir()
	devices := filepath.Join(mux, "sys/bus/i2c/devices")
	boardtest.Write(t, mux, "sys/bus/i2c/devices/3-0040/name", "regulator")
	for name, target := range map[string]string{"i2c-3": "i2c-3", "i2c-9": "i2c-3/i2c-9"} {
		boardtest.Write(t, mux, "sys/devices/"+target+"/name", name)
		if err := os.Symlink(filepath.Join(mux, "sys/devices", target), filepath.Join(devices, name)); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		root         string
		bus, address int
	}{
		{boardtest.Tree(t, "orin-nano-jp6"), 1, 0x40},
		{boardtest.Tree(t, "agx-orin-jp6"), 1, 0x41},
		{boardtest.Tree(t, "rock5b-vendor-5.10"), 0, 0x42},
		{mux, 3, 0x40}, // declared, with no driver bound
		{mux, 9, 0x40}, // behind a multiplexer on that bus
	} {
		config := chipConfig("ina226", 0.01)
		config.Bus, config.Address = &c.bus, &c.address
		options := Options{Board: board.Detect(c.root), OpenI2C: func(int) (i2c.BusCloser, error) {
			t.Errorf("bus %d was opened for %#x", c.bus, c.address)
			return simchip.Bus{}, nil
		}}
		_, err := Open(t.Context(), config, options)
		wantError(t, err, "the kernel owns", "hwmon")
		_, err = Inspect(t.Context(), config, options)
		wantError(t, err, "the kernel owns")
	}
}

func TestAChipThatTheKernelTakesMidRunIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "ina226", steady(20))
		recorded := r.record(t)
		time.Sleep(time.Second)
		boardtest.Write(t, r.options.Board.Root(), "sys/bus/i2c/devices/7-0041/name", "ina226")
		r.chip.BrownOut() // as the kernel's driver resets it
		before := r.chip.Writes()
		time.Sleep(5 * time.Second)
		recorded.stop()
		if recorded.Close(); r.chip.Writes() != before || recorded.over(2, 5).GapsS["refused"] != 3 {
			t.Errorf("%d writes, and %+v", r.chip.Writes()-before, recorded.over(2, 5))
		}
	})
}

func TestAnAbsentChipGetsTheLikelyFix(t *testing.T) {
	options := bareOptions(t)
	options.OpenI2C = simchip.Bus{}.Open
	_, err := Open(t.Context(), chipConfig("ina219", 0.1), options)
	wantError(t, err, "nothing answers at 0x41 on I2C bus 7", "SDA", "A0 and A1")
}
