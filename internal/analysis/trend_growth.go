package analysis

import (
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis/growth"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
)

const (
	hourMS = 3600e3
	mib    = 1 << 20
	// shortestTrendMS is the shortest window that gets figures of growth.
	shortestTrendMS = 10e3
	// shortestRestMS is the shortest in which the rest of the system can be said to grow. Any job may take memory for a few minutes.
	shortestRestMS = 10 * 60e3
	// fewestForWork is how many requests it takes to set growth against them, and not only against time.
	fewestForWork = 6
	// warmingUpMS is the age up to which a process gets its whole allowance.
	warmingUpMS = 10 * 60e3
)

// allowance is the steady rise that a healthy holder may show. A young process fills its buffers, and
// its heap grows until the first collections. So most of the allowance shrinks with the square of its age.
func (h *holder) allowance() float64 {
	young := h.youth()
	level, _ := h.series.End()
	switch {
	case h.of == summary.OfFiles:
		return 4 + float64(8*young)
	case h.name == summary.HolderRest:
		return 8*mib + float64(256*mib*young)
	case h.cachesPrompts: // it has no collector, and a known reason to grow
		return mib + float64(4*mib*young)
	}
	return mib + float64((24*mib+min(level/10, 64*mib))*young)
}

// youth is 1 at first, and then falls with the square of the holder's age.
func (h *holder) youth() float64 {
	young := min(1, warmingUpMS/(h.series.ToMS-h.startedMS))
	return float64(young * young)
}

func (h *holder) fitOptions() growth.Options {
	options := growth.Options{LoadFromMS: h.startedMS, Grain: 16 << 10, Wanders: h.name == summary.HolderRest, HasCause: h.cachesPrompts}
	if h.of == summary.OfFiles {
		options.Grain, options.HasCause = 0.05, false
	}
	return options
}

// describeTrend gives nil for a group that neither has a duration nor runs inside one that has.
func (a *analyser) describeTrend(g *group) *summary.Trend {
	t, w := g.trend, g.watch
	if w == nil {
		return t
	}
	t.StartMS, t.EndMS = summary.Round(w.fromMS), summary.Round(w.toMS)
	if w.toMS-w.fromMS < shortestTrendMS {
		return t
	}
	t.Intervals = map[string]summary.Bounds{}
	room, _ := w.available.End()
	for _, h := range append(slices.Clip(w.holders), w.rest) {
		if grown, found := h.describe(g, room); found {
			t.Growth = append(t.Growth, grown)
		}
	}
	system, found := w.used.Fit(w.rest.fitOptions())
	if found {
		setRate(t, &t.AvailableBytesPerH, metrics.AvailablePerHour, -hourMS, system.PerMS, summary.Bounds{Low: system.Low, High: system.High})
	}
	// The rest also seems to grow when a process lets go of memory that the system already counted as available.
	if rest := growthOf(t, summary.HolderRest, summary.OfMemory); rest != nil && rest.Shape == summary.ShapeGrowing &&
		!(system.PerMS*hourMS > rest.PerH/2) {
		rest.Shape, rest.HoursToFull = summary.ShapeLevel, nil
	}
	w.excuseGarbage(t, room)
	a.addUpGrowth(t, g, room)
	return t
}

func growthOf(t *summary.Trend, holder, of string) *summary.Growth {
	if i := slices.IndexFunc(t.Growth, func(g summary.Growth) bool { return g.Holder == holder && g.Of == of }); i >= 0 {
		return &t.Growth[i]
	}
	return nil
}

// describe takes the memory that was available at the end.
func (h *holder) describe(g *group, room float64) (grown summary.Growth, found bool) {
	fromMS, toMS := h.series.FromMS, h.series.ToMS
	if h.briefly || toMS-fromMS < shortestTrendMS {
		return grown, false
	}
	options := h.fitOptions()
	if requests := sentBetween(g.whole.requests, fromMS, toMS); requests.Len() >= fewestForWork {
		options.WorkDone = func(ms float64) float64 {
			return float64(sentBetween(requests, fromMS, ms).Len()) / float64(requests.Len())
		}
	}
	fit, found := h.series.Fit(options)
	if !found {
		return grown, false
	}
	if h.of == summary.OfFiles {
		room, _ = h.left.End()
	}
	perH := func(perMS float64) float64 { return summary.Round(float64(perMS * hourMS)) }
	grown = summary.Growth{
		Holder: h.name, Of: h.of, Shape: string(fit.Shape), StartMS: summary.Round(fromMS), EndMS: summary.Round(toMS),
		PerH: perH(fit.PerMS), Interval: summary.Bounds{Low: perH(fit.Low), High: perH(fit.High)},
		PerRequest: summary.Number(fit.PerMS * msPerRequest(g, fromMS, toMS)), Left: summary.Number(room),
		Floors: readings(h.series.Floors()), Line: readings(fit.Line),
	}
	if level, _ := h.series.End(); h.of == summary.OfMemory && known(h.limit) {
		grown.ContainerLeft = summary.Number(max(0, h.limit-level))
		room = least(room, orNaN(grown.ContainerLeft))
	}
	switch rise := min(fit.Rise, fit.PerMS*(toMS-fromMS)); {
	case fit.Shape != growth.Growing:
	case rise <= h.allowance() || h.name == summary.HolderRest && toMS-fromMS < shortestRestMS:
		grown.Shape = summary.ShapeEarly
	default:
		grown.HoursToFull = summary.Number(room / grown.PerH)
	}
	return grown, true
}

func readings(points []growth.Point) []summary.Reading {
	all := make([]summary.Reading, len(points))
	for i, point := range points {
		all[i] = summary.Reading(point)
	}
	return all
}

// msPerRequest is not finite if no request was sent in that time.
func msPerRequest(g *group, fromMS, toMS float64) float64 {
	return (toMS - fromMS) / float64(sentBetween(g.whole.requests, fromMS, toMS).Len())
}

// setRate stores a rate with its interval, both multiplied by scale.
func setRate(t *summary.Trend, figure **float64, path string, scale, rate float64, interval summary.Bounds) {
	if *figure = summary.Number(float64(scale * rate)); *figure != nil {
		low, high := summary.Round(float64(scale*interval.Low)), summary.Round(float64(scale*interval.High))
		t.Intervals[strings.TrimPrefix(path, metrics.Trend+".")] = summary.Bounds{Low: min(low, high), High: max(low, high)}
	}
}

// sumOf adds the rates of the processes and the GPU. Their errors are independent, so those add up by their squares.
func sumOf(t *summary.Trend, of string) (perH float64, interval summary.Bounds) {
	perH = math.NaN()
	var below, above float64
	for _, grown := range t.Growth {
		if grown.Of == of && grown.Holder != summary.HolderRest {
			under, over := grown.PerH-grown.Interval.Low, grown.Interval.High-grown.PerH
			perH, below, above = plus(perH, grown.PerH), below+float64(under*under), above+float64(over*over)
		}
	}
	return perH, summary.Bounds{Low: perH - math.Sqrt(below), High: perH + math.Sqrt(above)}
}

// addUpGrowth gives the figures of the whole group.
func (a *analyser) addUpGrowth(t *summary.Trend, g *group, room float64) {
	// Memory that grows in several holders comes out of the same room.
	var growingPerH float64
	soonestH := math.NaN()
	for _, grown := range t.Growth {
		if grown.Shape == summary.ShapeGrowing && grown.Of == summary.OfMemory {
			growingPerH += grown.PerH
		}
		soonestH = least(soonestH, orNaN(grown.HoursToFull))
	}
	t.HoursToFull = summary.Number(least(soonestH, room/growingPerH))

	// A sum without the processes that do the work would look better than it is.
	if a.followed(t, g, summary.OfFiles) {
		perH, interval := sumOf(t, summary.OfFiles)
		setRate(t, &t.OpenFilesPerH, metrics.FilesPerHour, 1, perH, interval)
	}
	perH, interval := sumOf(t, summary.OfMemory)
	if !known(perH) || !a.followed(t, g, summary.OfMemory) {
		return
	}
	setRate(t, &t.MemoryBytesPerH, metrics.MemoryPerHour, 1, perH, interval)
	setRate(t, &t.MemoryBytesPerRequest, metrics.MemoryPerRequest, msPerRequest(g, t.StartMS, t.EndMS)/hourMS, perH, interval)

	// A holder that shrinks cannot go on making room for one that grows.
	fastestPerH := interval.High - perH
	atLeastH := orNaN(t.HoursToFull)
	for _, grown := range t.Growth {
		switch {
		case grown.Of == summary.OfFiles:
			atLeastH = least(atLeastH, orNaN(grown.Left)/fastestFiles(grown))
		case grown.Holder != summary.HolderRest || grown.Shape == summary.ShapeGrowing:
			fastestPerH += max(grown.PerH, 0)
			atLeastH = least(atLeastH, orNaN(grown.ContainerLeft)/(max(grown.PerH, 0)+grown.Interval.High-grown.PerH))
		}
	}
	if known(room) {
		t.HoursToFullAtLeast = summary.Number(least(atLeastH, room/fastestPerH))
	}
}

// fastestFiles is 0 unless the files were seen to rise. They are counted exactly, and
// come and go by ones. So their interval says little, and no run could rule out one file a day.
func fastestFiles(grown summary.Growth) float64 {
	if grown.Shape == summary.ShapeGrowing || grown.Shape == summary.ShapeEarly {
		return grown.Interval.High
	}
	return 0
}

// followed reports whether each process that serves the group, and can be watched, has a figure.
func (a *analyser) followed(t *summary.Trend, g *group, of string) bool {
	for _, h := range g.watch.holders {
		if h.of == of && !h.briefly && a.serves(h.name, g) && growthOf(t, h.name, of) == nil {
			return false
		}
	}
	return true
}

// serves reports whether a process answers the requests of a group, or of one that runs inside it.
func (a *analyser) serves(subject string, g *group) bool {
	return slices.ContainsFunc(a.groups, func(other *group) bool {
		plan := other.plan
		return a.test.Outermost(plan).Name == g.plan.Name && !other.isRepeat() &&
			(subject == mainProcess(a.test, plan) || subject == "product" && plan.Via == manifest.ViaProduct)
	})
}
