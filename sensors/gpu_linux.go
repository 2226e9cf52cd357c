package sensors

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"time"

	"edgesoak/board"
	"edgesoak/internal/sys/sysfs"
	"edgesoak/trace"
)

const (
	// defaultGateDelay is nvgpu's railgate_delay.
	defaultGateDelay = 500 * time.Millisecond
	// Below idleLoadPct a GPU may be waiting to be powered off.
	idleLoadPct = 5
)

// gatedLoad is a Jetson GPU's load. Each read of it restarts the timer that
// powers an idle GPU off, so reading it every tick would raise the idle watts.
// Once the GPU is idle, the file is left alone until that timer has run out.
type gatedLoad struct {
	load *file
	// status is the kernel's runtime_status, which costs nothing to read. It may be nil.
	status *file
	scale  float64
	rest   time.Duration

	restUntil time.Time
	percent   float64 // NaN during a rest
	err       error
}

func (g *gatedLoad) fetch() error {
	if g.status != nil && g.status.fetch() == nil && bytes.HasPrefix(g.status.data, []byte("suspend")) {
		g.percent, g.err, g.restUntil = 0, nil, time.Time{}
		return nil
	}
	if time.Now().Before(g.restUntil) {
		g.percent = math.NaN()
		return g.err
	}
	if g.percent, g.err = g.read(); g.err != nil || g.percent < idleLoadPct {
		g.restUntil = time.Now().Add(g.rest)
	}
	return g.err
}

func (g *gatedLoad) read() (percent float64, err error) {
	if err := g.load.fetch(); err != nil {
		return 0, err
	}
	value, err := g.load.number()
	if percent = value / g.scale; err == nil && (percent < 0 || percent > 100) {
		return 0, errOutOfRange
	}
	return percent, err
}

func (g *gatedLoad) close() {
	g.load.close()
	if g.status != nil {
		g.status.close()
	}
}

func (s *Sampler) addGatedLoad(sensor board.Sensor) {
	device := filepath.Dir(sensor.Path)
	delay := defaultGateDelay
	if ms, err := sysfs.Int(filepath.Join(device, "railgate_delay")); err == nil {
		delay = max(delay, time.Duration(ms)*time.Millisecond)
	}
	src, f := s.addSensor(sensor, oneNumber, everyTick)
	// Twice the delay, since the kernel's timer may be late and powering off takes time.
	gpu := &gatedLoad{load: f, scale: sensor.Scale, rest: 2 * delay}
	status := filepath.Join(device, "power/runtime_status")
	if _, err := os.Stat(status); err == nil {
		gpu.status = newFile(status, oneNumber)
	}
	src.input = gpu
	column := s.addColumn(src, loadChannel(sensor.Name))
	// A reader of the record must not take a rest for a gap.
	s.channels[column].PeriodMS = max(s.channels[column].PeriodMS, trace.Millis(gpu.rest))
	src.apply = func() error {
		s.row[column] = gpu.percent
		return nil
	}
}
