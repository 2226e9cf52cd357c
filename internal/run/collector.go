//go:build linux

package run

import (
	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

// noteCollectors follows a timed group. From its memory alone, a heap before its first collection cannot be told from a leak.
// Engines are left out: whatever their language, their memory is the model's and its caches'.
func (r *runner) noteCollectors(group string) {
	var subjects []string
	if r.product != nil {
		subjects = append(subjects, r.product.server.subject)
	}
	for _, b := range r.plan.Background {
		subjects = append(subjects, b.Subject())
	}
	for _, subject := range subjects {
		pid := procfs.HoldsMostMemory(r.rec.sampler.Tracked(subject))
		if runtime := procfs.Collector(pid); runtime != "" {
			r.journal.event(trace.Event{
				ElapsedMS: r.journal.clock.Now(), Kind: trace.EventCollector, Group: group, Source: subject, PID: pid, Reason: runtime,
			})
		}
	}
}
