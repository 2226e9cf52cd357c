package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"edgesoak/trace"
)

var (
	errNoReply    = errors.New("the server closed the connection without a reply")
	errCutHeaders = errors.New("the connection ended inside the reply's headers")
	errNotHTTP    = &Fault{trace.ErrorInvalidBody, "the reply is not HTTP"}
)

// AddressError says that something answers at the url, but that no request to
// it can succeed however long one waits.
type AddressError struct{ message string }

func (e *AddressError) Error() string { return e.message }

// withAddressAdvice turns err into an [*AddressError] if it is one.
func withAddressAdvice(err error) error {
	advise := func(what, fix string) error { return &AddressError{fmt.Sprintf("%s (%v); %s", what, err, fix)} }
	refusal, refused := errors.AsType[*StatusError](err)
	operation, failed := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(tls.RecordHeaderError)):
		return advise("it does not speak TLS", "begin the url with http://")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return advise("its certificate is not trusted",
			"use the host name that it was made for, check this machine's date, or name its issuer's certificate in SSL_CERT_FILE")
	case failed && operation.Op == "remote error": // how crypto/tls passes on an alert
		return advise("it refused the TLS handshake", "edgesoak needs TLS 1.2 or later, and has no client certificate")
	case refused && refusal.Code == http.StatusBadRequest && strings.Contains(refusal.Message, "HTTPS"):
		return advise("it speaks only TLS", "begin the url with https://")
	case errors.Is(err, errNotHTTP):
		return advise("another kind of program has that port", "correct the url")
	}
	return err
}

// schemePatience bounds each of the two questions of [Client.CheckScheme].
const schemePatience = time.Second

// CheckScheme fails if an https url leads to a plain HTTP server that leaves a
// handshake unanswered, as llama-server does. By itself that looks like a slow start.
func (c *Client) CheckScheme(ctx context.Context) error {
	c.mu.Lock()
	base := *c.base
	c.mu.Unlock()
	if base.Scheme != "https" || !c.ignoresHandshake(ctx, &base) {
		return nil
	}
	base.Scheme, base.Host = "http", net.JoinHostPort(base.Hostname(), cmp.Or(base.Port(), "443"))
	keyless := Client{clock: c.clock, base: &base} // a key must not go out in the clear
	ctx, cancel := context.WithTimeout(ctx, schemePatience)
	defer cancel()
	_, err := keyless.Fetch(ctx, "/health", nil)
	// A TLS port may answer in the clear too, but only with 400.
	if refusal, refused := errors.AsType[*StatusError](err); err == nil || refused && refusal.Code != http.StatusBadRequest {
		return &AddressError{"it does not speak TLS, and answers plain HTTP; begin the url with http://"}
	}
	return nil
}

func (c *Client) ignoresHandshake(ctx context.Context, base *url.URL) bool {
	ctx, cancel := context.WithTimeout(ctx, schemePatience)
	defer cancel()
	conn, err := dial(ctx, base, c.clock)
	if err != nil {
		return false
	}
	defer conn.close()
	err = conn.stream.(*tls.Conn).HandshakeContext(ctx)
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF) || HungUp(err)
}

// HungUp reports whether a connection was taken, and closed with no reply. A
// port of the other scheme does that, but so does a proxy whose server is not up yet.
func HungUp(err error) bool {
	return errors.Is(err, errNoReply) || errors.Is(err, errCutHeaders) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
