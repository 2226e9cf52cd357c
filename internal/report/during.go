package report

import (
	"math"
	"slices"

	"edgesoak/internal/analysis"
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

// channelRange is what one channel did during a request. With no reading, all of it is NaN.
type channelRange struct{ start, end, least, most float64 }

// The channels that are followed through a request.
const (
	duringRSS = iota
	duringAvailable
	duringTemperature
	duringClock
	duringThrottle
	duringCount
)

// during is what the board did while one request was open.
type during [duringCount]channelRange

// follower finds, in one pass over the telemetry, what the board did during each request.
type follower struct {
	test *manifest.Test
	// request gives each of n requests, in the order in which they were sent, and done takes its result.
	n       int
	request func(i int) *analysis.Request
	done    func(i int, found *during)
	// next is the first request not yet sent, and open are those sent and not yet done.
	next int
	open []followed
	// nextSentMS spares the unpacking of the next request at every row.
	nextSentMS float64

	channels []channel
	// sources gives, for a group, the indexes into channels behind each range.
	sources map[*manifest.Group]*[duringCount][]int
	newest  []point
}

type followed struct {
	index          int
	sentMS, doneMS float64
	sources        *[duringCount][]int
	found          during
}

func (r *run) follow(n int, request func(i int) *analysis.Request, done func(i int, found *during)) *follower {
	f := &follower{
		test: &r.manifest.Test, n: n, request: request, done: done, nextSentMS: math.Inf(-1), sources: map[*manifest.Group]*[duringCount][]int{},
	}
	var board [duringCount][]int
	for what, role := range [duringCount]trace.Role{
		duringRSS: trace.RoleProcessRSS, duringAvailable: trace.RoleMemoryAvailable, duringTemperature: trace.RoleTemperature,
		duringClock: trace.RoleFrequency, duringThrottle: trace.RoleThrottle,
	} {
		for _, c := range r.channels(role) {
			board[what], f.channels = append(board[what], len(f.channels)), append(f.channels, c)
			f.newest = append(f.newest, point{atMS: math.Inf(-1)})
		}
	}
	plans := []*manifest.Group{nil} // for the warm-up
	for i := range f.test.Groups {
		plans = append(plans, &f.test.Groups[i])
	}
	for _, plan := range plans {
		own := board
		own[duringRSS] = slices.DeleteFunc(slices.Clone(board[duringRSS]), func(c int) bool { return f.channels[c].Subject != processOf(plan) })
		f.sources[plan] = &own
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
	for i := range f.open {
		f.each(&f.open[i], sample.ElapsedMS, func(e *channelRange, p point) {
			if p.atMS == sample.ElapsedMS {
				e.widen(p.value)
			}
			if math.IsNaN(e.start) && p.atMS == f.open[i].sentMS {
				e.start = p.value
			}
		})
	}
}

// advance opens and closes the requests whose time comes before a sample at ms.
func (f *follower) advance(ms float64) {
	open := f.open[:0]
	for i := range f.open {
		if !f.closeBefore(ms, &f.open[i]) {
			open = append(open, f.open[i])
		}
	}
	for nan := math.NaN(); f.next < f.n && f.nextSentMS <= ms; f.next++ {
		request := f.request(f.next)
		if request.SentMS > ms {
			f.nextSentMS = request.SentMS
			break
		}
		open = append(open, followed{
			index: f.next, sentMS: request.SentMS, doneMS: request.DoneMS, sources: f.sources[f.test.Find(request.Group)],
		})
		x := &open[len(open)-1]
		for what := range x.found {
			x.found[what] = channelRange{nan, nan, nan, nan}
		}
		if x.sentMS < ms {
			f.each(x, x.sentMS, func(e *channelRange, p point) { e.start = p.value })
		}
		if f.closeBefore(ms, x) {
			open = open[:len(open)-1]
		}
	}
	f.open = open
}

func (f *follower) closeBefore(ms float64, x *followed) (closed bool) {
	if x.doneMS >= ms {
		return false
	}
	f.each(x, x.doneMS, func(e *channelRange, p point) {
		e.end = p.value
		e.widen(p.value) // a request may fall between two readings
	})
	f.done(x.index, &x.found)
	return true
}

// each visits the ranges of a request with the newest reading of each, if that is fresh at ms.
func (f *follower) each(x *followed, ms float64, visit func(*channelRange, point)) {
	for what, channels := range x.sources {
		for _, c := range channels {
			if ms-f.newest[c].atMS <= f.channels[c].gapMS {
				visit(&x.found[what], f.newest[c])
			}
		}
	}
}

func (e *channelRange) widen(value float64) {
	if !(value >= e.least) {
		e.least = value
	}
	if !(value <= e.most) {
		e.most = value
	}
}

func (f *follower) finish() { f.advance(math.Inf(1)) }
