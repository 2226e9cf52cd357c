package trace

import "time"

// smallestStep is far above the error of reading two clocks one after the other.
const smallestStep = 100 * time.Millisecond

// clockOffsets are the distances between the system's clocks. They hold still
// unless the wall clock is set or the system sleeps; slewing moves all alike.
type clockOffsets struct {
	asleep time.Duration // CLOCK_BOOTTIME less CLOCK_MONOTONIC
	wall   time.Duration // CLOCK_REALTIME less CLOCK_BOOTTIME
	known  bool
}

func (o clockOffsets) since(previous clockOffsets, atMS float64) []Event {
	if !o.known || !previous.known {
		return nil
	}
	var events []Event
	note := func(kind EventKind, moved time.Duration) {
		if moved.Abs() >= smallestStep {
			events = append(events, Event{ElapsedMS: atMS, Kind: kind, Values: map[string]float64{"ms": Millis(moved)}})
		}
	}
	note(EventSuspend, o.asleep-previous.asleep)
	note(EventClockStep, o.wall-previous.wall)
	return events
}
