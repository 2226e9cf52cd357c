package selftest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"edgesoak/board"
	"edgesoak/internal/plan"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/internal/sim/chip"
	"edgesoak/internal/sim/thermal"
	"edgesoak/power"
	"edgesoak/trace"
)

// bench is the simulated board with two INA226s, read by the real sampler and drivers on a virtual clock.
type bench struct {
	seed     uint64
	ambientC float64
	// dc and wall give what flows through each shunt for the board's watts.
	dc, wall func(watts float64) float64
	// dcOhms is what the plan says of a shunt of 0.01 Ω.
	dcOhms float64
	noWall bool
	// frozen files of the tree are replaced by these texts.
	frozen map[string]string
}

func (b bench) measure(t *testing.T) (record *Record) {
	root := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		sim, err := thermal.New(root, thermal.Options{TimeConstant: 14 * time.Second, AmbientC: b.ambientC})
		must(t, err)
		for name, text := range b.frozen {
			must(t, os.Remove(filepath.Join(root, name)))
			boardtest.Write(t, root, name, text)
		}
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		running.Go(func() { sim.Run(ctx) })
		bus, p := chip.Bus{}, &plan.Plan{}
		add := func(name, point string, address int, ohms float64, flow, healthy func(float64) float64) {
			if flow == nil {
				flow = healthy
			}
			noise := rand.New(rand.NewPCG(b.seed, uint64(address)))
			var mu sync.Mutex
			bus[uint16(address)] = chip.INA226(ctx, 0.01, func() (volts, amps float64) {
				mu.Lock()
				defer mu.Unlock()
				return 19, (flow(sim.Watts()) + 0.5*noise.NormFloat64()) / 19
			})
			p.Meters = append(p.Meters, power.Config{Name: name, Driver: "ina226", Point: point, Bus: new(7), Address: &address, ShuntOhms: &ohms})
		}
		add("dc", "dc_input", 0x41, cmp.Or(b.dcOhms, 0.01), b.dc, func(w float64) float64 { return w })
		if !b.noWall {
			add("wall", "wall", 0x44, 0.01, b.wall, func(w float64) float64 { return w/0.85 + 0.5 })
		}
		record, err = Measure(ctx, Options{
			Sysroot: root, Plan: p, Duration: UsualDuration / 4, OpenI2C: bus.Open, Stage: func(string) {},
			Load: func(ctx context.Context) {
				defer thermal.LoadFully(root)()
				<-ctx.Done()
			},
		})
		must(t, err)
	})
	// This machine's /proc/stat does not follow a virtual clock.
	record.set("cpu_load_pct", record.square(500, 0, 2, 100))
	return record
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheHealthySimulatedBoardPasses20Of20(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		checks := Judge(bench{seed: seed, ambientC: 10 + float64(seed)}.measure(t))
		if Count(checks, Pass) != 8 || Count(checks, Fail) > 0 {
			t.Errorf("seed %d:\n%s", seed, Text(checks, true))
		}
	}
}

func TestEachFaultOfTheSimulatedBoardFailsWithItsCause(t *testing.T) {
	const cpuZone, gpuZone = "sys/class/thermal/thermal_zone0/temp", "sys/class/thermal/thermal_zone1/temp"
	const clock = "sys/devices/system/cpu/cpufreq/policy0/scaling_cur_freq"
	steady := func(watts float64) func(float64) float64 { return func(float64) float64 { return watts } }
	for name, c := range map[string]struct {
		bench
		fails, cause string
	}{
		"dead zone":            {bench{frozen: map[string]string{cpuZone: "45000"}}, "zone cpu-thermal", "dead"},
		"dead second zone":     {bench{frozen: map[string]string{gpuZone: "45000"}}, "zone gpu-thermal", "dead"},
		"silent zone":          {bench{frozen: map[string]string{gpuZone: "N/A"}}, "zone gpu-thermal", "dead"},
		"zone in degrees":      {bench{frozen: map[string]string{gpuZone: "45"}}, "zone gpu-thermal", "1,000"},
		"zone in millionths":   {bench{frozen: map[string]string{gpuZone: "45000000"}}, "zone gpu-thermal", "1,000"},
		"stuck clock":          {bench{frozen: map[string]string{clock: "400000"}}, "clock cpu0", "stuck"},
		"clock in MHz":         {bench{frozen: map[string]string{clock: "2000"}}, "clock cpu0", "1,000"},
		"a lamp's outlet":      {bench{wall: steady(40)}, "meter wall", "wrong outlet"},
		"an empty outlet":      {bench{wall: steady(0.3)}, "meter wall", "wrong outlet"},
		"reversed shunt":       {bench{dc: func(w float64) float64 { return -w }}, "meter dc", "reversed"},
		"R100 for R010":        {bench{dcOhms: 0.1, noWall: true}, "meter dc", "shunt_ohms is likely mistyped"},
		"R001 for R010":        {bench{dcOhms: 0.001, noWall: true}, "meter dc", "shunt_ohms is likely mistyped"},
		"R005 for R010":        {bench{dcOhms: 0.005}, "wall feeds dc", "shunt_ohms is likely mistyped"},
		"R020 for R010":        {bench{dcOhms: 0.02}, "wall feeds dc", "shunt_ohms is likely mistyped"},
		"milliohms twice over": {bench{dcOhms: 0.00001}, "meter dc", "1,000"},
		"too small a range":    {bench{wall: func(w float64) float64 { return 12 * w }}, "meter wall", "smaller shunt"},
		"hot from the start":   {bench{ambientC: 70}, "heat", "Let it cool"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantOnlyFailure(t, Judge(c.measure(t)), c.fails, c.cause)
		})
	}
}

func TestTheLoadStopsOnAHotBoard(t *testing.T) {
	t.Parallel()
	record := bench{ambientC: 53}.measure(t)
	checks := Judge(record)
	_, peak := record.channel("temperature_c").Series.extremes()
	if !record.TooHot || len(record.Pulses) == len(schedule) || peak > thermal.TripC+0.5 || checks[0].Result != Skipped ||
		Count(checks, Fail) > 0 {
		t.Errorf("%.1f °C after pulses %v:\n%s", peak, record.Pulses, Text(checks, true))
	}
}

func TestWhereTheLoadStops(t *testing.T) {
	for tree, want := range map[string]float64{"orin-nano-jp6": 94.5, "rock5b-vendor-5.10": 85, "pi5": 80, "generic-arm64": 85} {
		zones := board.Detect(boardtest.Tree(t, tree)).Zones()
		if got, limited := stopC(zones, nil), stopC(zones, new(60.0)); got != want || limited != 60 {
			t.Errorf("%s stops at %v °C, and at %v under a limit of 60", tree, got, limited)
		}
	}
}

func TestTheBundleHoldsTheResultAndTheCaptureButNoIdentity(t *testing.T) {
	t.Parallel()
	root := boardtest.Tree(t, "orin-nano-jp6")
	boardtest.Write(t, root, "sys/firmware/devicetree/base/serial-number", "SECRET1\x00")
	boardtest.Write(t, root, "etc/hostname", "SECRET2\n")
	p := &plan.Plan{
		Meters: []power.Config{
			{Name: "wall", Driver: "pzem004t", Port: filepath.Join(root, "usb-FTDI_SECRET3")}, {Name: "module", Driver: "hwmon"},
		},
		Probes: []plan.Probe{{Name: "case", Path: "/sys/bus/w1/devices/28-SECRET4/temperature"}},
	}
	var record *Record
	synctest.Test(t, func(t *testing.T) {
		var err error
		record, err = Measure(t.Context(), Options{
			Sysroot: root, Plan: p, Duration: 5 * time.Second, Stage: func(string) {}, Load: func(ctx context.Context) { <-ctx.Done() },
		})
		must(t, err)
	})
	checks := Judge(record)
	if text := Text(checks, true); !strings.Contains(text, "SECRET3") || !strings.Contains(text, "SECRET4") ||
		strings.Contains(text, "meter VDD_IN") || !strings.Contains(text, "meter VDD_SOC") {
		t.Errorf("the user must see what did not open, and each rail once:\n%s", text)
	}
	bundle, err := Bundle(record, checks, root, "1.0")
	must(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(bundle))
	must(t, err)
	files := map[string]string{}
	for archive := tar.NewReader(unpacked); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		text, err := io.ReadAll(archive)
		must(t, err)
		if files[header.Name] = string(text); strings.Contains(string(text), "SECRET") || strings.Contains(string(text), root) ||
			header.Uname != "" {
			t.Errorf("%s tells of the device or its user:\n%s", header.Name, text)
		}
	}
	for name, want := range map[string]string{
		"result.json": `"name": "meter wall"`, "readings.csv": "\nmeter module W,", "capture/sys/class/thermal/thermal_zone0/type": "cpu-thermal",
	} {
		if !strings.Contains(files["selftest/"+name], want) {
			t.Errorf("%s lacks %q", name, want)
		}
	}
}

func TestTheVendorsProgramsAreRead(t *testing.T) {
	dir := t.TempDir()
	for name, script := range map[string]string{
		"tegrastats": "echo '" + orinLine + "'",
		"vcgencmd":   `[ "$1" = measure_temp ] || exit 3; echo "temp=52.1'C"`,
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	}
	t.Setenv("PATH", dir)
	m := &measurer{record: &Record{}, clock: trace.NewClock()}
	m.findTools()
	for _, instrument := range m.instruments {
		instrument(t.Context())
	}
	for i, want := range []float64{48.468, 52.1} {
		if tool := m.record.Tools[i]; tool.Readings[Quantity{"cpu", celsius}].mean() != want || tool.Fault == "" {
			t.Errorf("got %+v, want %v °C and word of its end", tool, want)
		}
	}
}
