package trace

import (
	"errors"
	"fmt"
	"time"

	"edgesoak/internal/sys/alarm"
)

var (
	errClosed  = errors.New("the record is closed")
	errStalled = fmt.Errorf("the disk has not answered for %v", stallAfter)
)

// order is work for the one goroutine that touches the disk.
type order struct {
	do    func() error
	last  bool
	reply chan error
}

func (w *Writer) ask(do func() error) error { return w.send(order{do: do}) }

func (w *Writer) send(o order) error {
	o.reply = make(chan error, 1)
	patience := time.NewTimer(stallAfter)
	defer patience.Stop()
	select {
	case w.orders <- o:
	case <-w.finished:
		return errClosed
	case <-patience.C:
		if o.last {
			// Should the disk come back while the program lives, the folder is sealed then.
			go func() { w.orders <- o }()
		}
		return errStalled
	}
	patience.Reset(stallAfter)
	select {
	case err := <-o.reply:
		return err
	case <-patience.C:
		return errStalled
	}
}

func (w *Writer) flushLoop(interval time.Duration) {
	defer close(w.finished)
	var ticks, looks <-chan time.Time
	if w.live() {
		var stop func()
		ticks, stop = alarm.Every(interval)
		defer stop()
	}
	if w.live() && interval > defaultFlush { // a removed folder must be noticed sooner
		var stop func()
		looks, stop = alarm.Every(defaultFlush)
		defer stop()
	}
	stall := time.AfterFunc(stallAfter, func() { w.fail(errStalled) })
	stall.Stop()
	offsets := readClockOffsets()
	routine := order{do: func() error { return w.flush(nil) }}

	for {
		next := routine
		select {
		case <-ticks:
		case <-looks:
			next = order{do: func() error { return nil }}
		case <-w.early:
		case next = <-w.orders:
		}
		if w.live() {
			previous := offsets
			offsets = readClockOffsets()
			for _, event := range offsets.since(previous, w.clock.Now()) {
				w.addOwn(event)
			}
		}
		stall.Reset(stallAfter)
		if err := w.store.locate(); err != nil {
			w.fail(err)
		}
		err := next.do()
		stall.Stop()
		if next.last {
			w.store.close()
		}
		if next.reply != nil {
			next.reply <- err
		}
		if next.last {
			return
		}
	}
}

// addOwn adds an event of the writer's own, which may come after Close began.
func (w *Writer) addOwn(event Event) {
	line := eventLine(event)
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.cut {
		w.rows[eventStream] = append(w.rows[eventStream], line...)
		w.waiting += len(line)
	}
}

// flush writes every waiting row and a checkpoint, and then end if there is one.
func (w *Writer) flush(end *Event) error {
	// All files are cut at one instant: a request is never there without its send.
	w.mu.Lock()
	for s := range streamCount {
		w.rows[s] = w.store.take(s, w.rows[s])
	}
	taken, atMS, cut := w.waiting, w.latestMS, w.cut
	if w.live() && !cut {
		atMS = max(atMS, w.clock.Now())
	}
	w.mu.Unlock()
	w.log.drainTo(w.store, atMS, end != nil)

	if end != nil {
		end.ElapsedMS = atMS
		if cut {
			end.Reason, end.Message = "disk", "the disk could not keep up, so the record ends here"
		}
	}
	err := w.store.commit(atMS, end)
	if err != nil {
		w.fail(err)
		if w.store.releaseReserve() {
			err = w.store.commit(atMS, end)
		}
	}
	if err == nil {
		w.mu.Lock()
		w.waiting -= taken
		w.mu.Unlock()
	}
	return err
}
