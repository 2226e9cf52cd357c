package serialport

import (
	"context"
	"fmt"
	"time"

	"edgesoak/power/internal/source"
)

// Protocol is one make of meter's language.
type Protocol interface {
	// Begin prepares the meter for Next. It is called again after a silence or an
	// unplug, since a meter that lost power has forgotten its settings.
	Begin(ctx context.Context, w *Wire) error
	Next(ctx context.Context, w *Wire) (source.Reading, error)
	// Peek takes one reading without changing anything in the meter.
	Peek(ctx context.Context, w *Wire) (source.Reading, error)
	// Farewell is what stops a meter that Begin has started, or "".
	Farewell() string
}

const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 4 * time.Second
	// absence is how long readings can go unfetched before their times are too wrong to use.
	absence = 500 * time.Millisecond
)

// Link is a meter on a port. It is a [source.Source].
type Link struct {
	settings Settings
	open     func(Settings) (Port, error)
	protocol Protocol

	wire     *Wire // nil while unplugged
	begun    bool
	retry    time.Duration
	returned time.Time
}

// Dial opens the port and sends nothing yet.
func Dial(settings Settings, open func(Settings) (Port, error), protocol Protocol) (*Link, error) {
	l := &Link{settings: settings, open: open, protocol: protocol}
	return l, l.connect()
}

func (l *Link) connect() error {
	port, err := l.open(l.settings)
	if err != nil {
		return err
	}
	// Opening does not discard what came before.
	if err := port.Flush(); err != nil {
		port.Close()
		return fmt.Errorf("flush %s: %w", l.settings.Path, err)
	}
	l.wire = &Wire{port: port, parity: l.settings.Parity != 'N'}
	return nil
}

// Peek takes one reading without changing anything in the meter.
func (l *Link) Peek(ctx context.Context) (source.Reading, error) { return l.protocol.Peek(ctx, l.wire) }

// Next waits for a reading, and first mends the link if it is broken.
func (l *Link) Next(ctx context.Context) (source.Reading, error) {
	reading, err := l.next(ctx)
	switch status := source.Status(err); {
	case ctx.Err() != nil:
	case status == source.Unplugged && l.wire != nil:
		// The old device node must be let go, or the adapter comes back under a new number.
		l.wire.port.Close()
		l.wire, l.begun = nil, false
	case status == source.NoReply || status == source.Refused:
		l.begun = false
	case source.Answered(err):
		l.retry = 0
	}
	l.returned = time.Now()
	return reading, err
}

func (l *Link) next(ctx context.Context) (source.Reading, error) {
	if !l.begun {
		if err := l.begin(ctx); err != nil {
			return source.Empty(), err
		}
	} else if time.Since(l.returned) > absence {
		if err := l.wire.Discard(); err != nil {
			return source.Empty(), err
		}
	}
	return l.protocol.Next(ctx, l.wire)
}

func (l *Link) begin(ctx context.Context) error {
	if err := source.SleepUntil(ctx, l.returned.Add(l.retry)); err != nil {
		return err
	}
	l.retry = min(max(2*l.retry, firstRetry), lastRetry)
	if l.wire == nil {
		if err := l.connect(); err != nil {
			return &source.Gap{Status: source.Unplugged, Cause: err}
		}
	}
	err := l.protocol.Begin(ctx, l.wire)
	l.begun = err == nil
	return err
}

// Close stops a meter that was started, and frees the port.
func (l *Link) Close() error {
	if l.wire == nil {
		return nil
	}
	if farewell := l.protocol.Farewell(); farewell != "" && !l.returned.IsZero() {
		_ = l.wire.Send(farewell) // a meter that is gone needs no stopping
	}
	return l.wire.port.Close()
}
