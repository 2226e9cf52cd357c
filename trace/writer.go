package trace

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"sync"
	"time"
)

const (
	defaultFlush = 2 * time.Second
	// flushEarlyBytes of waiting rows are written before the interval is up.
	flushEarlyBytes = 512 << 10
	// maxWaitingBytes is all that a disk which does not answer can cost in memory.
	maxWaitingBytes = 8 << 20
	// stallAfter is well above the pauses of a healthy SD card.
	stallAfter = 30 * time.Second
)

// WriterOptions say how a run folder begins.
type WriterOptions struct {
	// Clock stamps checkpoints and run_end. Leave it zero to write a record
	// after the fact: its time is then that of its latest row, and adding a row
	// waits for the disk where it must.
	Clock   Clock
	Columns []Channel     // of the telemetry, after elapsed_ms
	Flush   time.Duration // 2 s if zero
	// Manifest stands in until [Writer.Freeze], and for good if that never comes.
	Manifest any
	Copies   map[string][]byte // further files, by name
	// Owner gets the folder, its files and the parents that had to be made.
	// Nil is whoever runs the program.
	Owner *Owner
	// Private closes the folder and its files to everyone but their owner.
	Private bool
	// Hide, unless nil, rewrites all text that may come from outside before it is
	// stored: replies, errors, events' messages and labels, and log lines.
	Hide func(text string) string
}

// Writer appends to a run folder. Its methods are safe for concurrent use, and
// those that add a row never wait for the disk.
type Writer struct {
	clock    Clock
	decimals []int
	log      logBuffer
	store    *store
	hide     func(string) string // nil if there is nothing to hide

	mu       sync.Mutex // never held across a system call
	rows     [streamCount][]byte
	waiting  int // bytes of rows that are not on the disk yet
	latestMS float64
	// cut is set once a row had to be refused. Nothing later is taken either,
	// so that the record ends early and has no hole.
	cut    bool
	closed bool

	early    chan struct{}
	orders   chan order
	finished chan struct{}
	failed   chan error
	failOnce sync.Once
}

// Create makes the run folder dir, which must not exist. The folder appears at
// once with all its files, and [Open] reads it from that moment.
func Create(dir string, o WriterOptions) (*Writer, error) {
	store, err := createStore(dir, o)
	if err != nil {
		return nil, fmt.Errorf("make the run folder %s: %w", dir, err)
	}
	w := &Writer{
		clock:    o.Clock,
		store:    store,
		hide:     o.Hide,
		early:    make(chan struct{}, 1),
		orders:   make(chan order),
		finished: make(chan struct{}),
		failed:   make(chan error, 1),
	}
	w.log.allowance = logBurstBytes
	for _, column := range o.Columns {
		w.decimals = append(w.decimals, column.Decimals)
	}
	go w.flushLoop(cmp.Or(max(o.Flush, 0), defaultFlush))
	return w, nil
}

// Request adds one attempt.
func (w *Writer) Request(request Request) {
	line, err := jsonLine(w.hideInRequest(request))
	if err != nil {
		w.Event(Event{
			ElapsedMS: w.now(), Kind: EventWarning, Group: request.Group, RequestID: request.ID,
			Reason: "request_lost", Message: fmt.Sprintf("request %s could not be recorded: %v", request.ID, err),
		})
		return
	}
	w.add(requestStream, request.DoneMS, func(rows []byte) []byte { return append(rows, line...) })
}

// Event adds one event. Values that are not finite are left out.
func (w *Writer) Event(event Event) {
	if !finite(event.ElapsedMS) {
		event.ElapsedMS = w.now()
	}
	line := eventLine(w.hideInEvent(event))
	w.add(eventStream, event.ElapsedMS, func(rows []byte) []byte { return append(rows, line...) })
}

// Power adds one reading.
func (w *Writer) Power(reading PowerReading) {
	w.add(powerStream, reading.ElapsedMS, func(rows []byte) []byte { return appendPowerRow(rows, reading) })
}

// Telemetry adds one row: a value for each column, NaN where there is none. It
// does not keep values, and does not allocate.
func (w *Writer) Telemetry(elapsedMS float64, values []float64) {
	w.add(telemetryStream, elapsedMS, func(rows []byte) []byte {
		return appendTelemetryRow(rows, elapsedMS, values, w.decimals)
	})
}

func (w *Writer) add(to stream, atMS float64, appendRow func([]byte) []byte) {
	w.mu.Lock()
	if w.cut || w.closed {
		w.mu.Unlock()
		return
	}
	before := len(w.rows[to])
	w.rows[to] = appendRow(w.rows[to])
	w.waiting += len(w.rows[to]) - before
	if atMS > w.latestMS && finite(atMS) {
		w.latestMS = atMS
	}
	waiting := w.waiting
	w.cut = waiting > maxWaitingBytes
	w.mu.Unlock()

	switch {
	case waiting > maxWaitingBytes:
		w.fail(errors.New("the disk cannot keep up with the record"))
	case waiting > flushEarlyBytes && !w.live():
		_ = w.Flush() // Failed and Close tell of a fault
	case waiting > flushEarlyBytes:
		w.flushSoon()
	}
}

func (w *Writer) flushSoon() {
	select {
	case w.early <- struct{}{}:
	default:
	}
}

func (w *Writer) live() bool { return !w.clock.origin.IsZero() }

func (w *Writer) now() float64 {
	if w.live() {
		return w.clock.Now()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.latestMS
}

// Freeze writes and syncs manifest.json, once, and removes the provisional one.
func (w *Writer) Freeze(manifest any) error {
	text, err := manifestText(manifest)
	if err != nil {
		return err
	}
	return w.ask(func() error { return w.store.freeze(text) })
}

// Flush returns when every row added so far is on the disk.
func (w *Writer) Flush() error {
	return w.ask(func() error { return w.flush(nil) })
}

// Failed delivers the first fault of the disk: full, broken, silent for 30 s,
// or the folder removed. The caller should stop the load and call [Writer.Close]; rows are
// still taken, and kept if they can be.
func (w *Writer) Failed() <-chan error { return w.failed }

func (w *Writer) fail(cause error) {
	w.failOnce.Do(func() { w.failed <- cause })
}

// WrittenBytes returns the size of what has reached the disk.
func (w *Writer) WrittenBytes() int64 { return w.store.written.Load() }

// Close writes run_end with its reason and seals the folder. If the disk does
// not answer it gives up, and the folder is read to its last checkpoint.
func (w *Writer) Close(reason, message string) error {
	w.mu.Lock()
	again := w.closed
	w.closed = true
	w.mu.Unlock()
	if again {
		return errClosed
	}
	return w.send(order{last: true, do: func() error {
		// What the reserve held makes room for the seal and the reports.
		w.store.releaseReserve()
		err := w.store.freezeProvisional()
		err = errors.Join(err, w.flush(new(w.hideInEvent(Event{Kind: EventRunEnd, Reason: reason, Message: message}))))
		if err != nil {
			return err
		}
		return w.store.seal()
	}})
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

func jsonLine(row any) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(row)
	return line.Bytes(), err
}

// eventLine needs a finite ElapsedMS.
func eventLine(event Event) []byte {
	line, err := jsonLine(event)
	if err != nil {
		event.Values = maps.Clone(event.Values)
		maps.DeleteFunc(event.Values, func(_ string, v float64) bool { return !finite(v) })
		line, _ = jsonLine(event) // nothing else in an event can be refused
	}
	return line
}

func manifestText(manifest any) ([]byte, error) {
	text, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("encode the manifest: %w", err)
	}
	return append(text, '\n'), nil
}
