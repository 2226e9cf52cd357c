package energy

import (
	"cmp"
	"slices"
	"sort"
)

// Window is a stretch of time in milliseconds.
type Window struct{ FromMS, ToMS float64 }

// Windows are in order and do not overlap, as [Union] leaves them.
type Windows []Window

// Union merges windows that come in any order. It reuses their slice.
func Union(windows ...Window) Windows {
	slices.SortFunc(windows, func(a, b Window) int { return cmp.Compare(a.FromMS, b.FromMS) })
	merged := Windows(windows[:0])
	for _, window := range windows {
		switch last := len(merged) - 1; {
		case !(window.ToMS >= window.FromMS):
		case last >= 0 && window.FromMS <= merged[last].ToMS:
			merged[last].ToMS = max(merged[last].ToMS, window.ToMS)
		default:
			merged = append(merged, window)
		}
	}
	return merged
}

// DurationMS is the time inside the windows.
func (w Windows) DurationMS() float64 {
	var total float64
	for _, window := range w {
		total += window.ToMS - window.FromMS
	}
	return total
}

// Contains reports whether a moment is inside a window or on its edge.
func (w Windows) Contains(ms float64) bool {
	i := sort.Search(len(w), func(i int) bool { return w[i].ToMS >= ms })
	return i < len(w) && w[i].FromMS <= ms
}

// Clip returns the part of the windows between two times.
func (w Windows) Clip(fromMS, toMS float64) Windows {
	var clipped Windows
	for _, window := range w {
		if from, to := max(window.FromMS, fromMS), min(window.ToMS, toMS); to > from {
			clipped = append(clipped, Window{from, to})
		}
	}
	return clipped
}

// SharedWith saves memory: if the windows are a stretch of all, it returns that stretch in their place.
func (w Windows) SharedWith(all Windows) Windows {
	if len(w) > 0 {
		if from := slices.Index(all, w[0]); from >= 0 && from+len(w) <= len(all) && slices.Equal(w, all[from:][:len(w)]) {
			return slices.Clip(all[from:][:len(w)])
		}
	}
	return w
}
