package analysis

import (
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// describeBoard gives a window's figures from the sensors, the kernel and the meters.
func (a *analyser) describeBoard(s *window) summary.Board {
	w := s.sensorTotals
	b := summary.Board{Probes: map[string]*summary.Level{}, Processes: map[string]*summary.Process{}, Coverage: map[string]float64{}}
	for i := range metrics.Table {
		if figure := &metrics.Table[i]; figure.Reduce != 0 {
			describeChannel(&b, figure, w)
		}
	}
	w.each(trace.RoleProbe, anySubject, func(name string, _ *tally) { b.Probes[name] = w.level(trace.RoleProbe, name) })
	if share := w.coverage(trace.RoleThrottle, anySubject); share > 0 {
		b.Coverage["throttled_s"], b.Coverage["throttle"] = share, share
	}
	describeThrottle(&b, w)
	a.describeProcesses(&b, s)
	if len(s.board) > 0 || len(s.events()) > 0 {
		b.OOMKills = a.countKills(s)
		if a.sensors.seesExits(s.plan) {
			b.UnplannedExits = new(a.eventsIn(s, trace.EventServerExit, ""))
		}
	}
	b.Power, b.Meters = a.describePower(s)
	b.Background = a.describeFrames(s)
	return b
}

// describeChannel computes a figure that is made of one channel.
func describeChannel(b *summary.Board, figure *metrics.Figure, w *sensorTotals) {
	level := w.level(figure.Channel, anySubject)
	switch {
	case figure.Reduce == metrics.Level:
		figure.Store(b, level)
		return // a level carries its own coverage
	case figure.Reduce == metrics.Rise:
		figure.Store(b, summary.Number(w.amount(figure.Channel, anySubject)))
	case level == nil:
	case figure.Reduce == metrics.Peak:
		figure.Store(b, summary.Number(level.Max))
	case figure.Reduce == metrics.Least:
		figure.Store(b, summary.Number(level.Min))
	}
	if share := w.coverage(figure.Channel, anySubject); share > 0 {
		b.Coverage[figure.Name] = share
	}
}

func describeThrottle(b *summary.Board, w *sensorTotals) {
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
	case plan.Listen != "" || plan.Speak != "": // the models share the memory, so it is their sum that counts
		return anySubject
	case plan.Engine == "":
		return "product"
	}
	return "engine:" + plan.Engine
}

func servesGroup(subject string, plan *manifest.Group) bool {
	name, isEngine := strings.CutPrefix(subject, "engine:")
	return isEngine && slices.Contains(plan.Engines(), name)
}

func (a *analyser) describeProcesses(b *summary.Board, s *window) {
	w, main := s.sensorTotals, mainProcess(a.test, s.plan)
	// An empty cell is no gap while a process is not meant to run. Only a warm server always is.
	coverage := func(subject string) float64 {
		if s.plan != nil && servesGroup(subject, s.plan) && s.plan.Kind != manifest.KindTool && !s.plan.Cold {
			return w.coverage(trace.RoleProcessRSS, subject)
		}
		return w.coverage(roleRow, anySubject)
	}
	w.each(trace.RoleProcessRSS, anySubject, func(subject string, _ *tally) {
		if rss := w.peak(trace.RoleProcessRSS, subject); rss != nil && *rss > 0 {
			b.Processes[subject] = &summary.Process{
				PeakRSSBytes: rss, PeakPSSBytes: w.peakInside(trace.RoleProcessPSS, subject),
				CPUPercent:    summary.Number(100 * w.amount(trace.RoleProcessCPU, subject) / w.totalMS),
				MajorFaults:   metrics.Whole[int64](w.amount(trace.RoleProcessMajorFaults, subject)),
				DiskReadBytes: metrics.Whole[int64](w.amount(trace.RoleProcessDiskRead, subject)),
				Coverage:      coverage(subject),
			}
		}
	})
	if process := b.Processes[main]; process != nil {
		b.PeakProcessRSSBytes, b.MajorFaults, b.DiskReadBytes = process.PeakRSSBytes, process.MajorFaults, process.DiskReadBytes
	} else if main == anySubject && len(b.Processes) > 0 {
		b.PeakProcessRSSBytes = w.peak(roleTotalRSS, anySubject)
		b.MajorFaults = metrics.Whole[int64](w.amount(trace.RoleProcessMajorFaults, anySubject))
		b.DiskReadBytes = metrics.Whole[int64](w.amount(trace.RoleProcessDiskRead, anySubject))
	} else {
		return
	}
	for _, figure := range []string{"peak_process_rss_bytes", "major_faults", "disk_read_bytes"} {
		b.Coverage[figure] = coverage(main)
	}
}

// countKills trusts the events, which are stamped exactly, unless the kernel's
// counter shows that some were lost.
func (a *analyser) countKills(s *window) *int64 {
	kills := a.eventsIn(s, trace.EventOOMKill, "")
	if len(a.journal.rare[trace.EventOOMKill]) == 0 {
		kills = a.eventsIn(s, trace.EventServerExit, "oom_kill")
	}
	if a.all.sensorTotals.amount(trace.RoleOOMKills, anySubject) > float64(len(a.journal.rare[trace.EventOOMKill]))+0.5 {
		if counted := metrics.Whole[int64](s.sensorTotals.amount(trace.RoleOOMKills, anySubject)); counted != nil {
			kills = max(kills, *counted)
		}
	}
	if kills == 0 && !a.sensors.seesKills() {
		return nil
	}
	return &kills
}
