// Package wire speaks HTTP/1.1 to a server under test. It reads the socket
// itself, so that every piece of a reply carries the time at which it arrived,
// and it never retries, follows a redirect or uses a proxy.
package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"edgesoak/trace"
)

const (
	// maxLookup bounds the reply to an untimed question, such as a tokenized prompt.
	maxLookup = 16 << 20
	// maxIdle bounds the connections kept for reuse.
	maxIdle = 64
)

// Client reaches one server. It is safe for concurrent use.
type Client struct {
	clock trace.Clock
	key   string

	mu   sync.Mutex
	base *url.URL
	idle []*conn
}

// New returns a client that sends key, if there is one, as a bearer token.
// It has no address until [Client.SetURL].
func New(key string, clock trace.Clock) (*Client, error) {
	if strings.ContainsFunc(key, isControl) {
		return nil, errors.New("the API key holds a line break or another control character")
	}
	return &Client{clock: clock, key: key}, nil
}

func isControl(r rune) bool { return r < ' ' || r == 0x7f }

// SetURL points the client at a server, and closes idle connections. The URL
// may end in /v1 or in a whole route, as servers' manuals give it.
func (c *Client) SetURL(address string) error {
	base, err := url.Parse(address)
	switch {
	case err == nil && base.User != nil:
		return errors.New("the url holds a user name or password, which would be recorded; use api_key_env")
	case err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https":
		return fmt.Errorf("url %q is not of the form http://HOST:PORT", address)
	case base.RawQuery != "" || base.Fragment != "":
		return errors.New("the url has a part after ? or #; give only http://HOST:PORT and a path")
	}
	path := strings.TrimRight(base.Path, "/")
	for _, route := range []string{"/v1/chat/completions", "/v1/systemone", "/v1"} {
		path = strings.TrimSuffix(path, route)
	}
	base.Path, base.RawPath = path, ""

	c.CloseIdle()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.base = base
	return nil
}

// URL returns the server's address without a route, or "" while it has none.
func (c *Client) URL() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.base == nil {
		return ""
	}
	return c.base.String()
}

// CloseIdle closes the connections that wait for reuse.
func (c *Client) CloseIdle() {
	c.mu.Lock()
	idle := c.idle
	c.idle = nil
	c.mu.Unlock()
	for _, conn := range idle {
		conn.close()
	}
}

// Request is a GET, or with a Body a POST.
type Request struct {
	Path string
	Body []byte
	// ContentType is that of the Body; "" means JSON.
	ContentType string
	ID          string // sent as X-Request-Id
	Accept      string
	// Timeout covers connecting, sending and the whole reply; 0 means none.
	Timeout time.Duration
	// Reuse takes an idle connection if there is one, and keeps it afterwards
	// if the body was read to its end.
	Reuse bool
	// Ready, if set, is called by [Client.Attempt] before anything is timed.
	Ready func()
}

// Attempt makes one timed request. When the status is 200 it calls read, which
// fills in what the body says and returns nil for a success, a [Fault], or an
// error of the [Reply]. Attempt sets the id, status, error, SentMS and, unless
// read has, DoneMS.
func (c *Client) Attempt(ctx context.Context, request Request, read func(*Reply, *trace.Request) error) trace.Request {
	return c.record(ctx, request, func(ctx context.Context, row *trace.Request) error {
		return c.exchange(ctx, request, &row.SentMS, func(reply *Reply) error { return read(reply, row) })
	})
}

// Steps times several calls as one request, of which only ID, Timeout and Ready count.
// Unless steps says otherwise, the reply ends when it returns.
func (c *Client) Steps(ctx context.Context, request Request, steps func(context.Context, *trace.Request) error) trace.Request {
	return c.record(ctx, request, func(ctx context.Context, row *trace.Request) error {
		row.SentMS = c.clock.Now()
		err := steps(ctx, row)
		if err == nil && row.LastContentMS == nil {
			row.DoneMS = cmp.Or(row.DoneMS, c.clock.Now())
			row.LastContentMS = new(row.DoneMS)
		}
		return err
	})
}

// Failure turns the outcome of one step back into the error that gave it.
func Failure(step trace.Request) error {
	switch {
	case step.Status == trace.StatusSuccess:
		return nil
	case step.ErrorCode == trace.ErrorHTTP:
		return &StatusError{step.HTTPStatus, strings.TrimPrefix(step.Error, (&StatusError{Code: step.HTTPStatus}).Error())}
	case step.Status == trace.StatusError:
		return &Fault{step.ErrorCode, step.Error}
	}
	return errors.New(cmp.Or(step.Error, string(step.Status))) // the context tells a timeout from a cancellation
}

// record runs work under the request's timeout, and gives its outcome a status and a code.
func (c *Client) record(ctx context.Context, request Request, work func(context.Context, *trace.Request) error) trace.Request {
	if request.Ready != nil {
		request.Ready()
	}
	row := trace.Request{ID: request.ID}
	limited, cancel := withTimeout(ctx, request.Timeout)
	defer cancel()
	err := work(limited, &row)
	if row.DoneMS == 0 {
		row.DoneMS = c.clock.Now()
	}

	var fault *Fault
	var refusal *StatusError
	switch {
	case err == nil:
		row.Status = trace.StatusSuccess
	case errors.As(err, &refusal):
		row.Status, row.ErrorCode, row.Error = trace.StatusError, trace.ErrorHTTP, refusal.Error()
		row.HTTPStatus = refusal.Code
	case errors.As(err, &fault):
		row.Status, row.ErrorCode, row.Error = trace.StatusError, fault.Code, Brief(err.Error())
	case ctx.Err() != nil:
		row.Status = trace.StatusCancelled
	case limited.Err() != nil:
		row.Status, row.Error = trace.StatusTimeout, fmt.Sprintf("no whole reply within %v", request.Timeout)
	default:
		row.Status, row.ErrorCode, row.Error = trace.StatusError, trace.ErrorTransport, Brief(err.Error())
	}
	return row
}

// Unsent returns the record of a request that could not be put together.
func (c *Client) Unsent(id string, ready func(), cause error) trace.Request {
	if ready != nil {
		ready()
	}
	now := c.clock.Now()
	return trace.Request{
		ID: id, SentMS: now, DoneMS: now,
		Status: trace.StatusError, ErrorCode: trace.ErrorTransport, Error: Brief("not sent: " + cause.Error()),
	}
}

// Fetch makes an untimed request on a connection of its own and returns the
// body. A status other than 200 is a [*StatusError], and a url that cannot work an [*AddressError].
func (c *Client) Fetch(ctx context.Context, path string, body []byte) (data []byte, err error) {
	var sentMS float64
	err = c.exchange(ctx, Request{Path: path, Body: body}, &sentMS, func(reply *Reply) (err error) {
		data, _, err = reply.ReadAll(maxLookup)
		return err
	})
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return data, withAddressAdvice(err)
}

// JSON is [Client.Fetch] with both bodies in JSON. A nil question is a GET.
func (c *Client) JSON(ctx context.Context, path string, question, answer any) (err error) {
	var body []byte
	if question != nil {
		if body, err = json.Marshal(question); err != nil {
			return err
		}
	}
	if body, err = c.Fetch(ctx, path, body); err != nil {
		return err
	}
	if err := json.Unmarshal(body, answer); err != nil {
		return Faultf(trace.ErrorInvalidBody, "%s did not answer with the expected JSON: %s", path, body)
	}
	return nil
}

func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, timeout)
}

// exchange sends a request and hands a reply with status 200 to read.
func (c *Client) exchange(ctx context.Context, request Request, sentMS *float64, read func(*Reply) error) error {
	c.mu.Lock()
	base := c.base
	c.mu.Unlock()
	if base == nil {
		*sentMS = c.clock.Now()
		return errors.New("the server has not been started")
	}
	message := net.Buffers{c.head(base, request), request.Body}
	var conn *conn
	if request.Reuse {
		conn = c.takeIdle()
	}

	*sentMS = c.clock.Now()
	if conn == nil {
		var err error
		if conn, err = dial(ctx, base, c.clock); err != nil {
			return err
		}
	}
	conn.socket.arrivedMS = *sentMS
	// Closing also tells the server to drop the work.
	stopWatching := context.AfterFunc(ctx, func() { conn.socket.Close() })
	reply, err := conn.roundTrip(message)
	if err == nil && reply.status != http.StatusOK {
		err = newStatusError(reply)
	} else if err == nil {
		err = read(reply)
	}
	if stopWatching() && request.Reuse && reply != nil && reply.reusable() && c.keep(conn) {
		return err
	}
	conn.close()
	return err
}

func (c *Client) head(base *url.URL, request Request) []byte {
	method := http.MethodGet
	if request.Body != nil {
		method = http.MethodPost
	}
	head := fmt.Appendf(make([]byte, 0, 256), "%s %s%s HTTP/1.1\r\nHost: %s\r\nUser-Agent: edgesoak\r\n",
		method, base.EscapedPath(), request.Path, base.Host)
	field := func(name, value string) {
		if value != "" && !strings.ContainsFunc(value, isControl) {
			head = fmt.Appendf(head, "%s: %s\r\n", name, value)
		}
	}
	field("Accept", request.Accept)
	field("Accept-Encoding", "identity")
	field("X-Request-Id", request.ID)
	if c.key != "" {
		field("Authorization", "Bearer "+c.key)
	}
	if !request.Reuse {
		field("Connection", "close")
	}
	if request.Body != nil {
		field("Content-Type", cmp.Or(request.ContentType, "application/json"))
		head = fmt.Appendf(head, "Content-Length: %d\r\n", len(request.Body))
	}
	return append(head, "\r\n"...)
}

// takeIdle returns a kept connection that the server has not closed meanwhile.
func (c *Client) takeIdle() *conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.idle) > 0 {
		conn := c.idle[len(c.idle)-1]
		c.idle = c.idle[:len(c.idle)-1]
		if conn.socket.quiet() {
			return conn
		}
		conn.close()
	}
	return nil
}

func (c *Client) keep(conn *conn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) >= maxIdle {
		return false
	}
	c.idle = append(c.idle, conn)
	return true
}
