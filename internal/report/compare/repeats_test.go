package compare

import (
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/reporttest"
	"edgesoak/trace"
)

func TestAnyPlainDifferenceKeepsFoldersApart(t *testing.T) {
	timed := func(ttftMS, tpotMS float64) func(*reporttest.Run) {
		return rescript(manifest.Group{}, 20, func(int) reporttest.Reply { return reporttest.Reply{TTFTMS: ttftMS, TPOTMS: tpotMS, Tokens: 101} })
	}
	usual := timed(50, 10)
	for name, c := range map[string]struct {
		one, other func(*reporttest.Run)
		setups     int
	}{
		"a little slower":       {usual, timed(52, 10.5), 1},
		"18 % slower, each run": {usual, timed(50, 11.8), 2},
		"twice the TTFT":        {usual, timed(100, 10), 2},
		"twice the memory":      {usual, all(usual, func(r *reporttest.Run) { r.MoreRSSBytes = 2e9 }), 2},
		"one answer differs":    {checked(20, 10), checked(20, 10, 1), 1},
		"half the answers fail": {checked(20, 10), checked(20, 10, 0, 1, 2, 3, 4, 5, 6, 7, 8), 2},
	} {
		if got := folders(t, side(t, "one", 3, 10, c.one), side(t, "other", 3, 10, c.other)); len(got.Setups) != c.setups {
			t.Errorf("%s: %d set-ups, want %d", name, len(got.Setups), c.setups)
		}
	}
}

func TestFoldersThatAreKeptApartAreNotCalledAlike(t *testing.T) {
	uneven := func(r *reporttest.Run) {
		id := r.Manifest.RunID
		*r = *reporttest.Unit("board", map[string]float64{"uneven0": 9.2, "uneven1": 10, "uneven2": 10.9}[id])
		r.Manifest.RunID = id
	}
	for tpotMS := 15.0; tpotMS < 19; tpotMS++ {
		if c := folders(t, side(t, "uneven", 3, 10, uneven), side(t, "slow", 1, tpotMS, nil)); len(c.Setups) == 2 {
			lacks(t, text(t, c, "unconfirmed", "kept apart"), "No figure differs")
		} else if tpotMS == 18 {
			t.Error("a run that is 80 % slower is taken for a repeat")
		}
	}
}

func TestAVariableThatIsNotSetIsNoPartOfAName(t *testing.T) {
	threads := engine(func(e *trace.Engine) { e.Settings = map[string]string{"env.OMP_NUM_THREADS": "1"} })
	c := folders(t, side(t, "usual", 2, 7, nil), side(t, "one", 2, 21, threads))
	lacks(t, text(t, c, "OMP_NUM_THREADS=1"), "no OMP")
}

func TestAnEmptyValueIsShownAmongTheDifferences(t *testing.T) {
	gpus := func(value string) func(*reporttest.Run) {
		return engine(func(e *trace.Engine) { e.Settings = map[string]string{"env.CUDA_VISIBLE_DEVICES": value} })
	}
	text(t, folders(t, side(t, "gpu", 1, 7, gpus("0")), side(t, "cpu", 1, 7, gpus(""))), "What differs", `env.CUDA_VISIBLE_DEVICES 0 ""`)
}

func TestAFewRequestsDoNotProveAnAttainment(t *testing.T) {
	met := rescript(manifest.Group{SLO: manifest.SLO{TTFTMS: new(500.0)}}, 20, func(int) reporttest.Reply {
		return reporttest.Reply{TTFTMS: 20, TPOTMS: 10, Tokens: 11}
	})
	// With no miss in 60 requests, the share of misses may still be 5 %.
	for tolerance, want := range map[float64]summary.Result{0.02: summary.Undecided, 0.1: summary.Pass} {
		options := GateOptions{Tolerance: tolerance, Metrics: []Subject{{Group: "B", Metric: "slo_attainment"}}}
		g, err := GateFolders(side(t, "base", 3, 10, met), side(t, "new", 3, 10, met), options)
		if err != nil {
			t.Fatal(err)
		}
		wantGate(t, g, gateText(t, g, "text"), want)
	}
}

func TestARunThatNeverStartedIsNoSecondSetUpInAGate(t *testing.T) {
	g, text := gated(t, nil, func(r *reporttest.Run) {
		if r.Manifest.RunID == "new1" {
			r.NeverStart()
		}
	})
	wantGate(t, g, text, summary.Undecided, "The new side is inconclusive in 1 of 3 runs")
}

func TestThreeTimesTheMemoryInOneFolderIsNoNoise(t *testing.T) {
	mixed := side(t, "mixed", 3, 7, func(r *reporttest.Run) {
		if r.Manifest.RunID == "mixed1" {
			r.MoreRSSBytes = 4e9
		}
	})
	lacks(t, text(t, folders(t, mixed), "the runs differ widely", "peak_process_rss_bytes"), "is the noise")
}
