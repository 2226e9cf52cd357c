package trace

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestNumbersAreWrittenPlainly(t *testing.T) {
	for _, c := range []struct {
		v        float64
		decimals int
		want     string
	}{
		{0, 0, "0"}, {0, 2, "0.00"}, {-0.004, 2, "0.00"}, {-0.05, 2, "-0.05"}, {45.96, 1, "46.0"}, {1e-15, 15, "0.000000000000001"},
		{1 << 60, 0, "1152921504606846976"}, {math.NaN(), 1, ""}, {math.Inf(-1), 1, ""}, {864000000.001, 3, "864000000.001"},
	} {
		if got := string(appendFixed(nil, c.v, c.decimals)); got != c.want {
			t.Errorf("%v to %d decimals is %q, want %q", c.v, c.decimals, got, c.want)
		}
	}
}

func TestNumbersSurviveToTheirLastDecimal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v, decimals := rapid.Float64Range(-1e18, 1e18).Draw(t, "v"), rapid.IntRange(0, 9).Draw(t, "decimals")
		got, _, ok := cutNumber(appendFixed(nil, v, decimals))
		if !ok || math.Abs(got-v) > 0.5/powersOfTen[decimals]+math.Abs(v)*1e-15 {
			t.Fatalf("read back %v, %v", got, ok)
		}
	})
}

func TestTextCellsStayOneCell(t *testing.T) {
	row := appendPowerRow(nil, PowerReading{1.5, `a,"b"`, 10, math.NaN(), 0.25, "no\nreply"})
	if want := "1.500,\"a,\"\"b\"\"\",10.0,,0.25,\"no reply\"\n"; string(row) != want {
		t.Fatalf("row = %q, want %q", row, want)
	}
	got, ok := parsePowerRow(row[:len(row)-1], map[string]string{})
	if d := diff(PowerReading{1.5, `a,"b"`, 10, math.NaN(), 0.25, "no reply"}, got); !ok || d != "" {
		t.Error(ok, d)
	}
}

func TestRowsOfTheWrongShapeAreRefused(t *testing.T) {
	for _, line := range []string{"", "1", "1,2", "1,2,3,4", ",2,3", "1,x,3", "1,NaN,3", "1,2,Inf", "1,.,3"} {
		if _, ok := parseTelemetryRow([]byte(line), make([]float64, 2)); ok {
			t.Errorf("%q passes for a row of two channels", line)
		}
	}
}

func readsAsParseCells(t rapid.TB, line []byte) {
	quick, plain := make([]float64, 3), make([]float64, 3)
	if !parsePlainCells(line, quick) {
		return
	}
	sameBits := func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }
	if !parseCells(line, plain) || !slices.EqualFunc(quick, plain, sameBits) {
		t.Errorf("%q: read %v, and parseCells %v", line, quick, plain)
	}
}

func TestPlainCellsReadAsAnyOthers(t *testing.T) {
	if !parsePlainCells([]byte(",45.25,,3100004096"), make([]float64, 3)) {
		t.Error("a common row needs a second reading")
	}
	lines := rapid.StringMatching(`(,-?[0-9]{0,16}(\.[0-9]{0,8})?){3}|(,[0-9]{0,9}\.?[0-9]{0,9}){2,4}[,.e1]{0,2}`)
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			readsAsParseCells(t, []byte(lines.Draw(t, "line")))
		}
	})
}

func FuzzRows(f *testing.F) {
	for _, seed := range []string{
		"1.5,,-3", "1,wall,2,,3e2,ok", `1,"a,b",,,,stale`, "0.1234567890123456789", ",1.,,0.25", ",.5,1,2", ",1.2.3,4,5",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		parseTelemetryRow(line, make([]float64, 2))
		parsePowerRow(line, map[string]string{})
		readsAsParseCells(t, line)
		if got, rest, ok := cutNumber(line); ok && len(rest) < len(line) {
			if want, err := strconv.ParseFloat(string(line[:len(line)-len(rest)]), 64); err != nil || got != want {
				t.Errorf("read %v, and strconv %v, %v", got, want, err)
			}
		}
	})
}
