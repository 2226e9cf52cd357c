package chip

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"
)

// INA3221 plays one channel of that chip as a Jetson's kernel shows it, in the
// hwmon files of dir, until ctx ends. The chip takes no means: each of its
// conversions, 840 µs apart, moves a register by 1/512 of the difference.
func INA3221(ctx context.Context, dir string, channel int, load Load) error {
	const conversion, samples, perWrite = 840 * time.Microsecond, 512, 12
	var files [2]*os.File
	for i, name := range []string{"in%d_input", "curr%d_input"} {
		var err error
		if files[i], err = os.OpenFile(filepath.Join(dir, fmt.Sprintf(name, channel)), os.O_WRONLY, 0); err != nil {
			return err
		}
		defer files[i].Close()
	}
	shownVolts, shownAmps := load()
	for due := time.Now(); ; {
		// Both go in steps of 8: mV, and mA on a shunt of 5 mΩ.
		for i, value := range []float64{shownVolts, shownAmps} {
			if _, err := files[i].WriteAt(fmt.Appendf(nil, "%-11.0f\n", 8*math.Round(value*125)), 0); err != nil {
				return err
			}
		}
		due = due.Add(perWrite * conversion)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Until(due)):
		}
		volts, amps := load()
		for range perWrite {
			shownVolts, shownAmps = shownVolts+(volts-shownVolts)/samples, shownAmps+(amps-shownAmps)/samples
		}
	}
}
