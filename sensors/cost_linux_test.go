package sensors

import (
	"context"
	"os"
	"syscall"
	"testing"
	"time"

	"edgesoak/board"
	"edgesoak/internal/boardtest"
	"edgesoak/internal/procfs"
	"edgesoak/internal/sysfs"
	"edgesoak/trace"
)

// BenchmarkBesideABareLoop takes turns of two seconds at 10 Hz with a loop that
// only calls pread on the same files. Give it a count: -benchtime 10x.
func BenchmarkBesideABareLoop(b *testing.B) {
	const interval, ticks = 100 * time.Millisecond, 20
	options := Options{Board: board.Detect(boardtest.Tree(b, "agx-orin-jp6")), Interval: interval, Processes: []string{"command"}}
	var ours, bare time.Duration
	var channels int
	for b.Loop() {
		options.Clock = trace.NewClock()
		s, err := New(options)
		if err != nil {
			b.Fatal(err)
		}
		s.Track("command", os.Getpid())
		channels = len(s.channels)
		files := openTheSameFiles(b, s)
		ctx, stop := context.WithTimeout(b.Context(), ticks*interval-interval/2)
		ours += cpuTime(func() { s.Run(ctx, func(float64, []float64) {}) })
		stop()
		s.Close()

		buf := make([]byte, onePage)
		bare += cpuTime(func() {
			for range ticks {
				for _, f := range files {
					_, _ = f.Read(buf)
				}
				time.Sleep(interval)
			}
		})
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(channels), "channels")
	b.ReportMetric(float64(ours.Microseconds())/float64(b.N*ticks), "µs/tick")
	b.ReportMetric(float64(bare.Microseconds())/float64(b.N*ticks), "bare-µs/tick")
	b.ReportMetric(float64(ours)/float64(bare), "×bare")
}

func openTheSameFiles(b *testing.B, s *Sampler) (files []*sysfs.File) {
	paths := []string{procfs.Path(os.Getpid(), "stat"), procfs.Path(os.Getpid(), "io")}
	for _, src := range s.sources {
		switch input := src.input.(type) {
		case *file:
			paths = append(paths, input.path)
		case *zram:
			for _, f := range input.files {
				paths = append(paths, f.path)
			}
		}
	}
	for _, path := range paths {
		if f, err := sysfs.Open(path); err == nil {
			b.Cleanup(func() { f.Close() })
			files = append(files, f)
		}
	}
	return files
}

func cpuTime(work func()) time.Duration {
	used := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := used()
	work()
	return used() - before
}
