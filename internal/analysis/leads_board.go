package analysis

import (
	"cmp"
	"fmt"
	"math"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/trace"
)

func oomLead(a *analyser, _ target) findings {
	kills := a.Summary.Run.OOMKills
	if kills == nil || *kills == 0 {
		return nil
	}
	found := saw("%s", human.Count(*kills, "OOM kill"))
	if len(a.Summary.OOMKills) == 0 {
		return found
	}
	first := a.Summary.OOMKills[0]
	found[0].Message += ", first of " + victim(first)
	if free := first.Before.SystemAvailableBytes; free != nil {
		found[0].Message += fmt.Sprintf(" with %s available just before", human.Bytes(float64(*free)))
	}
	if len(first.Requests) > 0 && first.Requests[0].InputTokens != nil {
		found[0].Message += fmt.Sprintf(", during a prompt of %d tokens", *first.Requests[0].InputTokens)
	}
	return found.in(first.Group)
}

func rereadLead(a *analyser, t target) findings {
	const fewestBytes, modelShare, fewestFaults = 16 << 20, 0.05, 8
	const pageBytes = 4096 // the smallest page of any board
	read, faults := orNaN(t.figures.DiskReadBytes), orNaN(t.figures.MajorFaults)
	// A restart loads the model afresh, and swap is read from the disk too.
	swapped := float64(most(0, orNaN(t.figures.SwapInPages)) * pageBytes)
	warm := !t.group.plan.Cold && !(orNaN(t.figures.UnplannedExits) > 0)
	return sawIf(warm && faults >= fewestFaults && read-swapped >= max(fewestBytes, modelShare*float64(a.modelBytes(t.figures.Engine))),
		"the warm server read %s from storage, with %s major faults", human.Bytes(read), human.Short(faults))
}

// slowdown says how much a group's pace fell from its start to its end, and is empty if it held.
func slowdown(g *group) string {
	if g.late == nil {
		return ""
	}
	what, pace := "time per token", tpot
	if !known(metrics.Median(metrics.Distribute(g.late.requests, tpot))) {
		what, pace = "latency", latency
	}
	rose := func(what string, figure func(*Request) float64) string {
		early, late := metrics.Median(metrics.Distribute(g.early.requests, figure)), metrics.Median(metrics.Distribute(g.late.requests, figure))
		if !(late >= clearlySlower*early) {
			return ""
		}
		return fmt.Sprintf("median %s rose from %s to %s", what, human.Duration(early), human.Duration(late))
	}
	return cmp.Or(rose(what, pace), rose("TTFT", ttft))
}

func clocksLead(_ *analyser, t target) findings {
	const moreThrottled, lowerClock = 0.1, 0.95
	g, slower := t.group, slowdown(t.group)
	if slower == "" {
		return nil
	}
	throttled := func(s *window) float64 {
		return s.sensorTotals.amount(roleThrottled, anySubject) / s.sensorTotals.totalMS
	}
	mean := func(s *window, role trace.Role) float64 {
		return cmp.Or(s.sensorTotals.level(role, anySubject), &summary.Level{Mean: math.NaN()}).Mean
	}
	early, late := mean(g.early, trace.RoleFrequency), mean(g.late, trace.RoleFrequency)
	return firstOf(sawIf(late < lowerClock*early, "%s while the CPU clock fell from %s to %s MHz",
		slower, human.Short(early), human.Short(late)),
		sawIf(throttled(g.late) > throttled(g.early)+moreThrottled,
			"%s while the board came to be throttled %s of the time", slower, human.Percent(throttled(g.late))),
	).with(func(f *summary.Finding) {
		if lateC := mean(g.late, trace.RoleTemperature); known(lateC) {
			f.Message += fmt.Sprintf(", at %s °C", human.Short(lateC))
		}
		if cause := throttledFor(target{window: g.late}, 0); cause != nil {
			f.Remedy = cause[0].Remedy
		}
	})
}

func swapLead(_ *analyser, t target) findings {
	const fewestPages = 256
	g, slower := t.group, slowdown(t.group)
	if slower == "" {
		return nil
	}
	pages := func(s *window) float64 {
		return plus(s.sensorTotals.amount(trace.RoleSwapOut, anySubject), s.sensorTotals.amount(trace.RoleSwapIn, anySubject))
	}
	return sawIf(pages(g.late) >= fewestPages && pages(g.late)/g.late.sensorTotals.totalMS > 2*pages(g.early)/g.early.sensorTotals.totalMS,
		"%s while %s pages were swapped in or out", slower, human.Short(pages(g.whole)))
}
