package power

import (
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"periph.io/x/conn/v3/i2c"

	simchip "edgesoak/internal/sim/chip"
	simmeter "edgesoak/internal/sim/meter"
	"edgesoak/trace"
)

// curve idles at 6 W, has 20 bursts of prefill and decode, and then a ramp.
func curve(s float64) float64 {
	switch phase := math.Mod(s-10, 13.7); {
	case s < 10 || s >= 314:
		return 6
	case s >= 284:
		return 6 + (s - 284)
	case phase < 3.3:
		return 41
	case phase < 11:
		return 24
	}
	return 6
}

func TestAKnownCurveKeepsItsEnergy(t *testing.T) {
	// From 5 s to 320 s, by hand: the idle floor, the bursts above it, and the ramp's triangle.
	const want = 6*315 + 20*(3.3*35+7.7*18) + 30*30/2
	for _, kind := range slices.Concat(chips, serials) {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				r := newRig(t, kind, func() float64 { return curve(time.Since(began).Seconds()) })
				time.Sleep(337 * time.Millisecond) // a meter's rhythm is its own
				recorded := r.record(t)
				time.Sleep(325 * time.Second)
				recorded.stop()

				got := recorded.over(5, 320)
				if got.Coverage != 1 || got.EnergyJ == nil || !near(*got.EnergyJ, want, 0.005*want) || !near(*got.MaxW, 41, 0.1) {
					t.Fatalf("got %+v, want all of %v J and a peak of 41 W", got, want)
				}
				t.Logf("%+.3f %%", 100*(*got.EnergyJ/want-1))
				if faults := slices.Concat(recorded.eventsOf(trace.EventSensorFault), recorded.eventsOf(trace.EventWarning)); len(faults) > 0 {
					t.Errorf("a sound meter gave %+v", faults)
				}
				if rows, due := float64(len(recorded.rows)), 325_000/recorded.Describe().PeriodMS; !near(rows, due, 0.01*due) {
					t.Errorf("%v rows, where the stated period gives %v", rows, due)
				}
				if counts := recorded.eventsOf(trace.EventMeterCounter); len(counts) > 0 != (slices.Contains(serials[:3], kind) || kind == "ina228") {
					t.Errorf("%d counter events", len(counts))
				} else if len(counts) > 0 {
					last := counts[len(counts)-1].Values
					if !near(last["joules"], want+10*6, max(last["step_joules"], 0.002*want)) {
						t.Errorf("the meter's own counter gives %v", last)
					}
				}
			})
		})
	}
}

// checkGap holds a recording of 20 W to the rule for a fault from 10 s to 40 s.
func checkGap(t *testing.T, r *recording, status string) {
	t.Helper()
	for _, row := range r.rows {
		if inside := row.ElapsedMS > 10_500 && row.ElapsedMS < 39_900; inside && row.Status == trace.PowerOK ||
			row.Status == trace.PowerOK && !near(row.Watts, 20, 0.1) || row.Status != trace.PowerOK && !math.IsNaN(row.Watts) {
			t.Fatalf("a believable number: %+v", row)
		}
	}
	if got := r.over(5, 60); got.EnergyJ != nil || got.GapsS[status] < 25 || !near(*got.MeanW, 20, 0.1) {
		t.Errorf("got %+v, want no energy and about 30 s of %s", got, status)
	}
	if got := r.over(50, 60); got.Coverage != 1 {
		t.Errorf("the meter did not come back: %+v", got)
	}
	faults, backs := r.eventsOf(trace.EventSensorFault), r.eventsOf(trace.EventSensorBack)
	if len(faults) == 0 || len(faults) > 2 || faults[0].Reason != status || faults[0].Source != r.Describe().Name ||
		faults[0].Message == "" || len(backs) != 1 {
		t.Errorf("faults %+v and returns %+v, want a pair around %s", faults, backs, status)
	}
}

func TestAFaultIsANamedGap(t *testing.T) {
	setFault := func(fault simmeter.Fault) func(*rig, bool) {
		return func(r *rig, on bool) { r.serial.SetFault(map[bool]simmeter.Fault{true: fault}[on]) }
	}
	for _, fault := range []struct {
		status string
		kinds  []string
		set    func(r *rig, on bool)
	}{
		{"garbage", serials, setFault(simmeter.Garbage)},
		{"no_reply", serials, setFault(simmeter.Silent)},
		{"stuck", []string{"smartpower3"}, setFault(simmeter.Frozen)},
		{"unplugged", serials, func(r *rig, on bool) {
			if r.serial.Unplug(); !on {
				r.plug()
			}
		}},
		{"no_reply", chips, func(r *rig, on bool) { r.chip.Unplug(on) }},
		{"stuck", chips, func(r *rig, on bool) { r.chip.Stall(on) }},
	} {
		for _, kind := range fault.kinds {
			t.Run(kind+"/"+fault.status, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					r := newRig(t, kind, steady(20))
					recorded := r.record(t)
					time.Sleep(trace.Duration(10_020 - r.options.Clock.Now()))
					fault.set(r, true)
					time.Sleep(30 * time.Second)
					if _, fresh := recorded.Latest(r.options.Clock.Now()); fresh {
						t.Error("a reading is fresh inside the gap")
					}
					fault.set(r, false)
					time.Sleep(25 * time.Second)
					if watts, fresh := recorded.Latest(r.options.Clock.Now()); !fresh || !near(watts, 20, 0.1) {
						t.Errorf("Latest = %v, %v after the gap", watts, fresh)
					}
					recorded.stop()
					checkGap(t, recorded, fault.status)
					if r.opens > 15 {
						t.Errorf("the port was opened %d times in 30 s", r.opens)
					}
				})
			})
		}
	}
}

func TestAFrozenMeterIsFoundAndDated(t *testing.T) {
	for _, kind := range serials[:5] {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, kind, steady(50))
				recorded := r.record(t)
				time.Sleep(trace.Duration(20_020 - r.options.Clock.Now()))
				r.serial.SetFault(simmeter.Frozen)
				time.Sleep(240 * time.Second)
				recorded.stop()
				faults := recorded.eventsOf(trace.EventSensorFault)
				if len(faults) != 1 || faults[0].Reason != "stuck" || !near(faults[0].Values["since_ms"], 20_000, 1100) {
					t.Fatalf("got %+v, want one that is stuck since 20 s", faults)
				}
				wantRow(t, recorded.rows[len(recorded.rows)-1], "stuck", math.NaN(), math.NaN(), math.NaN())
			})
		})
	}
}

func TestEqualReadingsAloneAreNoFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "ina226", steady(20))
		r.config.Interval = "1s"
		recorded := r.record(t)
		// At 5 W the counter of this one is not yet three counts behind.
		wall := newRig(t, "pzem004t", steady(5))
		wall.serial.SetFault(simmeter.Frozen)
		wallRecorded := wall.record(t)
		time.Sleep(5 * time.Minute)
		for _, r := range []*recording{recorded, wallRecorded} {
			if r.stop(); r.over(5, 290).Coverage != 1 {
				t.Errorf("%s: %+v", r.Describe().Driver, r.over(5, 290))
			}
		}
	})
}

func TestABrownOutIsAGapAndTheChipIsSetUpAgain(t *testing.T) {
	for _, kind := range chips {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, kind, steady(20))
			recorded := r.record(t)
			time.Sleep(2030 * time.Millisecond)
			setUp := r.chip.Writes()
			r.chip.BrownOut()
			time.Sleep(3 * time.Second)
			recorded.stop()
			got := recorded.over(1, 5)
			if len(got.GapsS) != 1 || got.GapsS["brown_out"] == 0 || got.GapsS["brown_out"] > 0.2 || !near(*got.MeanW, 20, 0.02) {
				t.Errorf("%s: got %+v, want one short brown_out", kind, got)
			}
			if r.chip.Writes() != 2*setUp || len(recorded.eventsOf(trace.EventSensorFault)) != 1 ||
				len(recorded.eventsOf(trace.EventSensorBack)) != 1 {
				t.Errorf("%s: %d writes and the events %+v", kind, r.chip.Writes(), recorded.events)
			}
		})
	}
}

func TestAClippedShuntIsALowerBound(t *testing.T) {
	for _, c := range []struct {
		kind    string
		maxAmps *float64
		ceiling float64
		note    string
	}{
		{"ina226", nil, 155.64, "clips at 8.19 A, which is 155.6 W at the present 19.0 V"},
		{"ina228", nil, 311.3, "clips at 16.4 A"},
		{"ina238", new(4.0), 77.82, "clips at 4.1 A"},
		{"ina219", nil, 608, "clips at 32 A, which is 608.0 W"},
		{"ina219", new(3.0), 76, "clips at 4 A, which is 76.0 W"},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			r := newRig(t, c.kind, func() float64 { return map[bool]float64{false: 20, true: 700}[time.Since(began) > 2*time.Second] })
			r.config.MaxAmps = c.maxAmps
			recorded := r.record(t)
			time.Sleep(6 * time.Second)
			recorded.stop()
			if got := recorded.over(1, 5); !got.Clipped || got.EnergyJ != nil || !near(*got.MaxW, c.ceiling, 0.01) || got.GapsS["clipped"] < 2.8 {
				t.Errorf("%s: got %+v, want 3 s clipped at %v W", c.kind, got, c.ceiling)
			}
			if notes := strings.Join(recorded.Notes(), "\n"); !strings.Contains(notes, c.note) {
				t.Errorf("notes %q lack %q", notes, c.note)
			}
		})
	}
}

func TestAnAnalyserOverItsRangeIsClipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "wt310", steady(200))
		r.config.AmpRange, r.config.VoltRange = new(0.5), new(300.0)
		recorded := r.record(t)
		time.Sleep(3 * time.Second)
		recorded.stop()
		if got := recorded.over(1, 3); !got.Clipped || got.MeanW != nil || got.Accuracy != "±(0.1 % of the reading + 0.15 W)" {
			t.Errorf("got %+v", got)
		}
		recorded.Close()
		r.config.AmpRange = new(0.3)
		_, err := Open(t.Context(), r.config, r.options)
		wantError(t, err, "stays at the range 0.5", "amp_range")
	})
}

func TestANearlyFullShuntWarnsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorded := newRig(t, "ina226", steady(140)).record(t)
		time.Sleep(2 * time.Second)
		recorded.stop()
		if warnings := recorded.eventsOf(trace.EventWarning); len(warnings) != 1 || warnings[0].Reason != "meter_near_ceiling" {
			t.Errorf("got %+v", warnings)
		}
	})
}

func TestAWrongIntervalWarns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "smartpower3", steady(20))
		r.config.Interval = "10ms"
		recorded := r.record(t)
		time.Sleep(5 * time.Second)
		recorded.stop()
		if warnings := recorded.eventsOf(trace.EventWarning); len(warnings) != 1 ||
			!strings.Contains(warnings[0].Message, "every 100 ms, not every 10 ms") {
			t.Errorf("got %+v", warnings)
		}
	})
}

func TestLinesSentBeforeTheRunAreNotUsed(t *testing.T) {
	for _, kind := range []string{"smartpower3", "wattsup"} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			r := newRig(t, kind, func() float64 { return map[bool]float64{false: 45, true: 8}[time.Since(began) > 30*time.Second] })
			m := mustOpen(t, r.config, r.options)
			time.Sleep(time.Minute) // a server loads its model
			recorded := record(t, m)
			time.Sleep(5 * time.Second)
			recorded.stop()
			if len(recorded.rows) < 4 || slices.ContainsFunc(recorded.rows, func(row trace.PowerReading) bool { return row.Watts != 8 }) {
				t.Errorf("%s: got %+v, want only 8 W", kind, recorded.rows)
			}
		})
	}
}

// hangingBus blocks every transfer once hang is closed, until release is.
type hangingBus struct {
	simchip.Bus
	hang, release chan struct{}
}

func (b hangingBus) Tx(address uint16, w, r []byte) error {
	select {
	case <-b.hang:
		<-b.release
	default:
	}
	return b.Bus.Tx(address, w, r)
}

func TestAHungBusHoldsUpNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "ina226", steady(20))
		bus := hangingBus{simchip.Bus{0x41: r.chip}, make(chan struct{}), make(chan struct{})}
		defer close(bus.release)
		r.options.OpenI2C = func(int) (i2c.BusCloser, error) { return bus, nil }
		m, err := Open(t.Context(), r.config, r.options)
		if err != nil {
			t.Fatal(err)
		}
		hung, other := record(t, m), newRig(t, "pzem004t", steady(25)).record(t)
		time.Sleep(time.Second)
		close(bus.hang)
		time.Sleep(20 * time.Second)
		hung.stop()
		other.stop()
		if got := hung.over(2, 15); got.Coverage != 0 || got.GapsS["stuck"] < 9 {
			t.Errorf("the hung meter gave %+v", got)
		}
		if got := other.over(2, 15); got.Coverage != 1 {
			t.Errorf("the other gave %+v", got)
		}
		wantError(t, m.Close(), "hangs")
	})
}

func TestTheCounterStartsAgainAfterAFallOrALeap(t *testing.T) {
	c := counter{step: 3600, shown: math.NaN()}
	for i, step := range []struct {
		wh, joules float64
		restarted  bool
	}{{6205, 0, false}, {6207, 7200, false}, {6210, 18000, false}, {3, 0, true}, {4, 3600, false}, {65540, 0, true}} {
		c.restarted = false
		if c.add(step.wh*3600, 30, float64(i)*300_000); c.joules != step.joules || c.restarted != step.restarted {
			t.Errorf("at %v Wh: %+v, want %+v", step.wh, c, step)
		}
	}
}
