package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

const (
	remedyMemory    = "Shrink the server's context (or its slots), which is the quickest way to free memory."
	remedyServerLog = "Read its last output (all of it is in engine.log.zst), then try another build of the server, or a smaller context."
	remedyVMStat    = "Check that /proc/vmstat can be read, and run again."
)

// processDetectors find processes that died, deaths that may have gone unseen, and edgesoak's own cost.
var processDetectors = []detector{{
	code: "engine_exit", effect: summary.Note, looks: atRun, find: eachEvent(trace.EventServerExit, "", serverEnded),
	when: "a server ended unplanned; an implicit criterion counts these", remedy: remedyServerLog,
}, {
	code: "oom_kill", effect: summary.Note, looks: atRun, find: killed,
	when: "the kernel killed a process for memory; an implicit criterion counts these", remedy: remedyMemory,
}, {
	code: "tool_failed", effect: summary.Note, looks: atRun,
	find: eachEvent(trace.EventToolRun, "failed", func(e trace.Event, _ string) findings {
		return saw("the engine tool failed%s", detail(e))
	}),
	when: "the engine's tool failed; see `nothing_succeeded`", remedy: "Run the tool by hand with the same model, and read what it prints.",
}, {
	code: "oom_kills_not_watched", effect: summary.Note, looks: atVerdict, find: notWatched("oom_kills"),
	when: "OOM kills cannot be seen here, so the implicit limit on them is not checked. A kill still fails the requests that it " +
		"ends",
	remedy: remedyVMStat,
}, {
	code: "engine_exits_not_watched", effect: summary.Note, looks: atVerdict, find: notWatched("engine_exits"),
	when: "the server's exits cannot be seen, so the implicit limit on them is not checked. An exit still fails the requests that " +
		"it ends",
	remedy: "Let edgesoak launch the server.",
}, {
	code: "memory_events_lost", effect: summary.BlocksPass, weakens: evidence{metrics.SensorOOM}, looks: atRun, find: killRecordsLost,
	when: "the kernel dropped some of its records of memory events. It is only a note if the kernel's counter of kills was read " +
		"too",
	remedy: remedyVMStat,
}, {
	code: "kills_uncounted", effect: summary.BlocksPass, weakens: evidence{metrics.SensorOOM},
	looks: atHeld, find: killsUncounted, view: asReason,
	when: "only the kernel's counter shows kills, and it was not read to the end of the window", remedy: remedyVMStat,
}, {
	code: "death_unrecorded", effect: summary.BlocksPass, weakens: evidence{metrics.SensorOOM, metrics.SensorExits}, looks: atHeld,
	find: deathUnrecorded, view: asReason,
	when:   "requests failed because of a kill or an exit, but the record does not have that kill or exit",
	remedy: remedyFailures,
}, {
	code: "process_lost", effect: summary.BlocksPass, weakens: evidence{metrics.SensorProcess},
	looks: atHeld, find: processLost, view: asReason,
	when:   "a process could not be read during the last 5 % or more of its work",
	remedy: "Check that edgesoak may read its files in /proc.",
}, {
	code: "agent_cost", effect: summary.Note, looks: atRun, find: ownCost,
	remedy: "Raise [telemetry] interval, or leave edgesoak a core and some memory.",
	when: "edgesoak's own cost may have made a figure worse. It used over 10 % of a core, or missed over 5 % of its samples. Or " +
		"it held over a quarter as much memory as was available at the worst moment. Or its p99 wait for a core was over 20 ms, " +
		"and over 5 % of the shortest median TTFT or latency",
}}

func serverEnded(e trace.Event, after string) findings {
	return saw("after %s, %s", after, cmp.Or(e.Message, fmt.Sprintf("%s ended (%s)", cmp.Or(e.Source, "the server"), e.Reason)))
}

func killed(a *analyser, _ target) (found findings) {
	for _, kill := range a.Summary.OOMKills {
		found = append(found, saw("the kernel killed %s for memory after %s", victim(kill), human.Duration(kill.ElapsedMS)).in(kill.Group)...)
	}
	return found
}

func victim(kill summary.OOMKill) string {
	if kill.PID == 0 {
		return cmp.Or(kill.Process, "a process")
	}
	return fmt.Sprintf("%s (pid %d)", cmp.Or(kill.Process, "a process"), kill.PID)
}

func notWatched(metric string) func(*analyser, target) findings {
	return func(a *analyser, _ target) findings {
		if c := a.judgeImplicit(summary.WholeRun, metric, 0); len(a.test.Criteria) > 0 && c.Value == nil {
			return saw("%s is not checked: %s", metric, c.Findings[0].Message)
		}
		return nil
	}
}

func killRecordsLost(a *analyser, _ target) findings {
	counted, _ := a.sensors.hasColumn(trace.RoleOOMKills, "")
	return a.recorded("memory_events_lost").noteIf(counted)
}

// killsUncounted allows a gap before the window's end, since the counter keeps its total.
func killsUncounted(a *analyser, t target) findings {
	if method := a.Manifest.MemoryWatch.Method; method == "ebpf" || method == "kmsg" || len(t.window.board) == 0 {
		return nil
	}
	endMS, readUntilMS := t.window.board[len(t.window.board)-1].ToMS, math.NaN()
	if t.window == a.all {
		endMS = min(a.telemetry.rowMS, least(endMS, a.journal.workEndMS))
	}
	for _, s := range a.telemetry.series {
		if s.role == trace.RoleOOMKills {
			readUntilMS = s.lastMS + s.staleMS
		}
	}
	return sawIf(!(readUntilMS >= endMS), "the kernel's count of OOM kills was not read to the end of the window")
}

func deathUnrecorded(_ *analyser, t target) findings {
	code := trace.ErrorEngineExit
	if t.metric.Needs(metrics.SensorOOM) {
		code = trace.ErrorOOMKill
	}
	n := t.window.requests.Count(func(r *Request) bool { return r.ErrorCode == code && !r.ViaProduct })
	return sawIf(n > 0 && *t.reading.Value == 0, "none is on record, but %s failed with %s", human.Count(n, "request"), code)
}

// processLost is for a process that comes and goes, whose empty cells are no gap in themselves.
func processLost(a *analyser, t target) findings {
	subject := mainProcess(a.test, t.window.plan)
	if t.group == nil || t.metric.Name() != "" && t.metric.Name() != subject {
		return nil
	}
	for _, s := range a.telemetry.series {
		if s.role != trace.RoleProcessRSS || s.subject != subject {
			continue
		}
		var unread []energy.Window
		for r := range t.window.requests.Values() {
			if r.Succeeded() && r.DoneMS-max(r.SentMS, s.lastMS) > s.staleMS {
				unread = append(unread, energy.Window{FromMS: max(r.SentMS, s.lastMS), ToMS: r.DoneMS})
			}
		}
		if t.window.plan.Kind == manifest.KindTool {
			unread = t.window.work.Clip(s.lastMS+s.staleMS, math.Inf(1))
		}
		if energy.Union(unread...).DurationMS() > (1-summary.MinCoverage)*t.window.work.DurationMS() {
			return saw("%s was not read after %s, although it went on working", subject, human.Duration(s.lastMS))
		}
	}
	return nil
}

// ownCost speaks only when edgesoak's cost is of a size to move a figure. It moves them for the worse.
func ownCost(a *analyser, _ target) findings {
	const shortestMS, delayMS = 10e3, 20 // a shorter run is mostly start-up
	const coreShare, missedShare, latencyShare, memoryShare = 0.1, 0.05, 0.05, 0.25
	agent := a.Summary.Agent
	if agent == nil {
		return nil
	}
	cpuMS, overMS := a.journal.measuringCost()
	ticks, missed := 1000*a.Summary.Run.WindowS/a.Manifest.TelemetryIntervalMS, orNaN(agent.MissedSamples)
	rss, free := orNaN(agent.PeakRSSBytes), orNaN(a.Summary.Run.SystemAvailableMinBytes)
	delay, quickestMS := orNaN(agent.TickDelayP99MS), math.NaN()
	for _, g := range a.Summary.Groups {
		quickestMS = least(quickestMS, least(metrics.Median(g.TTFTMS), metrics.Median(g.LatencyMS)))
	}
	return slices.Concat(
		sawIf(overMS >= shortestMS && cpuMS > coreShare*overMS,
			"edgesoak itself used %s of a core, enough to slow and warm the board", human.Percent(cpuMS/overMS)),
		sawIf(missed >= 5 && missed > missedShare*ticks,
			"edgesoak missed %s of its telemetry samples, so a short peak may be unseen", human.Percent(missed/ticks)),
		sawIf(delay > delayMS && delay > latencyShare*quickestMS,
			"edgesoak waited up to %s (p99) for a core, which may show in times as short as %s", human.Duration(delay), human.Duration(quickestMS)),
		sawIf(rss > memoryShare*free, "edgesoak itself held %s while available memory fell to %s", human.Bytes(rss), human.Bytes(free)))
}
