package power

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"edgesoak/board"
	"edgesoak/internal/sim/boardtest"
	simchip "edgesoak/internal/sim/chip"
	"edgesoak/trace"
)

func TestTheINA3221sLagIsAllowedFor(t *testing.T) {
	// Taken as means of 430 ms, the readings give these bursts of 15 W too little by this share.
	for seconds, lowBy := range map[float64]float64{1: 0.23, 10: 0.025} {
		synctest.Test(t, func(t *testing.T) {
			const start = 3.033
			root, began := boardtest.Tree(t, "orin-nano-jp6"), time.Now()
			go func() {
				if err := simchip.INA3221(t.Context(), filepath.Join(root, "sys/class/hwmon/hwmon3"), 1, func() (volts, amps float64) {
					if s := time.Since(began).Seconds(); s > start && s <= start+seconds {
						return 5, 3
					}
					return 5, 0
				}); err != nil {
					t.Error(err)
				}
			}()
			synctest.Wait()
			recorded := record(t, mustOpen(t, Config{Driver: "hwmon"}, Options{Board: board.Detect(root)}))
			time.Sleep(20 * time.Second)
			recorded.stop()
			if got := recorded.Describe(); got.PeriodMS != 100 || got.FilterMS != 430 || got.Averages {
				t.Errorf("got %+v", got)
			}
			got := recorded.over(start, start+seconds)
			if t.Logf("a burst of %v s: %+.1f %%", seconds, 100*(*got.MeanW/15-1)); !near(*got.MeanW, 15, 15*lowBy/6) ||
				*got.MaxW < *got.MeanW || *got.MaxW > 15.1 {
				t.Errorf("a burst of %v s: got %v W, with a peak of %v W", seconds, *got.MeanW, *got.MaxW)
			}
			if after := recorded.over(start+seconds+0.1, start+seconds+1); !near(*after.MeanW, 0, 0.2) {
				t.Errorf("the second after it has %v W", *after.MeanW)
			}
		})
	}
}

func TestJetPack4sFilterComesFromTheDeviceTree(t *testing.T) {
	for config, filterMS := range map[string]float64{"\x76\x07": 54, "\x7c\x07": 430, "\x77\x27": 422, "\x70\x07": 0} {
		root := boardtest.Tree(t, "xavier-nx-jp4")
		writeBytes(t, filepath.Join(root, "sys/devices/platform/i2c-7/7-0040/of_node/ti,continuous-config"), "\x00\x00"+config)
		got := mustOpen(t, Config{Driver: "hwmon"}, Options{Board: board.Detect(root)}).Describe()
		if got.FilterMS != filterMS || got.PeriodMS != 100 || got.Averages {
			t.Errorf("%x: got %+v, want a filter of %v ms", config, got, filterMS)
		}
	}
}

func TestTheKernelsINA238(t *testing.T) {
	const dir = "sys/bus/i2c/devices/7-0045/hwmon/hwmon9/"
	nan := math.NaN()
	for _, c := range []struct {
		name, shuntMV string
		deviceTree    map[string]string
		ohms          *float64
		watts         float64
		note          string
	}{
		// 2 A at 12 V give 30 mV on a shunt of 15 mΩ, which the kernel takes for 3 A.
		{"as the kernel reckons", "30", nil, nil, 36, "assumes its default shunt of 0.01 Ω"},
		{"with the real shunt", "30", nil, new(0.015), 24, "clips at 10.9 A"},
		{"with the device tree's", "15", map[string]string{"shunt-resistor": "\x00\x00\x13\x88"}, new(0.015), 12, "clips at 10.9 A"},
		{"just below the ceiling", "162", nil, new(0.015), 24, ""},
		{"clipped", "163", nil, new(0.015), nan, "fit a smaller shunt"},
		{"clipped backwards", "-163", nil, nil, nan, "fit a smaller shunt"},
		{"clipped in the narrow range", "40", map[string]string{"ti,shunt-gain": "\x00\x00\x00\x01"}, nil, nan, "clips at 4.1 A"},
	} {
		root := boardtest.Tree(t, "rock5b-mainline")
		for file, text := range map[string]string{
			"name": "ina238", "in0_input": c.shuntMV, "in1_input": "12000", "curr1_input": "3000", "power1_input": "36000000",
		} {
			boardtest.Write(t, root, dir+file, text)
		}
		for property, cell := range c.deviceTree {
			writeBytes(t, filepath.Join(root, dir, "of_node", property), cell)
		}
		config, options := Config{Driver: "hwmon", Point: "dc_input", ShuntOhms: c.ohms}, Options{Board: board.Detect(root)}
		if seen, err := Inspect(t.Context(), config, options); err != nil || !near(seen.Watts, c.watts, 1e-6) ||
			!strings.Contains(strings.Join(seen.Notes, "\n"), c.note) {
			t.Errorf("%s: got %+v, %v; want %v W and %q", c.name, seen, err, c.watts, c.note)
		}
		// What the plan does not give stays out of config_id.
		if got := mustOpen(t, config, options).Describe(); got.Accuracy != "not stated" || got.Settings["shunt_ohms"] != "" != (c.ohms != nil) {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}

func TestAPi5sPowerChipIsAPartialMeter(t *testing.T) {
	const currents, voltages = "   3V3_SYS_A current(1)=0.10000000A\n  VDD_CORE_A current(7)=1.50000000A\n",
		"  VDD_CORE_V volt(15)=0.90000000V\n   3V3_SYS_V volt(9)=3.30000000V\n     EXT5V_V volt(24)=5.10000000V\n" +
			"      BATT_V volt(25)=0.00000000V"
	for answer, status := range map[string]string{
		currents + voltages:                          trace.PowerOK,
		currents + voltages[:34]:                     "garbage", // a current with no voltage
		currents + voltages[:58]:                     "garbage", // cut inside a number
		currents[36:] + voltages:                     "garbage", // a rail has gone
		`error=1 error_msg="Command not registered"`: "garbage",
	} {
		synctest.Test(t, func(t *testing.T) {
			root := boardtest.Tree(t, "pi5")
			boardtest.Write(t, root, "dev/vcio/pmic_read_adc", currents+voltages)
			options := Options{Board: board.Detect(root)}
			m := mustOpen(t, OnBoard(options.Board)[0], options)
			boardtest.Write(t, root, "dev/vcio/pmic_read_adc", answer)
			recorded := record(t, m)
			time.Sleep(time.Second)
			recorded.stop()
			watts := map[string]float64{trace.PowerOK: 0.1*3.3 + 1.5*0.9, "garbage": math.NaN()}[status]
			wantRow(t, recorded.rows[len(recorded.rows)-1], status, watts, math.NaN(), math.NaN())
			if got := m.Describe(); !got.Partial || got.Driver != "pi5_pmic" || got.Point != "board_rail" {
				t.Errorf("got %+v", got)
			}
		})
	}
	_, err := Open(t.Context(), Config{Driver: "pi5_pmic"}, bareOptions(t))
	wantError(t, err, "there is no /dev/vcio")
}

func writeBytes(t *testing.T, path, bytes string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(bytes), 0o644)); err != nil {
		t.Fatal(err)
	}
}
