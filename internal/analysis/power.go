package analysis

import (
	"fmt"
	"iter"
	"math"
	"slices"

	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/derived"
	"edgesoak/internal/record/event"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// meterLog is what the events say of one meter.
type meterLog struct {
	counter energy.Counter
	// stuck holds the times in which it repeated itself, which shows only later.
	stuck energy.Windows
}

func (m *meterLog) count(e trace.Event) {
	if e.Reason == "restart" {
		m.counter = energy.Counter{}
	}
	if total := event.Read[event.MeterCounter](e); known(total.Joules) {
		m.counter.Add(e.ElapsedMS, total.Joules, most(0, total.StepJoules))
	}
}

func (m *meterLog) doubt(sinceMS, untilMS float64) {
	m.stuck = energy.Union(append(m.stuck, energy.Window{FromMS: math.Nextafter(sinceMS, math.Inf(1)), ToMS: untilMS})...)
}

type meter struct {
	trace.Meter
	log *meterLog
	// outside yields the readings of an aligned log, which are not in the record.
	outside    iter.Seq[trace.PowerReading]
	integrator *energy.Integrator
	// counted integrates the time that the meter's own counter covers.
	counted *energy.Tally
	// gaps holds the first times between good readings that are over a second and 1.75 periods apart.
	gaps       []energy.Window
	lastGoodMS float64
	gauge      gauge
}

// tallies are one meter's energy in one window; the phases are nil where they cannot be had.
type tallies struct{ work, prefill, decode, coldStart *energy.Tally }

// A phase must last this many of a meter's periods, at the median, to be told from the next.
const periodsPerPhase = 5

func (a *analyser) addMeter(described trace.Meter, log *meterLog) *meter {
	m := &meter{Meter: described, log: log, integrator: energy.NewIntegrator(described)}
	_, _, during := log.counter.Energy()
	m.counted = m.integrator.Over(energy.Windows{during})
	for _, s := range a.windows {
		if s.energy == nil {
			s.energy = map[string]*tallies{}
		}
		s.energy[m.Name] = &tallies{work: m.integrator.Over(s.work)}
	}
	for _, g := range a.groups {
		for _, s := range []*window{g.whole, g.steady} {
			if s != nil && g.plan.Role != manifest.RoleRepeat && len(a.test.SharedWith(g.plan)) == 0 && !overlap(s.requests) {
				m.addPhases(s)
			}
		}
	}
	a.meters = append(a.meters, m)
	return m
}

func overlap(requests metrics.List) bool {
	doneMS := math.Inf(-1)
	for _, r := range requests.All() {
		if r.SentMS < doneMS {
			return true
		}
		doneMS = r.DoneMS
	}
	return false
}

func (m *meter) addPhases(s *window) {
	successes := s.requests.Filter((*Request).Succeeded)
	phase := func(edges func(*Request) (fromMS, toMS float64)) energy.Windows {
		// The median is long enough if fewer than half are too short.
		short := 0
		for _, r := range successes.All() {
			length := metrics.Between(edges(r))
			if length < periodsPerPhase*m.PeriodMS {
				short++
			}
			if !known(length) || 2*short >= successes.Len() {
				return nil
			}
		}
		if successes.Len() == 0 {
			return nil
		}
		windows := make([]energy.Window, successes.Len())
		for i, r := range successes.All() {
			windows[i].FromMS, windows[i].ToMS = edges(r)
		}
		return energy.Union(windows...)
	}
	t := s.energy[m.Name]
	if cold := phase(func(r *Request) (float64, float64) { return r.LaunchMS, r.DoneMS }); cold != nil {
		t.coldStart = m.integrator.Over(cold)
	}
	// Through the product, the wait for the first text holds more than prefill.
	if s.plan.Via == manifest.ViaProduct {
		return
	}
	prefill := phase(func(r *Request) (float64, float64) { return r.SentMS, r.FirstTokenMS })
	if prefill == nil {
		return
	}
	if decode := phase(func(r *Request) (float64, float64) { return r.FirstTokenMS, r.SentMS + r.LatencyMS }); decode != nil {
		t.prefill, t.decode = m.integrator.Over(prefill), m.integrator.Over(decode)
	}
}

func (a *analyser) readPower(watchers []Watcher) {
	for _, described := range a.Manifest.Channels.Meters {
		a.addMeter(described, a.journal.meter(described.Name))
	}
	outside, err := derived.Meters(a.dir)
	if err != nil {
		a.unreadLogs = saw("an aligned power log was left out: %v", err)
	}
	for _, series := range outside {
		if slices.ContainsFunc(a.Manifest.Channels.Meters, func(m trace.Meter) bool { return m.Name == series.Meter.Name }) {
			a.unreadLogs = append(a.unreadLogs, saw("the aligned power log %s was left out: the run has a meter of that name", series.Meter.Name)...)
			continue
		}
		a.addMeter(series.Meter, &meterLog{}).outside = series.Readings
	}
	a.integrate(a.meters, watchers)
}

// integrate hands every reading to its meter's integrator.
func (run *Run) integrate(meters []*meter, watchers []Watcher) {
	own := map[string]*meter{}
	for _, m := range meters {
		if m.outside == nil {
			own[m.Name] = m
			continue
		}
		for reading := range m.outside {
			m.add(reading)
		}
	}
	for reading := range run.Record.Power() {
		m := own[reading.Meter]
		if m == nil {
			continue
		}
		m.add(reading)
		for _, w := range watchers {
			if w.Power != nil {
				w.Power(reading)
			}
		}
	}
}

func (m *meter) add(reading trace.PowerReading) {
	if reading.Status == trace.PowerOK && m.log.stuck.Contains(reading.ElapsedMS) {
		reading.Status = "stuck"
	}
	if (reading.Status == trace.PowerOK || reading.Status == "stuck") && m.readsNothing(reading.Watts) {
		reading.Status = gapNoDraw
	}
	m.integrator.Add(reading.ElapsedMS, reading.Watts, reading.Status)
	if reading.Status == trace.PowerOK || reading.Status == trace.PowerClipped {
		if m.lastGoodMS > 0 && reading.ElapsedMS-m.lastGoodMS > max(1000, 1.75*m.PeriodMS) && len(m.gaps) < maxNotices {
			m.gaps = append(m.gaps, energy.Window{FromMS: m.lastGoodMS, ToMS: reading.ElapsedMS})
		}
		m.lastGoodMS = reading.ElapsedMS
		m.gauge.add(reading.ElapsedMS, reading.Watts)
	}
}

// longestGapIn is the end of a message that says when the meter was silent for longest. It is empty if it never was.
func (m *meter) longestGapIn(windows energy.Windows) (words string) {
	var longestMS float64
	for _, gap := range m.gaps {
		if ms := windows.Clip(gap.FromMS, gap.ToMS).DurationMS(); ms > longestMS {
			longestMS, words = ms, fmt.Sprintf(": it gave no good reading from %s to %s", human.Duration(gap.FromMS), human.Duration(gap.ToMS))
		}
	}
	if ms := windows.Clip(m.lastGoodMS, math.Inf(1)).DurationMS(); m.lastGoodMS > 0 && ms > max(longestMS, 1000, 1.75*m.PeriodMS) {
		return ": it gave no good reading after " + human.Duration(m.lastGoodMS)
	}
	return words
}

// EnergyByWindow gives, for each set of windows, every meter's joules in each
// window. It is for those who want to see how energy varies: a meter with too
// few readings to show that is left out.
func (run *Run) EnergyByWindow(sets []energy.Windows) []map[string][]float64 {
	const fewestReadings = 20
	joules := make([]map[string][]float64, len(sets))
	if len(run.meters) == 0 {
		return joules
	}
	var meters []*meter
	tallies := make([][]*energy.Tally, len(sets))
	for _, m := range run.meters {
		again := &meter{Meter: m.Meter, log: m.log, outside: m.outside, integrator: energy.NewIntegrator(m.Meter)}
		for i, windows := range sets {
			tallies[i] = append(tallies[i], again.integrator.OverEach(windows))
		}
		meters = append(meters, again)
	}
	run.integrate(meters, nil)
	for i, windows := range sets {
		joules[i] = map[string][]float64{}
		for j, m := range meters {
			if tally := tallies[i][j]; tally.Power().Coverage*windows.DurationMS() >= fewestReadings*m.PeriodMS {
				joules[i][m.Name] = tally.Each()
			}
		}
	}
	return joules
}

// describePower leaves the figures per token and request to divideEnergy.
func (a *analyser) describePower(s *window) (system *summary.Power, meters map[string]*summary.Power) {
	meters = map[string]*summary.Power{}
	if s.work.DurationMS() == 0 {
		return nil, meters
	}
	for _, m := range a.meters {
		power := s.energy[m.Name].work.Power()
		if a.idle != nil && s.plan != nil && a.idleHadMore(s) == nil {
			if idle := a.idle.energy[m.Name].work.Power(); idle.EnergyJ != nil && !idle.Clipped {
				power.EnergyAboveIdleJ = summary.Number(orNaN(power.EnergyJ) - float64(*idle.MeanW*s.windowS()))
			}
		}
		a.addBatteryHours(power, m, s)
		meters[m.Name] = power
	}
	if source := a.Manifest.SystemPowerSource; source != nil {
		system = meters[*source]
	}
	return system, meters
}

// blurs reports whether a part's turns are so short that each reading is mostly of the other parts.
func (m *meter) blurs(s *window) bool {
	return s.plan.Role == manifest.RolePart && s.work.DurationMS() < float64(len(s.work))*m.PeriodMS
}

// divideEnergy relates each meter's energy to the work that was done for it.
func (a *analyser) divideEnergy(f *summary.Figures, s *window) {
	if len(a.test.SharedWith(s.plan)) > 0 || a.lostOutcomes(s) {
		return
	}
	successes := float64(f.Success)
	var tokens, computed, paced float64
	for _, r := range s.requests.All() {
		if r.Succeeded() {
			tokens, computed = tokens+r.OutputTokens, computed+(r.InputTokens-most(0, r.CachedTokens))
			if known(r.MaxGapMS) {
				paced += r.PacedTokens
			}
		}
	}
	if !known(tokens) && f.Success == f.Attempts && !s.requests.Any(func(r *Request) bool { return !r.Traits.Streams }) {
		tokens = orNaN(f.Tokens) // from the server's counters
	}
	for _, m := range a.meters {
		power := f.Meters[m.Name]
		if power == nil || m.blurs(s) {
			continue
		}
		gross, net := orNaN(power.EnergyJ), orNaN(power.EnergyAboveIdleJ)
		power.JPerToken, power.JPerRequest = metrics.Rate(gross, tokens), metrics.Rate(gross, successes)
		power.JPerTokenAboveIdle, power.JPerRequestAboveIdle = metrics.Rate(net, tokens), metrics.Rate(net, successes)
		t := s.energy[m.Name]
		power.Prefill, power.Decode = describePhase(t.prefill, successes, computed), describePhase(t.decode, successes, paced)
		power.ColdStart = describePhase(t.coldStart, successes, math.NaN())
	}
}

func describePhase(tally *energy.Tally, requests, tokens float64) *summary.Phase {
	if tally == nil {
		return nil
	}
	power := tally.Power()
	if power.EnergyJ == nil || power.Clipped {
		return nil
	}
	joules := *power.EnergyJ
	return &summary.Phase{
		MeanW: *power.MeanW, EnergyJ: joules, JPerRequest: summary.Round(joules / requests), JPerToken: metrics.Rate(joules, tokens),
	}
}
