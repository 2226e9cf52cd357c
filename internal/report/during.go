package report

import (
	"math"
	"slices"

	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// channel is a column of the telemetry.
type channel struct {
	trace.Channel
	column          int
	periodMS, gapMS float64
}

func (r *run) channels(role trace.Role) (found []channel) {
	names := r.record.Columns()
	for _, c := range r.manifest.Channels.Columns {
		if column := slices.Index(names, c.Name); c.Role == role && column >= 0 && c.Unavailable == "" {
			period := max(c.PeriodMS, r.manifest.TelemetryIntervalMS)
			// A slow channel is read on a tick, so it may come a whole tick late.
			found = append(found, channel{c, column, period, gapPeriods*period + r.manifest.TelemetryIntervalMS})
		}
	}
	return found
}

// extent is what one channel did during a request. With no reading, all of it is NaN.
type extent struct{ start, end, least, most float64 }

// The channels that are followed through a request.
const (
	duringRSS = iota
	duringAvailable
	duringTemperature
	duringPower
	duringClock
	duringThrottle
	duringCount
)

// during is what the board did while one request was open.
type during [duringCount]extent

// follower finds, in one pass over the telemetry, what the board did during each request.
type follower struct {
	attempts []attempt
	found    []during
	// next is the first attempt not yet sent, and open are those sent and not yet done.
	next int
	open []int

	channels []channel
	// sources gives, for a group, the indexes into channels behind each extent.
	sources map[*manifest.Group]*[duringCount][]int
	newest  []point
}

// follow takes attempts in the order in which they were sent.
func (r *run) follow(attempts []attempt) *follower {
	f := &follower{attempts: attempts, found: make([]during, len(attempts)), sources: map[*manifest.Group]*[duringCount][]int{}}
	var board [duringCount][]int
	for what, role := range [duringCount]trace.Role{
		duringRSS: trace.RoleProcessRSS, duringAvailable: trace.RoleMemoryAvailable, duringTemperature: trace.RoleTemperature,
		duringPower: trace.RoleSystemPower, duringClock: trace.RoleFrequency, duringThrottle: trace.RoleThrottle,
	} {
		for _, c := range r.channels(role) {
			board[what], f.channels = append(board[what], len(f.channels)), append(f.channels, c)
			f.newest = append(f.newest, point{atMS: math.Inf(-1)})
		}
	}
	nan := math.NaN()
	for i, a := range attempts {
		for what := range duringCount {
			f.found[i][what] = extent{nan, nan, nan, nan}
		}
		if f.sources[a.plan] == nil {
			own := board
			own[duringRSS] = slices.DeleteFunc(slices.Clone(board[duringRSS]), func(c int) bool { return f.channels[c].Subject != processOf(a.plan) })
			f.sources[a.plan] = &own
		}
	}
	return f
}

// processOf names the process tree that answers a group. A warm-up request does not say which did.
func processOf(g *manifest.Group) string {
	switch {
	case g == nil:
		return ""
	case g.Engine == "":
		return "product"
	}
	return "engine:" + g.Engine
}

func (f *follower) add(sample trace.Sample) {
	f.advance(sample.ElapsedMS)
	for c := range f.channels {
		if value := sample.Values[f.channels[c].column]; !math.IsNaN(value) {
			f.newest[c] = point{atMS: sample.ElapsedMS, value: value}
		}
	}
	for _, i := range f.open {
		f.each(i, sample.ElapsedMS, func(e *extent, p point) {
			if p.atMS == sample.ElapsedMS {
				e.widen(p.value)
			}
			if math.IsNaN(e.start) && p.atMS == f.attempts[i].SentMS {
				e.start = p.value
			}
		})
	}
}

// advance opens and closes the requests whose time comes before a sample at ms.
func (f *follower) advance(ms float64) {
	for ; f.next < len(f.attempts) && f.attempts[f.next].SentMS <= ms; f.next++ {
		if sent := f.attempts[f.next].SentMS; sent < ms {
			f.each(f.next, sent, func(e *extent, p point) { e.start = p.value })
		}
		f.open = append(f.open, f.next)
	}
	f.open = slices.DeleteFunc(f.open, func(i int) bool {
		done := f.attempts[i].DoneMS < ms
		if done {
			f.each(i, f.attempts[i].DoneMS, func(e *extent, p point) {
				e.end = p.value
				e.widen(p.value) // a request may fall between two readings
			})
		}
		return done
	})
}

// each visits the extents of a request with the newest reading of each, if that is fresh at ms.
func (f *follower) each(i int, ms float64, visit func(*extent, point)) {
	for what, channels := range f.sources[f.attempts[i].plan] {
		for _, c := range channels {
			if ms-f.newest[c].atMS <= f.channels[c].gapMS {
				visit(&f.found[i][what], f.newest[c])
			}
		}
	}
}

func (e *extent) widen(value float64) {
	if !(value >= e.least) {
		e.least = value
	}
	if !(value <= e.most) {
		e.most = value
	}
}

func (f *follower) finish() []during {
	f.advance(math.Inf(1))
	return f.found
}
