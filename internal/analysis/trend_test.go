package analysis

import (
	"cmp"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

const (
	minuteMS = 60e3
	gib      = 1 << 30
	weekMS   = 168 * hourMS
)

var seeds = flag.Int("seeds", 100, "how many generated records each test of leaks makes")

type signal = func(ms float64) float64

func sum(signals ...signal) signal {
	return func(ms float64) (total float64) {
		for _, s := range signals {
			total += s(ms)
		}
		return total
	}
}

func perHour(amount float64) signal { return func(ms float64) float64 { return amount * ms / hourMS } }

func stepAt(atMS, amount float64) signal { return during(atMS, math.Inf(1), amount, 0) }

func warmUp(amount, paceMS float64) signal {
	return func(ms float64) float64 { return amount * (1 - math.Exp(-ms/paceMS)) }
}

func sawtooth(amount, periodMS float64) signal {
	return func(ms float64) float64 { return amount * math.Mod(ms, periodMS) / periodMS }
}

// timedRun is a healthy timed group, with a request every 10 s (every second if it is short) and a limit that it meets.
func timedRun(t *testing.T, lengthMS float64) *fixture {
	f := newFixture(t)
	f.tickMS = min(2000, lengthMS/120)
	f.m.TelemetryIntervalMS = f.tickMS
	f.timedGroup("soak", 0, lengthMS)
	f.atMost("soak", "latency_ms.p50", 5000)
	return f
}

func (f *fixture) timedGroup(name string, fromMS, lengthMS float64) {
	f.plan(name, func(g *manifest.Group) { g.DurationMS = lengthMS })
	f.edges(name, fromMS, fromMS+lengthMS, "done")
	for ms := 0.0; ms < lengthMS; ms += map[bool]float64{true: 1000, false: 10e3}[lengthMS <= minuteMS] {
		f.reply(name, fromMS+ms, 100, 100, 2)
	}
}

// holds gives the board one process, and so much memory available at the end. Others are its other programs.
func (f *fixture) holds(subject string, held signal, endMS, room float64, others ...signal) {
	used := sum(append(others, held)...)
	total := room + used(endMS)
	f.column(trace.RoleProcessRSS, subject, held)
	f.column(trace.RoleProcessHeld, subject, held)
	f.column(trace.RoleMemoryAvailable, "", func(ms float64) float64 { return total - used(ms) })
}

func (r result) findingOf(code string) *summary.Finding {
	if i := slices.IndexFunc(r.Findings, func(f summary.Finding) bool { return f.Code == code }); i >= 0 {
		return &r.Findings[i]
	}
	return nil
}

// dice makes the memory of healthy programs.
type dice struct{ *rand.Rand }

// between is even on a logarithmic scale.
func (d dice) between(low, high float64) float64 { return low * math.Pow(high/low, d.Float64()) }

// wander is noise with this deviation that forgets itself at this pace.
func (d dice) wander(deviation, paceMS, lengthMS float64) signal {
	keep := math.Exp(-5000 / paceMS)
	values := []float64{deviation * d.NormFloat64()}
	for range int(lengthMS/5000) + 1 {
		values = append(values, keep*values[len(values)-1]+deviation*math.Sqrt(1-keep*keep)*d.NormFloat64())
	}
	return func(ms float64) float64 { return values[int(ms/5000)] }
}

// garbage is a sawtooth whose cycles differ in length, and whose collections each leave a little.
func (d dice) garbage(amount, periodMS, lengthMS float64) signal {
	startsMS, left := []float64{-periodMS * d.Float64()}, []float64{0}
	for startsMS[len(startsMS)-1] <= lengthMS+5000 {
		startsMS, left = append(startsMS, startsMS[len(startsMS)-1]+periodMS*(0.7+0.6*d.Float64())), append(left, 0.03*amount*d.Float64())
	}
	return func(ms float64) float64 {
		next, _ := slices.BinarySearch(startsMS, ms)
		return left[next] + amount*(ms-startsMS[next-1])/periodMS
	}
}

// server warms up, has a sawtooth and wanders. Some also fill a cache, or step up when a longer prompt first arrives.
func (d dice) server(lengthMS float64) signal {
	parts := []signal{
		always(d.between(100*mib, 3*gib)), warmUp(d.between(20*mib, 400*mib), d.between(minuteMS, 15*minuteMS)),
		d.garbage(d.between(5*mib, 150*mib), d.between(10e3, 8*minuteMS), lengthMS),
		d.wander(d.between(0.1*mib, mib), d.between(minuteMS, 10*minuteMS), lengthMS),
	}
	if d.IntN(3) == 0 {
		parts = append(parts, rising(0, d.between(5*minuteMS, 90*minuteMS), d.between(20*mib, 500*mib)))
	}
	for range d.IntN(4) {
		parts = append(parts, stepAt(d.between(minuteMS, lengthMS), d.between(2*mib, 150*mib)))
	}
	return sum(parts...)
}

// otherPrograms wander without a level to return to, and now and then one runs for a while.
func (d dice) otherPrograms(lengthMS float64) signal {
	parts := []signal{d.wander(d.between(2*mib, 100*mib), 10*hourMS, lengthMS), d.wander(2*mib, 10e3, lengthMS)}
	for range d.IntN(4) {
		fromMS := lengthMS * d.Float64()
		parts = append(parts, during(fromMS, fromMS+d.between(10e3, hourMS), d.between(10*mib, 200*mib), 0))
	}
	return sum(parts...)
}

// leaksFound counts the generated two-hour records that are blocked. A leak fills the board in fullMS.
func leaksFound(t *testing.T, fullMS float64) (found int) {
	const lengthMS = 2 * hourMS
	for seed := range *seeds {
		d := dice{rand.New(rand.NewPCG(uint64(seed), 28))}
		f, room := timedRun(t, lengthMS), d.between(gib, 6*gib)
		f.holds("engine:main", sum(d.server(lengthMS), perHour(room*hourMS/fullMS)), lengthMS, room, d.otherPrograms(lengthMS))
		r := f.analyse()
		if r.Verdict != summary.Accepted {
			found++
		}
		if leaking := !math.IsInf(fullMS, 1); leaking == (r.Verdict == summary.Accepted) {
			for _, g := range r.Groups[0].Trend.Growth {
				t.Logf("seed %d, %.0f MiB free: %s is %s, by %.1f (%.1f to %.1f) MiB/h",
					seed, room/mib, g.Holder, g.Shape, g.PerH/mib, g.Interval.Low/mib, g.Interval.High/mib)
			}
		}
	}
	t.Logf("%d of %d were blocked", found, *seeds)
	return found
}

func TestALeakThatFillsTheBoardInAWeekIsFoundInTwoHours(t *testing.T) {
	t.Parallel()
	if found := leaksFound(t, weekMS); 100*found < 95**seeds {
		t.Error("that is under 95 %")
	}
}

func TestHealthyServersAreNotTakenForLeaking(t *testing.T) {
	t.Parallel()
	if found := leaksFound(t, math.Inf(1)); 100*found > 2**seeds {
		t.Error("that is over 2 %")
	}
}

func TestWhatIsNoLeak(t *testing.T) {
	t.Parallel()
	const lengthMS = 2 * hourMS
	for name, held := range map[string]signal{
		"a slow warm-up":            warmUp(400*mib, 30*minuteMS),
		"two warm-ups":              sum(warmUp(400*mib, 8*minuteMS), warmUp(100*mib, 20*minuteMS)),
		"a cache that fills late":   rising(0, 105*minuteMS, gib),
		"three late steps":          sum(stepAt(55*minuteMS, 50*mib), stepAt(80*minuteMS, 40*mib), stepAt(105*minuteMS, 60*mib)),
		"a step at the very end":    stepAt(118*minuteMS, 300*mib),
		"ever rarer records":        func(ms float64) float64 { return 40 * mib * math.Log1p(ms/minuteMS) },
		"a sawtooth of 25 minutes":  sawtooth(300*mib, 25*minuteMS),
		"a sawtooth of 45 minutes":  sawtooth(300*mib, 45*minuteMS),
		"a sawtooth of over a half": sawtooth(300*mib, 65*minuteMS),
		"growth that lasts a year":  perHour(2 * gib / 8760),
	} {
		f := timedRun(t, lengthMS)
		f.holds("engine:main", sum(always(500*mib), held), lengthMS, 2*gib)
		if r := f.analyse(); r.Verdict != summary.Accepted || len(r.Warnings) > 0 {
			t.Errorf("%s: %s, %+v", name, r.Verdict, r.Warnings)
		}
	}
}

func TestWhatIsALeak(t *testing.T) {
	t.Parallel()
	const lengthMS = 2 * hourMS
	for name, c := range map[string]struct {
		held    signal
		perHour float64
	}{
		"a straight line":       {perHour(12 * mib), 12 * mib},
		"under a long sawtooth": {sum(perHour(12*mib), sawtooth(100*mib, 12*minuteMS)), 12 * mib},
		"under a large warm-up": {sum(perHour(12*mib), warmUp(gib, 15*minuteMS)), 12 * mib},
		"under a large step":    {sum(perHour(12*mib), stepAt(90*minuteMS, 200*mib)), 12 * mib},
		"in stairs of 4 MiB":    {func(ms float64) float64 { return 4 * mib * math.Floor(ms/(10*minuteMS)) }, 24 * mib},
		"one that starts late":  {rising(85*minuteMS, 145*minuteMS, 100*mib), 100 * mib},
		"after a cache is full": {sum(perHour(12*mib), rising(0, hourMS, 300*mib)), 12 * mib},
	} {
		f := timedRun(t, lengthMS)
		f.holds("engine:main", sum(always(500*mib), c.held), lengthMS, 2*gib)
		r := f.analyse()
		if got := orNaN(r.Groups[0].Trend.MemoryBytesPerH); r.findingOf("memory_leak") == nil || !(math.Abs(got/c.perHour-1) < 0.15) {
			t.Errorf("%s: %s, at %.1f MiB an hour", name, r.Verdict, got/mib)
		}
	}
}

// leakingProduct keeps 4 MiB and a file of each question, for a minute.
func leakingProduct(t *testing.T) *fixture {
	f := timedRun(t, minuteMS)
	viaProduct(&f.m.Test.Groups[0])
	f.m.Config.Product = &manifest.Product{Kind: "command", Resident: true}
	questions := func(ms float64) float64 { return math.Floor(ms / 1000) }
	f.holds("product", func(ms float64) float64 { return (411 + 4*questions(ms)) * mib }, minuteMS, 2400*mib)
	f.column(trace.RoleProcessRSS, "engine:main", always(18*mib))
	f.column(trace.RoleProcessHeld, "engine:main", always(18*mib))
	f.column(trace.RoleProcessFiles, "product", func(ms float64) float64 { return 24 + questions(ms) })
	f.column(trace.RoleProcessFilesLeft, "product", func(ms float64) float64 { return 1000 - questions(ms) })
	return f
}

func TestALeakIsNamedWithItsSizeAndItsTime(t *testing.T) {
	r := leakingProduct(t).analyse()
	r.expectVerdict(summary.Inconclusive, "soak trend.hours_to_full inconclusive", "soak trend.hours_to_full inconclusive")
	r.expectText(r.findingOf("memory_leak").Message, "product was still growing at the end, by 4")
	r.expectText(r.findingOf("memory_leak").Message, "MiB for each request, or 14.1 GiB an hour")
	r.expectText(r.findingOf("memory_leak").Message, "would run out in about 11 minutes")
	r.expectText(r.findingOf("file_leak").Message, "it would reach its limit in about 16 minutes")
	trend := r.Groups[0].Trend
	for name, ratio := range map[string]float64{
		"per request": *trend.MemoryBytesPerRequest / (4 * mib), "per hour": *trend.MemoryBytesPerH / (4 * mib * 3600),
		"available": *trend.AvailableBytesPerH / (-4 * mib * 3600), "files": *trend.OpenFilesPerH / 3600, "hours": *trend.HoursToFull * 6,
	} {
		if math.Abs(ratio-1) > 0.03 {
			t.Errorf("%s is %.3f times the truth", name, ratio)
		}
	}
}

func TestALeakOfEachRequestIsFoundWhileTheServerSlowsDown(t *testing.T) {
	f, rows := paced(t, func(ms float64) float64 { return 50 * math.Exp(ms/(2*minuteMS)) })
	f.holds("engine:main", func(ms float64) float64 {
		sent, _ := slices.BinarySearchFunc(rows, ms, func(row *trace.Request, ms float64) int { return cmp.Compare(row.SentMS, ms) })
		return float64(100+2*sent) * mib
	}, 6*minuteMS, 2*gib)
	r := f.analyse()
	if each := *r.Groups[0].Trend.MemoryBytesPerRequest / mib; r.findingOf("memory_leak") == nil || math.Abs(each-2) > 0.05 {
		t.Errorf("%.2f MiB a request: %+v", each, r.Groups[0].Trend.Growth)
	}
}

func TestThePlansOwnLimitDecides(t *testing.T) {
	f := leakingProduct(t)
	f.atLeast("soak", "trend.hours_to_full", 0.1)
	r := f.analyse()
	r.expectVerdict(summary.Accepted)
	r.expectWarnings("memory_leak", "file_leak")

	f = leakingProduct(t)
	f.atMost("soak", "trend.memory_bytes_per_request", mib)
	r = f.analyse()
	r.expectVerdict(summary.Rejected, "soak trend.memory_bytes_per_request fail", "soak trend.hours_to_full inconclusive")
	r.expectText(r.findingOf("leak_over_limit").Message, "product was still growing")

	f = leakingProduct(t)
	f.m.Test.Criteria = nil
	f.analyse().expectVerdict(summary.Measured)
}

func TestAShortRunSaysThatItCannotTell(t *testing.T) {
	short := func(lengthMS float64) *fixture {
		f := timedRun(t, lengthMS)
		f.holds("engine:main", sum(always(200*mib), perHour(600*mib)), lengthMS, 2*gib) // a heap before its first collection
		return f
	}
	for _, lengthMS := range []float64{6000, minuteMS} {
		r := short(lengthMS).analyse()
		r.expectVerdict(summary.Accepted)
		r.expect("soak", figures{"trend.hours_to_full": nil})
		r.expectText(r.findingOf("trend_too_short").Message, "too short to tell")

		f := short(lengthMS)
		f.atLeast("soak", "trend.hours_to_full", 720)
		f.analyse().expectVerdict(summary.Inconclusive, "soak trend.hours_to_full inconclusive")
	}
}

func TestNoGrowthPassesALimitThatTheWindowCouldShow(t *testing.T) {
	f := timedRun(t, 2*hourMS)
	f.holds("engine:main", sum(warmUp(200*mib, 2*minuteMS), sawtooth(20*mib, minuteMS), always(gib)), 2*hourMS, 2*gib)
	f.atLeast("soak", "trend.hours_to_full", 720)
	f.atLeast("soak", "trend.hours_to_full", 1e9)
	r := f.analyse()
	r.expectVerdict(summary.Inconclusive, "soak trend.hours_to_full inconclusive")
	if r.expect("", figures{"criteria.1.result": "pass", "criteria.1.value": nil}); r.findingOf("trend_too_short") != nil {
		t.Error("two quiet hours are said to be too short")
	}
}

func TestNoiseNeitherPassesNorFailsALimitOnARate(t *testing.T) {
	f := timedRun(t, minuteMS)
	d := dice{rand.New(rand.NewPCG(1, 1))}
	f.holds("engine:main", sum(always(gib), d.wander(mib, 1000, minuteMS)), minuteMS, 2*gib)
	rate := *f.analyse().Groups[0].Trend.MemoryBytesPerH
	f.atMost("soak", "trend.memory_bytes_per_h", rate-1)
	f.atMost("soak", "trend.memory_bytes_per_h", rate+1)
	f.atMost("soak", "trend.memory_bytes_per_h", 10*gib)
	f.analyse().expectVerdict(summary.Inconclusive, slices.Repeat([]string{"soak trend.memory_bytes_per_h inconclusive"}, 2)...)
}

func TestThePageCacheIsNoLeak(t *testing.T) {
	f := timedRun(t, hourMS)
	f.column(trace.RoleProcessRSS, "engine:main", sum(always(gib), perHour(gib)))
	f.column(trace.RoleProcessHeld, "engine:main", always(300*mib))
	f.column(trace.RoleMemoryAvailable, "", always(2*gib))
	r := f.analyse()
	r.expectVerdict(summary.Accepted)
	r.expect("soak", figures{"trend.memory_bytes_per_h": 0, "trend.available_bytes_per_h": 0})
}

func TestALeakOutsideTheProcessesIsFound(t *testing.T) {
	const lengthMS = 2 * hourMS
	for holder, add := range map[string]func(*fixture, signal){
		summary.HolderRest: func(*fixture, signal) {},
		summary.HolderGPU:  func(f *fixture, leak signal) { f.column(trace.RoleGPUMemory, "", sum(always(gib), leak)) },
	} {
		f, leak := timedRun(t, lengthMS), perHour(24*mib)
		f.holds("engine:main", sum(always(gib), sawtooth(50*mib, 50e3)), lengthMS, 4*gib, leak)
		add(f, leak)
		r := f.analyse()
		if r.expectVerdict(summary.Inconclusive, "soak trend.hours_to_full inconclusive"); r.findingOf("memory_leak").About != holder {
			t.Errorf("a leak of %s: %+v", holder, r.findingOf("memory_leak"))
		}
		r.expectText(r.findingOf("memory_leak").Message, "in about 7 days")
	}
}

func TestAnotherProgramIsNotBlamedOnAShortRun(t *testing.T) {
	f := timedRun(t, 5*minuteMS)
	f.holds("engine:main", always(gib), 5*minuteMS, 4*gib, perHour(12*gib))
	f.analyse().expectVerdict(summary.Accepted)
}

func TestARestartNeitherHidesALeakNorMakesOne(t *testing.T) {
	const lengthMS, restartMS = 2 * hourMS, 75 * minuteMS
	for verdict, life := range map[summary.Verdict]signal{
		summary.Accepted:     warmUp(300*mib, 10*minuteMS),
		summary.Inconclusive: sum(warmUp(300*mib, minuteMS), perHour(50*mib)),
	} {
		f := timedRun(t, lengthMS)
		f.holds("engine:main", func(ms float64) float64 { return 100*mib + life(math.Mod(ms, restartMS)) }, lengthMS, 2*gib)
		f.event(trace.Event{ElapsedMS: restartMS + 1000, Kind: trace.EventServerStart, Source: "main"})
		if r := f.analyse(); r.Verdict != verdict {
			t.Errorf("%s, want %s: %+v", r.Verdict, verdict, r.Findings)
		}
	}
}

func TestALaterGroupCanShowThatGrowthEnded(t *testing.T) {
	f := timedRun(t, 15*minuteMS)
	f.timedGroup("long", 15*minuteMS, hourMS)
	f.holds("engine:main", sum(always(gib), rising(0, 20*minuteMS, 500*mib)), 75*minuteMS, 2*gib)
	f.analyse().expectVerdict(summary.Accepted)

	f.m.Test.Groups[1].Classes = []string{"short"} // other prompts may not set off the leak
	f.analyse().expectVerdict(summary.Inconclusive, "soak trend.hours_to_full inconclusive")
}

func TestGrowthIsTakenOverTheSteadyWindow(t *testing.T) {
	f := timedRun(t, hourMS)
	f.m.Test.Groups[0].Steady = &manifest.SteadyRule{AfterMS: new(45 * minuteMS)}
	f.holds("engine:main", always(gib), hourMS, 2*gib)
	f.analyse().expect("soak", figures{"trend.start_elapsed_ms": 45 * minuteMS, "trend.growth.0.start_elapsed_ms": 45 * minuteMS})
}

func TestThePromptCacheOfLlamaServer(t *testing.T) {
	withCache := func(bound string, held signal) *fixture {
		f := timedRun(t, 10*minuteMS)
		f.m.Config.Engines["main"] = trace.Engine{Kind: "llamacpp", Settings: map[string]string{"cache_ram_mib": bound}}
		f.holds("engine:main", sum(always(gib), held), 10*minuteMS, 4*gib)
		return f
	}
	r := withCache("8192", perHour(2*gib)).analyse()
	r.expectText(r.findingOf("memory_leak").Remedy, `"--cache-ram", "0"`)
	r = withCache("512", perHour(gib)).analyse()
	r.expectText(r.findingOf("memory_leak").Remedy, "up to 512 MiB here. Run until that is full")
	r = withCache("0", perHour(2*gib)).analyse()
	r.expectText(r.findingOf("memory_leak").Remedy, "another build")

	// The test's few prompts have all been cached, so nothing grows.
	for bound, verdict := range map[string]summary.Verdict{"8192": summary.Inconclusive, "-1": summary.Inconclusive, "512": summary.Accepted} {
		f := withCache(bound, always(0))
		f.atLeast("soak", "system_available_min_bytes", gib)
		if r := f.analyse(); r.Verdict != verdict {
			t.Errorf("a cache of %s MiB: %s", bound, r.Verdict)
		}
	}
}
