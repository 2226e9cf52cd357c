package plug

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"edgesoak/power/internal/source"
)

// maxReply is many times the longest status of either maker.
const maxReply = 64 << 10

type client struct {
	Options
	http *http.Client
	// query follows each path, and login gives each request's Authorization header. Either may be unset.
	query string
	login login
}

// login is one way to give the password in a header.
type login interface {
	header(path string) string
	// challenged takes a refusal's WWW-Authenticate, and reports whether another try can succeed.
	challenged(challenge string) bool
}

func newClient(o Options) *client {
	if o.Transport == nil {
		// This one uses no proxy, which would see the password.
		o.Transport = &http.Transport{
			MaxConnsPerHost: 1, DisableCompression: true, MaxResponseHeaderBytes: maxReply,
			// A plug's certificate is from its maker's own authority, which no system knows. The user who
			// wrote http:// has asked for no proof of who answers, so HTTPS without one takes nothing away.
			TLSClientConfig: &tls.Config{InsecureSkipVerify: strings.HasPrefix(o.URL, "http://")},
		}
	}
	return &client{Options: o, http: &http.Client{
		Transport:     o.Transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// errUnknownPath is the answer of another maker's device, or of one that lacks the component.
var errUnknownPath = errors.New("check the url and the driver")

// get decodes the JSON at path. Its errors hold no password and nothing of the reply.
func (c *client) get(ctx context.Context, path string, into any) error {
	reply, err := c.send(ctx, path)
	if err == nil && c.moveToHTTPS(reply.location) {
		reply, err = c.send(ctx, path)
	}
	if err == nil && reply.status == http.StatusUnauthorized && c.login != nil && c.login.challenged(reply.challenge) {
		reply, err = c.send(ctx, path)
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		return source.Gapf(source.Refused, "this system does not trust the plug's certificate, which is usual for its maker's own; "+
			"begin the url with http://, and edgesoak follows the plug to HTTPS without checking the certificate")
	case errors.Is(err, context.DeadlineExceeded):
		return source.Gapf(source.NoReply, "nothing came for %s", replyTimeout)
	case err != nil:
		return source.Gapf(source.NoReply, "%s", c.withoutPassword(err))
	case reply.status == http.StatusUnauthorized || reply.status == http.StatusForbidden:
		return c.loginRefused()
	case reply.status == http.StatusTooManyRequests || reply.status == http.StatusServiceUnavailable:
		return source.Gapf(source.NoReply, "the plug is busy (HTTP %d)", reply.status)
	case reply.status != http.StatusOK:
		return source.Gapf(source.Refused, "the device answers %s with HTTP %d; %w", path, reply.status, errUnknownPath)
	case len(reply.body) > maxReply || json.Unmarshal(reply.body, into) != nil:
		return source.Gapf(source.Garbage, "the answer to %s is not such a plug's; check the url and the driver", path)
	}
	return nil
}

// moveToHTTPS follows a plug that sends its clients to HTTPS, as a Shelly may from firmware 2.0.
// Only the port is taken from it: another host would get the password, and another path may switch the relay.
func (c *client) moveToHTTPS(to *url.URL) bool {
	from, err := url.Parse(c.URL)
	if err != nil || to == nil || from.Scheme != "http" || to.Scheme != "https" || to.Hostname() != from.Hostname() {
		return false
	}
	c.URL = "https://" + to.Host
	return true
}

type response struct {
	status    int
	location  *url.URL // nil unless it is a redirect
	challenge string
	body      []byte
}

func (c *client) send(ctx context.Context, path string) (response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL+path+c.query, nil)
	if err != nil {
		return response{}, err
	}
	if c.login != nil {
		if header := c.login.header(path); header != "" {
			request.Header.Set("Authorization", header)
		}
	}
	reply, err := c.http.Do(request)
	if err != nil {
		return response{}, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReply+1))
	location, _ := reply.Location()
	return response{reply.StatusCode, location, reply.Header.Get("WWW-Authenticate"), body}, err
}

func (c *client) loginRefused() error {
	if c.Password == "" {
		return source.Gapf(source.Refused, "the plug wants a password; put it in a variable, and name that with password_env")
	}
	return source.Gapf(source.Refused,
		"the plug refuses the user %q with that password; check user, and the variable that password_env names", c.User)
}

// withoutPassword drops the address from an error, and hides what a server has echoed of it.
func (c *client) withoutPassword(err error) string {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if c.query == "" {
		return err.Error()
	}
	return strings.ReplaceAll(err.Error(), url.QueryEscape(c.Password), "***")
}
