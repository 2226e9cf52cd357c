package sensors

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/sim/boardtest"
	"edgesoak/internal/sys/sysfs"
	"edgesoak/trace"
)

func TestFirstRowOfEachBoard(t *testing.T) {
	type cells = map[string]float64
	want := map[string]cells{
		"nano-jp4": {
			"temperature_c": 44, "frequency_mhz": 1479, "gpu_clock_mhz": 76, "memory_clock_mhz": 1600, "input_v": 5, "fan_rpm": 0,
		},
		"xavier-nx-jp4": {"temperature_c": 45.5, "gpu_load_pct": 12.5, "fan_rpm": 2200, "zram_used_bytes": 24576},
		"xavier-nx-jp5": {"temperature_c": 45.5, "oc6_alarms_count": 0, "input_v": 5},
		"orin-nano-jp6": {
			"temperature_c": 48.5, "frequency_mhz": 1728, "cpu4_clock_mhz": 729.6, "gpu_load_pct": 43.7,
			"gpu_memory_bytes": 3146752 << 10, "fan_duty_pct": 20, "cpu_online_count": 6,
		},
		"agx-orin-jp5":    {"temperature_c": 48.5, "zone_tboard_tegra_c": 37, "cpu8_ceiling_mhz": 2201.6},
		"thor-jp7":        {"temperature_c": 41, "cpu12_clock_mhz": 972, "gpu_ceiling_mhz": 1575, "memory_clock_mhz": 2750, "fan_rpm": 1786},
		"rock5b-mainline": {"temperature_c": 47.153, "frequency_mhz": 2400, "gpu_clock_mhz": 300},
		"pi5":             {"temperature_c": 52.35, "fan_rpm": 1518, "throttle_under_voltage_share": 0},
		"orangepi5-vendor-6.1": {"frequency_mhz": 2304, "gpu_load_pct": 12, "memory_load_pct": 7, "npu_clock_mhz": 1000,
			"npu0_load_pct": 86, "npu1_load_pct": 0, "npu2_load_pct": 61},
	}
	for _, tree := range boardtest.Names() {
		t.Run(tree, func(t *testing.T) {
			r := newRig(t, tree).run(1, nil)
			for name, value := range want[tree] {
				if got := r.cell(0, name); !(math.Abs(got-value) < 1e-9) {
					t.Errorf("%s is %v, want %v", name, got, value)
				}
			}
			var names []string
			for i, c := range r.sampler.Channels() {
				if slices.Contains(names, c.Name) || c.Unit == "" || c.PeriodMS < 100 || strings.Contains(c.Source, r.root) {
					t.Errorf("bad channel %+v", c)
				}
				if c.Unavailable != "" && !math.IsNaN(r.rows[0][i]) {
					t.Errorf("%s has a value, though %s", c.Name, c.Unavailable)
				}
				names = append(names, c.Name)
			}
			if !slices.Equal(names[:3], []string{"system_power_w", "temperature_c", "frequency_mhz"}) {
				t.Errorf("the columns begin with %v", names[:3])
			}
			if tree != "generic-arm64" {
				r.expect("throttle_heat_share", "0")
			}
		})
	}
}

func TestAMachineWithNoSensorsSaysSo(t *testing.T) {
	r := newRig(t, "generic-arm64").run(2, nil)
	for _, name := range []string{"system_power_w", "temperature_c", "frequency_mhz", "throttle_heat_share"} {
		r.expect(name, "-*2")
		if r.channel(name).Unavailable == "" {
			t.Errorf("%s gives no reason", name)
		}
	}
	r.expectEvents()
}

func TestAZoneThatAnswersEAGAINIsAGapAndIsTriedAgain(t *testing.T) {
	r := newRig(t, "orin-nano-jp6")
	r.run(8, map[int]func(){3: func() { r.set(zone(1), "61000") }, 5: func() { r.set(zone(1), "!EAGAIN") }})
	r.expect("zone_gpu_thermal_c", "-*3 61*2 -*3")
	r.expect("temperature_c", "48.5*3 61*2 48.5*3")
	r.expectEvents() // a block that is powered off is not at fault
}

func TestMinus256IsAbsentAndIsTriedAgain(t *testing.T) {
	r := newRig(t, "orin-nano-jp5")
	r.run(4, map[int]func(){3: func() { r.set(zone(1), "-5000") }})
	r.expect("zone_gpu_therm_c", "-*3 -5")
	r.expectEvents()
}

func TestAZoneThatAnswersEINVALCostsOnlyItself(t *testing.T) {
	r := newRig(t, "agx-orin-jp5").run(2, nil)
	r.expect("zone_tdiode_tegra_c", "-*2")
	r.expect("zone_tj_therm_c", "48.5*2")
	r.expectEvents("0 sensor_fault unreadable zone_tdiode_tegra_c")
}

func TestAnUnreadableZoneIsNeverZero(t *testing.T) {
	for _, text := range []string{"", "N/A", "48.5", "2147483647", "!EIO"} {
		r := newRig(t, "pi5")
		r.run(16, map[int]func(){1: func() { r.set(zone(0), text) }, 4: func() { r.set(zone(0), "53000") }})
		r.expect("temperature_c", "52.35 -*3 53*12")
		if len(r.events) != 2 || r.events[0].ElapsedMS != 100 || r.events[1].Kind != trace.EventSensorBack || r.events[1].ElapsedMS != 400 {
			t.Errorf("%q: events %+v", text, r.events)
		}
	}
}

func TestConstantEstimatedAndOffChipZonesNeverReachTheMaximum(t *testing.T) {
	newRig(t, "nano-jp4").run(1, nil).expect("temperature_c", "44")
	r := newRig(t, "agx-orin-jp5")
	r.set(zone(9), "90000")
	r.run(1, nil).expect("temperature_c", "48.5")
}

func TestZonesAreKnownByTypeNotNumber(t *testing.T) {
	r := newRig(t, "nano-jp4")
	r.set("sys/class/thermal/thermal_zone0/type", "CPU-therm")
	r.set("sys/class/thermal/thermal_zone1/type", "AO-therm")
	r.set("sys/class/thermal/thermal_zone2/type", "ao,therm")
	r.run(1, nil).expect("zone_cpu_therm_c", "44")
	r.expect("zone_ao_therm_c", "38.5")
	r.expect("zone_ao_therm_2_c", "36")
}

func TestHeadroomIsToTheTripThatThrottles(t *testing.T) {
	r := newRig(t, "orin-nano-jp6").run(1, nil)
	if r.channel("temperature_c").ThrottleC != nil || *r.channel("zone_cpu_thermal_c").ThrottleC != 99 ||
		r.channel("zone_tj_thermal_c").ThrottleC != nil {
		t.Error("a trip belongs to its own zone, not to whichever is hottest")
	}
}

func TestOfflineCoresAreNoFault(t *testing.T) {
	r := newRig(t, "orin-nano-jp6")
	r.set("sys/devices/system/cpu/online", "0-2,3")
	for _, name := range []string{"scaling_cur_freq", "scaling_max_freq", "stats/time_in_state"} {
		r.set(policy(4)+name, "!EBUSY")
	}
	r.run(3, nil).expect("cpu4_clock_mhz", "-*3")
	r.expect("frequency_mhz", "1728*3")
	r.expect("cpu_online_count", "4 -*2")
	r.expectEvents()
}

func TestAnNPULoadOver100IsFlagged(t *testing.T) {
	r := newRig(t, "rock5b-vendor-5.10")
	r.set("sys/kernel/debug/rknpu/load", "NPU load:  Core0: 65%, Core1: 20000%, Core2: 100%,")
	r.run(1, nil).expect("npu0_load_pct", "65")
	r.expect("npu1_load_pct", "-")
	r.expect("npu2_load_pct", "100")
	r.expectEvents("0 sensor_fault invalid npu1_load_pct")
}

func TestMissingDebugFilesComeWithTheFix(t *testing.T) {
	r := newRig(t, "orin-nano-jp6")
	r.remove("sys/kernel/debug")
	if why := r.run(3, nil).channel("gpu_memory_bytes").Unavailable; !strings.Contains(why, "mount -t debugfs") {
		t.Errorf("the reason is %q", why)
	}
	r.expectEvents()
}

func TestThorsGPUMemoryIsNotMeasured(t *testing.T) {
	for _, missing := range []string{"nothing", "sys/kernel/debug"} {
		r := newRig(t, "thor-jp7") // its nvmap table says 0K
		r.remove(missing)
		r.run(2, nil).expect("gpu_memory_bytes", "-*2")
		if why := r.channel("gpu_memory_bytes").Unavailable; !strings.Contains(why, "CUDA") || strings.Contains(why, "debugfs") {
			t.Errorf("the reason is %q", why)
		}
	}
}

// fakeProc points the source of one of the real /proc's files at a file in the tree.
func (r *rig) fakeProc(name, text string) {
	r.set(name, text)
	for _, src := range r.sampler.sources {
		if f, ok := src.input.(failing); ok && f.path == "/"+name {
			f.close()
			f.path = filepath.Join(r.root, name)
		}
	}
}

func TestMemoryIsWhatIsAvailableNotWhatIsFree(t *testing.T) {
	r := newRig(t, "thor-jp7")
	r.run(1, map[int]func(){0: func() {
		r.fakeProc("proc/meminfo", "MemTotal: 9000 kB\nMemFree: 10 kB\nMemAvailable:   7000 kB\nSwapTotal: 500 kB\nSwapFree: 400 kB")
	}})
	r.expect("memory_available_bytes", "7168000")
	r.expect("swap_used_bytes", "102400")
}

func TestSystemCountersStartAtZeroAndLoadIsAShare(t *testing.T) {
	r := newRig(t, "generic-arm64")
	r.run(6, map[int]func(){0: func() {
		r.fakeProc("proc/vmstat", "a 1\npswpin 70\npswpout 900\nzswpout 5\noom_kill 3")
		r.fakeProc("proc/stat", "cpu  100 0 100 1000 10 0 0 0 0 0")
	}, 2: func() {
		r.set("proc/vmstat", "a 1\npswpin 72\npswpout 950\nzswpout 5\noom_kill 4")
		r.set("proc/stat", "cpu  140 5 110 1030 20 2 3 0 40 0")
	}})
	r.expect("swap_out_pages", "0*2 50*4")
	r.expect("swap_in_pages", "0*2 2*4")
	r.expect("oom_kills_count", "0*2 1*4")
	r.expect("cpu_load_pct", "-*5 60")
	r.expect("cpu_iowait_pct", "-*5 10")
}

func TestMemoryComesFromTheRealProcUnderASysroot(t *testing.T) {
	r := newRig(t, "pi5")
	r.set("proc/meminfo", "MemTotal: 2 kB\nMemAvailable: 1 kB")
	totalKiB, _ := sysfs.IntAfter([]byte(sysfs.Text("/proc/meminfo")), "MemTotal:")
	if got := r.run(1, nil).cell(0, "memory_available_bytes"); !(got > 1<<20 && got <= float64(totalKiB)*1024) {
		t.Errorf("%v bytes are available of %d KiB", got, totalKiB)
	}
}

func FuzzSensorText(f *testing.F) {
	for _, seed := range []string{
		"48500\n", "NPU load:  Core0: 86%, Core1:  0%,", "state0\t10\nstate1\t5\n", "0-3,6\n", "72 01 : crc=57 YES\n72 01 t=23125\n",
	} {
		f.Add([]byte(seed), []byte(seed))
	}
	f.Fuzz(func(t *testing.T, text, next []byte) {
		if celsius, err := parseOneWire(text); err == nil && (celsius < -100 || celsius > 250) {
			t.Errorf("%v °C", celsius)
		}
		loads := make([]float64, 3)
		if _ = parseCoreLoads(text, loads); slices.Max(loads) > 100 || slices.Min(loads) < 0 {
			t.Errorf("loads %v", loads)
		}
		_, _ = countCores(text)
		var table residency
		_, _ = table.update(text)
		if total, _ := table.update(next); total > 0 && slices.Min(table.spent) < 0 {
			t.Errorf("time ran backwards: %v", table.spent)
		}
	})
}
