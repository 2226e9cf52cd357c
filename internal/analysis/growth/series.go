// Package growth tells growth that will go on from growth that will not.
//
// Memory rises for many harmless reasons: a program warms up, a cache fills, a longer
// prompt needs a larger buffer, garbage waits for its collector. So a slope is not enough.
// A [Series] keeps the lowest reading of each slice of time, which leaves garbage out.
// [Series.Fit] then looks for the simplest shape that explains those floors, and gives the
// slope that is left once the shape's steps and its levelling curve have been taken out.
//
// It uses only arithmetic that gives the same digits on every processor.
package growth

import "math"

// sliceCount is how many floors a series keeps, however long it is.
const sliceCount = 24

// Point is a reading.
type Point struct{ MS, Value float64 }

// Series follows one quantity through a window.
type Series struct {
	FromMS, ToMS float64

	floors [sliceCount]Point
	peaks  [sliceCount]float64
	filled [sliceCount]bool
}

// Add takes a reading. It ignores NaN, and a reading from outside the window.
func (s *Series) Add(ms, value float64) {
	if !(ms >= s.FromMS && ms < s.ToMS) || math.IsNaN(value) || math.IsInf(value, 0) {
		return
	}
	i := min(int((ms-s.FromMS)/(s.ToMS-s.FromMS)*sliceCount), sliceCount-1)
	if !s.filled[i] {
		s.floors[i], s.peaks[i], s.filled[i] = Point{ms, value}, value, true
	}
	if value < s.floors[i].Value {
		s.floors[i] = Point{ms, value}
	}
	s.peaks[i] = max(s.peaks[i], value)
}

// Floors returns the lowest reading of each slice that has any.
func (s *Series) Floors() []Point { return s.floorsOf(sliceCount) }

// floorsOf cuts the window into fewer, longer slices.
func (s *Series) floorsOf(slices int) (floors []Point) {
	last := -1
	for i, floor := range s.floors {
		switch slice := i * slices / sliceCount; {
		case !s.filled[i]:
		case slice != last:
			floors, last = append(floors, floor), slice
		case floor.Value < floors[len(floors)-1].Value:
			floors[len(floors)-1] = floor
		}
	}
	return floors
}

// End returns the lowest and the highest reading of the window's last sixth, or NaN.
func (s *Series) End() (lowest, highest float64) {
	lowest, highest = math.Inf(1), math.Inf(-1)
	for i := sliceCount - sliceCount/6; i < sliceCount; i++ {
		if s.filled[i] {
			lowest, highest = min(lowest, s.floors[i].Value), max(highest, s.peaks[i])
		}
	}
	if lowest > highest {
		return math.NaN(), math.NaN()
	}
	return lowest, highest
}
