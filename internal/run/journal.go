//go:build linux

package run

import (
	"fmt"
	"sync"
	"sync/atomic"

	"edgesoak/trace"
)

// journal is how the parts of a run put things on record, and tell the user.
type journal struct {
	clock   trace.Clock
	event   func(trace.Event)
	request func(trace.Request)
	say     func(message string)

	told     sync.Map
	requests atomic.Int64
}

func (j *journal) nextRequestID() string { return fmt.Sprintf("r%06d", j.requests.Add(1)) }

// note records an event that happens now.
func (j *journal) note(event trace.Event) (atMS float64) {
	event.ElapsedMS = j.clock.Now()
	j.event(event)
	return event.ElapsedMS
}

// once calls tell the first time that it is given this key.
func (j *journal) once(key string, tell func()) {
	if _, told := j.told.LoadOrStore(key, true); !told {
		tell()
	}
}

// announce records an event and also says it at once: it may be hours until the report.
func (j *journal) announce(kind trace.EventKind, group, reason, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	j.note(trace.Event{Kind: kind, Group: group, Reason: reason, Message: message})
	if group != "" {
		message = "group " + group + ": " + message
	}
	j.say(message)
}
