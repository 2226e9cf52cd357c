// Package nvidia reads the power of an NVIDIA GPU from nvidia-smi.
package nvidia

import (
	"context"
	"errors"
	"math"
	"time"

	"edgesoak/internal/sys/nvsmi"
	"edgesoak/power/internal/source"
)

// Rail is the GPU's own supply.
type Rail struct {
	gpu     *nvsmi.GPU
	instant bool
	// spacing is the least time from one reading to the next.
	spacing time.Duration
	last    time.Time
}

// Open reaches the GPU of the board under root.
func Open(root string, interval time.Duration) (*Rail, source.Info, error) {
	gpu, err := nvsmi.Open(root, interval)
	if err != nil {
		return nil, source.Info{}, err
	}
	rail := &Rail{gpu: gpu, instant: !math.IsNaN(gpu.First.InstantWatts)}
	info := source.Info{
		Period: gpu.Period, Accuracy: "±5 W", Partial: true, Settings: map[string]string{"field": "power.draw.instant"},
		Notes: []string{"this is the GPU alone: it leaves out the processor, the board and the supply's losses"},
	}
	switch {
	case rail.instant:
	case math.IsNaN(gpu.First.Watts):
		gpu.Close()
		return nil, source.Info{}, errors.New(`nvidia-smi gives no power for this GPU, as on a Jetson Orin; use driver = "hwmon" there`)
	default:
		info.Settings["field"] = "power.draw"
		// On newer GPUs this field is the mean of a second. More readings than that would pass for a faster meter.
		info.Period = (time.Second + gpu.Period - 1) / gpu.Period * gpu.Period
		rail.spacing = info.Period - gpu.Period/2
		info.Notes = append(info.Notes, "this driver gives no instant reading, so the GPU is read only once a second")
	}
	return rail, info, nil
}

// Next waits for nvidia-smi's next line that is due.
func (r *Rail) Next(ctx context.Context) (source.Reading, error) {
	line, err := r.gpu.Next(ctx)
	for err == nil && line.At.Sub(r.last) < r.spacing {
		line, err = r.gpu.Next(ctx)
	}
	reading := source.Empty()
	if err != nil {
		return reading, err
	}
	r.last, reading.At, reading.Watts = line.At, line.At, line.Watts
	if r.instant {
		reading.Watts = line.InstantWatts
	}
	if math.IsNaN(reading.Watts) {
		return reading, source.Gapf(source.Invalid, "nvidia-smi gives no value for the power")
	}
	return reading, nil
}

// Close lets nvidia-smi end.
func (r *Rail) Close() error {
	r.gpu.Close()
	return nil
}
