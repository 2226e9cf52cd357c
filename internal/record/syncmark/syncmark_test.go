package syncmark

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"edgesoak/trace"
)

func loadAt(pulses []Pulse, at time.Duration) bool {
	return slices.ContainsFunc(pulses, func(p Pulse) bool { return at >= p.On && at < p.Off })
}

func TestNoShiftOfAPatternLooksLikeEither(t *testing.T) {
	const step = 100 * time.Millisecond
	for _, a := range []string{Start, End} {
		for _, b := range []string{Start, End} {
			fixed, moved := Pattern(a), Pattern(b)
			for shift := -Duration; shift <= Duration; shift += step {
				var differ time.Duration
				for at := time.Duration(0); at < Duration; at += step {
					if loadAt(fixed, at) != loadAt(moved, at+shift) {
						differ += step
					}
				}
				if (a != b || shift.Abs() >= time.Second) && differ < 6*time.Second {
					t.Errorf("%s differs for only %s from %s shifted by %s", a, differ, b, shift)
				}
			}
		}
	}
}

func TestPlayLogsEachPulseAsItWas(t *testing.T) {
	for limit, pulses := range map[time.Duration]int{time.Minute: 5, 10 * time.Second: 2} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			clock := trace.NewClock()
			var loaded, logged []Pulse
			play(ctx, clock, Start, func(e trace.Event) {
				logged = append(logged, Pulse{trace.Duration(e.Values["on_ms"]), trace.Duration(e.Values["off_ms"])})
			}, func() func() {
				on := trace.Duration(clock.Now())
				return func() { loaded = append(loaded, Pulse{on, trace.Duration(clock.Now())}) }
			})
			want := Pattern(Start)[:pulses]
			want[pulses-1].Off = min(want[pulses-1].Off, limit)
			if took := trace.Duration(clock.Now()); !slices.Equal(loaded, want) || !slices.Equal(logged, want) || took != min(limit, Duration) {
				t.Errorf("loaded %v and logged %v in %s, want %v", loaded, logged, took, want)
			}
		})
	}
}

func TestTheLoadTakesNoThreadFromTheRun(t *testing.T) {
	before := runtime.GOMAXPROCS(0)
	stop := loadCores()
	during := runtime.GOMAXPROCS(0)
	stop()
	if after := runtime.GOMAXPROCS(0); during != before+runtime.NumCPU() || after != before {
		t.Errorf("%d threads before, %d during and %d after", before, during, after)
	}
}
