package layout

import (
	"math"
	"strconv"
)

// The types in this file are the input of web/page.js, and only HTML shows them.

// Timeline is a stack of charts on one time axis, in milliseconds.
type Timeline struct {
	EndMS     float64 `json:"end"`
	Groups    []Span  `json:"groups,omitempty"`
	Steady    []Span  `json:"steady,omitempty"`
	Throttled []Span  `json:"throttled,omitempty"`
	Marks     []Mark  `json:"marks,omitempty"`
	Panels    []Panel `json:"panels,omitempty"`
}

// Span is a named stretch of time.
type Span struct {
	Name   string  `json:"name"`
	FromMS float64 `json:"from"`
	ToMS   float64 `json:"to"`
}

// Mark is a failure at one moment. A Grave one is drawn through every panel.
type Mark struct {
	Name  string  `json:"name"`
	AtMS  float64 `json:"at"`
	Grave bool    `json:"grave,omitempty"`
}

// Panel is one chart of a timeline.
type Panel struct {
	Title string `json:"title"`
	Note  string `json:"note,omitempty"`
	Unit  string `json:"unit"`
	// Dots draws single events rather than a line.
	Dots bool `json:"dots,omitempty"`
	// Floating lets the axis start above zero.
	Floating bool     `json:"floating,omitempty"`
	Series   []Series `json:"series"`
	Levels   []Level  `json:"levels,omitempty"`
}

// Series is a line. Each of Steps is the time since the point before, and a NaN value is a gap.
type Series struct {
	Name   string  `json:"name"`
	Steps  []int64 `json:"steps,omitempty"`
	Values Values  `json:"values"`
	// Means is set when Values are only the extremes of slices of time. It has each one's slice's mean.
	Means Values `json:"means,omitempty"`
	// PerSlice goes with Means, and says how many of Values each slice has.
	PerSlice []int `json:"perSlice,omitempty"`
	// IDs name the request behind each value of a panel of dots.
	IDs []string `json:"ids,omitempty"`
}

// Level is a labelled rule across a chart.
type Level struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Limit bool    `json:"limit,omitempty"`
	// During confines a level of a timeline to the time in which it applies.
	During *Span `json:"during,omitempty"`
}

// Plots are small charts side by side. A [Scatter] is a large one.
type Plots []Plot

// Plot is a set of curves over X or, with Bars, a histogram whose bins are centred on X.
type Plot struct {
	Title  string   `json:"title"`
	XUnit  string   `json:"xUnit"`
	Unit   string   `json:"unit"`
	Bars   bool     `json:"bars,omitempty"`
	X      Values   `json:"x"`
	Series []Series `json:"series"`
	// Levels stand upright, at values of X.
	Levels []Level `json:"levels,omitempty"`
}

// Scatter sets named points against two figures.
type Scatter struct {
	Title string `json:"title"`
	Note  string `json:"note,omitempty"`
	// The labels hold the figure and its unit.
	XLabel string  `json:"xLabel"`
	YLabel string  `json:"yLabel"`
	Points []Point `json:"points"`
	// XLevels stand upright, and YLevels lie flat.
	XLevels []Level `json:"xLevels,omitempty"`
	YLevels []Level `json:"yLevels,omitempty"`
}

// Point is a dot with finite X and Y. Its name is written beside it where there
// is room, earlier points first, and always shows under the pointer.
type Point struct {
	Name string  `json:"name"`
	X    float64 `json:"x"`
	Y    float64 `json:"y"`
	Tone Tone    `json:"tone,omitempty"`
	// Joined points are linked by a line in order of X, as a Pareto front is.
	Joined bool `json:"joined,omitempty"`
}

// Values are written to the precision that a chart can show, and NaN as null.
type Values []float64

// MarshalJSON implements [encoding/json.Marshaler].
func (values Values) MarshalJSON() ([]byte, error) {
	text := []byte{'['}
	for i, value := range values {
		if i > 0 {
			text = append(text, ',')
		}
		if math.IsNaN(value) || math.IsInf(value, 0) {
			text = append(text, "null"...)
		} else {
			text = strconv.AppendFloat(text, value, 'g', 6, 64)
		}
	}
	return append(text, ']'), nil
}

func (t Timeline) empty() bool { return len(t.Panels) == 0 }
func (p Plots) empty() bool    { return len(p) == 0 }
func (s Scatter) empty() bool  { return len(s.Points) == 0 }
