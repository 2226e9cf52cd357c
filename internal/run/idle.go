//go:build linux

package run

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sys/alarm"
	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

// measureIdle records the baseline, and names whatever else is busy during it.
func (r *runner) measureIdle(ctx context.Context) error {
	const (
		trialLength = 3 * time.Second
		busyShare   = 0.1 // of one core
		mostNamed   = 3
	)
	length := trace.Duration(r.plan.Test.IdleMS)
	if r.trial {
		length = min(length, trialLength)
	}
	if length == 0 {
		return nil
	}
	defer r.holdBackground(ctx, &groupTree{group: manifest.Group{Name: summary.IdleGroup, Background: r.idleTasks()}})()
	r.progress.begin("idle", "", 0, length)
	before := procfs.TakeSnapshot()
	r.journal.note(trace.Event{Kind: trace.EventIdleStart})
	alarm.Sleep(ctx, length)
	r.journal.note(trace.Event{Kind: trace.EventIdleEnd})

	// Our own tree holds the servers that we started. What the plan declares is no surprise.
	ours := []int{os.Getpid()}
	for _, s := range r.servers() {
		if instance := s.Current(); instance != nil {
			ours = append(ours, instance.Roots...)
		}
	}
	for _, background := range r.plan.Background {
		if background.Process != "" {
			ours = append(ours, procfs.Find(background.Process)...)
		}
	}
	busy := procfs.TakeSnapshot().BusySince(before, busyShare, ours...)
	if len(busy) == 0 || ctx.Err() != nil {
		return nil
	}
	var names []string
	for _, process := range busy[:min(len(busy), mostNamed)] {
		names = append(names, fmt.Sprintf("%s (pid %d) used %.0f %% of a core", process.Name, process.PID, 100*process.Share))
	}
	r.journal.announce(trace.EventWarning, "", "idle_busy", "the board was not idle during the baseline: %s", strings.Join(names, ", "))
	return nil
}
