package verify

import (
	"fmt"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

// format1 was written by the first release: a real run on a simulated board and
// server, with a PZEM-004T on a pty at a constant 24 W. Users keep such folders,
// so it must open whole for ever. Never change it; add one for each new format.
// The expected values were worked out with zstdcat; events are without checkpoints.
const format1 = "testdata/format1"

func TestAFolderOfFormat1IsWhole(t *testing.T) {
	result, err := Folder(format1)
	must(t, err)
	if result.Condition != Whole || !result.Sealed {
		t.Errorf("%s\n%sIf a summary is meant to differ from a released one, raise analysis.Version.", result.Headline(), result.Details())
	}
	record, err := trace.Open(format1)
	must(t, err)
	rows := map[string]int{
		"requests": result.Requests, "telemetry": result.Samples,
		"power": count(record.Power()), "events": count(record.Events()), "log": count(record.Log()),
	}
	want := map[string]int{"requests": 25, "telemetry": 33, "power": 40, "events": 51, "log": 58}
	if diff := cmp.Diff(want, rows); diff != "" {
		t.Error(diff)
	}
}

func TestAFolderOfFormat1KeepsItsVerdict(t *testing.T) {
	s, err := analysis.Analyze(format1)
	must(t, err)
	if s.Verdict != summary.Accepted || !s.Complete || !s.Simulated {
		t.Errorf("verdict %q, complete %v, simulated %v", s.Verdict, s.Complete, s.Simulated)
	}
	var groups []string
	for _, g := range s.Groups {
		groups = append(groups, fmt.Sprintf("%s %d/%d", g.Name, g.Success, g.Attempts))
	}
	if diff := cmp.Diff([]string{"A 2/2", "B 12/12", "D 8/8"}, groups); diff != "" {
		t.Fatal(diff)
	}
	b := s.Groups[1]
	if ttft, joules := b.TTFTMS.P50, *b.Power.EnergyJ; math.Abs(ttft-15.835) > 0.001 || math.Abs(joules-49.054) > 0.001 {
		t.Errorf("B has a median TTFT of %v ms and %v J", ttft, joules)
	}
}
