package wire

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"edgesoak/trace"
)

const (
	readBufferSize = 16 << 10
	maxHeaderSize  = 64 << 10
)

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, readBufferSize) }}

// conn is one connection. Its reader is filled only when it holds no more of
// the body, so what it holds arrived at the socket's latest stamp.
type conn struct {
	socket  *socket
	stream  net.Conn // the socket, or TLS over it
	limited io.LimitedReader
	reader  *bufio.Reader
}

func dial(ctx context.Context, base *url.URL, clock trace.Clock) (*conn, error) {
	// Keep-alive probes would cost four more system calls inside the timed span.
	dialer := net.Dialer{KeepAlive: -1}
	raw, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(base.Hostname(), cmp.Or(base.Port(), base.Scheme)))
	if err != nil {
		// A dial can meet the deadline before the context has, and callers go by the context.
		if deadline, limited := ctx.Deadline(); limited && !time.Now().Before(deadline) {
			<-ctx.Done()
		}
		return nil, err
	}
	socket, err := newSocket(raw.(*net.TCPConn), clock)
	if err != nil {
		raw.Close()
		return nil, err
	}
	c := &conn{socket: socket, stream: socket, reader: readers.Get().(*bufio.Reader)}
	if base.Scheme == "https" {
		c.stream = tls.Client(socket, &tls.Config{ServerName: base.Hostname()})
	}
	c.limited.R = c.stream
	c.reader.Reset(&c.limited)
	return c, nil
}

func (c *conn) close() {
	c.socket.Close()
	c.reader.Reset(nil)
	readers.Put(c.reader)
}

// roundTrip sends a request and reads the head of its reply.
func (c *conn) roundTrip(message net.Buffers) (*Reply, error) {
	// A server may refuse a request before it has read all of it, so a failed
	// write counts only if there is no reply either.
	_, writeErr := message.WriteTo(c.stream)

	c.limited.N = maxHeaderSize
	if _, err := c.reader.Peek(1); err != nil {
		if errors.Is(err, io.EOF) {
			err = errNoReply
		}
		if errors.Is(writeErr, io.EOF) { // inside a TLS handshake
			writeErr = errNoReply
		}
		return nil, cmp.Or(writeErr, err)
	}
	for {
		head, err := http.ReadResponse(c.reader, nil) //nolint:bodyclose // Reply reads the body from the connection
		switch {
		case err != nil && c.limited.N <= 0:
			return nil, Faultf(trace.ErrorInvalidBody, "the reply's headers are over %d KiB", maxHeaderSize>>10)
		case err != nil && c.socket.ended:
			return nil, errCutHeaders
		case err != nil:
			return nil, fmt.Errorf("%w: %s", errNotHTTP, Brief(err.Error()))
		case head.StatusCode >= http.StatusOK:
			c.limited.N = maxReplySize
			return newReply(c, head), nil
		}
	}
}
