package trace

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"
)

// noisyBoard generates 60 channels as a loaded board gives them, every one read
// at every tick.
type noisyBoard struct {
	random  *rand.Rand
	columns []Channel
	sources []func(seconds float64) float64
}

func newNoisyBoard() *noisyBoard {
	b := &noisyBoard{random: rand.New(rand.NewPCG(1, 2))}
	r := b.random
	add := func(n int, unit string, decimals int, source func() func(float64) float64) {
		for range n {
			b.columns = append(b.columns, Channel{Name: fmt.Sprintf("channel%d_%s", len(b.columns), unit), Decimals: decimals})
			b.sources = append(b.sources, source())
		}
	}
	steps := func(v, step float64) float64 { return math.Round(v/step) * step }
	add(4, "w", 3, func() func(float64) float64 { // rails, in steps of 8 mA at 5 V
		mean := 2 + 10*r.Float64()
		return func(s float64) float64 { return steps(mean*(1+0.2*math.Sin(s/5))+0.15*r.NormFloat64(), 0.04) }
	})
	add(12, "c", 2, func() func(float64) float64 { // zones, in steps of 1/32 °C
		offset := 40 + 5*r.Float64()
		return func(s float64) float64 { return steps(offset+35*(1-math.Exp(-s/1200))+0.1*r.NormFloat64(), 1.0/32) }
	})
	add(8, "mhz", 0, func() func(float64) float64 { // clocks, which hop between a few steps
		clock := 1510.0
		return func(float64) float64 {
			if r.IntN(10) == 0 {
				clock = []float64{730, 1190, 1344, 1510}[r.IntN(4)]
			}
			return clock
		}
	})
	add(10, "percent", 0, func() func(float64) float64 { // loads, in scheduler ticks
		return func(float64) float64 { return min(100, max(0, steps(80+20*r.NormFloat64(), 10))) }
	})
	add(8, "bytes", 0, func() func(float64) float64 { // memory, which moves by pages now and then
		pages := 100_000 + r.IntN(900_000)
		return func(float64) float64 {
			if r.IntN(4) == 0 {
				pages += r.IntN(129) - 64
			}
			return float64(pages) * 4096
		}
	})
	add(4, "ms", 0, func() func(float64) float64 { // CPU time
		total := 0.0
		return func(float64) float64 { total += float64(10 * r.IntN(40)); return total }
	})
	add(14, "count", 0, func() func(float64) float64 { // faults, swap and throttling, which seldom move
		total := 0.0
		return func(float64) float64 {
			if r.IntN(500) == 0 {
				total += float64(r.IntN(50))
			}
			return total
		}
	})
	return b
}

// record writes a run at 10 Hz with a checkpoint every 2 s, and returns its size.
func (b *noisyBoard) record(t testing.TB, dir string, length time.Duration) int64 {
	w, err := Create(dir, WriterOptions{Columns: b.columns, Manifest: map[string]int{"format": Format}})
	must(t, err)
	must(t, w.ask(func() error { w.store.sync = skipSync; return nil }))
	values := make([]float64, len(b.sources))
	for tick := range int(length / (100 * time.Millisecond)) {
		for i, source := range b.sources {
			values[i] = source(float64(tick) / 10)
		}
		w.Telemetry(float64(tick)*100+0.05+0.1*b.random.ExpFloat64(), values)
		if tick%20 == 19 {
			must(t, w.Flush())
		}
	}
	must(t, w.Close("done", ""))
	return w.WrittenBytes()
}

func TestAnHourOfSixtyChannelsFitsItsBudget(t *testing.T) {
	t.Parallel()
	size := newNoisyBoard().record(t, filepath.Join(t.TempDir(), "run"), time.Hour)
	t.Logf("%.2f MB an hour", float64(size)/1e6)
	if size > 3_500_000 {
		t.Errorf("%d bytes an hour, over 3.5 MB", size)
	}
}

func BenchmarkReadAnHour(b *testing.B) {
	dir := filepath.Join(b.TempDir(), "run")
	newNoisyBoard().record(b, dir, time.Hour)
	for b.Loop() {
		r, err := Open(dir)
		must(b, err)
		rows := 0
		for range r.Telemetry() {
			rows++
		}
		if rows != 36000 {
			b.Fatal(rows)
		}
	}
}
