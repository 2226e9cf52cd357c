package analysis

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
)

// leakHours is how long a device must last, unless the plan has a limit of its own: 30 days.
const leakHours = 720

const (
	remedyLonger   = "Give the group more time, or a longer hold. Two hours show a leak that would fill the memory in a week."
	remedyLeak     = "Find what it keeps of each request. A cache that is not yet full, or garbage not yet collected, needs a longer group."
	remedyFiles    = "List /proc/PID/fd of that process during a run, to see which files or sockets it does not close."
	remedyCacheRAM = `Add "--cache-ram", "0" to the engine's args, and ship the server with it.`
)

var (
	growthEvidence = evidence{metrics.SensorHeld, metrics.SensorFiles, metrics.SensorMemory}
	memoryEvidence = evidence{metrics.SensorHeld, metrics.SensorProcess, metrics.SensorMemory}
)

// trendDetectors find what gets worse with time.
var trendDetectors = []detector{{
	code: summary.CodeMemoryLeak, effect: summary.BlocksPass, looks: atVerdict, find: leaks(summary.OfMemory),
	when: "memory is [still growing](leaks.md) at the end of a timed group, and would run out within 30 days. It is only a note " +
		"if the plan has its own limit on that growth, or has no criteria",
	remedy: remedyLeak,
}, {
	code: summary.CodeFileLeak, effect: summary.BlocksPass, looks: atVerdict, find: leaks(summary.OfFiles),
	when:   "a process's open files are still growing in the same way, and would reach its limit within 30 days",
	remedy: remedyFiles,
}, {
	code: "leak_over_limit", effect: summary.Rejects, weakens: slices.Concat(growthEvidence, evidence{metrics.SensorProcess}),
	looks: atFailure, find: leakOverLimit, view: asReason,
	when: "a limit on memory or open files is breached, and the group shows a leak", remedy: remedyLeak,
}, {
	code: summary.CodeTrendTooShort, effect: summary.Note, looks: atStretch, find: trendTooShort, view: asAbsence,
	when: "a timed group shows no leak, but cannot rule out one that fills the memory within 30 days", remedy: remedyLonger,
}, {
	code: summary.CodeMayBeGarbage, effect: summary.Note, looks: atStretch, find: mayBeGarbage,
	when:   "a product or task grows like a leak, but by no more than its [young collected heap](leaks.md#garbage) may",
	remedy: remedyGarbage,
}, {
	code: "growth_may_be_garbage", effect: summary.ExcusesFailure, weakens: evidence{metrics.SensorHeld, metrics.SensorMemory},
	looks: atBreach, find: onlyGarbageGrows, view: asReason,
	when: "a rate of growth breaches its limit, but only such a heap grows", remedy: remedyGarbage,
}, {
	code: "growth_not_ruled_out", effect: summary.BlocksPass, weakens: growthEvidence, looks: atHeld | atMissing,
	find: growthNotRuledOut, view: asReason,
	when: "a limit on growth holds, but not at the worst end of the figure's 95 % interval. Or the group is too short to give the " +
		"figure",
	remedy: remedyLonger,
}, {
	code: "growth_not_shown", effect: summary.ExcusesFailure, weakens: growthEvidence, looks: atBreach, find: growthNotShown, view: asReason,
	when: "a rate of growth breaches its limit, but would hold at the best end of its 95 % interval. Or `hours_to_full_at_least` does, " +
		"but no growth that fast is shown",
	remedy: remedyLonger,
}, {
	code: "prompt_cache_too_large", effect: summary.BlocksPass, weakens: memoryEvidence, looks: atRun, find: promptCacheTooLarge,
	when: "llama-server's prompt cache may grow beyond the memory that was available when the run began", remedy: remedyCacheRAM,
}, {
	code: "slowed_down", effect: summary.BlocksPass, weakens: evidence{metrics.Timing}, looks: atHeld, find: slowedDown,
	when: "a limit holds over a timed group but not in its last third, or in a shorter end, which is " +
		"[clearly slower](leaks.md#slowing-down) than its first third",
	remedy: "Look in the timeline at the heat, the clocks and the memory when the replies became slower. " +
		"Mend that, or judge the slow state with a steady rule and a limit on it.",
}}

// leaks blocks acceptance, so it is a note where there is none to block, or where the plan's own limit decides.
func leaks(of string) func(*analyser, target) findings {
	return func(a *analyser, _ target) (found findings) {
		for _, g := range filter(a.groups, func(g *group) bool { return g.watch != nil }) {
			for _, grown := range filter(g.trend.Growth, func(grown summary.Growth) bool { return grown.Of == of }) {
				hours := hoursWithOthers(g.trend, grown)
				if !(hours < leakHours) || a.endedLater(g, grown) {
					continue
				}
				leak := a.describeLeak(g, grown)
				if !a.judged(g.plan) || a.hasOwnLimit(g, grown) {
					found = append(found, leak.noteIf(true)...)
				} else {
					found = append(found, leak.counting(metrics.HoursToFull, summary.Number(hours)).noteIf(len(a.test.Criteria) == 0)...)
				}
			}
		}
		return found
	}
}

// hoursWithOthers is NaN unless the holder is growing. All memory that grows comes out of the same room.
func hoursWithOthers(t *summary.Trend, grown summary.Growth) float64 {
	if grown.Shape != summary.ShapeGrowing || grown.Of == summary.OfFiles {
		return orNaN(grown.HoursToFull)
	}
	var perH float64
	for _, other := range t.Growth {
		if other.Shape == summary.ShapeGrowing && other.Of == summary.OfMemory {
			perH += other.PerH
		}
	}
	return least(orNaN(grown.Left)/perH, orNaN(grown.HoursToFull))
}

func (a *analyser) hasOwnLimit(g *group, grown summary.Growth) bool {
	return a.named(g.plan, func(c manifest.Criterion) bool {
		switch c.Metric {
		case metrics.HoursToFull:
			return c.Min != nil
		case metrics.AvailablePerHour:
			return c.Min != nil && grown.Of == summary.OfMemory
		case metrics.MemoryPerHour, metrics.MemoryPerRequest:
			return c.Max != nil && grown.Of == summary.OfMemory && grown.Holder != summary.HolderRest
		}
		return c.Metric == metrics.FilesPerHour && c.Max != nil && grown.Of == summary.OfFiles
	}) != nil
}

// endedLater reports whether a later and longer group sent the same requests, and showed that the growth was only warming up.
func (a *analyser) endedLater(g *group, grown summary.Growth) bool {
	return slices.ContainsFunc(a.groups, func(later *group) bool {
		if later.watch == nil || later.watch.fromMS < grown.EndMS || !a.sendsLike(later, g) {
			return false
		}
		then := growthOf(later.trend, grown.Holder, grown.Of)
		return then != nil && then.EndMS-then.StartMS >= grown.EndMS-grown.StartMS &&
			then.Shape != summary.ShapeGrowing && then.Interval.High < grown.PerH/5
	})
}

// sendsLike reports whether a group, or one of its parts, takes the same prompts down the same path as another.
func (a *analyser) sendsLike(g, other *group) bool {
	return slices.ContainsFunc(append(a.test.Inside(g.plan.Name, manifest.RolePart), *g.plan), func(plan manifest.Group) bool {
		like := other.plan
		return plan.Source == like.Name || plan.Kind != "" && plan.Kind == like.Kind && plan.Via == like.Via && plan.Engine == like.Engine &&
			slices.Equal(plan.Classes, like.Classes) && len(plan.Mix)+len(like.Mix) == 0 && plan.InputTokens == like.InputTokens
	})
}

func (a *analyser) describeLeak(g *group, grown summary.Growth) findings {
	amount, end := human.Bytes, fmt.Sprintf("the %s of available memory would run out", human.Bytes(orNaN(grown.Left)))
	if grown.Of == summary.OfFiles {
		amount, end = openFiles, "it would reach its limit"
	} else if left := orNaN(grown.ContainerLeft); left < orNaN(grown.Left) {
		end = fmt.Sprintf("the %s that is left under its container's limit would run out", human.Bytes(left))
	}
	var remedy string
	who := grown.Holder
	engine := a.engineOf(grown.Holder)
	switch {
	case grown.Of == summary.OfFiles:
		remedy = remedyFiles
	case grown.Holder == summary.HolderGPU:
		who, remedy = "the GPU's memory", "Try another build of the server, or another driver. Check what else uses the GPU."
	case grown.Holder == summary.HolderRest:
		who = "memory outside the watched processes"
		remedy = "Look for it in other programs, in files on a tmpfs such as /tmp or /run, and in a driver (slabtop). " +
			"To watch a program, add it to the group as a [[background]] process."
	case engine != nil && engine.Kind == "llamacpp" && engine.Settings[promptCacheSetting] != "0":
		remedy = "llama-server keeps each new prompt in RAM. By default, that growth ends at 8 GiB. " + remedyCacheRAM
		if bound, _ := strconv.Atoi(engine.Settings[promptCacheSetting]); bound > 0 && bound != defaultCacheMiB {
			remedy = fmt.Sprintf(`llama-server keeps each new prompt in RAM, up to %d MiB here. Run until that is full, or set "--cache-ram", "0".`,
				bound)
		}
	case engine != nil:
		remedy = "Try another build of the server. If it has a cache with a bound, lower the bound, or run until the cache is full."
	default:
		remedy = remedyLeak
	}
	each := human.Optional(grown.PerRequest, func(size float64) string { return amount(size) + " for each request, or " })
	found := saw("%s was still growing at the end, by %s%s an hour", who, each, amount(grown.PerH))
	if hours := hoursWithOthers(g.trend, grown); known(hours) {
		found[0].Message += fmt.Sprintf("; at that rate, %s in about %s", end, roughly(hours))
	}
	return found.in(g.plan.Name).about(grown.Holder).remedy(remedy)
}

func openFiles(count float64) string {
	if human.Short(count) == "1" {
		return "1 open file"
	}
	return human.Short(count) + " open files"
}

// roughly writes a time that is reckoned, and so has no use for a second unit.
func roughly(hours float64) string {
	switch {
	case hours >= 48:
		return human.Count(int64(math.Round(hours/24)), "day")
	case hours >= 2:
		return human.Count(int64(math.Round(hours)), "hour")
	}
	return human.Count(int64(math.Ceil(60*hours)), "minute")
}

// leakOverLimit names the holder that would run out first.
func leakOverLimit(a *analyser, t target) findings {
	if t.group == nil || t.group.watch == nil || t.metric.Unit() != metrics.Bytes && t.metric.Figure() != metrics.Trend {
		return nil
	}
	var worst *summary.Growth
	for i, grown := range t.group.trend.Growth {
		counts := t.metric.Unit() == metrics.Hours || t.metric.Needs(metrics.SensorFiles) == (grown.Of == summary.OfFiles)
		if counts && grown.Shape == summary.ShapeGrowing && (worst == nil || orNaN(grown.HoursToFull) < orNaN(worst.HoursToFull)) {
			worst = &t.group.trend.Growth[i]
		}
	}
	if worst == nil {
		return nil
	}
	return a.describeLeak(t.group, *worst)
}

func trendTooShort(_ *analyser, t target) findings {
	if t.group == nil || t.group.watch == nil {
		return nil
	}
	trend := t.group.trend
	atLeastH := orNaN(trend.HoursToFullAtLeast)
	// That bound leaves out the rest of the system, where a product's files on a tmpfs grow.
	if rest := growthOf(trend, summary.HolderRest, summary.OfMemory); known(atLeastH) && rest != nil && rest.Shape == summary.ShapeEarly {
		atLeastH = least(atLeastH, orNaN(rest.Left)/rest.PerH)
	}
	if trend.EndMS-trend.StartMS < shortestRestMS {
		atLeastH = 0
	}
	return sawIf(!(orNaN(trend.HoursToFull) < leakHours) && !(atLeastH >= leakHours),
		"the run is too short to tell whether a leak would fill the memory within 30 days").about("slow leaks")
}

// showsNoGrowth reports whether hours_to_full is null because nothing grows, and not for lack of readings.
func showsNoGrowth(t target) bool {
	trend := t.figures.Trend
	return t.metric.String() == metrics.HoursToFull && trend != nil && trend.HoursToFull == nil && trend.HoursToFullAtLeast != nil
}

// intervalOf returns that of a rate of growth.
func intervalOf(t target) (interval summary.Bounds, found bool) {
	if t.metric.Figure() != metrics.Trend || t.figures.Trend == nil {
		return interval, false
	}
	interval, found = t.figures.Trend.Intervals[t.metric.Statistic()]
	return interval, found
}

func amountOf(metric metrics.Metric, value float64) string {
	if metric.Unit() == metrics.Bytes {
		return human.Bytes(value)
	}
	return human.Short(value)
}

func growthNotRuledOut(_ *analyser, t target) findings {
	trend := t.figures.Trend
	if t.metric.Figure() != metrics.Trend || trend == nil {
		return nil
	}
	length := human.Duration(trend.EndMS - trend.StartMS)
	interval, isRate := intervalOf(t)
	switch {
	case isRate:
		return sawIf(t.breaches(&interval.Low) || t.breaches(&interval.High), "%s is too short to tell: the figure lies between %s and %s",
			length, amountOf(t.metric, interval.Low), amountOf(t.metric, interval.High))
	case t.reading.Value == nil || trend.HoursToFullAtLeast == nil:
		return saw("a window of %s is too short to show growth, or its readings of one life of the process are too few", length)
	}
	return leakNotRuledOut(t)
}

func leakNotRuledOut(t target) findings {
	trend := t.figures.Trend
	return sawIf(*trend.HoursToFullAtLeast < orNaN(t.bound.Min), "%s is too short to rule out a leak that fills the board in %s",
		human.Duration(trend.EndMS-trend.StartMS), roughly(*trend.HoursToFullAtLeast))
}

func growthNotShown(_ *analyser, t target) findings {
	if t.metric.String() == metrics.HoursAtLeast && !t.breaches(t.figures.Trend.HoursToFull) {
		return leakNotRuledOut(t)
	}
	interval, isRate := intervalOf(t)
	return sawIf(isRate && !(interval.Low > orNaN(t.bound.Max)) && !(interval.High < orNaN(t.bound.Min)),
		"it may be noise: the figure lies between %s and %s", amountOf(t.metric, interval.Low), amountOf(t.metric, interval.High))
}

// promptCacheSetting is the bound of a launched llama-server's cache in MiB. A bound of -1 is none.
const promptCacheSetting, defaultCacheMiB = "cache_ram_mib", 8192

// promptCacheTooLarge does not wait to see the growth. The cache stops growing
// once it holds each of a test's prompts, but users bring new ones without end.
func promptCacheTooLarge(a *analyser, t target) (found findings) {
	for _, name := range slices.Sorted(maps.Keys(a.Manifest.Config.Engines)) {
		engine := a.Manifest.Config.Engines[name]
		boundMiB, err := strconv.ParseFloat(engine.Settings[promptCacheSetting], 64)
		chats := slices.ContainsFunc(a.test.Groups, func(g manifest.Group) bool { return g.Engine == name && g.Kind == manifest.KindChat })
		if err != nil || engine.Simulated || !chats {
			continue
		}
		room := orNaN(t.figures.SystemAvailableMinBytes)
		if a.Summary.Idle != nil {
			room = most(room, orNaN(a.Summary.Idle.SystemAvailableMinBytes))
		}
		room = least(room, containerLimit(&engine))
		found = append(found, firstOf(sawIf(boundMiB < 0, "engine %s keeps each new prompt in RAM, without a bound", name),
			sawIf(boundMiB*mib > room, "engine %s keeps each new prompt in RAM, up to %s, and only %s is available",
				name, human.Bytes(boundMiB*mib), human.Bytes(room)))...)
	}
	return found
}

func slowedDown(_ *analyser, t target) findings {
	thirds := t.window.thirds
	if thirds == nil || t.metric.Accumulates() {
		return nil
	}
	for _, end := range append([]ending{thirds.last}, thirds.shorter...) {
		if end.slowerBy == 0 {
			continue
		}
		drops := filter(t.group.log.drops, func(d drop) bool { return d.dueMS >= end.fromMS })
		late := t.recount(end.requests, len(drops), t.window.work.Clip(end.fromMS, math.Inf(1)).DurationMS()/1000)
		if t.breaches(late) {
			return saw("%s is %s over the whole time, but %s from %s on; in that last %s the %s was %s times that of the first third",
				t.metric, human.Short(*t.reading.Value), human.Short(*late), human.Clock(end.fromMS),
				end.share, end.slowerIn, human.Short(end.slowerBy))
		}
	}
	return nil
}
