//go:build linux

package run

import (
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"edgesoak/internal/analysis/capacity"
	"edgesoak/internal/format/human"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// plannedLength guesses how long a plan runs on a slow board.
func plannedLength(p *plan.Plan, trial bool) time.Duration {
	const slowRequestMS = 30_000
	if trial {
		return 10 * time.Minute
	}
	totalMS := p.Test.IdleMS
	for _, group := range p.Test.Groups {
		if group.Cooldown != nil {
			totalMS += group.Cooldown.TimeoutMS
		}
		eachMS := (min(group.TimeoutMS, slowRequestMS) + group.ThinkMS) / float64(max(1, group.Concurrency))
		if group.Rate > 0 {
			eachMS = 1000 / group.Rate
		}
		groupMS := eachMS * float64(group.Requests)
		if group.DurationMS > 0 && (group.Requests == 0 || group.DurationMS < groupMS) {
			groupMS = group.DurationMS
		}
		if group.Range != nil {
			groupMS, _ = capacity.ExpectedMS(&group, min(group.TimeoutMS, slowRequestMS))
		}
		totalMS += groupMS
	}
	return trace.Duration(min(totalMS, 1e12)) // a Duration holds no more than 9e12 ms
}

// expectedBytes errs high: its sizes are about twice those of a compressed record.
func expectedBytes(m *manifest.Manifest, length time.Duration) float64 {
	const (
		perCell    = 3
		perReading = 20
		perSecond  = 1000 // requests, events, the servers' logs and frame headers
		perArrival = 1000
		reserve    = 16 << 20 // the reports, and room for the system to go on working
	)
	rate := float64(perSecond)
	for _, column := range m.Channels.Columns {
		rate += perCell * 1000 / max(column.PeriodMS, m.TelemetryIntervalMS)
	}
	for _, meter := range m.Channels.Meters {
		rate += perReading * 1000 / max(meter.PeriodMS, 1)
	}
	bytes := reserve + rate*length.Seconds()
	for _, group := range m.Test.Groups {
		if m.Mode == manifest.ModeRun {
			bytes += perArrival * group.Rate * group.DurationMS / 1000
		}
	}
	return bytes
}

// checkDisk refuses a run that its disk may not hold. A folder that cannot be
// asked is left to fail when it is made, with the better message.
func checkDisk(out string, need float64, length time.Duration) error {
	var disk unix.Statfs_t
	for dir := out; unix.Statfs(dir, &disk) != nil; dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return nil
		}
	}
	// A file system with no size of its own, such as ramfs, reports none.
	if free := float64(disk.Bavail) * float64(disk.Bsize); disk.Blocks > 0 && free < need {
		return fmt.Errorf("too little disk: %s has %s free, and about %s of recording may need %s; "+
			"free some space, choose another --out, or raise telemetry.interval", out, human.Bytes(free), human.Time(length), human.Bytes(need))
	}
	return nil
}
