// Package serialport carries a meter's protocol over a serial port: it frames what
// arrives, and opens the port again after an unplug.
package serialport

import (
	"bytes"
	"context"
	"time"

	"edgesoak/power/internal/source"
)

// Settings name a port and its framing.
type Settings struct {
	Path                     string
	Baud, DataBits, StopBits int
	Parity                   byte // N, E or O
}

// Port is an open serial port. Any error from it means that the device is gone.
type Port interface {
	// Read waits up to timeout for bytes, and returns 0 if none came.
	Read(p []byte, timeout time.Duration) (int, error)
	Write(p []byte) error
	// Flush discards unread input and unsent output.
	Flush() error
	Close() error
}

const (
	// maxLine is the longest line that any meter may send.
	maxLine = 1024
	// lookEvery bounds how long a wait outlasts its context.
	lookEvery = 250 * time.Millisecond
)

// Wire is a port with the bytes that have arrived and not been used.
type Wire struct {
	port    Port
	parity  bool // a NUL stands for a damaged byte
	pending []byte
	arrived time.Time
	inStep  bool
	chunk   [512]byte
}

func gone(err error) error {
	if err == nil {
		return nil
	}
	return source.Gapf(source.Unplugged, "the port is gone (%w)", err)
}

// Arrived is when the newest bytes came.
func (w *Wire) Arrived() time.Time { return w.arrived }

// InStep is false while the next frame may have lost its start.
func (w *Wire) InStep() bool { return w.inStep }

// Send writes a command.
func (w *Wire) Send(command string) error { return gone(w.port.Write([]byte(command))) }

// Discard drops all input so far, so that nothing old passes for a reply.
func (w *Wire) Discard() error {
	w.pending, w.inStep = w.pending[:0], false
	// Flushing would also drop commands that are still on their way out.
	for range 1024 {
		if n, err := w.port.Read(w.chunk[:], 0); n < len(w.chunk) || err != nil {
			return gone(err)
		}
	}
	return gone(w.port.Flush())
}

// Ask sends a request whose reply is the next thing to arrive.
func (w *Wire) Ask(request string) error {
	if err := w.Discard(); err != nil {
		return err
	}
	return w.Send(request)
}

// Frame waits until find sees a frame in the pending bytes, and drops those up
// to its end. The frame is valid until the next call.
func (w *Wire) Frame(ctx context.Context, timeout time.Duration, find func(pending []byte) (frame []byte, end int)) ([]byte, error) {
	deadline := time.Now().Add(timeout)
	for last := false; ; {
		if frame, end := find(w.pending); end > 0 {
			w.pending, w.inStep = w.pending[end:], true
			return frame, nil
		}
		if noise := w.pending; len(noise) > maxLine || last && len(noise) > 0 {
			w.pending, w.inStep = nil, false
			return nil, source.Gapf(source.Garbage, "%d bytes came that make no reply, starting %q", len(noise), noise[:min(len(noise), 24)])
		}
		if last {
			return nil, source.Gapf(source.NoReply, "nothing came for %s", timeout)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		// One look follows the deadline, in case this process was what stalled.
		left := time.Until(deadline)
		last = left <= 0
		n, err := w.port.Read(w.chunk[:], min(max(left, 0), lookEvery))
		if err != nil {
			return nil, gone(err)
		}
		if n > 0 {
			w.arrived = time.Now()
			w.pending = append(w.pending, w.chunk[:n]...)
		}
	}
}

// Line waits for the next line that is not blank, and returns it without the
// terminator, line ends and NULs around it. With parity, a NUL spoils its line.
func (w *Wire) Line(ctx context.Context, timeout time.Duration, terminator string) (string, error) {
	padding := "\r\n\x00"
	if w.parity {
		padding = "\r\n"
	}
	w.pending = bytes.TrimLeft(w.pending, padding)
	line, err := w.Frame(ctx, timeout, func(pending []byte) ([]byte, int) {
		for at := 0; ; {
			length := bytes.Index(pending[at:], []byte(terminator))
			if length < 0 {
				return nil, 0
			}
			line := bytes.Trim(pending[at:at+length], padding)
			if at += length + len(terminator); len(line) > 0 {
				return line, at
			}
		}
	})
	if w.parity && bytes.IndexByte(line, 0) >= 0 {
		return "", source.Gapf(source.Garbage, "a byte of the line %.60q has the wrong parity", line)
	}
	return string(line), err
}
