package energy

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

const ok = trace.PowerOK

func integrate(averages bool, periodMS float64, windows Windows, readings ...reading) *summary.Power {
	g := NewIntegrator(trace.Meter{PeriodMS: periodMS, Averages: averages})
	tally := g.Over(windows)
	for _, r := range readings {
		g.Add(r.ms, r.watts, r.status)
	}
	return tally.Power()
}

func TestIntegrationVectors(t *testing.T) {
	readings := []reading{{0, 10, ok}, {1000, 10, ok}, {2000, 30, ok}, {4000, 50, ok}}
	for _, c := range []struct {
		averages     bool
		windows      Windows
		joules, peak float64
	}{
		{false, Windows{{0, 4000}}, 110, 50},
		{false, Windows{{500, 3000}}, 60, 40},
		{true, Windows{{0, 4000}}, 140, 50},
		{true, Windows{{500, 3000}}, 85, 50},
		{false, Windows{{0, 500}, {1000, 1500}, {3000, 4000}}, 5 + 7.5 + 45, 50},
		{true, Windows{{0, 500}, {1000, 1250}, {1500, 2000}}, 5 + 7.5 + 15, 30},
	} {
		p := integrate(c.averages, 2000, c.windows, readings...)
		if p.EnergyJ == nil || *p.EnergyJ != c.joules || *p.MaxW != c.peak || p.Coverage != 1 || p.GapsS != nil {
			t.Errorf("averages %v over %v: got %s", c.averages, c.windows, cmp.Diff(&summary.Power{}, p))
		}
	}
}

func TestCounterVector(t *testing.T) {
	var c Counter
	c.Add(0, 9000*3600, 3600)
	c.Add(1000, 6205*3600, 3600) // a fall starts the count again
	c.Add(9000, 6210*3600, 3600)
	if joules, plusMinus, window := c.Energy(); joules != 18000 || plusMinus != 3600 || window != (Window{1000, 9000}) {
		t.Errorf("got %v ± %v J over %v", joules, plusMinus, window)
	}
}

// steadyLoad is 100 s of 10 W, read once a second, with a status for the readings in (40 s, lastBad].
func steadyLoad(lastBad float64, status string) (readings []reading) {
	for s := 0.0; s <= 100; s++ {
		switch {
		case s <= 40 || s > lastBad:
			readings = append(readings, reading{s * 1000, 10, ok})
		case status != Missing:
			readings = append(readings, reading{s * 1000, 25, status})
		}
	}
	return readings
}

func TestAGapIsNamedAndIsNeverZeroWatts(t *testing.T) {
	for _, averages := range []bool{false, true} {
		for _, status := range []string{Missing, "garbage", trace.PowerClipped} {
			want := &summary.Power{MeanW: new(10.0), MaxW: new(10.0), EnergyJ: new(1000.0), Coverage: 0.95, GapsS: map[string]float64{status: 5}}
			if status == trace.PowerClipped {
				want.MaxW, want.Clipped = new(25.0), true
			}
			if diff := cmp.Diff(want, integrate(averages, 1000, Windows{{0, 100e3}}, steadyLoad(45, status)...)); diff != "" {
				t.Errorf("5 s %s, averages %v:\n%s", status, averages, diff)
			}
			want.EnergyJ, want.Coverage, want.GapsS[status] = nil, 0.94, 6
			if diff := cmp.Diff(want, integrate(averages, 1000, Windows{{0, 100e3}}, steadyLoad(46, status)...)); diff != "" {
				t.Errorf("6 s %s, averages %v:\n%s", status, averages, diff)
			}
		}
	}
}

func TestSilenceKeepsTheNameOfItsFault(t *testing.T) {
	p := integrate(true, 1000, Windows{{0, 10e3}}, reading{1000, 10, ok}, reading{2000, math.NaN(), "unplugged"}, reading{10e3, 10, ok})
	if want := map[string]float64{"unplugged": 8}; p.Coverage != 0.2 || !cmp.Equal(p.GapsS, want) {
		t.Errorf("coverage %v, gaps %v", p.Coverage, p.GapsS)
	}
}

func TestNoReadingsGiveNoFigures(t *testing.T) {
	want := &summary.Power{GapsS: map[string]float64{Missing: 1}}
	if diff := cmp.Diff(want, integrate(false, 100, Windows{{0, 1000}})); diff != "" {
		t.Error(diff)
	}
}

func TestEnergyAddsUpHoweverAWindowIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		readings := []reading{{0, 5, ok}}
		for ms := 0.0; ms < 2000; {
			ms += rapid.Float64Range(60, 170).Draw(t, "wait")
			readings = append(readings, reading{ms, rapid.Float64Range(1, 60).Draw(t, "watts"), ok})
		}
		averages, cut := rapid.Bool().Draw(t, "averages"), rapid.Float64Range(1, 1999).Draw(t, "cut")
		joules := func(from, to float64) float64 {
			return *integrate(averages, 100, Windows{{from, to}}, readings...).EnergyJ
		}
		if whole, parts := joules(0, 2000), joules(0, cut)+joules(cut, 2000); math.Abs(whole-parts) > 1e-5 {
			t.Fatalf("%v J as a whole, %v J in two parts", whole, parts)
		}
	})
}

func TestUnion(t *testing.T) {
	got := Union(Window{5, 7}, Window{0, 2}, Window{1, 3}, Window{6, 6.5}, Window{math.NaN(), 9}, Window{9, 8})
	if want := (Windows{{0, 3}, {5, 7}}); !cmp.Equal(got, want) || got.DurationMS() != 5 || got.Contains(4) || !got.Contains(7) {
		t.Errorf("got %v", got)
	}
	if clipped := got.Clip(2, 6); !cmp.Equal(clipped, Windows{{2, 3}, {5, 6}}) {
		t.Errorf("clipped to %v", clipped)
	}
}
