// Package load decides when requests are sent: by clients that wait for their
// replies (a closed loop) or by a schedule that never does (an open loop). It
// knows nothing of what a request is.
package load

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"edgesoak/internal/sys/alarm"
)

// Closed is a loop of clients that each wait for a reply, then think.
type Closed struct {
	Clients  int
	Think    time.Duration
	Requests int // over all clients; 0 is no limit
}

// Run calls send, with the client's number from 0, until the requests are used
// up or sending ends. It returns when every open request has ended too.
func (c Closed) Run(sending context.Context, send func(client int)) {
	// A client must not sit out its thinking time once nothing is left to send.
	thinking, exhausted := context.WithCancel(sending)
	defer exhausted()
	var claimed atomic.Int64
	claim := func() bool {
		n := claimed.Add(1)
		if n == int64(c.Requests) {
			exhausted()
		}
		return c.Requests == 0 || n <= int64(c.Requests)
	}

	// First requests are claimed up front, so that a quick client cannot take
	// the turn of one that has yet to be scheduled.
	starters := 0
	for starters < c.Clients && claim() {
		starters++
	}
	var clients sync.WaitGroup
	for client := range starters {
		clients.Go(func() {
			for sending.Err() == nil {
				send(client)
				if !alarm.Sleep(thinking, c.Think) || !claim() {
					return
				}
			}
		})
	}
	clients.Wait()
}
