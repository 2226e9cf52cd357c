package analysis

import (
	"hash/maphash"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/record/event"
	"edgesoak/trace"
)

var idSeed = maphash.MakeSeed()

func hashID(id string) uint64 { return maphash.String(idSeed, id) }

// openRequests rebuilds the rows of the requests that have a send and no
// outcome. Nearly all sends have one, so only their hashes were kept, and the
// events are read again for the few that do not.
func (a *analyser) openRequests() (rows []*trace.Request) {
	ended := a.ended
	slices.Sort(ended)
	isOpen := func(hash uint64) bool {
		_, found := slices.BinarySearch(ended, hash)
		return !found
	}
	anyOpen := slices.ContainsFunc(a.journal.sent, isOpen)
	if a.journal.sent, a.ended = nil, nil; !anyOpen {
		return nil
	}
	for e := range a.Record.Events() {
		if e.Kind == trace.EventSend && isOpen(hashID(e.RequestID)) {
			rows = append(rows, a.interrupted(e))
		}
	}
	return rows
}

func (a *analyser) interrupted(send trace.Event) *trace.Request {
	// An outcome that was lost with a damaged frame must not stretch its group to the record's end.
	plan, endMS := a.test.Find(send.Group), a.endMS
	if known(a.journal.group(send.Group).endMS) {
		endMS = send.ElapsedMS
	} else if plan != nil && plan.TimeoutMS > 0 {
		endMS = min(endMS, send.ElapsedMS+plan.TimeoutMS)
	}
	about := event.Read[event.Send](send)
	row := &trace.Request{
		ID: send.RequestID, Group: send.Group, Turn: int(about.Turn), PromptID: about.PromptID,
		Class: about.Class, PromptBytes: int(most(0, about.PromptBytes)),
		ConversationID: about.ConversationID, ConversationTurn: int(about.ConversationTurn),
		Status: trace.StatusError, ErrorCode: trace.ErrorInterrupted, Error: "the record holds no outcome",
		InputTokens: metrics.Whole[int](about.InputTokens), SentMS: send.ElapsedMS, DoneMS: max(send.ElapsedMS, endMS),
	}
	if known(about.ScheduledMS) {
		row.ScheduledMS = &about.ScheduledMS
	}
	return row
}
