package powerlog

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/syncmark"
	"edgesoak/trace"
)

var began = time.Date(2025, 3, 17, 7, 0, 0, 0, time.UTC)

// scene is a run's true power: its two markers, and between them requests whose
// lengths are as near to the markers' own as can be.
type scene struct {
	seconds float64
	pulses  []trace.Event
	busy    []Window
}

func newScene(seconds float64, random *rand.Rand) *scene {
	s := &scene{seconds: seconds}
	mark := func(reason string, at float64) {
		for _, p := range syncmark.Pattern(reason) {
			on := Window{at + p.On.Seconds(), at + p.Off.Seconds()}
			s.busy = append(s.busy, on)
			s.pulses = append(s.pulses, trace.Event{
				ElapsedMS: on.to * 1000, Kind: trace.EventSyncPulse, Reason: reason,
				Values: map[string]float64{"on_ms": on.from * 1000, "off_ms": on.to * 1000},
			})
		}
	}
	mark(syncmark.Start, 2)
	for at := 34.0; at < seconds-40; {
		on := 1 + 5*random.Float64()
		s.busy = append(s.busy, Window{at, at + on})
		at += on + 1 + 4*random.Float64()
	}
	mark(syncmark.End, seconds-33)
	return s
}

func (s *scene) watts(at float64) float64 {
	if i := sort.Search(len(s.busy), func(i int) bool { return s.busy[i].to > at }); i < len(s.busy) && s.busy[i].from <= at {
		return 14
	}
	return 6
}

func (s *scene) run() *Run {
	r := &Run{dir: "runs/r1", began: began, seconds: s.seconds}
	for _, pulse := range s.pulses {
		r.add(pulse)
	}
	return r
}

// logger is a meter with a clock of its own.
type logger struct {
	offset, ppm, period, noise float64
	averages                   bool
}

func (g logger) runTime(logged float64) float64 { return (logged - g.offset) / (1 + g.ppm/1e6) }

// write logs between two of the logger's own moments, in seconds after began.
func (g logger) write(watts func(float64) float64, from, to float64, random *rand.Rand) string {
	var text strings.Builder
	text.WriteString("timestamp,power_w\n")
	for logged := from; logged < to; logged += g.period {
		value := watts(g.runTime(logged))
		if g.averages {
			value = 0
			for i := range 20 {
				value += watts(g.runTime(logged-g.period*(float64(i)+0.5)/20)) / 20
			}
		}
		fmt.Fprintf(&text, "%.3f,%.1f\n", float64(began.Unix())+logged, value+g.noise*random.NormFloat64())
	}
	return text.String()
}

func TestAThreeHourLogIsAlignedWithinASample(t *testing.T) {
	for i, c := range []struct {
		logger
		declared bool // the user says that it averages
	}{
		{logger{37.3, 100, 1, 0.1, false}, false},
		{logger{37.3, 100, 1, 0.1, true}, true},
		{logger{37.3, 100, 1, 0.5, true}, false},
		{logger{37.3, 100, 0.1, 0.5, false}, false},
		{logger{-7237.3, -400, 1, 0.8, false}, false},
	} {
		random := rand.New(rand.NewPCG(uint64(i), 3))
		s := newScene(3*3600, random)
		first := c.offset - 100 + random.Float64()
		l := mustParse(t, c.write(s.watts, first, first+s.seconds+200, random), Options{Averages: c.declared})
		whole, _ := l.Window("", "")
		series, _, err := l.Align(s.run(), whole, "")
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		got := series.Alignment
		if math.Abs(got.OffsetS-c.offset) > min(c.period, got.UncertaintyS) || math.Abs(got.DriftPPM-c.ppm) > got.DriftUncertaintyPPM ||
			got.UncertaintyS > c.period {
			t.Errorf("%+v: got %+v", c, got)
		}
		readings := slices.Collect(series.Readings)
		// The first reading that was kept is the nearest in time; the rest follow it one for one.
		skipped := math.Round((got.OffsetS + readings[0].ElapsedMS/1000 - first) / c.period)
		var worst float64
		for n, reading := range readings {
			worst = max(worst, math.Abs(reading.ElapsedMS/1000-c.runTime(first+(skipped+float64(n))*c.period)))
		}
		if last := readings[len(readings)-1]; worst > got.UncertaintyS || readings[0].ElapsedMS > 0 ||
			last.ElapsedMS < s.seconds*1000 || last.Meter != "wall" {
			t.Errorf("%+v: a reading is %.3f s off, and the last is %+v", c, worst, last)
		}
		t.Logf("%+v: %+v, at worst %.3f s off", c, got, worst)
	}
}

func TestAShortRunIsGivenNoDrift(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 6))
	s := newScene(80, random)
	l := mustParse(t, logger{37.3, 100, 1, 0.5, false}.write(s.watts, 20.4, 130, random), Options{})
	whole, _ := l.Window("", "")
	series, _, err := l.Align(s.run(), whole, "")
	if got := series.Alignment; err != nil || got.DriftPPM != 0 || got.DriftUncertaintyPPM != 1000 ||
		math.Abs(got.OffsetS-37.3) > got.UncertaintyS {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestALogWithoutTheMarkersIsRefused(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 4))
	g, s := logger{37.3, 100, 1, 0.3, true}, newScene(1800, random)
	other := newScene(4*3600, random)
	twice := func(at float64) float64 { return s.watts(math.Mod(at, 1900)) }
	for says, text := range map[string]string{
		"neither shows":        g.write(func(float64) float64 { return 6 }, 0, 2000, random),
		"cannot be found":      g.write(other.watts, 200, 14000, random),
		"at the start":         g.write(func(at float64) float64 { return s.watts(max(at, 1765)) }, 0, 2000, random),
		"at the end":           g.write(s.watts, 0, 75, random),
		"another run's":        g.write(newScene(1860, random).watts, 0, 2000, random),
		"with --from and --to": g.write(twice, 0, 3900, random),
		"every 5 s":            logger{period: 5}.write(s.watts, 0, 2000, random),
	} {
		l := mustParse(t, text, Options{})
		whole, _ := l.Window("", "")
		if _, _, err := l.Align(s.run(), whole, ""); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestOpenRunNeedsBothMarkers(t *testing.T) {
	pulses := newScene(600, rand.New(rand.NewPCG(1, 5))).pulses
	for kept, says := range map[int]string{0: "set sync_markers = true", 7: "at both ends", 10: ""} {
		dir := filepath.Join(t.TempDir(), "run")
		m := manifest.Manifest{Format: manifest.Format, TestStartUTC: began.Format(time.RFC3339)}
		w, err := trace.Create(dir, trace.WriterOptions{Manifest: m})
		if err != nil {
			t.Fatal(err)
		}
		for _, pulse := range pulses[:kept] {
			w.Event(pulse)
		}
		if err := w.Close("done", ""); err != nil {
			t.Fatal(err)
		}
		run, err := OpenRun(dir)
		if says != "" && (err == nil || !strings.Contains(err.Error(), says)) ||
			says == "" && (err != nil || !run.began.Equal(began) || run.end[4].to != 596) {
			t.Errorf("%d pulses: got %+v, %v", kept, run, err)
		}
	}
}

func TestMarkersAreFoundWhereALongLogIsSearchedInParts(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 3))
	s, meter := newScene(600, random), logger{offset: 12.3, period: 1, noise: 0.1}
	// The first part ends about 65,000 readings in, which is inside the first marker.
	l := mustParse(t, meter.write(s.watts, -65_000, 700, random), Options{})
	if series, _, err := l.Align(s.run(), l.Whole(), ""); err != nil ||
		math.Abs(series.Alignment.OffsetS-12.3) > series.Alignment.UncertaintyS {
		t.Errorf("got %+v, %v", series.Alignment, err)
	}
}

func TestALogOfChangesIsAligned(t *testing.T) {
	s := newScene(600, rand.New(rand.NewPCG(6, 3)))
	text := "time_s,power_w\n0,6\n"
	for _, on := range s.busy {
		text += fmt.Sprintf("%.3f,14\n%.3f,6\n", on.from+500, on.to+500)
	}
	l := mustParse(t, text+"2000,6\n", Options{Holds: true})
	series, _, err := l.Align(s.run(), l.Whole(), "")
	if err != nil || math.Abs(series.Alignment.OffsetS-500) > series.Alignment.UncertaintyS {
		t.Fatalf("got %+v, %v", series.Alignment, err)
	}
	readings := slices.Collect(series.Readings)
	if first, last := readings[0], readings[len(readings)-1]; first.ElapsedMS > 0 || last.ElapsedMS < 600_000 {
		t.Errorf("the readings run from %+v to %+v", first, last)
	}
	for i, r := range readings[1:] {
		if step := r.ElapsedMS - readings[i].ElapsedMS; step < 0 || step > 1.01*series.Meter.PeriodMS {
			t.Fatalf("%+v comes %v ms after the reading before", r, step)
		}
	}
}
