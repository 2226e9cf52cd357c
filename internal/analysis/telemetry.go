package analysis

import (
	"math"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

// What a series is to a window.
type seriesKind int

const (
	kindLevel   seriesKind = iota // holds until the next reading
	kindCounter                   // its rise is shared out over the time between readings
	kindShare                     // of the time since the last reading
)

// Series that are worked out from each row rather than read from a column.
const (
	roleRow       trace.Role = "row" // is there in every row
	roleTotalRSS  trace.Role = "total_rss"
	roleThrottled trace.Role = "throttled" // by any cause
)

// series follows one channel through the record.
type series struct {
	role     trace.Role
	subject  string
	kind     seriesKind
	column   int // -1 for one that is worked out
	periodMS float64
	// staleMS is the longest wait for the next reading that is no gap.
	staleMS        float64
	lastMS, latest float64
}

// step is a series' move from one reading to the next.
type step struct {
	series        int
	ms, value     float64
	fromMS, toMS  float64 // the time that the step vouches for
	held          float64 // a level's value during that time; NaN across a gap
	amount        float64 // a counter's rise, or a share's milliseconds
	amountSinceMS float64 // when the amount began to build up
}

// telemetry reads the rows once, for every extent.
type telemetry struct {
	series []series
	trips  []trip
	heat   *heatScreen
	rowMS  float64
	// beforeKills is the state of the board just before each OOM kill.
	beforeKills []summary.Moment
}

type trip struct {
	column int
	tempC  float64
}

func staleMS(periodMS float64) float64 { return max(2.5*periodMS, 1000) }

func kindOf(channel trace.Channel) (kind seriesKind, wanted bool) {
	switch channel.Role {
	case trace.RoleSystemPower, trace.RoleProbe, trace.RoleProcessRSS, trace.RoleProcessPSS:
		return kindLevel, true
	case trace.RoleLoad:
		return kindLevel, channel.Subject == "cpu"
	case trace.RoleOOMKills, trace.RoleProcessCPU, trace.RoleProcessMajorFaults, trace.RoleProcessDiskRead:
		return kindCounter, true
	case trace.RoleThrottle:
		return kindShare, true
	}
	for _, figure := range metrics.Table {
		switch {
		case figure.Reduce == 0 || figure.Channel != channel.Role:
		case figure.Reduce == metrics.Rise:
			return kindCounter, true
		default:
			return kindLevel, true
		}
	}
	return 0, false
}

func (a *analyser) newTelemetry() *telemetry {
	t := &telemetry{heat: a.newHeatScreen()}
	add := func(role trace.Role, subject string, kind seriesKind, column int, periodMS float64) {
		periodMS = max(periodMS, a.Manifest.TelemetryIntervalMS)
		t.series = append(t.series, series{role, subject, kind, column, periodMS, staleMS(periodMS), math.NaN(), math.NaN()})
	}
	columns := a.Record.Columns()
	var zonePeriodMS, rssPeriodMS, throttlePeriodMS float64
	for _, channel := range a.Manifest.Channels.Columns {
		column := slices.Index(columns, channel.Name)
		if column < 0 {
			continue
		}
		if kind, wanted := kindOf(channel); wanted {
			add(channel.Role, channel.Subject, kind, column, channel.PeriodMS)
		}
		switch {
		case channel.ThrottleC != nil:
			t.trips, zonePeriodMS = append(t.trips, trip{column, *channel.ThrottleC}), max(zonePeriodMS, channel.PeriodMS)
		case channel.Role == trace.RoleProcessRSS:
			rssPeriodMS = max(rssPeriodMS, channel.PeriodMS)
		case channel.Role == trace.RoleThrottle:
			throttlePeriodMS = max(throttlePeriodMS, channel.PeriodMS)
		}
	}
	add(roleRow, "", kindLevel, -1, 0)
	add(metrics.RoleHeadroom, "", kindLevel, -1, zonePeriodMS)
	add(roleTotalRSS, "", kindLevel, -1, rssPeriodMS)
	add(roleThrottled, "", kindShare, -1, throttlePeriodMS)
	return t
}

func (a *analyser) readTelemetry(others []Visitor) {
	t := a.newTelemetry()
	a.telemetry = t
	for _, s := range a.extents {
		s.sensorTotals = newSensorTotals(t, s.board)
	}
	kills := a.journal.rare[trace.EventOOMKill]
	// Only eBPF stamps a kill as it happens; a poll sees it up to a tick later.
	lagMS := a.Manifest.TelemetryIntervalMS
	if a.Manifest.MemoryWatch.Method == "ebpf" {
		lagMS = 0
	}
	snapshots := func(untilMS float64) {
		for len(t.beforeKills) < len(kills) && kills[len(t.beforeKills)].ElapsedMS-lagMS <= untilMS {
			t.beforeKills = append(t.beforeKills, t.moment())
		}
	}
	var steps []step
	share := func() {
		earliestMS := math.Inf(1)
		for i := range steps {
			if s := &steps[i]; s.fromMS < earliestMS || s.amountSinceMS < earliestMS {
				earliestMS = min(s.fromMS, s.amountSinceMS)
			}
		}
		for _, s := range a.extents {
			s.sensorTotals.take(steps, earliestMS)
		}
	}
	var visitors []func(trace.Sample)
	for _, other := range others {
		visitors = append(visitors, other(a.Run))
	}
	eachSample(a.Record, func(sample trace.Sample) {
		t.heat.screen(sample)
		for _, visit := range visitors {
			visit(sample)
		}
		if sample.ElapsedMS >= t.rowMS {
			snapshots(sample.ElapsedMS)
			steps = t.advance(steps[:0], sample)
			share()
		}
	})
	snapshots(math.Inf(1))
	steps = t.finish(steps[:0])
	share()
}

// advance takes a row, and appends a step for each series that it has a reading of.
func (t *telemetry) advance(steps []step, sample trace.Sample) []step {
	ms := sample.ElapsedMS
	totalRSS, throttledMS := math.NaN(), math.NaN()
	for i := range t.series {
		s := &t.series[i]
		v := math.NaN()
		switch {
		case s.column >= 0:
			// With the hottest zone lost, a cooler one's reading is not the chip's.
			if cell := sample.Values[s.column]; possible(s.role, cell) && !(s.role == trace.RoleTemperature && cell < t.heat.lostC) {
				v = cell
			}
		case s.role == roleRow:
			v = 1
		case s.role == metrics.RoleHeadroom:
			for _, trip := range t.trips {
				v = least(v, trip.tempC-sample.Values[trip.column])
			}
		case s.role == roleTotalRSS:
			v = totalRSS
		case s.role == roleThrottled:
			v = min(1, throttledMS/(ms-s.since(ms)))
		}
		if !known(v) {
			continue
		}
		steps = append(steps, step{series: i})
		next := &steps[len(steps)-1]
		s.stepTo(next, ms, v)
		if s.role == trace.RoleTemperature && known(t.heat.lostC) || s.role == metrics.RoleHeadroom && t.heat.tripLost {
			next.fromMS = next.toMS // it can breach a bound, but vouches for no time
		}
		switch s.role {
		case trace.RoleProcessRSS:
			totalRSS = plus(totalRSS, v)
		case trace.RoleThrottle:
			// Causes that act in one tick are taken to act at the same time.
			throttledMS = most(throttledMS, next.amount)
		}
	}
	t.rowMS = ms
	return steps
}

// since is the start of the time that a reading at ms looks back on.
func (s *series) since(ms float64) float64 {
	if ms-s.lastMS <= s.staleMS {
		return s.lastMS
	}
	return ms - s.periodMS
}

// stepTo fills next in place: it runs for every cell of a day's telemetry.
func (s *series) stepTo(next *step, ms, v float64) {
	next.ms, next.value, next.fromMS, next.toMS, next.held = ms, v, s.since(ms), ms, math.NaN()
	next.amountSinceMS = next.fromMS
	bridged := ms-s.lastMS <= s.staleMS
	switch {
	case s.kind == kindLevel && bridged:
		next.held = s.latest
	case s.kind == kindLevel && known(s.lastMS):
		next.fromMS, next.toMS = s.lastMS, s.lastMS+s.periodMS
	case s.kind == kindLevel:
		next.held = v
	case s.kind == kindShare:
		next.amount = float64(min(max(v, 0), 1) * (ms - next.fromMS))
	case known(s.lastMS):
		next.amount, next.amountSinceMS = most(0, v-s.latest), s.lastMS
	}
	s.lastMS, s.latest = ms, v
}

// finish lets the last row's readings stand for the moments after it.
func (t *telemetry) finish(steps []step) []step {
	for i, s := range t.series {
		if !known(s.lastMS) {
			continue
		}
		last := step{series: i, ms: math.Inf(1), value: math.NaN(), fromMS: s.lastMS, toMS: s.lastMS + s.periodMS, held: math.NaN(), amountSinceMS: s.lastMS}
		if t.rowMS-s.lastMS <= s.periodMS {
			last.toMS = s.lastMS + s.staleMS
			if s.kind == kindLevel {
				last.held = s.latest
			}
		}
		steps = append(steps, last)
	}
	return steps
}

// moment gives the newest readings that are still fresh.
func (t *telemetry) moment() summary.Moment {
	m := summary.Moment{ElapsedMS: t.rowMS, RSSBytes: map[string]int64{}}
	for _, s := range t.series {
		if !(t.rowMS-s.lastMS <= s.staleMS) {
			continue
		}
		switch bytes := metrics.Whole[int64](s.latest); {
		case s.role == trace.RoleSystemPower:
			m.PowerW = new(s.latest)
		case s.role == trace.RoleTemperature:
			m.TemperatureC = new(s.latest)
		case s.role == trace.RoleMemoryAvailable:
			m.SystemAvailableBytes = bytes
		case s.role == trace.RoleGPUMemory:
			m.GPUMemoryBytes = bytes
		case s.role == trace.RoleSwapUsed:
			m.SwapUsedBytes = bytes
		case s.role == trace.RoleProcessRSS && s.latest > 0 && bytes != nil:
			m.RSSBytes[s.subject] = *bytes
		}
	}
	return m
}
