//go:build vm

package guest

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"edgesoak/internal/sim/chip"
	"edgesoak/trace"
)

// The host has a meter that reads 42 W on the other end of /dev/ttyS0.
const meterPlan = `power = [
  { name = "wall", driver = "pzem004t", port = "/dev/ttyS0", point = "wall" },
  { name = "dc", driver = "ina226", bus = 0, address = 0x40, shunt_ohms = 0.01, point = "dc_input", interval = "1s" },
  { name = "battery", driver = "ina219", bus = 0, address = 0x41, shunt_ohms = 0.1, point = "battery", interval = "1s" },
]
telemetry = { interval = "1s" }
group = [{ name = "A", classes = ["plain"], think = "1s", duration = "5s" }]
`

func TestMetersThroughTheKernel(t *testing.T) {
	ina226 := chip.INA226(t.Context(), 0.01, func() (volts, amps float64) { return 12, 2 })
	ina219 := chip.INA219(t.Context(), 0.1, func() (volts, amps float64) { return 5, 1.5 })
	plugAdapter(t, chip.Bus{0x40: ina226, 0x41: ina219})

	t.Run("read", func(t *testing.T) {
		shell(t, "chgrp dialout /dev/i2c-0 /dev/ttyS0; chmod 660 /dev/i2c-0 /dev/ttyS0")
		o := edgesoak(t, asUser(), "run plan.toml", "", meterPlan, 0)
		// How many readings there are depends on the emulator's speed, so only their values are judged.
		for name, want := range map[string]float64{"wall": 42, "dc": 24, "battery": 7.5} {
			var watts []float64
			for _, reading := range o.readings {
				if reading.Meter == name && reading.Status == trace.PowerOK {
					watts = append(watts, reading.Watts)
				}
			}
			if len(watts) == 0 {
				t.Fatalf("%s has no reading\n%s", name, o.printed)
			}
			t.Logf("%s: %d readings of %v to %v W", name, len(watts), slices.Min(watts), slices.Max(watts))
			if slices.Min(watts) < want*0.99 || slices.Max(watts) > want*1.01 {
				t.Errorf("%s should read %v W", name, want)
			}
		}
	})

	t.Run("absent", func(t *testing.T) {
		o := edgesoak(t, nil, "run plan.toml", "", strings.Replace(meterPlan, "0x41", "0x45", 1), 4)
		if !strings.Contains(o.printed, "0x45") {
			t.Errorf("the address is not named:\n%s", o.printed)
		}
	})

	t.Run("owned by the kernel", func(t *testing.T) {
		load(t, "ina2xx-adc")
		shell(t, "echo ina226 0x40 >/sys/bus/i2c/devices/i2c-0/new_device")
		// The kernel's own driver is a second opinion on the simulated chip.
		millivolts, _ := strconv.ParseFloat(shell(t, `cd /sys/bus/iio/devices/iio:device0; sleep 0.5
			cat in_voltage1_raw in_voltage1_scale | awk '{ product = NR == 1 ? $1 : product * $1 } END { print product }'`), 64)
		if math.Abs(millivolts-12000) > 10 {
			t.Errorf("the kernel's driver reads %v mV, want 12000", millivolts)
		}
		writes := ina226.Writes()
		o := edgesoak(t, nil, "run plan.toml", "", meterPlan, 4)
		if !strings.Contains(o.printed, "the kernel owns 0x40") || ina226.Writes() != writes {
			t.Errorf("%d registers were written\n%s", ina226.Writes()-writes, o.printed)
		}
	})
}
