package steady

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"edgesoak/internal/record/manifest"
)

const minute = 60e3

var rule = manifest.SteadyRule{SlopeCPerMin: 0.1, OverMS: 15 * minute}

func feed(t *Tracker, fromMS, toMS float64, tempC func(minutes float64) float64) {
	for ms := fromMS; ms <= toMS; ms += 1000 {
		t.Add(ms, tempC(ms/minute))
	}
}

func level(float64) float64 { return 60 }

// A box with a time constant of 20 minutes, under a load that cycles, read by
// a sensor with 0.9 °C steps. It may sit flat before the heat reaches the sensor.
func TestTheWindowOpensAtEquilibriumAndNotBefore(t *testing.T) {
	for seed := range uint64(48) {
		random := rand.New(rand.NewPCG(seed, 0))
		cycles := seed%2 == 0
		riseC, flat := 10+35*random.Float64(), float64(seed/2%3)*10
		cycleMinutes, swingC, offsetC := 0.5+2.5*random.Float64(), 3*random.Float64(), random.Float64()
		toRise := func(minutes float64) float64 { return riseC * math.Exp(-max(0, minutes-flat)/20) }
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			held := rule
			held.HoldMS = 30 * minute
			tracker := NewTracker(held, 0, cycles)
			ms, nextCycleMS := 0.0, cycleMinutes*minute
			for ; ms < 300*minute && !tracker.Held(ms); ms += 1000 {
				if ms >= nextCycleMS {
					tracker.EndCycle(nextCycleMS)
					nextCycleMS += cycleMinutes * minute
				}
				trueC := 40 + offsetC + riseC - toRise(ms/minute) + swingC/2*math.Sin(2*math.Pi*ms/minute/cycleMinutes)
				tracker.Add(ms, 0.9*math.Round(trueC/0.9))
			}
			startMS, ok := tracker.Window(ms)
			if !ok || !tracker.Held(ms) {
				t.Fatal("the window never opened")
			}
			if left := toRise(startMS / minute); left > 2.2 || left < 0.1 {
				t.Errorf("it opened after %.0f min with %.2f °C still to rise", startMS/minute, left)
			}
		})
	}
}

func TestTheWindowNeedsOverBeforeAndAfterItOpens(t *testing.T) {
	tracker := NewTracker(rule, 2*minute, false)
	feed(tracker, 0, 40*minute, level)
	if startMS, ok := tracker.Window(32 * minute); !ok || startMS != 17*minute {
		t.Errorf("opened at %v, %v", startMS, ok)
	}
	if _, ok := tracker.Window(32*minute - 1); ok {
		t.Error("a window shorter than over counted")
	}
}

func TestTheSlopeIsBoundedBothWaysAndEqualMeetsIt(t *testing.T) {
	for slope, want := range map[float64]bool{0.1: true, -0.1: true, 0.101: false, -0.101: false} {
		tracker := NewTracker(rule, 0, false)
		feed(tracker, 0, 60*minute, func(minutes float64) float64 { return 50 + slope*minutes })
		if _, ok := tracker.Window(60 * minute); ok != want || math.Abs(tracker.Slope()-slope) > 1e-9 {
			t.Errorf("slope %v: window %v, fitted %v", slope, ok, tracker.Slope())
		}
	}
}

func TestALaterRiseOrAnUnseenBlockMovesTheWindow(t *testing.T) {
	for name, c := range map[string]struct {
		tempC       func(float64) float64
		openMinutes float64
	}{
		// Fifteen blocks are level again once the last before the step has left them.
		"step": {func(m float64) float64 { return 60 + 20*math.Floor(min(1, m/40)) }, 55},
		"gap":  {func(m float64) float64 { return map[bool]float64{true: math.NaN(), false: 60}[m >= 40 && m < 43] }, 58},
	} {
		tracker := NewTracker(rule, 0, false)
		feed(tracker, 0, 90*minute, c.tempC)
		if startMS, ok := tracker.Window(90 * minute); !ok || startMS != c.openMinutes*minute {
			t.Errorf("%s: opened at minute %v, %v", name, startMS/minute, ok)
		}
	}
}

func TestLongCyclesStillMakeThreeBlocks(t *testing.T) {
	tracker := NewTracker(rule, 0, true)
	for cycle := range 5 {
		feed(tracker, float64(cycle)*20*minute, float64(cycle+1)*20*minute-1, level)
		tracker.EndCycle(float64(cycle+1) * 20 * minute)
	}
	if startMS, ok := tracker.Window(100 * minute); !ok || startMS != 60*minute {
		t.Errorf("opened at %v, %v", startMS, ok)
	}
}

func TestWhatFollowsTheHoldLeavesTheWindow(t *testing.T) {
	held := rule
	held.HoldMS = 20 * minute
	tracker := NewTracker(held, 0, false)
	feed(tracker, 0, 35*minute-1000, level)
	if tracker.Held(35*minute + 50) {
		t.Error("held before the last block of the hold was seen")
	}
	tracker.Add(35*minute+100, 60)
	if !tracker.Held(35*minute + 150) {
		t.Error("not held")
	}
	feed(tracker, 35*minute+1000, 40*minute, func(float64) float64 { return 30 })
	if startMS, ok := tracker.Window(40 * minute); !ok || startMS != 15*minute || !tracker.Held(40*minute) {
		t.Errorf("after the drain it opens at %v, %v", startMS, ok)
	}
}

func TestACycleMayBeAnnouncedEarlyOrLate(t *testing.T) {
	fitted := func(lagMS float64) float64 {
		tracker, random := NewTracker(rule, 0, true), rand.New(rand.NewPCG(1, 1))
		nextMS := 7*minute + 30
		for ms := 0.0; ms < 60*minute; ms += 100 {
			if ms >= nextMS+lagMS {
				tracker.EndCycle(nextMS)
				nextMS += 7 * minute
			}
			tracker.Add(ms, 60+random.Float64())
		}
		return tracker.Slope()
	}
	if early, onTime, late := fitted(-500), fitted(0), fitted(20e3); early != onTime || late != onTime {
		t.Errorf("slopes %v, %v and %v", early, onTime, late)
	}
}

func TestAfterNeedsNoTemperature(t *testing.T) {
	tracker := NewTracker(manifest.SteadyRule{AfterMS: new(10 * minute), HoldMS: 5 * minute}, minute, false)
	if _, ok := tracker.Window(11 * minute); ok {
		t.Error("an empty window counted")
	}
	if startMS, ok := tracker.Window(12 * minute); !ok || startMS != 11*minute || tracker.Held(16*minute-1) || !tracker.Held(16*minute) {
		t.Errorf("opened at %v, %v", startMS, ok)
	}
}

func TestAFarOffReadingDoesNotHang(t *testing.T) {
	tracker := NewTracker(rule, 0, false)
	for _, ms := range []float64{0, 1e15, 1e300} {
		tracker.Add(ms, 60)
	}
	if _, ok := tracker.Window(1e300); ok {
		t.Error("three readings made a window")
	}
}
