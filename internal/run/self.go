//go:build linux

package run

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"edgesoak/internal/record/event"
	"edgesoak/internal/sys/alarm"
	"edgesoak/trace"
)

// watchSelf publishes progress, ends the run if the disk fails, and notes
// edgesoak's own cost often enough that a crashed run has it too.
func (r *recorder) watchSelf(ctx context.Context) {
	const costEvery = 60 // ticks
	ticks, stop := alarm.Every(time.Second)
	defer stop()
	failed := r.writer.Failed()
	for n := 1; ; n++ {
		select {
		case <-ctx.Done():
			return
		case err := <-failed:
			failed = nil
			r.Say(fmt.Sprintf("stopping the load: %v", err))
			r.abort(&ending{endDisk, err.Error()})
		case <-ticks:
			r.progress.setWritten(r.writer.Dir(), r.writer.WrittenBytes())
			if n%costEvery == 0 {
				r.noteOwnCost()
			}
		}
	}
}

func (r *recorder) noteOwnCost() {
	stats := r.sampler.Stats()
	cost := event.Agent{
		CPUMS: trace.Millis(ownCPU() - r.cpuBefore), WrittenBytes: float64(r.writer.WrittenBytes()),
		MissedSamples: float64(stats.MissedSamples), TickDelayP99MS: stats.TickDelayP99MS, TickDelayMaxMS: stats.TickDelayMaxMS,
	}
	if peak, ok := ownPeakRSS(); ok {
		cost.PeakRSSBytes = peak
	}
	if files, err := os.ReadDir("/proc/self/fd"); err == nil {
		cost.OpenFiles = float64(len(files))
	}
	r.journal.note(event.With(trace.Event{}, cost))
}

func ownCPU() time.Duration {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &ts) // every Linux has this clock
	return time.Duration(ts.Nano())
}

// ownPeakRSS avoids getrusage, whose peak carries over from the program that started us.
func ownPeakRSS() (float64, bool) {
	status, _ := os.ReadFile("/proc/self/status") // without it there is no VmHWM below
	_, rest, _ := bytes.Cut(status, []byte("VmHWM:"))
	var kibibytes float64
	_, err := fmt.Sscan(string(rest), &kibibytes)
	return kibibytes * 1024, err == nil
}
