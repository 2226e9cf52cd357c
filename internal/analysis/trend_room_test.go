package analysis

import (
	"math"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

func TestAContainerIsFullAtItsOwnLimit(t *testing.T) {
	inContainer := func(limit string, held signal) *fixture {
		f := timedRun(t, 2*hourMS)
		f.m.Config.Engines["main"] = trace.Engine{Kind: "openai", Settings: map[string]string{"container_memory_limit": limit}}
		f.holds("engine:main", sum(always(1000*mib), held), 2*hourMS, 32*gib)
		return f
	}
	const twoGiB = "2147483648"
	inContainer("none", perHour(12*mib)).analyse().expectVerdict(summary.Accepted)

	r := inContainer(twoGiB, perHour(12*mib)).analyse()
	r.expectVerdict(summary.Inconclusive, "soak trend.hours_to_full inconclusive")
	r.expectText(r.findingOf("memory_leak").Message, "under its container's limit would run out in about 4 days")
	if hours := *r.Groups[0].Trend.HoursToFull; math.Abs(hours-1024.0/12) > 1 {
		t.Errorf("1024 MiB last %.1f hours at 12 MiB an hour", hours)
	}

	f := inContainer(twoGiB, sawtooth(20*mib, minuteMS))
	f.atLeast("soak", "trend.hours_to_full", 168)
	f.analyse().expectVerdict(summary.Accepted)

	// This rise is too small to be called a leak, but it would reach the limit in 11 weeks.
	f = inContainer(twoGiB, perHour(mib/2+mib/20))
	f.atLeast("soak", "trend.hours_to_full", 8760)
	f.analyse().expectVerdict(summary.Inconclusive, "soak trend.hours_to_full inconclusive")
}

func TestAShortRunSaysThatItCannotTellOfTheRestOfTheSystem(t *testing.T) {
	for lengthMS, rest := range map[float64]signal{5 * minuteMS: always(0), 20 * minuteMS: perHour(120 * mib)} {
		f := timedRun(t, lengthMS)
		f.holds("engine:main", always(gib), lengthMS, 4*gib, rest)
		if r := f.analyse(); r.Verdict != summary.Accepted || r.findingOf(summary.CodeTrendTooShort) == nil {
			t.Errorf("%v minutes: %s, %+v", lengthMS/minuteMS, r.Verdict, r.Findings)
		}
	}
}
