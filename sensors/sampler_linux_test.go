package sensors

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"edgesoak/board"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/trace"
)

func TestFilesThatHangCostOnlyTheirOwnCells(t *testing.T) {
	r := newRig(t, "orin-nano-jp6")
	r.run(80, map[int]func(){
		2: func() { r.set(zone(5), "!1h"); r.set(zone(6), "!5950ms 99000") },
		9: func() { r.set(zone(6), "47000") },
	})
	r.expect("zone_soc0_thermal_c", "47.25*2 -*78")
	r.expect("zone_soc1_thermal_c", "47.75*2 -*61 47*17") // the answer that came so late is dropped
	r.expect("zone_soc2_thermal_c", "46*80")
	r.expect("frequency_mhz", "1728*80")
	r.expectEvents("200 sensor_fault no_answer zone_soc0_thermal_c", "200 sensor_fault no_answer zone_soc1_thermal_c",
		"6300 sensor_back zone_soc1_thermal_c")
	if stats := r.sampler.Stats(); stats.MissedSamples > 0 || stats.TickDelayMaxMS > 50 || r.times[79] != 7900 {
		t.Errorf("%+v; the last row is at %v ms", stats, r.times[79])
	}
}

func TestAtASlowRateAFileThatHangsDoesNotDelayTheRow(t *testing.T) {
	r := newRig(t, "orin-nano-jp6")
	r.options.Interval = 10 * time.Second
	var start time.Time
	var took time.Duration
	r.run(3, map[int]func(){0: func() { r.set(zone(0), "!1h"); start = time.Now() }, 1: func() { took = time.Since(start) }})
	r.expect("zone_tj_thermal_c", "48.5*3")
	r.expectEvents("0 sensor_fault no_answer zone_cpu_thermal_c")
	if took != patience {
		t.Errorf("the first row took %v", took)
	}
}

func TestAFileThatVanishesIsFoundAgain(t *testing.T) {
	r := newRig(t, "pi5")
	r.run(25, map[int]func(){2: func() { os.Remove(filepath.Join(r.root, zone(0))) }, 5: func() { r.set(zone(0), "60000") }})
	r.expect("temperature_c", "52.35*2 -*10 60*13")
	r.expectEvents("200 sensor_fault unreadable zone_cpu_thermal_c", "1200 sensor_back zone_cpu_thermal_c")
}

func TestTicksThatPassAreCountedAndNotMadeUp(t *testing.T) {
	r := newRig(t, "pi5")
	r.run(150, map[int]func(){2: func() { time.Sleep(350 * time.Millisecond) }, 9: func() { time.Sleep(108 * time.Millisecond) }})
	if r.times[2] != 450 || r.times[3] != 500 {
		t.Errorf("rows at %v", r.times[:5])
	}
	if stats := r.sampler.Stats(); stats.MissedSamples != 2 || stats.TickDelayMaxMS != 250 || stats.TickDelayP99MS < 8 ||
		stats.TickDelayP99MS > 8*1.09 {
		t.Errorf("got %+v", stats)
	}
}

func TestSystemPowerIsKeptOnlyWhileFresh(t *testing.T) {
	r := newRig(t, "pi5")
	r.options.SystemPower = func(ms float64) (float64, bool) { return 7.5, ms < 200 }
	r.run(3, nil).expect("system_power_w", "7.5*2 -")
}

const oneWire = "sys/bus/w1/devices/28-0123/"

func TestASlowProbeHoldsNothingUp(t *testing.T) {
	r := newRig(t, "pi5")
	r.set(oneWire+"temperature", "23125")
	r.options.Probes = []Probe{{"case", "/" + oneWire + "temperature"}}
	r.run(30, map[int]func(){0: func() { r.set(oneWire+"temperature", "!760ms 23125") }})
	r.expect("probe_case_c", "-*8 23.125 -*19 23.125 -")
	r.expect("temperature_c", "52.35*30")
	r.expectEvents()
	if c := r.channel("probe_case_c"); c.Role != trace.RoleProbe || c.Subject != "case" || c.PeriodMS != 2000 {
		t.Errorf("got %+v", c)
	}
}

func TestAProbeIsCheckedAtTheStart(t *testing.T) {
	for text, want := range map[string]string{
		"72 01 4b 46 7f ff 0e 10 57 : crc=57 YES\n72 01 4b 46 7f ff 0e 10 57 t=23125": "",
		"72 01 4b 46 7f ff 0e 10 57 : crc=12 NO\n72 01 4b 46 7f ff 0e 10 57 t=23125":  "checksum",
		"00 00 00 00 00 00 00 00 00 : crc=00 YES\n00 00 00 00 00 00 00 00 00 t=0":     "checksum",
		"85000":   "lost power",
		"23.5":    "thousandths",
		"missing": "ls /sys/bus/w1",
	} {
		root := t.TempDir()
		if text != "missing" {
			boardtest.Write(t, root, oneWire+"w1_slave", text+"\n")
		}
		s, err := New(Options{Board: board.Detect(root), Interval: time.Second, Probes: []Probe{{"room", "/" + oneWire + "w1_slave"}}})
		if err == nil {
			s.Close()
		}
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), `"room"`)) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestASampleAllocatesNothingAndCloseReleasesEveryFile(t *testing.T) {
	openFiles := func() int { entries, _ := os.ReadDir("/proc/self/fd"); return len(entries) }
	for _, tree := range []string{"orin-nano-jp5", "rock5b-vendor-5.10", "nano-jp4", "pi5"} {
		root := boardtest.Tree(t, tree)
		before := openFiles()
		// With so long an interval every source is due at every tick.
		s, err := New(Options{Board: board.Detect(root), Clock: trace.NewClock(), Interval: time.Minute, Processes: []string{"product"}})
		if err != nil {
			t.Fatal(err)
		}
		s.Track("product", os.Getpid())
		for _, src := range s.sources {
			switch src.input.(type) {
			case *pss, *census: // these open files, now and then
				src.unavailable = "left out"
			}
		}
		if allocations := testing.AllocsPerRun(50, func() { s.tick++; s.sample(nil) }); allocations > 0 {
			t.Errorf("%s: a sample allocates %v times", tree, allocations)
		}
		if s.Close(); openFiles() > before {
			t.Errorf("%s: %d files are left open", tree, openFiles()-before)
		}
	}
}
