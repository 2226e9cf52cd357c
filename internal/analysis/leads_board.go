package analysis

import (
	"fmt"
	"math"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/trace"
)

func (a *analyser) oomLead() *summary.Lead {
	kills := a.Summary.Run.OOMKills
	if kills == nil || *kills == 0 {
		return nil
	}
	lead := &summary.Lead{
		Code: "oom_kill", Pattern: "the kernel killed a process for memory", Evidence: human.Count(*kills, "OOM kill"),
		Next: "Shrink the server's context (or its slots), which is the quickest way to free memory.",
	}
	if len(a.Summary.OOMKills) == 0 {
		return lead
	}
	first := a.Summary.OOMKills[0]
	lead.Group = first.Group
	lead.Evidence += ", first of " + victim(first)
	if free := first.Before.SystemAvailableBytes; free != nil {
		lead.Evidence += fmt.Sprintf(" with %s available just before", human.Bytes(float64(*free)))
	}
	if len(first.Requests) > 0 && first.Requests[0].InputTokens != nil {
		lead.Evidence += fmt.Sprintf(", during a prompt of %d tokens", *first.Requests[0].InputTokens)
	}
	return lead
}

// rereadLead looks for a warm server that reads much of its model from storage.
func (a *analyser) rereadLead(g *group, figures *summary.Group) *summary.Lead {
	const fewestBytes, modelShare, fewestFaults = 16 << 20, 0.05, 8
	read, faults := orNaN(figures.DiskReadBytes), orNaN(figures.MajorFaults)
	// A restart loads the model afresh, and swap is read from the disk too.
	swapped := float64(most(0, orNaN(figures.SwapInPages)) * pageBytes)
	if g.plan.Cold || orNaN(figures.UnplannedExits) > 0 || !(faults >= fewestFaults) ||
		!(read-swapped >= max(fewestBytes, modelShare*float64(a.modelBytes(g.plan.Engine)))) {
		return nil
	}
	return &summary.Lead{
		Code: "weights_reread", Pattern: "the weights are read again from storage",
		Evidence: fmt.Sprintf("the warm server read %s from storage, with %s major faults", human.Bytes(read), human.Short(faults)),
		Next:     "Free enough memory for the model to stay resident: a smaller context is the first thing to try.",
	}
}

// pageBytes is the smallest page of any board.
const pageBytes = 4096

// slowdown says how much a group's pace fell from its start to its end, and is empty if it held.
func slowdown(g *group) string {
	if g.late == nil {
		return ""
	}
	what, pace := "time per token", tpot
	if !known(metrics.Median(metrics.Distribute(g.late.requests, tpot))) {
		what, pace = "latency", latency
	}
	early, late := metrics.Median(metrics.Distribute(g.early.requests, pace)), metrics.Median(metrics.Distribute(g.late.requests, pace))
	if !(late >= clearlySlower*early) {
		return ""
	}
	return fmt.Sprintf("median %s rose from %s to %s", what, human.Duration(early), human.Duration(late))
}

func clocksLead(g *group, _ *summary.Group) *summary.Lead {
	const moreThrottled, lowerClock = 0.1, 0.95
	slower := slowdown(g)
	if slower == "" {
		return nil
	}
	throttled := func(s *extent) float64 {
		return s.sensorTotals.amount(roleThrottled, anySubject) / s.sensorTotals.totalMS
	}
	level := func(s *extent, role trace.Role) float64 {
		if level := s.sensorTotals.level(role, anySubject); level != nil {
			return level.Mean
		}
		return math.NaN()
	}
	lead := &summary.Lead{
		Code: "clocks_fall", Pattern: "the stream slows as the clocks fall",
		Next: "Improve the cooling, for a start by running once with the enclosure open.",
	}
	switch early, late := level(g.early, trace.RoleFrequency), level(g.late, trace.RoleFrequency); {
	case late < lowerClock*early:
		lead.Evidence = fmt.Sprintf("%s while the CPU clock fell from %s to %s MHz", slower, human.Short(early), human.Short(late))
	case throttled(g.late) > throttled(g.early)+moreThrottled:
		lead.Evidence = fmt.Sprintf("%s while the board came to be throttled %s of the time", slower, human.Percent(throttled(g.late)))
	default:
		return nil
	}
	if late := level(g.late, trace.RoleTemperature); known(late) {
		lead.Evidence += fmt.Sprintf(", at %s °C", human.Short(late))
	}
	cause := func(name string) float64 { return most(0, g.late.sensorTotals.amount(trace.RoleThrottle, name)) }
	switch {
	case cause("under_voltage") > cause("heat"):
		lead.Next = "Try a stronger supply or a shorter cable: the board reports under-voltage."
	case cause("over_current") > cause("heat"):
		lead.Next = "Try a lower power mode: the board reports over-current."
	}
	return lead
}

func swapLead(g *group, _ *summary.Group) *summary.Lead {
	const fewestPages = 256
	slower := slowdown(g)
	if slower == "" {
		return nil
	}
	pages := func(s *extent) float64 {
		return plus(s.sensorTotals.amount(trace.RoleSwapOut, anySubject), s.sensorTotals.amount(trace.RoleSwapIn, anySubject))
	}
	if !(pages(g.late) >= fewestPages && pages(g.late)/g.late.sensorTotals.totalMS > 2*pages(g.early)/g.early.sensorTotals.totalMS) {
		return nil
	}
	return &summary.Lead{
		Code: "swap_rises", Pattern: "the stream slows as swapping rises",
		Evidence: fmt.Sprintf("%s while %s pages were swapped in or out", slower, human.Short(pages(g.whole))),
		Next:     "Free memory: a smaller context is the first thing to try.",
	}
}
