package layout

import (
	"slices"
	"testing"
)

func TestATableThatIsWiderThanThePaperChangesItsForm(t *testing.T) {
	for columns, want := range map[int]string{12: "", 18: "tight", 30: "stacked"} {
		table := Table{
			Columns: slices.Repeat([]Column{{Title: "peak W", Kind: Number}}, columns),
			Rows:    [][]Cell{slices.Repeat([]Cell{{Text: "1234.5"}}, columns)},
		}
		if got := paperClass(table); got != want {
			t.Errorf("%d columns are %q, want %q", columns, got, want)
		}
	}
}
