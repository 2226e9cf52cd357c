package sensors

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"edgesoak/internal/sys/sysfs"
	"edgesoak/trace"
)

// How often things are read.
const (
	everyTick time.Duration = 0
	often                   = 500 * time.Millisecond
	seldom                  = time.Second
)

// input is the half of a source that may block. It keeps what it has fetched.
type input interface {
	fetch() error
	close()
}

// source is one thing to read, and the columns that come of it.
type source struct {
	input input
	// apply puts what was fetched into the row. It runs in Run and never blocks.
	apply func() error
	name  string // in events: its first column, or else its origin
	// origin is where it is read, and unavailable why it never will be.
	origin, unavailable string
	every               int64 // ticks
	// off tells the errors that only mean "powered off".
	off func(error) bool

	// state hands err, took and the input to and fro between Run and a reader.
	state     atomic.Int32
	err       error
	took      time.Duration
	readAlone func()

	dueTick, queuedTick int64
	queuedMS            float64
	alone               bool // the latest reading has a goroutine of its own
	gap                 gap
}

const (
	idle int32 = iota
	queued
	queuedAlone
	reading
	ready
	closed
)

// A source that took this long is given a goroutine, so as not to hold up the rest.
const slowRead = 10 * time.Millisecond

var errOutOfRange = errors.New("a value that cannot be true")

func (s *Sampler) addSource(in input, origin string, period time.Duration) *source {
	src := &source{input: in, name: origin, origin: origin, every: max(1, int64((period+s.options.Interval/2)/s.options.Interval))}
	src.readAlone = func() {
		src.read(queuedAlone, sinceStart())
		s.wake()
	}
	s.sources = append(s.sources, src)
	return src
}

// addColumn gives a source a column, and returns its place in the row.
func (s *Sampler) addColumn(src *source, channel trace.Channel) int {
	channel.Source = cmp.Or(channel.Source, src.origin)
	channel.Unavailable = cmp.Or(src.unavailable, channel.Unavailable)
	channel.PeriodMS = trace.Millis(time.Duration(src.every) * s.options.Interval)
	column := s.addChannel(channel)
	if src.name == src.origin {
		src.name = s.channels[column].Name
	}
	return column
}

// addChannel makes the name safe for a CSV header, and unique.
func (s *Sampler) addChannel(channel trace.Channel) int {
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToLower(channel.Name))
	channel.Name = name
	unit := strings.LastIndexByte(name, '_')
	for n := 2; slices.ContainsFunc(s.channels, func(c trace.Channel) bool { return c.Name == channel.Name }); n++ {
		channel.Name = fmt.Sprintf("%s_%d%s", name[:unit], n, name[unit:])
	}
	s.channels = append(s.channels, channel)
	return len(s.channels) - 1
}

func (s *Sampler) queue(src *source) {
	if s.tick < src.dueTick || src.unavailable != "" {
		return
	}
	if src.state.Load() != idle {
		if s.nowMS-src.queuedMS > trace.Millis(sysfs.Patience) {
			s.noteFailure(src, sysfs.ErrNoAnswer)
		}
		return
	}
	src.queuedTick, src.queuedMS = s.tick, s.nowMS
	src.dueTick = (s.tick/src.every + 1) * src.every
	if src.alone = src.took > slowRead; src.alone {
		src.state.Store(queuedAlone)
		go src.readAlone()
	} else {
		src.state.Store(queued)
	}
}

var programStart = time.Now()

// sinceStart reads one clock, where time.Now reads two.
func sinceStart() time.Duration { return time.Since(programStart) }

// read fetches the source if it waits in that queue. It is given the time, and returns the time.
func (src *source) read(queue int32, start time.Duration) (end time.Duration) {
	if src.state.Load() != queue || !src.state.CompareAndSwap(queue, reading) {
		return start
	}
	src.err = src.input.fetch()
	end = sinceStart()
	src.took = end - start
	if !src.state.CompareAndSwap(reading, ready) {
		src.input.close() // the sampler was closed meanwhile
	}
	return end
}

func (src *source) close() {
	if old := src.state.Swap(closed); old != reading && old != closed {
		src.input.close()
	}
}

func (s *Sampler) collect(src *source) {
	if src.state.Load() != ready {
		return
	}
	err := src.err
	if src.took > sysfs.Patience {
		err = sysfs.ErrNoAnswer // nobody knows when this was true
	}
	if err == nil {
		err = src.apply()
	}
	if err == nil || src.off != nil && src.off(err) {
		s.noteSuccess(src)
	} else {
		s.noteFailure(src, err)
	}
	src.state.Store(idle)
}

// gap keeps a source that comes and goes from filling the record with events.
type gap struct {
	open     bool
	failures int // in a row
	// When the latest failures began, and when they ended.
	fromMS, backMS float64
}

const settledMS = 1000

func (s *Sampler) noteFailure(src *source, err error) {
	g := &src.gap
	if g.failures++; g.failures == 1 {
		g.fromMS = src.queuedMS
	}
	// One lost cell among many a second is not worth an event.
	if g.open || g.failures == 1 && time.Duration(src.every)*s.options.Interval < often {
		return
	}
	g.open = true
	reason := "unreadable"
	switch {
	case errors.Is(err, sysfs.ErrNoAnswer):
		reason = "no_answer"
	case errors.Is(err, sysfs.ErrNotNumber), errors.Is(err, errOutOfRange), errors.Is(err, errJumped), errors.Is(err, errFormat):
		reason = "invalid"
	}
	s.options.OnEvent(trace.Event{
		ElapsedMS: g.fromMS, Kind: trace.EventSensorFault, Source: src.name, Reason: reason,
		Message: fmt.Sprintf("%s: %v", src.origin, bareError(err)),
	})
}

func (s *Sampler) noteSuccess(src *source) {
	g := &src.gap
	if g.failures > 0 {
		g.failures, g.backMS = 0, s.nowMS
	}
	if g.open && s.nowMS-g.backMS >= settledMS {
		g.open = false
		s.options.OnEvent(trace.Event{ElapsedMS: g.backMS, Kind: trace.EventSensorBack, Source: src.name})
	}
}
