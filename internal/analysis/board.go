package analysis

import (
	"math"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// describeBoard gives a scope's figures from the sensors, the kernel and the meters.
func (a *analyser) describeBoard(s *scope) summary.Board {
	w := s.watch
	b := summary.Board{
		TemperatureC: w.level(trace.RoleTemperature, anySubject), FrequencyMHz: w.level(trace.RoleFrequency, anySubject),
		CPULoadPercent: w.level(trace.RoleLoad, anySubject), Probes: map[string]*summary.Level{},
		PeakGPUMemoryBytes: w.peak(trace.RoleGPUMemory, anySubject), PeakSwapUsedBytes: w.peak(trace.RoleSwapUsed, anySubject),
		SwapOutPages: whole[int64](w.amount(trace.RoleSwapOut, anySubject)), SwapInPages: whole[int64](w.amount(trace.RoleSwapIn, anySubject)),
		Processes: map[string]*summary.Process{}, Coverage: map[string]float64{},
	}
	w.each(trace.RoleProbe, anySubject, func(name string, _ *tally) { b.Probes[name] = w.level(trace.RoleProbe, name) })
	if level := w.level(trace.RoleMemoryAvailable, anySubject); level != nil {
		b.SystemAvailableMinBytes = whole[int64](level.Min)
	}
	if level := w.level(roleHeadroom, anySubject); level != nil {
		b.HeadroomC = summary.Number(level.Min)
	}
	for _, source := range []struct {
		figure string
		role   trace.Role
	}{
		{"system_available_min_bytes", trace.RoleMemoryAvailable}, {"peak_gpu_memory_bytes", trace.RoleGPUMemory},
		{"peak_swap_used_bytes", trace.RoleSwapUsed}, {"swap_out_pages", trace.RoleSwapOut}, {"swap_in_pages", trace.RoleSwapIn},
		{"headroom_c", roleHeadroom}, {"throttled_s", trace.RoleThrottle}, {"throttle", trace.RoleThrottle},
	} {
		if share := w.coverage(source.role, anySubject); share > 0 {
			b.Coverage[source.figure] = share
		}
	}
	describeThrottle(&b, w)
	a.describeProcesses(&b, s)
	if len(s.events) > 0 {
		b.OOMKills = a.countKills(s)
		if a.sensors.seesExits(s.plan) {
			b.UnplannedExits = new(a.eventsIn(s, trace.EventServerExit, ""))
		}
	}
	b.Power, b.Meters = a.describePower(s)
	return b
}

func describeThrottle(b *summary.Board, w *watch) {
	throttledMS := w.amount(roleThrottled, anySubject)
	if !known(throttledMS) {
		return
	}
	b.Throttle = &summary.Throttle{CausesS: map[string]float64{}}
	firstMS := math.NaN()
	w.each(trace.RoleThrottle, anySubject, func(cause string, t *tally) {
		if t.coveredMS > 0 {
			b.Throttle.CausesS[cause] = max(b.Throttle.CausesS[cause], summary.Round(t.amount/1000))
			throttledMS, firstMS = max(throttledMS, t.amount), least(firstMS, t.firstAtMS)
		}
	})
	b.ThrottledS = summary.Number(throttledMS / 1000)
	b.Throttle.FirstAfterS = summary.Number((firstMS - w.windows[0].FromMS) / 1000)
}

// mainProcess is the subject of the process tree that holds a group's model.
// A repeat has one if its parts agree, and so has a whole plan, given as nil.
func mainProcess(test *manifest.Test, plan *manifest.Group) string {
	switch {
	case plan == nil || plan.Role == manifest.RoleRepeat:
		var subjects []string
		for _, g := range test.Groups {
			if g.Role != manifest.RoleRepeat && (plan == nil || g.Role == manifest.RolePart && g.Parent == plan.Name) {
				subjects = append(subjects, mainProcess(test, &g))
			}
		}
		if subjects = slices.Compact(subjects); len(subjects) == 1 {
			return subjects[0]
		}
		return anySubject
	case plan.Kind == manifest.KindTool:
		return "tool"
	case plan.Engine == "":
		return "product"
	}
	return "engine:" + plan.Engine
}

func (a *analyser) describeProcesses(b *summary.Board, s *scope) {
	w, main := s.watch, mainProcess(a.test, s.plan)
	// An empty cell is no gap while a process is not meant to run. Only a warm server always is.
	coverage := func(subject string) float64 {
		if subject == main && s.plan != nil && s.plan.Engine != "" && s.plan.Kind != manifest.KindTool && !s.plan.Cold {
			return w.coverage(trace.RoleProcessRSS, subject)
		}
		return w.coverage(roleRow, anySubject)
	}
	w.each(trace.RoleProcessRSS, anySubject, func(subject string, _ *tally) {
		if rss := w.peak(trace.RoleProcessRSS, subject); rss != nil && *rss > 0 {
			b.Processes[subject] = &summary.Process{
				PeakRSSBytes: rss, PeakPSSBytes: w.peakInside(trace.RoleProcessPSS, subject),
				CPUPercent:    summary.Number(100 * w.amount(trace.RoleProcessCPU, subject) / w.totalMS),
				MajorFaults:   whole[int64](w.amount(trace.RoleProcessMajorFaults, subject)),
				DiskReadBytes: whole[int64](w.amount(trace.RoleProcessDiskRead, subject)),
				Coverage:      coverage(subject),
			}
		}
	})
	if process := b.Processes[main]; process != nil {
		b.PeakProcessRSSBytes, b.MajorFaults, b.DiskReadBytes = process.PeakRSSBytes, process.MajorFaults, process.DiskReadBytes
	} else if main == anySubject && len(b.Processes) > 0 {
		b.PeakProcessRSSBytes = w.peak(roleTotalRSS, anySubject)
		b.MajorFaults = whole[int64](w.amount(trace.RoleProcessMajorFaults, anySubject))
		b.DiskReadBytes = whole[int64](w.amount(trace.RoleProcessDiskRead, anySubject))
	} else {
		return
	}
	for _, figure := range []string{"peak_process_rss_bytes", "major_faults", "disk_read_bytes"} {
		b.Coverage[figure] = coverage(main)
	}
}

// countKills trusts the events, which are stamped exactly, unless the kernel's
// counter shows that some were lost.
func (a *analyser) countKills(s *scope) *int64 {
	kills := a.eventsIn(s, trace.EventOOMKill, "")
	if len(a.journal.rare[trace.EventOOMKill]) == 0 {
		kills = a.eventsIn(s, trace.EventServerExit, "oom_kill")
	}
	if a.all.watch.amount(trace.RoleOOMKills, anySubject) > float64(len(a.journal.rare[trace.EventOOMKill]))+0.5 {
		if counted := whole[int64](s.watch.amount(trace.RoleOOMKills, anySubject)); counted != nil {
			kills = max(kills, *counted)
		}
	}
	if kills == 0 && !a.sensors.seesKills() {
		return nil
	}
	return &kills
}
