package hwmon

import (
	"encoding/binary"
	"math/bits"
	"os"
	"path/filepath"
	"time"

	"edgesoak/board"
	"edgesoak/internal/sys/sysfs"
)

// defaultMicroohms is the shunt that the kernel assumes when nobody has told it.
const defaultMicroohms = 10000

// facts are what is known of a rail's chip and of its driver. What is not known is zero.
type facts struct {
	accuracy   string
	kernelOhms float64 // the shunt that the driver reckons with
	// fullScaleVolts is where the shunt clips. The driver's file can show up to shuntShortfall less.
	fullScaleVolts, shuntShortfall float64
	// update is the time of one mean, or the time constant of a chip that filters.
	update  time.Duration
	filters bool
}

func factsOf(r board.Rail) facts {
	var f facts
	if microohms, err := sysfs.Int(filepath.Join(r.Dir, r.Microohms)); err == nil {
		f.kernelOhms = float64(microohms) / 1e6
	}
	if ms, err := sysfs.Int(filepath.Join(r.Dir, "update_interval")); err == nil && ms > 0 && ms < 60_000 {
		f.update = time.Duration(ms) * time.Millisecond
	}
	switch r.Chip {
	case "ina219", "ina220":
		f.fullScaleVolts, f.accuracy = 0.32, "±0.5 % of the current and of the voltage, plus the shunt's tolerance"
	case "ina226":
		f.fullScaleVolts, f.accuracy = 0.0819175, "±0.1 % of the current and of the voltage, plus the shunt's tolerance"
	case "ina230", "ina231":
		f.fullScaleVolts = 0.0819175
	case "ina3221":
		f.fullScaleVolts, f.accuracy = 0.1638, "not stated for the board; the chip's steps are 8 mV on the rail and 40 µV on its shunt"
		// Each conversion moves the register by 1/samples of the difference (SBOS576B, 8.4.1).
		f.filters = sysfs.Text(filepath.Join(r.Dir, "samples")) != "1"
		// JetPack 4's driver has neither file. It takes the chip's settings from the device tree.
		if config := deviceTreeNumber(r.Dir, "ti,continuous-config", 0); config != 0 && f.update == 0 {
			f.update, f.filters = ina3221Timing(config)
		}
	case "ina228", "ina237", "ina238":
		// This driver cuts the shunt's voltage to whole millivolts, and has its shunt and range only from the device tree.
		f.fullScaleVolts, f.shuntShortfall = 0.163835, 0.00099
		if deviceTreeNumber(r.Dir, "ti,shunt-gain", 4) == 1 {
			f.fullScaleVolts /= 4
		}
		if f.kernelOhms == 0 {
			f.kernelOhms = float64(deviceTreeNumber(r.Dir, "shunt-resistor", defaultMicroohms)) / 1e6
		}
	}
	return f
}

// ina3221Timing reads the chip's configuration register: the channels, the samples and the two conversion times.
func ina3221Timing(config uint32) (update time.Duration, filters bool) {
	samples := [8]int{1, 4, 16, 64, 128, 256, 512, 1024}[config>>9&7]
	microseconds := [8]int{140, 204, 332, 588, 1100, 2116, 4156, 8244}
	round := bits.OnesCount32(config>>12&7) * (microseconds[config>>6&7] + microseconds[config>>3&7])
	return (time.Duration(samples*round) * time.Microsecond).Round(time.Millisecond), samples > 1
}

func deviceTreeNumber(dir, property string, fallback uint32) uint32 {
	for _, node := range []string{"of_node", "device/of_node", "../of_node"} {
		if cell, err := os.ReadFile(filepath.Join(dir, node, property)); err == nil && len(cell) == 4 {
			return binary.BigEndian.Uint32(cell)
		}
	}
	return fallback
}
