package layout

import (
	"slices"
	"strconv"
)

// Ranked is a row of a [Ranking].
type Ranked struct {
	Name string
	// File makes the name a link, as [Cell.File] does.
	File string
	// Out leaves the row without a place, as for one that was rejected.
	Out    bool
	Result Cell
	// Value sets the length of the row's bar, and Text writes it.
	Value *float64
	Text  string
	// More holds a cell for each further column.
	More []Cell
}

// Ranking is a table of rows that are already in order, best first, each with
// its place, its result and one figure as a number and a bar.
func Ranking(nameTitle, figureTitle string, rows []Ranked, more ...Column) Table {
	table := Table{
		Keys: 3, Columns: slices.Concat([]Column{
			{"rank", Number}, {nameTitle, Prose}, {"result", Label}, {figureTitle, Number}, {"", Label},
		}, more),
	}
	var longest float64
	for _, row := range rows {
		if row.Value != nil {
			longest = max(longest, *row.Value)
		}
	}
	places := 0
	for _, row := range rows {
		var place, bar Cell
		if !row.Out {
			places++
			place.Text = strconv.Itoa(places)
		}
		if row.Value != nil && longest > 0 {
			bar = Cell{Tone: row.Result.Tone, Gauge: &Gauge{Value: *row.Value / longest, High: *row.Value / longest}}
		}
		cells := make([]Cell, len(table.Columns))
		copy(cells, append([]Cell{place, {Text: row.Name, File: row.File}, row.Result, {Text: row.Text}, bar}, row.More...))
		table.Rows = append(table.Rows, cells)
	}
	return table
}
