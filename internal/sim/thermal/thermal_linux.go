// Package thermal simulates a fanless board that heats under load, throttles,
// and settles. It keeps a sysroot tree up to date, for the real sampler to read.
//
// Simulated servers are coupled to it through the folder sim under its root.
// Each writes its load, from 0 to 1, to sim/load-PID, and reads from sim/speed
// how fast it may run: 1.000 until the board throttles.
package thermal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"edgesoak/internal/sys/procfs"
	"edgesoak/internal/sys/sysfs"
)

// Options shape the board. A zero takes the default.
type Options struct {
	// TimeConstant is the enclosure's, 14 s by default. From idle at 27 °C,
	// full load reaches the trip point in about 0.7 of it, and has settled in 1.
	TimeConstant time.Duration
	AmbientC     float64 // 27 by default
	// BatteryWh gives the board a full battery, which the kernel knows as BAT0. By default it has none.
	BatteryWh float64
}

// TripC is where the board begins to throttle.
const TripC = 85

const (
	idleWatts, fullWatts = 2.5, 15.0
	celsiusPerWatt       = 6.5
	topKHz, floorKHz     = 2000000, 400000
	// The cooling state rises with the heat above the trip point, and each costs speed.
	statesPerDegree, maxState, speedPerState = 5, 9, 0.08
	step                                     = 20 * time.Millisecond
)

// Board is a running simulation.
type Board struct {
	root     string
	options  Options
	celsius  float64
	load     float64
	mode     int                // an index of modes
	loads    map[string]float64 // the last that each server wrote
	watts    atomic.Uint64
	battery  battery
	readings []reading
	changing []*os.File // in the order of readings
}

const (
	cpuZone = "sys/class/thermal/thermal_zone0/"
	gpuZone = "sys/class/thermal/thermal_zone1/"
	cooler  = "sys/class/thermal/cooling_device0/"
	policy  = "sys/devices/system/cpu/cpufreq/policy0/"
)

func fixedFiles() map[string]string {
	return map[string]string{
		"sys/firmware/devicetree/base/model":      "Simulated fanless board\x00",
		"sys/firmware/devicetree/base/compatible": "edgesoak,simulated\x00",

		"etc/os-release":          `PRETTY_NAME="Simulated"`,
		"etc/nvpmodel.conf":       modesFile(),
		"var/lib/nvpmodel/status": "pmode:0000",

		cpuZone + "type":              "cpu-thermal",
		cpuZone + "trip_point_0_type": "passive",
		cpuZone + "trip_point_0_temp": strconv.Itoa(TripC * 1000),
		cpuZone + "trip_point_1_type": "critical",
		cpuZone + "trip_point_1_temp": "105000",
		gpuZone + "type":              "gpu-thermal",
		cooler + "type":               "cpufreq-cpu0",
		cooler + "max_state":          strconv.Itoa(maxState),
		policy + "scaling_governor":   "schedutil",
		policy + "cpuinfo_max_freq":   strconv.Itoa(topKHz),
		policy + "scaling_min_freq":   strconv.Itoa(floorKHz),
	}
}

// reading is a file that changes, with what it holds now.
type reading struct {
	path     string
	decimals int
	value    func(*Board) float64
}

var readings = []reading{
	{cpuZone + "temp", 0, func(b *Board) float64 { return b.celsius * 1000 }},
	{gpuZone + "temp", 0, func(b *Board) float64 { return (b.celsius - 1.5) * 1000 }},
	{cooler + "cur_state", 0, (*Board).state},
	{policy + "scaling_max_freq", 0, func(b *Board) float64 { return topKHz * b.speed() }},
	{policy + "scaling_cur_freq", 0, func(b *Board) float64 { return min(floorKHz+2*topKHz*b.load, topKHz*b.speed()) }},
	{"sim/speed", 3, (*Board).speed},
	{RoomProbe, 0, func(b *Board) float64 { return b.options.AmbientC * 1000 }},
}

// New builds the board's tree in dir, at rest.
func New(dir string, options Options) (*Board, error) {
	options.TimeConstant = cmp.Or(options.TimeConstant, 14*time.Second)
	options.AmbientC = cmp.Or(options.AmbientC, 27)
	b := &Board{root: dir, options: options, celsius: options.AmbientC + celsiusPerWatt*idleWatts, readings: readings}
	b.battery = battery{fullWh: options.BatteryWh, leftWh: options.BatteryWh, flat: make(chan time.Duration, 1)}
	if err := b.build(); err != nil {
		b.close()
		return nil, fmt.Errorf("build the simulated board: %w", err)
	}
	return b, nil
}

func (b *Board) build() error {
	files := fixedFiles()
	if b.options.BatteryWh > 0 {
		maps.Copy(files, batteryFiles)
		b.readings = slices.Concat(readings, batteryReadings)
	}
	for name, text := range files {
		file, err := b.create(name)
		if err != nil {
			return err
		}
		_, err = file.WriteString(strings.Replace(text+"\n", "\x00\n", "\x00", 1))
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	for _, reading := range b.readings {
		file, err := b.create(reading.path)
		if err != nil {
			return err
		}
		b.changing = append(b.changing, file)
	}
	if err := b.installNvpmodel(); err != nil {
		return err
	}
	// Under sudo the servers run as another user.
	if err := os.Chmod(filepath.Join(b.root, "sim"), 0o777|os.ModeSticky); err != nil {
		return err
	}
	return b.advance(0)
}

func (b *Board) create(name string) (*os.File, error) {
	path := filepath.Join(b.root, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	return os.Create(path)
}

// Run keeps the tree up to date until ctx ends, and then closes its files.
func (b *Board) Run(ctx context.Context) {
	defer b.close()
	ticker := time.NewTicker(step)
	defer ticker.Stop()
	for last := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			now := time.Now()
			// The files exist and keep their size, so a write has nothing left to fail on.
			_ = b.advance(now.Sub(last))
			last = now
		}
	}
}

// Watts returns what the board draws now. It may be called at any time.
func (b *Board) Watts() float64 { return math.Float64frombits(b.watts.Load()) }

func (b *Board) state() float64 {
	return min(max(math.Ceil((b.celsius-TripC)*statesPerDegree), 0), maxState)
}

func (b *Board) speed() float64 { return modes[b.mode].khz / topKHz * (1 - speedPerState*b.state()) }

func (b *Board) advance(elapsed time.Duration) error {
	b.readLoads()
	b.readMode()
	b.readRoom()
	var watts float64
	// Small steps, so that a stalled simulation does not overshoot the trip point.
	for left := elapsed; left >= 0; left -= step {
		// A lower clock also runs on a lower voltage.
		watts = idleWatts + (fullWatts-idleWatts)*b.load*math.Pow(b.speed(), 1.5)
		b.battery.drain(watts, min(left, step))
		towards := b.options.AmbientC + celsiusPerWatt*watts
		b.celsius = towards + (b.celsius-towards)*math.Exp(-float64(min(left, step))/float64(b.options.TimeConstant))
	}
	b.watts.Store(math.Float64bits(watts))
	for i, reading := range b.readings {
		// Readers keep these files open, so each is overwritten whole, never truncated.
		if _, err := b.changing[i].WriteAt(fmt.Appendf(nil, "%-12.*f\n", reading.decimals, reading.value(b)), 0); err != nil {
			return err
		}
	}
	return nil
}

func (b *Board) readLoads() {
	loads, total := map[string]float64{}, 0.0
	for _, path := range sysfs.Glob(b.root, "sim/load-*") {
		pid, _ := strconv.Atoi(strings.TrimPrefix(filepath.Base(path), "load-"))
		if stat, err := procfs.ReadStat(pid); err != nil || stat.Zombie {
			os.Remove(path)
			continue
		}
		load, err := strconv.ParseFloat(sysfs.Text(path), 64)
		if err != nil || !(load >= 0) { // caught in the middle of a write
			load = b.loads[path]
		}
		loads[path] = load
		total += load
	}
	b.loads, b.load = loads, min(total, 1)
}

func (b *Board) close() {
	for _, file := range b.changing {
		file.Close()
	}
}
