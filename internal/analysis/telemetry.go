package analysis

import (
	"math"
	"slices"

	"edgesoak/internal/analysis/energy"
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
	role    trace.Role
	subject string
	kind    seriesKind
	column  int // -1 for one that is worked out
	limits  limits
	// special is set where advance has a rule for the role. It spares the others the comparing of names.
	special  bool
	periodMS float64
	// staleMS is the longest wait for the next reading that is no gap.
	staleMS        float64
	lastMS, latest float64
}

// step is a series' move from one reading to the next. It is all zeros in a row with no reading.
type step struct {
	taken         bool
	ms, value     float64
	fromMS, toMS  float64 // the time that the step vouches for
	held          float64 // a level's value during that time; NaN across a gap
	amount        float64 // a counter's rise, or a share's milliseconds
	amountSinceMS float64 // when the amount began to build up
}

const stepBatchRows = 32

// stepBatch holds the steps of some rows, series by series, which is the quickest order to count them in.
type stepBatch struct {
	rows int
	// No step of a row reaches back before its earliestMS.
	ms, earliestMS [stepBatchRows]float64
	steps          [][stepBatchRows]step
}

func (b *stepBatch) liesIn(row int, window energy.Window) bool {
	return window.FromMS <= b.earliestMS[row] && window.FromMS <= b.ms[row] && b.ms[row] <= window.ToMS
}

// endRow follows the setting of each series' step in the batch's next row.
func (b *stepBatch) endRow(ms float64) {
	earliestMS := math.Inf(1)
	for i := range b.steps {
		if s := &b.steps[i][b.rows]; s.taken && (s.fromMS < earliestMS || s.amountSinceMS < earliestMS) {
			earliestMS = min(s.fromMS, s.amountSinceMS)
		}
	}
	b.ms[b.rows], b.earliestMS[b.rows] = ms, earliestMS
	b.rows++
}

// telemetry reads the rows once, for every window.
type telemetry struct {
	series []series
	trips  []trip
	heat   *heatScreen
	rise   *rise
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
		t.series = append(t.series, series{
			role: role, subject: subject, kind: kind, column: column, limits: limitsOf(role),
			special:  column < 0 || role == trace.RoleTemperature || role == trace.RoleProcessRSS || role == trace.RoleThrottle,
			periodMS: periodMS, staleMS: staleMS(periodMS), lastMS: math.NaN(), latest: math.NaN(),
		})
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
	if t.rise = a.newRise(t.series); t.rise != nil {
		add(metrics.RoleRise, "", kindLevel, -1, t.series[t.rise.chip].periodMS)
	}
	add(roleTotalRSS, "", kindLevel, -1, rssPeriodMS)
	add(roleThrottled, "", kindShare, -1, throttlePeriodMS)
	return t
}

func (a *analyser) readTelemetry(watchers []Watcher) {
	t := a.newTelemetry()
	a.telemetry = t
	for _, s := range a.windows {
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
	batch := &stepBatch{steps: make([][stepBatchRows]step, len(t.series))}
	share := func() {
		for _, s := range a.windows {
			s.sensorTotals.take(batch)
		}
		batch.rows = 0
	}
	eachSample(a.Record.Record, func(sample trace.Sample) {
		t.heat.screen(sample)
		for _, w := range watchers {
			if w.Sample != nil {
				w.Sample(sample)
			}
		}
		if sample.ElapsedMS >= t.rowMS {
			snapshots(sample.ElapsedMS)
			if t.advance(batch, sample); batch.rows == stepBatchRows {
				share()
			}
		}
	})
	snapshots(math.Inf(1))
	t.finish(batch)
	share()
}

// advance adds a row to the batch, with a step for each series that it has a reading of.
func (t *telemetry) advance(b *stepBatch, sample trace.Sample) {
	ms := sample.ElapsedMS
	totalRSS, throttledMS := math.NaN(), math.NaN()
	for i := range t.series {
		s, next := &t.series[i], &b.steps[i][b.rows]
		v := math.NaN()
		switch {
		case s.column >= 0:
			if cell := sample.Values[s.column]; s.limits.allow(cell) {
				v = cell
			}
		case s.role == roleRow:
			v = 1
		case s.role == metrics.RoleHeadroom:
			for _, trip := range t.trips {
				v = least(v, trip.tempC-sample.Values[trip.column])
			}
		case s.role == metrics.RoleRise:
			v = t.rise.at(t.series, ms)
		case s.role == roleTotalRSS:
			v = totalRSS
		case s.role == roleThrottled:
			v = min(1, throttledMS/(ms-s.since(ms)))
		}
		// With the hottest zone lost, a cooler one's reading is not the chip's.
		if !known(v) || v < t.heat.lostC && s.role == trace.RoleTemperature {
			*next = step{}
			continue
		}
		if s.stepTo(next, ms, v); !s.special {
			continue
		}
		ofHottest := s.role == trace.RoleTemperature || s.role == metrics.RoleRise
		if ofHottest && known(t.heat.lostC) || s.role == metrics.RoleHeadroom && t.heat.tripLost {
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
	b.endRow(ms)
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
	next.taken, next.amount, next.amountSinceMS = true, 0, next.fromMS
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
func (t *telemetry) finish(b *stepBatch) {
	for i, s := range t.series {
		if !known(s.lastMS) {
			b.steps[i][b.rows] = step{}
			continue
		}
		last := step{
			taken: true, ms: math.Inf(1), value: math.NaN(), fromMS: s.lastMS, toMS: s.lastMS + s.periodMS,
			held: math.NaN(), amountSinceMS: s.lastMS,
		}
		if t.rowMS-s.lastMS <= s.periodMS {
			last.toMS = s.lastMS + s.staleMS
			if s.kind == kindLevel {
				last.held = s.latest
			}
		}
		b.steps[i][b.rows] = last
	}
	b.endRow(math.Inf(1))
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
