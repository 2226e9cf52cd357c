package analysis

import (
	"fmt"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
)

const remedyGarbage = "Give the group 30 minutes or more, so that the heap is collected a few times."

// mostGarbage is how far a collected heap may rise before its first collections. Until then it looks just like a leak.
// It shrinks faster than the allowance for warming up, so that it hides nothing in a run of hours.
func (h *holder) mostGarbage(room float64) float64 {
	size, young, most := h.series.Floors()[0].Value, h.youth(), 0.0
	switch h.collector {
	case "go": // it collects when its heap has doubled
		most = size
	case "javascript": // only what outlives a few quick collections piles up
		most = size / 2
	case "java", "dotnet": // they size their heaps by the machine
		most = (size + room) / 4
	}
	return float64(most * young * young)
}

// excuseGarbage takes back the growth that a collection may yet end. Open files that grow with it show that requests are kept.
func (w *trendWatch) excuseGarbage(t *summary.Trend, room float64) {
	for _, h := range w.holders {
		grown, files := growthOf(t, h.name, h.of), growthOf(t, h.name, summary.OfFiles)
		if h.collector == "" || grown == nil || grown.Shape != summary.ShapeGrowing || files != nil && files.Shape == summary.ShapeGrowing {
			continue
		}
		if grown.PerH*(grown.EndMS-grown.StartMS)/hourMS <= h.allowance()+h.mostGarbage(room) {
			grown.Shape, grown.HoursToFull, grown.Collector = summary.ShapeEarly, nil, h.collector
		}
	}
}

func mayBeGarbage(_ *analyser, t target) (found findings) {
	if t.group == nil || t.group.watch == nil {
		return nil
	}
	for _, grown := range filter(t.group.trend.Growth, func(grown summary.Growth) bool { return grown.Collector != "" }) {
		each := human.Optional(grown.PerRequest, func(size float64) string { return fmt.Sprintf(", or %s for each request", human.Bytes(size)) })
		found = append(found, saw("the memory of %s rose by %s an hour%s; the group is too short to tell a leak from garbage not yet collected",
			grown.Holder, human.Bytes(grown.PerH), each).about(grown.Holder)...)
	}
	return found
}

// onlyGarbageGrows excuses a breach of a limit on the growth of memory.
func onlyGarbageGrows(a *analyser, t target) findings {
	if _, isRate := intervalOf(t); !isRate || slices.ContainsFunc(t.figures.Trend.Growth, func(grown summary.Growth) bool {
		return grown.Shape == summary.ShapeGrowing
	}) {
		return nil
	}
	return mayBeGarbage(a, t)
}
