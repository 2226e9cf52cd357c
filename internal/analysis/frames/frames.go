// Package frames turns the frames that a background task marked into its rate and its gaps.
//
// A day has millions of frames, so the record holds them in batches of about a second.
// The frames of a batch are evenly spaced, or nearly: the run ends a batch at any long gap.
package frames

import (
	"math"
	"slices"
	"sort"

	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/event"
)

// Task is what one task marked. Its batches are in order of time.
type Task struct {
	Batches []event.Frames
	usualMS float64
}

// Add takes the next batch. One that cannot be true is left out, and leaves its time uncovered.
func (t *Task) Add(b event.Frames) {
	if math.IsNaN(b.SinceMS) { // the first after a launch
		b.SinceMS = b.FirstMS
	}
	inOrder := len(t.Batches) == 0 || t.Batches[len(t.Batches)-1].LastMS <= b.SinceMS
	if inOrder && b.SinceMS <= b.FirstMS && b.FirstMS <= b.LastMS && b.Count >= 0 && b.MaxGapMS >= 0 && b.MaxGapMS <= b.LastMS-b.FirstMS+1 {
		t.Batches = append(t.Batches, b)
	}
}

// HasMarked reports whether the task sent any frame.
func (t *Task) HasMarked() bool {
	return t != nil && slices.ContainsFunc(t.Batches, func(b event.Frames) bool { return b.Count > 0 })
}

// UsualGapMS is the median time between frames, or NaN for a task that has not sent two.
func (t *Task) UsualGapMS() float64 {
	if t.usualMS != 0 {
		return t.usualMS
	}
	var gaps []float64
	for _, b := range t.Batches {
		if b.Count > 1 {
			gaps = append(gaps, (b.LastMS-b.FirstMS)/(b.Count-1))
		} else if b.Count == 1 && b.SinceMS < b.FirstMS {
			gaps = append(gaps, b.FirstMS-b.SinceMS)
		}
	}
	if t.usualMS = math.NaN(); len(gaps) > 0 {
		slices.Sort(gaps)
		t.usualMS = gaps[(len(gaps)-1)/2]
	}
	return t.usualMS
}

// Seen is what a task did in some windows. A gap counts as far as it lies inside a window.
type Seen struct {
	frames, coveredMS, totalMS float64
	// Longest is the longest time without a frame, and Last the longest that a window ended in.
	Longest, Last energy.Window
}

// In looks at the task during the windows.
func (t *Task) In(windows energy.Windows) Seen {
	seen := Seen{totalMS: windows.DurationMS()}
	for _, window := range windows {
		from := sort.Search(len(t.Batches), func(i int) bool { return t.Batches[i].LastMS > window.FromMS })
		for _, b := range t.Batches[from:] {
			if b.SinceMS >= window.ToMS {
				break
			}
			seen.add(b, window)
		}
	}
	return seen
}

func (s *Seen) add(b event.Frames, window energy.Window) {
	inside := func(fromMS, toMS float64) energy.Window {
		fromMS = max(fromMS, window.FromMS)
		return energy.Window{FromMS: fromMS, ToMS: max(fromMS, min(toMS, window.ToMS))}
	}
	wait, body := inside(b.SinceMS, b.FirstMS), inside(b.FirstMS, b.LastMS)
	s.coveredMS += Length(wait) + Length(body)
	if s.Longest = longer(s.Longest, wait); b.FirstMS >= window.ToMS {
		s.Last = longer(s.Last, wait)
	}
	if b.Count > 0 && b.FirstMS > window.FromMS && b.FirstMS <= window.ToMS {
		s.frames++
	}
	if b.FirstMS == b.LastMS && window.FromMS < b.FirstMS && b.FirstMS <= window.ToMS {
		s.frames += max(0, b.Count-1)
	} else if Length(body) > 0 {
		s.frames += (b.Count - 1) * Length(body) / (b.LastMS - b.FirstMS)
		s.Longest = longer(s.Longest, energy.Window{FromMS: body.FromMS, ToMS: min(body.FromMS+b.MaxGapMS, body.ToMS)})
	}
}

// Length is a window's, in milliseconds.
func Length(w energy.Window) float64 { return w.ToMS - w.FromMS }

func longer(a, b energy.Window) energy.Window {
	if Length(b) > Length(a) {
		return b
	}
	return a
}

// Figures is nil if the task was watched for none of the time.
func (s Seen) Figures() *summary.Frames {
	if !(s.coveredMS > 0) {
		return nil
	}
	return &summary.Frames{
		FramesPerS: summary.Round(1000 * s.frames / s.coveredMS), MaxFrameGapMS: summary.Round(Length(s.Longest)),
		Coverage: min(1, summary.Round(s.coveredMS/s.totalMS)),
	}
}
