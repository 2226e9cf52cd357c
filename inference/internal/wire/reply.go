package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"

	"edgesoak/trace"
)

// maxReplySize ends a reply that would otherwise go on until the timeout. At
// about 500 bytes an event it allows for half a million tokens.
const maxReplySize = 256 << 20

// Reply is the body of a response, read as it arrives. It undoes chunking
// itself because net/http holds back the start of a chunk until its end.
type Reply struct {
	Header http.Header

	conn      *conn
	status    int
	chunked   bool
	keepAlive bool
	left      int64 // in the body or chunk; negative if only the connection's end tells
	ended     bool
}

func newReply(c *conn, head *http.Response) *Reply {
	reply := &Reply{Header: head.Header, conn: c, status: head.StatusCode, keepAlive: !head.Close, left: head.ContentLength}
	if len(head.TransferEncoding) > 0 {
		reply.chunked, reply.left = true, 0
	}
	return reply
}

// Next returns the next bytes of the body, valid until the following call, and
// when they arrived. The error is io.EOF at the body's proper end and
// io.ErrUnexpectedEOF if the server hung up before it.
func (r *Reply) Next() (data []byte, arrivedMS float64, err error) {
	data, err = r.next()
	if err != nil && r.conn.limited.N <= 0 {
		err = Faultf(trace.ErrorInvalidBody, "the reply is over %d MiB", maxReplySize>>20)
	}
	return data, r.conn.socket.arrivedMS, err
}

func (r *Reply) next() ([]byte, error) {
	if r.chunked && r.left == 0 && !r.ended {
		if err := r.beginChunk(); err != nil {
			return nil, err
		}
	}
	if r.left == 0 {
		r.ended = true
		return nil, io.EOF
	}
	reader := r.conn.reader
	if _, err := reader.Peek(1); err != nil {
		if r.left < 0 {
			return nil, err
		}
		return nil, unexpected(err)
	}
	size := int64(reader.Buffered())
	if r.left > 0 {
		size = min(size, r.left)
		r.left -= size
	}
	data, _ := reader.Peek(int(size))
	_, _ = reader.Discard(len(data))
	return data, nil
}

// beginChunk reads a chunk's size, and after the last chunk the trailers.
func (r *Reply) beginChunk() error {
	line, err := r.line()
	if err == nil && len(line) == 0 {
		line, err = r.line() // that was the end of the chunk before
	}
	if err != nil {
		return err
	}
	digits, _, _ := bytes.Cut(line, []byte{';'})
	size, ok := parseHex(bytes.TrimSpace(digits))
	if !ok {
		return Faultf(trace.ErrorInvalidBody, "the reply's chunking is broken at %q", line)
	}
	r.left = size
	for size == 0 && len(line) > 0 && err == nil {
		line, err = r.line()
	}
	// The body is whole even if the connection ends among the trailers.
	r.keepAlive = r.keepAlive && err == nil
	return nil
}

func (r *Reply) line() ([]byte, error) {
	line, err := r.conn.reader.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return nil, Faultf(trace.ErrorInvalidBody, "the reply's chunking is broken: a size line has no end")
	}
	return bytes.TrimRight(line, "\r\n"), unexpected(err)
}

func parseHex(digits []byte) (value int64, ok bool) {
	for _, digit := range digits {
		nibble := max(bytes.IndexByte([]byte("0123456789abcdef"), digit), bytes.IndexByte([]byte("0123456789ABCDEF"), digit))
		if nibble < 0 || value > maxReplySize {
			return 0, false
		}
		value = value<<4 | int64(nibble)
	}
	return value, len(digits) > 0
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// ReadAll returns the whole body and when its last byte arrived. A body over
// limit bytes, or one that the server cut short, is a [Fault].
func (r *Reply) ReadAll(limit int) (body []byte, lastMS float64, err error) {
	lastMS = r.conn.socket.arrivedMS
	for {
		data, arrivedMS, err := r.Next()
		switch {
		case errors.Is(err, io.EOF):
			return body, lastMS, nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return body, lastMS, Faultf(trace.ErrorTruncated, "the connection ended %d bytes into the body", len(body))
		case err != nil:
			return body, lastMS, err
		case len(body)+len(data) > limit:
			return append(body, data[:limit-len(body)]...), lastMS, Faultf(trace.ErrorInvalidBody, "the body is over %d bytes", limit)
		}
		body, lastMS = append(body, data...), arrivedMS
	}
}

func (r *Reply) reusable() bool { return r.ended && r.keepAlive && r.conn.reader.Buffered() == 0 }
