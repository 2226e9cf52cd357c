package product

import (
	"errors"
	"fmt"
	"math"

	"edgesoak/internal/record/event"
	"edgesoak/trace"
)

const (
	// batchMS is how many frames share an event, so that a day of video stays small.
	batchMS = 1000
	// A gap of plainGapMS that is unlike its neighbours ends a batch, so that the record has its exact time.
	plainGapMS, unlike = 100, 1.5
	// oldestFrameMS refuses a time from another clock, or in another unit.
	oldestFrameMS = 60_000
)

// frameBook gathers the frames of background tasks into batches.
type frameBook struct {
	clock trace.Clock
	emit  func(trace.Event)
	tasks map[string]*frameLog

	refused    int
	firstFault string
}

// frameLog is the open batch of one task.
type frameLog struct {
	event.Frames
	// running is false while a task that edgesoak starts is stopped.
	running bool
	// marked is set by the run's first frame, and begun is closed by the first since the launch.
	marked bool
	begun  chan struct{}
}

func (b *frameBook) start(name string) {
	log := b.tasks[name]
	log.Frames, log.running, log.begun = event.Frames{SinceMS: math.NaN()}, true, make(chan struct{})
}

// stop records the open batch, and then the silence since the last frame.
func (b *frameBook) stop(name string) {
	log := b.tasks[name]
	if !log.running {
		return
	}
	if b.flush(name); !math.IsNaN(log.SinceMS) {
		nowMS := max(b.clock.Now(), log.SinceMS)
		b.emit(event.With(trace.Event{ElapsedMS: nowMS, Source: name}, event.Frames{SinceMS: log.SinceMS, FirstMS: nowMS, LastMS: nowMS}))
	}
	log.running = false
}

// expectNow counts silence from now on, for a task that should have sent its first frame by now.
func (b *frameBook) expectNow(name string) {
	if log := b.tasks[name]; log.Count == 0 && math.IsNaN(log.SinceMS) {
		log.SinceMS = b.clock.Now()
	}
}

func (b *frameBook) flush(name string) {
	if log := b.tasks[name]; log.Count > 0 {
		b.emit(event.With(trace.Event{ElapsedMS: b.clock.Now(), Source: name}, log.Frames))
		log.Frames = event.Frames{SinceMS: log.LastMS}
	}
}

func (b *frameBook) enter(name string, stamp int64) error {
	log := b.tasks[name]
	if log == nil {
		return errors.New("the plan has no [[background]] task of that name")
	}
	atMS, nowMS := b.clock.At(stamp), b.clock.Now()
	if atMS < nowMS-oldestFrameMS || atMS > nowMS+clockSlackMS {
		return errors.New("that time is not within the last minute; use CLOCK_MONOTONIC, in nanoseconds")
	}
	if !log.running {
		return nil
	}
	if log.endsBefore(atMS) {
		b.flush(name)
	}
	log.add(atMS)
	select {
	case <-log.begun:
	default:
		close(log.begun)
	}
	return nil
}

// endsBefore reports whether a frame belongs in a new batch.
func (l *frameLog) endsBefore(atMS float64) bool {
	gapMS := atMS - l.LastMS
	switch {
	case l.Count == 0:
		return false
	case atMS-l.FirstMS > batchMS:
		return true
	case l.Count == 1:
		return false
	}
	longest, shortest := max(gapMS, l.MaxGapMS), min(gapMS, l.MaxGapMS)
	return longest >= plainGapMS && longest > unlike*shortest
}

// add takes a frame that overtook another as if both came at once.
func (l *frameLog) add(atMS float64) {
	if l.Count == 0 {
		if l.SinceMS > atMS {
			atMS = l.SinceMS
		}
		l.FirstMS, l.LastMS = atMS, atMS
	}
	l.MaxGapMS, l.LastMS = max(l.MaxGapMS, math.Round(1000*(atMS-l.LastMS))/1000), max(l.LastMS, atMS)
	l.Count++
	l.marked = true
}

func (b *frameBook) refuse(line string, fault error) {
	if b.refused++; b.refused == 1 {
		b.firstFault = fmt.Sprintf("%.80q: %v", line, fault)
	}
}

// close ends every task's log, and emits the one warning about the frames that were refused.
func (b *frameBook) close() {
	for name := range b.tasks {
		b.stop(name)
	}
	if b.refused > 0 {
		b.emit(trace.Event{
			ElapsedMS: b.clock.Now(), Kind: trace.EventWarning, Reason: "malformed_frames",
			Message: fmt.Sprintf("%d frame marks were left out; the first was %s", b.refused, b.firstFault),
		})
	}
}
