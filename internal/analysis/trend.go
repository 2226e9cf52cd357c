package analysis

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/growth"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// trendWatch follows the memory and the open files through one timed group. It keeps a few dozen numbers for each.
type trendWatch struct {
	// loadFromMS is the group's start, and the window is the part in which growth counts.
	loadFromMS, fromMS, toMS float64
	holders                  []*holder

	availableColumn, swapColumn int
	// used is the system's memory that is not available, swap included. Only its changes have a meaning.
	available, used growth.Series
	// rest is what the holders do not explain of that.
	rest *holder
	// The holders and the system are not read at the same instant, so the rest is taken as means of short stretches.
	restFromMS, restSum, restCount float64
}

// holder is the memory or the open files of one process tree, or the GPU's memory.
type holder struct {
	name, of string
	column   int
	series   growth.Series
	// startedMS is when its warming up began: with the load, or when it was started anew.
	startedMS float64
	// briefly is set for a process that lives for one request. It takes memory, but cannot keep any.
	briefly bool
	// collector names the runtime of a heap that holds garbage until a collection, if it is one.
	collector string
	// cachesPrompts is set for a real llama-server whose prompt cache has no bound of the plan's own.
	cachesPrompts             bool
	latest, latestMS, staleMS float64
	// limit is the memory limit of its container, or NaN.
	limit float64
	// left follows how many more files may be opened.
	leftColumn int
	left       growth.Series
}

// timedSpan returns the time for which a group, or the one that it runs inside, loaded the board. It reports false without a duration.
func (a *analyser) timedSpan(g *group) (fromMS, toMS float64, timed bool) {
	outer := a.find(a.test.Outermost(g.plan).Name)
	work := outer.whole.work
	if outer.plan.DurationMS == 0 || len(work) == 0 || !known(outer.log.startMS) || a.Manifest.Mode == manifest.ModeTrial {
		return 0, 0, false
	}
	fromMS = outer.log.startMS
	toMS = min(work[len(work)-1].ToMS, fromMS+outer.plan.DurationMS)
	return fromMS, toMS, toMS > fromMS
}

// watchTrends returns what is to see the telemetry, once the windows are laid out.
func (a *analyser) watchTrends() Watcher {
	var waiting []*trendWatch
	for _, g := range a.groups {
		if fromMS, toMS, timed := a.timedSpan(g); timed && a.test.Host(g.plan) == nil {
			g.watch = a.newTrendWatch(g, fromMS, toMS)
			waiting = append(waiting, g.watch)
		}
	}
	return Watcher{Sample: func(sample trace.Sample) {
		for _, w := range waiting {
			if sample.ElapsedMS >= w.loadFromMS && sample.ElapsedMS < w.toMS {
				w.add(sample)
			}
		}
	}}
}

func (a *analyser) newTrendWatch(g *group, loadFromMS, toMS float64) *trendWatch {
	w := &trendWatch{
		loadFromMS: loadFromMS, fromMS: loadFromMS + (toMS-loadFromMS)/3, toMS: toMS,
		availableColumn: a.column(trace.RoleMemoryAvailable), swapColumn: a.column(trace.RoleSwapUsed),
	}
	if g.steady != nil && g.steadyWindow.startMS < toMS {
		w.fromMS = g.steadyWindow.startMS
	}
	whole := growth.Series{FromMS: w.fromMS, ToMS: toMS}
	w.available, w.used = whole, whole
	w.rest = &holder{name: summary.HolderRest, of: summary.OfMemory, series: whole, startedMS: loadFromMS, limit: math.NaN()}

	columns, product := a.Record.Columns(), a.Manifest.Config.Product
	for _, channel := range a.Manifest.Channels.Columns {
		h := &holder{
			name: channel.Subject, of: summary.OfMemory, column: slices.Index(columns, channel.Name), leftColumn: -1,
			latestMS: math.Inf(-1), staleMS: staleMS(max(channel.PeriodMS, a.Manifest.TelemetryIntervalMS)),
			briefly: channel.Subject == "product" && product != nil && product.Kind == "command" && !product.Resident,
			limit:   containerLimit(a.engineOf(channel.Subject)),
		}
		if engine := a.engineOf(channel.Subject); engine != nil && !engine.Simulated {
			h.cachesPrompts = slices.Contains([]string{"-1", strconv.Itoa(defaultCacheMiB)}, engine.Settings[promptCacheSetting])
		}
		switch channel.Role {
		case trace.RoleProcessHeld:
			h.collector = a.journal.collectors[channel.Subject]
		case trace.RoleGPUMemory:
			h.name = summary.HolderGPU
		case trace.RoleProcessFiles:
			h.of, h.leftColumn = summary.OfFiles, a.columnOf(trace.RoleProcessFilesLeft, channel.Subject)
		default:
			continue
		}
		if h.column >= 0 && channel.Unavailable == "" {
			h.startedMS, h.series = w.longestLife(a.startsOf(h.name))
			h.left = h.series
			w.holders = append(w.holders, h)
		}
	}
	return w
}

// engineOf returns nil for a holder that is no engine.
func (a *analyser) engineOf(holder string) *trace.Engine {
	name, isEngine := strings.CutPrefix(holder, "engine:")
	if engine, found := a.Manifest.Config.Engines[name]; isEngine && found {
		return &engine
	}
	return nil
}

// containerLimit is NaN unless there is an engine, and it runs in a container with a memory limit.
func containerLimit(engine *trace.Engine) float64 {
	if engine != nil {
		if bytes, err := strconv.ParseFloat(engine.Settings["container_memory_limit"], 64); err == nil && bytes > 0 {
			return bytes
		}
	}
	return math.NaN()
}

// startsOf returns when a holder was started. A start of any engine frees the GPU's memory too.
func (a *analyser) startsOf(holder string) (startsMS []float64) {
	for source, times := range a.journal.startsMS {
		if holder == summary.HolderGPU || holder == source || strings.TrimPrefix(holder, "engine:") == source {
			startsMS = append(startsMS, times...)
		}
	}
	slices.Sort(startsMS)
	return startsMS
}

// longestLife confines the window to one life of a process, without the first third of that life. A restart would hide a leak.
func (w *trendWatch) longestLife(startsMS []float64) (startedMS float64, series growth.Series) {
	// The last readings before a start may be of the old process as it ended.
	const endingMS = 2000
	startsMS = filter(startsMS, func(ms float64) bool { return ms > w.loadFromMS && ms < w.toMS })
	startedMS, series = w.loadFromMS, growth.Series{FromMS: w.fromMS, ToMS: w.toMS}
	if len(startsMS) == 0 {
		return startedMS, series
	}
	bornMS, longestMS := w.loadFromMS, 0.0
	for _, nextMS := range append(startsMS, w.toMS+endingMS) {
		if lifeMS := nextMS - endingMS - bornMS; lifeMS >= longestMS || longestMS == 0 {
			startedMS, longestMS = bornMS, lifeMS
			series = growth.Series{FromMS: bornMS + lifeMS/3, ToMS: bornMS + lifeMS}
		}
		bornMS = nextMS
	}
	return startedMS, series
}

func (w *trendWatch) add(sample trace.Sample) {
	ms, held := sample.ElapsedMS, 0.0
	cell := func(column int) float64 {
		if column < 0 || !(sample.Values[column] >= 0) {
			return math.NaN()
		}
		return sample.Values[column]
	}
	for _, h := range w.holders {
		if value := cell(h.column); known(value) {
			h.series.Add(ms, value)
			h.left.Add(ms, cell(h.leftColumn))
			h.latest, h.latestMS = value, ms
		}
		if h.of == summary.OfMemory && ms-h.latestMS <= h.staleMS {
			held += h.latest
		}
	}
	available := cell(w.availableColumn)
	if !known(available) || ms < w.fromMS {
		return
	}
	used := most(0, cell(w.swapColumn)) - available
	w.available.Add(ms, available)
	w.used.Add(ms, used)

	const stretches = 96
	if w.restCount > 0 && ms-w.restFromMS >= (w.toMS-w.fromMS)/stretches {
		w.rest.series.Add(float64((w.restFromMS+ms)/2), w.restSum/w.restCount)
		w.restSum, w.restCount = 0, 0
	}
	if w.restCount == 0 {
		w.restFromMS = ms
	}
	w.restSum, w.restCount = w.restSum+used-held, w.restCount+1
}

// columnOf returns the place in a telemetry row of one subject's channel, or -1.
func (a *analyser) columnOf(role trace.Role, subject string) int {
	for _, channel := range a.Manifest.Channels.Columns {
		if channel.Role == role && channel.Subject == subject {
			return slices.Index(a.Record.Columns(), channel.Name)
		}
	}
	return -1
}
