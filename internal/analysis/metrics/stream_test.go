package metrics

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func TestAStreamGivesThePoolsFigures(t *testing.T) {
	slo := &manifest.SLO{TTFTMS: new(50.0), MaxGapMS: new(80.0), DeadlineMS: new(70.0)}
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 1))
		value := func() float64 { return []float64{math.NaN(), float64(random.IntN(100))}[min(random.IntN(30), 1)] }
		var requests []*Request
		for range 1 + random.IntN(40) {
			r := NewRequest("r")
			r.Status = []trace.Status{trace.StatusError, trace.StatusTimeout, trace.StatusCancelled, trace.StatusSuccess}[min(random.IntN(8), 3)]
			r.TTFTMS, r.TPOTMS, r.MaxGapMS, r.LatencyMS, r.InputTokens, r.OutputTokens, r.SLO = value(),
				value(), value(), value(), value(), value(), slo
			requests = append(requests, r)
		}
		if diff := cmp.Diff(Pool{Requests: ListOf(requests...), WindowS: 10}.Figures(), StreamFigures(slices.Values(requests), 10)); diff != "" {
			t.Fatalf("seed %d:\n%s", seed, diff)
		}
	}
}
