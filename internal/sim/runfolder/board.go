package runfolder

import (
	"fmt"
	"math"
	"math/rand/v2"

	"edgesoak/trace"
)

// board is a fanless module with a time constant of 20 minutes. Every channel
// is read at every tick, which is the worst case for the record's size.
type board struct {
	random  *rand.Rand
	columns []column
	row     []float64

	load, watts, tempC float64
	sumWatts           float64
	ticks              int
}

type column struct {
	trace.Channel
	read func() float64
}

func newBoard(random *rand.Rand, withHeld bool) *board {
	b := &board{random: random, tempC: 45}
	noise := func(spread float64) float64 { return spread * random.NormFloat64() }
	add := func(name, unit string, role trace.Role, subject string, decimals int, read func() float64) {
		b.columns = append(b.columns,
			column{trace.Channel{Name: name, Unit: unit, Role: role, Subject: subject, PeriodMS: tickMS, Decimals: decimals}, read})
	}
	clock := func(idle, busy float64) func() float64 {
		return func() float64 {
			if b.load > 0 {
				return busy
			}
			return idle + 76.8*float64(random.IntN(4))
		}
	}
	percent := func() float64 { return min(100, max(0, 3+85*b.load+noise(4))) }
	bytes := func(around, spread float64) func() float64 {
		drift := 0.0
		return func() float64 {
			drift = 0.99*drift + noise(spread)
			return quantize(around+drift, 4096)
		}
	}
	counter := func(rise func() float64) func() float64 {
		total := 0.0
		return func() float64 {
			total += rise()
			return total
		}
	}
	zero := func() float64 { return 0 }

	add("system_power_w", "W", trace.RoleSystemPower, "", 3, func() float64 { return b.watts })
	add("temperature_c", "°C", trace.RoleTemperature, "", 1, func() float64 { return b.tempC + noise(0.1) })
	add("frequency_mhz", "MHz", trace.RoleFrequency, "", 0, clock(729, 1728))
	for i, zone := range []string{"cpu", "gpu", "cv0", "cv1", "cv2", "soc0", "soc1", "soc2", "tj"} {
		add("zone_"+zone+"_c", "°C", trace.RoleZone, zone, 2, func() float64 { return quantize(b.tempC-0.4*float64(8-i)+noise(0.1), 0.03125) })
		b.columns[len(b.columns)-1].ThrottleC = new(99.0)
	}
	for _, unit := range []string{"cpu0", "cpu4", "gpu", "npu", "memory"} {
		add(unit+"_clock_mhz", "MHz", trace.RoleClock, unit, 0, clock(306, 1020))
	}
	for _, unit := range []string{"cpu", "cpu0", "cpu1", "cpu2", "cpu3", "cpu4", "cpu5", "gpu", "npu", "memory"} {
		add(unit+"_load_pct", "%", trace.RoleLoad, unit, 1, percent)
	}
	add("iowait_pct", "%", "", "", 1, func() float64 { return max(0, noise(0.3)) })
	for _, resource := range []string{"cpu", "memory", "io"} {
		add(resource+"_pressure_pct", "%", "", "", 1, func() float64 { return max(0, noise(0.5)) })
	}
	for i, probe := range []string{"case", "room"} {
		add("probe_"+probe+"_c", "°C", trace.RoleProbe, probe, 2, func() float64 {
			return quantize(25+(b.tempC-25)*0.6*float64(1-i)+noise(0.03), 0.0625)
		})
	}
	for _, cause := range []string{"heat", "over_current", "under_voltage", "cap"} {
		add(fmt.Sprintf("throttle_%s_share", cause), "share", trace.RoleThrottle, cause, 2, zero)
	}
	add("fan_rpm", "rpm", trace.RoleFan, "fan", 0, zero)
	add("memory_available_bytes", "bytes", trace.RoleMemoryAvailable, "", 0, bytes(2.5e9, 1e5))
	add("gpu_memory_bytes", "bytes", trace.RoleGPUMemory, "", 0, bytes(2.2e9, 1e3))
	add("swap_used_bytes", "bytes", trace.RoleSwapUsed, "", 0, zero)
	add("zram_bytes", "bytes", "", "", 0, zero)
	add("swap_out_pages", "pages", trace.RoleSwapOut, "", 0, zero)
	add("swap_in_pages", "pages", trace.RoleSwapIn, "", 0, zero)
	add("oom_kills_count", "count", trace.RoleOOMKills, "", 0, zero)
	for _, p := range []struct {
		name, subject string
		rss, cores    float64
	}{{"engine_main", "engine:main", 3.1e9, 4}, {"product", "product", 2e8, 0.3}, {"background_camera", "background:camera", 1.5e8, 0.5}} {
		add(p.name+"_rss_bytes", "bytes", trace.RoleProcessRSS, p.subject, 0, bytes(p.rss, 5e3))
		add(p.name+"_pss_bytes", "bytes", trace.RoleProcessPSS, p.subject, 0, bytes(0.9*p.rss, 5e3))
		add(p.name+"_cpu_ms", "ms", trace.RoleProcessCPU, p.subject, 0, counter(func() float64 { return quantize(p.cores*percent(), 10) }))
		add(p.name+"_major_faults_count", "count", trace.RoleProcessMajorFaults, p.subject, 0, zero)
		add(p.name+"_disk_read_bytes", "bytes", trace.RoleProcessDiskRead, p.subject, 0, zero)
		if withHeld {
			add(p.name+"_held_bytes", "bytes", trace.RoleProcessHeld, p.subject, 0, everyNth(5, bytes(0.3*p.rss, 5e3)))
			add(p.name+"_open_files_count", "count", trace.RoleProcessFiles, p.subject, 0, everyNth(10, func() float64 { return 24 }))
			add(p.name+"_files_left_count", "count", trace.RoleProcessFilesLeft, p.subject, 0, everyNth(10, func() float64 { return 1000 }))
		}
	}
	b.row = make([]float64, len(b.columns))
	return b
}

// everyNth leaves the cells between two readings empty.
func everyNth(n int, read func() float64) func() float64 {
	tick := 0
	return func() float64 {
		if tick++; tick%n != 0 {
			return math.NaN()
		}
		return read()
	}
}

func (b *board) channels() []trace.Channel {
	channels := make([]trace.Channel, len(b.columns))
	for i, c := range b.columns {
		channels[i] = c.Channel
	}
	return channels
}

// step moves on by one tick, and returns a row that the next step overwrites.
func (b *board) step(load float64) []float64 {
	const timeConstantMS, ambientC, cPerWatt = 20 * 60e3, 25, 4
	b.load, b.watts = load, 5+10*load+0.15*b.random.NormFloat64()
	b.tempC += (ambientC + cPerWatt*b.watts - b.tempC) * tickMS / timeConstantMS
	b.sumWatts, b.ticks = b.sumWatts+b.watts, b.ticks+1
	for i, c := range b.columns {
		b.row[i] = c.read()
	}
	return b.row
}

// takeMeanWatts returns the mean since it was last called.
func (b *board) takeMeanWatts() float64 {
	mean := b.sumWatts / float64(b.ticks)
	b.sumWatts, b.ticks = 0, 0
	return mean
}
