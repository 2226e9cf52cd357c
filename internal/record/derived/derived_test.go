package derived

import (
	"bytes"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"edgesoak/trace"
)

func series(name string) Series {
	nan := math.NaN()
	return Series{
		Meter:     trace.Meter{Name: name, Driver: "csv", Point: "wall", PeriodMS: 1000},
		Alignment: Alignment{OffsetS: 37.3, DriftPPM: 100, UncertaintyS: 0.6},
		Readings: slices.Values([]trace.PowerReading{
			{ElapsedMS: -250.5, Meter: name, Watts: 24.2, Volts: 224.5, Amps: nan, Status: trace.PowerOK},
			{ElapsedMS: 749.5, Meter: name, Watts: nan, Volts: nan, Amps: nan, Status: "invalid"},
		}),
	}
}

func TestSeriesComeBackAndADamagedOneCostsOnlyItself(t *testing.T) {
	run := t.TempDir()
	if got, err := Meters(run); got != nil || err != nil {
		t.Fatalf("a run without any gave %v, %v", got, err)
	}
	var path string
	for _, name := range []string{"b", "a", "b"} {
		var err error
		if path, err = Write(run, series(name)); err != nil {
			t.Fatal(err)
		}
	}
	got, err := Meters(run)
	collect := cmp.Transformer("collect", slices.Collect[trace.PowerReading])
	if diff := cmp.Diff([]Series{series("a"), series("b")}, got, collect, cmpopts.EquateNaNs()); diff != "" || err != nil {
		t.Fatal(diff, err)
	}
	if err := os.WriteFile(path, []byte("elapsed_ms,meter,watts,volts,amps,status\n1,b,,,,ok\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if got, err = Meters(run); len(got) != 1 || err == nil || !strings.Contains(err.Error(), "derived/b: line 2") {
		t.Errorf("got %d series and %v", len(got), err)
	}
	if _, err := Write(run, series("../manifest")); err == nil {
		t.Error("a name that leaves the folder was taken")
	}
}

func FuzzParseReadings(f *testing.F) {
	f.Add([]byte("elapsed_ms,meter,watts,volts,amps,status\n1,b,2,,,ok\n2,b,,,,stuck\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var readings []trace.PowerReading
		_ = parseReadings(bytes.NewReader(text), "b", func(r trace.PowerReading) bool { // those before a fault must be sound too
			readings = append(readings, r)
			return true
		})
		for i, r := range readings {
			if r.Status == trace.PowerOK && !(math.Abs(r.Watts) <= math.MaxFloat64) || i > 0 && r.ElapsedMS < readings[i-1].ElapsedMS {
				t.Errorf("reading %d is %+v", i, r)
			}
		}
	})
}
