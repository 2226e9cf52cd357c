// Package metrics is the one table of figures. A row says what a figure is
// called, how it is computed, where it applies, what evidence it needs and what
// to try when it fails. The plan, the analysis, reports and comparisons read it.
//
// A figure that any group may have is a field in package summary and a row in [Table].
// One that belongs to a kind of request is only a row, in that kind's entry of [Kinds].
package metrics

import (
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

// Table lists the figures that are no kind's own, in the order in which reports show them.
var Table = slices.Concat(requestFigures, groupFigures, trendFigures, boardFigures, powerFigures, serviceFigures)

// Figure is one row of the table.
type Figure struct {
	// Name is the path in a group's summary, without a statistic such as p95.
	// NAME stands for any key of a map. The rows of power serve meters.NAME too.
	Name    string
	Unit    Unit
	Better  Direction
	Label   string // for a heading
	Short   string // for a narrow column, if Label is too long
	Title   string // for a chart, if Label is too short
	Meaning string // for someone who has not read the plan
	Advice  string // what to try when a criterion on it fails

	// Applies holds what a group must be like to have the figure.
	Applies []Condition
	// Evidence is what the figure rests on. A criterion passes only when the record shows all of it.
	Evidence []Source

	// A figure of requests sets one of these. NaN is a value that is not known.
	Sample func(*Request) float64                // a distribution, of the successes
	Total  func(*Request) float64                // a sum
	Rate   func(*Request) float64                // a sum, divided by the window
	Share  func(*Request) (counted, within bool) // of the counted requests, those within
	// Ratio is one sum over another, of the successes that give both. Its n is their distinct prompts.
	Ratio func(*Request) (amount, base float64)
	Fill  func(Pool, *summary.Requests) // anything else; the rows above it are filled in by then
	// Given, if set, says whether the requests can give a Total or Rate at all.
	Given func([]*Request) bool
	// Among is the n of a figure that is no distribution. The default is the attempts.
	Among func(*summary.Requests) int
	// Expected, if set, says which successes should give a Sample or a Ratio. Nearly all of them must, for a pass.
	Expected func(*Request) bool
	// OfAttempts takes a Sample or a Ratio from failed requests too.
	OfAttempts bool

	// A figure of one telemetry channel sets these. The analysis computes those
	// that join several sources: energy, throttling, processes, kills and drift.
	Channel trace.Role
	Reduce  Reduction
	// Per is what a figure of energy is divided by, for each request.
	Per func(*Request) float64

	// Grows marks a total that more time can only raise.
	Grows bool
	// WholeReply marks a figure that cannot be compared between replies of unlike length.
	WholeReply bool
	// Timed says where the clock of a Sample starts and stops.
	Timed string
}

// Unit is what a figure is counted in.
type Unit string

// The units. A count has none.
const (
	Count      Unit = ""
	Share      Unit = "share" // from 0 to 1
	Times      Unit = "×"
	Percent    Unit = "%"
	Millis     Unit = "ms"
	Seconds    Unit = "s"
	Hours      Unit = "h"
	PerSecond  Unit = "/s"
	Watts      Unit = "W"
	Joules     Unit = "J"
	Celsius    Unit = "°C"
	Megahertz  Unit = "MHz"
	Bytes      Unit = "bytes"
	ToolsOwn   Unit = "as named" // an engine tool's figure ends with its unit
	ClockPoint Unit = "ms into the run"
)

// HasRatio reports whether "twice as much" says something useful in this unit.
func (u Unit) HasRatio() bool {
	return slices.Contains([]Unit{Millis, Hours, PerSecond, Watts, Joules, Bytes, ToolsOwn}, u)
}

// Direction is the way in which a figure is better.
type Direction int

// The directions.
const (
	Neither Direction = iota
	Lower
	Higher
)

// Reduction turns a channel's readings in a window into a figure.
type Reduction int

// The reductions.
const (
	Level Reduction = iota + 1 // start, end, min, mean and max
	Peak
	Least
	Rise // of a counter
)
