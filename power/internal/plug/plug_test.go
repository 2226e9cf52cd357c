package plug

import (
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// The example of RFC 7616, section 3.9.1.
func TestDigestGivesTheStandardsResponse(t *testing.T) {
	d := digest{user: "Mufasa", password: "Circle of Life"}
	d.challenged(`Digest realm="http-auth@example.org", qop="auth, auth-int", algorithm=SHA-256, ` +
		`nonce="7ypf/xlj9XXwfDPEoM4URrv/xwf94BcCAzFZH4GiTo0v", opaque="FQhe/qaU925kfnzjCev0ciny7QMkPqMAFRtzCUYo5tdS"`)
	d.clientNonce = "f2/wE4q74E6zIJEtWaHKaf5wv/H5QzzpXusqGemxURZJ"
	if got := d.header("/dir/index.html"); !strings.Contains(got,
		`response="753927fa0e85d155564e2e272a28d1802ca10daf4496794697cf8db5856cb6c1"`) {
		t.Errorf("got %s", got)
	}
}

type roundTripper func(*http.Request) *http.Response

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r), nil }

func FuzzReplies(f *testing.F) {
	f.Add(`{"type":"SHPLG-S","meters":[{"power":85.05,"is_valid":true,"total":116}]}`, "")
	f.Add(`{"gen":2,"output":true,"apower":8.9,"voltage":237.5,"aenergy":{"total":6.532}}`, `Digest realm="r", nonce="1"`)
	f.Add(`{"StatusSNS":{"ENERGY":{"Total":3.185,"Power":12,"Voltage":230}}}`, "")
	reads := []string{"/shelly", "/status", "/rpc/Switch.GetStatus?id=0", "/rpc/PM1.GetStatus?id=0",
		"/cm?cmnd=Status%2010&user=admin&password=p", "/cm?cmnd=Status%208&user=admin&password=p"}
	f.Fuzz(func(t *testing.T, body, challenge string) {
		for _, identify := range []Make{Shelly, Tasmota} {
			c := newClient(Options{URL: "http://plug.invalid", User: "admin", Password: "p"})
			c.http.Transport = roundTripper(func(r *http.Request) *http.Response {
				if !slices.Contains(reads, r.URL.RequestURI()) {
					t.Errorf("%s is no read", r.URL)
				}
				reply := &http.Response{
					StatusCode: http.StatusOK, Header: http.Header{"Www-Authenticate": {challenge}}, Body: io.NopCloser(strings.NewReader(body)),
				}
				if challenge != "" && strings.HasPrefix(r.URL.Path, "/rpc") && r.Header.Get("Authorization") == "" {
					reply.StatusCode = http.StatusUnauthorized
				}
				return reply
			})
			if m, err := identify(t.Context(), c); err == nil {
				if r, err := m.read(t.Context()); err == nil && math.IsNaN(r.Watts) {
					t.Errorf("%q gave a reading with no watts", body)
				}
			}
		}
	})
}
