package selftest

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"edgesoak/trace"
)

func (r *Record) set(name string, s Series) {
	r.Channels[slices.IndexFunc(r.Channels, func(c Channel) bool { return c.Name == name })].Series = s
}

// square is a reading every periodMS, that follows the pulses after lagMS.
func (r *Record) square(periodMS, lagMS, idle, loaded float64) (s Series) {
	for ms := periodMS / 3; ms < r.EndMS; ms += periodMS {
		s = append(s, Point{ms, idle})
		if slices.ContainsFunc(r.Pulses, func(p Pulse) bool { return p.FromMS <= ms-lagMS && ms-lagMS < p.ToMS }) {
			s[len(s)-1].Value = loaded
		}
	}
	return s
}

// filtered passes a series through a first-order filter.
func (s Series) filtered(timeMS float64) Series {
	s = slices.Clone(s)
	for i := 1; i < len(s); i++ {
		s[i].Value += (s[i-1].Value - s[i].Value) * math.Exp((s[i-1].MS-s[i].MS)/timeMS)
	}
	return s
}

func (s Series) changed(change func(Point) float64) Series {
	s = slices.Clone(s)
	for i, p := range s {
		s[i].Value = change(p)
	}
	return s
}

// orin is a healthy Orin Nano under a fan, which is far harder to judge than the simulated
// board: its cores add about 2 W and 2 °C, it is still cooling from earlier work, and its plug shows whole watts.
func orin(seed uint64) *Record {
	random := rand.New(rand.NewPCG(seed, 1))
	rough := func(s Series, noise, step, driftPerS float64) Series {
		return s.changed(func(p Point) float64 {
			return step * math.Round((p.Value+noise*random.NormFloat64()+driftPerS*p.MS/1000)/step)
		})
	}
	r := &Record{
		Board: trace.Board{Governor: "schedutil"}, Module: "orin-nano", Embedded: true, StopC: 99, OwnLoadPct: 99,
		Pulses: []Pulse{{10000, 17000}, {24000, 33000}, {41000, 48000}}, EndMS: 58000,
	}
	idle, rise, driftC := 4+random.Float64(), 1.8+2*random.Float64(), -0.1*random.Float64()
	zone := func(name string, s Series) Channel {
		return Channel{Channel: trace.Channel{Name: "zone_" + name, Unit: celsius, Role: trace.RoleZone, Subject: name}, Series: s}
	}
	cpuC, clock := rough(r.square(100, 0, 48, 48+rise).filtered(2000), 0.15, 0.03, driftC), r.square(100, 50, 729, 1728)
	r.Channels = []Channel{
		{Channel: trace.Channel{Name: "temperature_c", Unit: celsius, Role: trace.RoleTemperature}, Series: cpuC},
		{Channel: trace.Channel{Name: "frequency_mhz"}, Series: clock},
		{Channel: trace.Channel{Name: "cpu_load_pct"}, Series: r.square(500, 250, 3, 100)},
		{Channel: trace.Channel{Name: "cpu0_clock_mhz", Role: trace.RoleClock, Subject: "cpu0"}, Series: clock},
		{Channel: trace.Channel{Name: "cpu0_ceiling_mhz"}, Series: r.square(100, 0, 1728, 1728)},
		zone("cpu-thermal", cpuC), zone("gpu-thermal", nil),
		zone("soc0-thermal", rough(r.square(100, 0, 47, 47+rise/4).filtered(20000), 0.15, 0.5, driftC)),
	}
	rail := func(name string, idle, loaded float64) Meter {
		return Meter{
			Meter: trace.Meter{
				Name: name, Driver: "hwmon", Point: "board_rail", PeriodMS: 100, FilterMS: 430,
				Partial: name != "VDD_IN", Settings: map[string]string{"rails": name},
			},
			Watts: rough(rough(r.square(100, 0, idle, loaded), 0.4, 0.001, 0).filtered(430), 0, 0.04, 0),
		}
	}
	r.Meters = []Meter{
		{
			Meter: trace.Meter{Name: "plug", Driver: "tasmota", Point: "wall", PeriodMS: 1000}, Declared: true,
			Watts: rough(r.square(1000, 1500, idle/0.8+1, (idle+rise)/0.8+1), 0.3, 1, 0),
		},
		rail("VDD_IN", idle, idle+rise), rail("VDD_CPU_GPU_CV", 0.5, 0.5+0.9*rise), rail("VDD_SOC", 1.4, 1.4),
	}
	r.Tools = []Tool{{Name: "tegrastats", Readings: map[Quantity]Series{
		{"cpu", celsius}:  rough(r.square(500, 0, 48, 48+rise).filtered(2000), 0.15, 0.03, driftC),
		{"VDD_IN", watts}: rough(r.square(500, 0, idle, idle+rise).filtered(430), 0.1, 0.04, 0),
		fastestCore:       r.square(500, 0, 1190, 1728),
	}}}
	return r
}

func wantOnlyFailure(t *testing.T, checks []Check, name, cause string) {
	t.Helper()
	i := slices.IndexFunc(checks, func(c Check) bool { return c.Result == Fail })
	if Count(checks, Fail) != 1 || checks[i].Name != name || !strings.Contains(checks[i].Detail, cause) {
		t.Errorf("want only %q to fail, with %q:\n%s", name, cause, Text(checks, false))
	}
}

func TestANoisyBoardWithASmallRisePasses(t *testing.T) {
	for seed := range uint64(100) {
		checks := Judge(orin(seed))
		for _, check := range checks {
			mayBeSkipped := slices.Contains([]string{"zone gpu-thermal", "zone soc0-thermal", "meter VDD_SOC"}, check.Name)
			if check.Result == Fail || check.Result == Skipped && !mayBeSkipped {
				t.Fatalf("seed %d:\n%s", seed, Text(checks, false))
			}
		}
	}
}

func TestAnotherDevicesOutletNeverPasses(t *testing.T) {
	for seed := range uint64(100) {
		r, random := orin(seed), rand.New(rand.NewPCG(seed, 2))
		laptop := 20.0
		r.Meters[0].Watts = r.Meters[0].Watts.changed(func(Point) float64 {
			laptop += 0.2*(20-laptop) + 3*random.NormFloat64()
			return laptop
		})
		if checks := Judge(r); !slices.ContainsFunc(checks, func(c Check) bool { return c.Result == Fail && strings.Contains(c.Name, "plug") }) {
			t.Errorf("seed %d:\n%s", seed, Text(checks, false))
		}
	}
}

func TestTheLagIsMeasured(t *testing.T) {
	r := orin(1)
	for want, s := range map[float64]Series{
		0: r.square(100, 0, 5, 8), 298: r.square(100, 50, 5, 8).filtered(430), 1500: r.square(1000, 1500, 5, 8), -800: r.square(100, -800, 5, 8),
	} {
		if got, periodMS := r.lagMS(s), s[1].MS-s[0].MS; math.Abs(got-want) > periodMS*0.6 {
			t.Errorf("a lag of %v ms was measured as %.0f", want, got)
		}
	}
}

func TestFaultsOfANoisyBoard(t *testing.T) {
	scaled := func(s Series, factor float64) Series {
		return s.changed(func(p Point) float64 { return factor * p.Value })
	}
	for name, c := range map[string]struct {
		spoil        func(*Record)
		fails, cause string
	}{
		"mW for W":          {func(r *Record) { r.Meters[0].Watts = scaled(r.Meters[0].Watts, 1000) }, "meter plug", "1,000"},
		"kW for W":          {func(r *Record) { r.Meters[0].Watts = scaled(r.Meters[0].Watts, 0.001) }, "meter plug", "1,000"},
		"a side rail in mW": {func(r *Record) { r.Meters[3].Watts = scaled(r.Meters[3].Watts, 1000) }, "meter VDD_SOC", "1,000"},
		"a plug below the module": {func(r *Record) { r.Meters[0].Watts = scaled(r.Meters[0].Watts, 0.5) },
			"plug feeds VDD_IN", "cannot read less"},
		"a slow plug": {func(r *Record) { r.Meters[0].Watts = r.square(1000, 4500, 7, 10) }, "meter plug", "averaging"},
		"a reversed battery shunt": {func(r *Record) {
			r.Meters[0].Point, r.Meters[0].Watts = "battery", scaled(r.Meters[0].Watts, -1)
		}, "meter plug", "reversed"},
		"lost readings": {func(r *Record) { r.Meters[0].Gaps = map[string]int{"no_reply": 30} }, "meter plug", "30 of 88"},
		"a steady lamp": {func(r *Record) { r.Meters[0].Gaps = map[string]int{"stuck": 30} }, "meter plug", "wrong outlet"},
		"a zone that only drifts": {func(r *Record) {
			r.Tools = nil
			r.set("zone_cpu-thermal", r.square(100, 0, 0, 0).changed(func(p Point) float64 { return 40 + p.MS/10000 }))
		}, "zone cpu-thermal", "does not follow"},
		"a load that is not full": {func(r *Record) { r.set("cpu_load_pct", r.square(500, 0, 1, 12)) }, "cpu load", "/proc/stat"},
		"a busy board": {func(r *Record) {
			r.set("cpu_load_pct", r.square(500, 0, 97, 100))
			r.Meters[0].Watts = r.square(1000, 0, 11, 11)
		}, "cpu load", "other work"},
		"tegrastats differs": {func(r *Record) { r.Tools[0].Readings[Quantity{"VDD_IN", watts}] = r.square(500, 0, 9, 14) },
			"tegrastats", "VDD_IN under load"},
	} {
		t.Run(name, func(t *testing.T) {
			r := orin(1)
			c.spoil(r)
			wantOnlyFailure(t, Judge(r), c.fails, c.cause)
		})
	}
}

func TestWhatCannotBeToldIsSkipped(t *testing.T) {
	for name, change := range map[string]func(*Record){
		"clock cpu0": func(r *Record) { r.Board.Governor = "powersave"; r.set("cpu0_clock_mhz", r.square(100, 0, 729, 729)) },
		"cpu load":   func(r *Record) { r.OwnLoadPct = 33; r.set("cpu_load_pct", r.square(500, 0, 1, 34)) },
		"meter plug": func(r *Record) { r.Meters[0].PeriodMS, r.Meters[0].Watts = 5000, r.square(5000, 0, 7, 10) },
		"heat":       func(r *Record) { r.TooHot, r.Pulses, r.EndMS = true, r.Pulses[:1], r.Pulses[1].FromMS },
		"tegrastats": func(r *Record) { r.Tools[0].Readings = nil },
	} {
		r := orin(1)
		change(r)
		checks := Judge(r)
		if Count(checks, Fail) > 0 || !slices.ContainsFunc(checks, func(c Check) bool { return c.Name == name && c.Result == Skipped }) {
			t.Errorf("want %q skipped:\n%s", name, Text(checks, false))
		}
	}
}

func TestWholeWattsThatHideASmallRiseAreNoWrongOutlet(t *testing.T) {
	r := orin(1)
	r.Meters = r.Meters[:1]
	r.Meters[0].Watts = r.square(1000, 0, 6.2, 6.9).changed(func(p Point) float64 { return math.Round(p.Value + 0.6*math.Sin(2*p.MS/1000)) })
	if checks := Judge(r); checks[2].Result != Skipped || !strings.Contains(checks[2].Detail, "WattRes") {
		t.Error(Text(checks, false))
	}
}

const orinLine = "04-27-2026 14:59:41 RAM 775/7620MB (lfb 3x4MB) SWAP 0/3810MB (cached 0MB) CPU [1%@729,0%@1728,off] " +
	"EMC_FREQ 0%@2133 GR3D_FREQ 0%@[305] cpu@48.468C gpu@-256C tj@49C/50C VDD_IN 4761mW/4778mW"

func TestTheVendorsLines(t *testing.T) {
	want := map[Quantity]float64{fastestCore: 1728, {"cpu", celsius}: 48.468, {"tj", celsius}: 49, {"VDD_IN", watts}: 4.761}
	if got := parseTegrastats(orinLine); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := parseVcgencmd("frequency(0)=2400000000\n"); got[fastestCore] != 2400 {
		t.Errorf("got %v", got)
	}
}

func FuzzVendorText(f *testing.F) {
	for _, seed := range []string{orinLine, "temp=52.1'C", "temp=NaN", "cpu@InfC"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, values := range []map[Quantity]float64{parseTegrastats(text), parseVcgencmd(text)} {
			for quantity, value := range values {
				if math.IsNaN(value) || math.IsInf(value, 0) {
					t.Errorf("%v is %v", quantity, value)
				}
			}
		}
	})
}
