package power

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"edgesoak/internal/sim/smartplug"
	"edgesoak/trace"
)

var plugs = []smartplug.Kind{smartplug.ShellyGen1, smartplug.ShellyGen2, smartplug.ShellyPM, smartplug.Tasmota}

// plugPassword would switch a Tasmota plug off if it went unescaped.
const plugPassword = "s3cret &cmnd=Power Off"

func newPlug(t *testing.T, kind smartplug.Kind, watts func() float64) (*smartplug.Plug, Config) {
	driver, _, _ := strings.Cut(string(kind), "_")
	return &smartplug.Plug{
			Kind: kind, Watts: watts, Password: plugPassword, WattRes: 1, NotARead: func(request string) { t.Errorf("%s is no read", request) },
		},
		Config{Name: "wall", Driver: driver, URL: "http://plug.invalid", PasswordEnv: "PLUG_PASSWORD"}
}

func onLoopback(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// inMemory serves requests with no socket, so that they can wait on a virtual clock.
type inMemory struct{ http.Handler }

func (m inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	served, reply := r.Clone(r.Context()), httptest.NewRecorder()
	served.RequestURI = r.URL.RequestURI()
	m.ServeHTTP(reply, served)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return reply.Result(), nil
}

func plugOptions(t *testing.T, handler http.Handler) Options {
	o := bareOptions(t)
	o.plugTransport = inMemory{handler}
	return o
}

func TestAPlugOnLoopbackIsOnlyRead(t *testing.T) {
	t.Setenv("PLUG_PASSWORD", plugPassword)
	var all sync.WaitGroup
	defer all.Wait()
	for _, kind := range plugs {
		all.Go(func() {
			t.Run(string(kind), func(t *testing.T) {
				plug, config := newPlug(t, kind, steady(24.2))
				config.URL = onLoopback(t, plug) + "/"
				if seen, err := Inspect(t.Context(), config, bareOptions(t)); err != nil || seen.Watts != 24.2 ||
					!strings.Contains(seen.Notes[0], "steps of 0.") {
					t.Errorf("Inspect = %+v, %v", seen, err)
				}
				recorded := record(t, mustOpen(t, config, bareOptions(t)))
				if row := recorded.await(t, trace.PowerOK); row.Watts != 24.2 || recorded.Describe().Point != "wall" {
					t.Errorf("got %+v from %+v", row, recorded.Describe())
				}
			})
		})
	}
}

func TestAPlugsReadingsAgreeWithItsCounter(t *testing.T) {
	t.Setenv("PLUG_PASSWORD", plugPassword)
	for _, kind := range plugs {
		synctest.Test(t, func(t *testing.T) {
			plug, config := newPlug(t, kind, steady(8))
			recorded := record(t, mustOpen(t, config, plugOptions(t, plug)))
			time.Sleep(time.Hour)
			recorded.stop()
			if got := recorded.over(5, 3505); got.Coverage != 1 || *got.EnergyJ != 8*3500 || len(recorded.eventsOf(trace.EventWarning)) > 0 {
				t.Errorf("%s: got %+v and %v", kind, got, recorded.eventsOf(trace.EventWarning))
			}
			// Two of these counters move only once a minute, and one only at each watt-hour.
			counts := recorded.eventsOf(trace.EventMeterCounter)
			first, last := counts[0], counts[len(counts)-1]
			if seconds := (last.ElapsedMS - first.ElapsedMS) / 1000; seconds < 2700 ||
				!near(last.Values["joules"]-first.Values["joules"], 8*seconds, 60) {
				t.Errorf("%s: counted from %+v to %+v", kind, first, last)
			}
		})
	}
}

func TestWholeWattsWarn(t *testing.T) {
	t.Setenv("PLUG_PASSWORD", plugPassword)
	for watts, warnings := range map[float64]int{7.4: 1, 120: 0} {
		synctest.Test(t, func(t *testing.T) {
			plug, config := newPlug(t, smartplug.Tasmota, steady(watts))
			plug.WattRes = 0
			recorded := record(t, mustOpen(t, config, plugOptions(t, plug)))
			time.Sleep(5 * time.Second)
			recorded.stop()
			if got := recorded.eventsOf(trace.EventWarning); len(got) != warnings ||
				!strings.Contains(recorded.Describe().Accuracy, "steps of 1 W") {
				t.Errorf("at %v W: %+v from %+v", watts, got, recorded.Describe())
			}
		})
	}
}

func TestAPlugThatFallsSilentIsAGap(t *testing.T) {
	t.Setenv("PLUG_PASSWORD", plugPassword)
	for _, kind := range plugs {
		synctest.Test(t, func(t *testing.T) {
			plug, config := newPlug(t, kind, steady(20))
			began := time.Now()
			recorded := record(t, mustOpen(t, config, plugOptions(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if since := time.Since(began); since > 10*time.Second && since < 40*time.Second {
					<-r.Context().Done()
				}
				plug.ServeHTTP(w, r)
			}))))
			time.Sleep(65 * time.Second)
			recorded.stop()
			checkGap(t, recorded, "no_reply")
		})
	}
}

func TestPlugReplies(t *testing.T) {
	const gen1, gen2 = `{"type":"SHPLG-S"}`, `{"gen":2}`
	nan := math.NaN()
	for _, c := range []struct {
		identity, status string
		watts            float64
		says             string
	}{
		{gen1, `{"meters":[{"power":85.05,"overpower":0.00,"is_valid":true,"counters":[90.138,26.141,0.000],"total":116}]}`,
			85.05, "steps of 0.01 W"},
		{gen1, `{"meters":[{"power":0.00,"is_valid":false,"total":116}]}`, nan, "no value"},
		{gen1, `{"meters":[{"power":60.00,"is_valid":true}]}`, nan, "does not measure power"},
		{gen1, `{"meters":[{"power":1,"total":1},{"power":2,"total":1}]}`, nan, "several channels"},
		{gen2, `{"id":0,"output":true,"apower":8.9,"voltage":237.5,"current":0.068,"aenergy":{"total":6.532}}`, 8.9, "steps of 0.1 W"},
		{gen2, `{"id":0,"output":false,"apower":0,"voltage":237.5,"aenergy":{"total":6.532}}`, nan, "relay is off"},
		{gen2, `{"id":0,"output":true,"apower":null,"aenergy":{"total":6.532}}`, nan, "no value"},
		{gen2, `{"id":0,"output":true}`, nan, "does not measure power"},
		{`<html>`, ``, nan, "check the url and the driver"},
		{"", `{"StatusSNS":{"ENERGY":{"Total":3.185,"Power":12,"Voltage":230}}}`, 12, "WattRes 2"},
		{"", `{"StatusSNS":{"ENERGY":{"Total":3.185,"Power":12.30,"Voltage":230}}}`, 12.3, "steps of 0.01 W"},
		{"", `{"StatusSNS":{"ENERGY":{"Total":3.185,"Power":0,"Voltage":0}}}`, nan, "no mains voltage"},
		{"", `{"StatusSNS":{"ENERGY":{"Power":[12,40]}}}`, nan, "several channels"},
		{"", `{"StatusSNS":{"Time":"2026-01-05T10:00:00"}}`, nan, "does not measure power"},
		{"", `{"WARNING":"Need user=<username>&password=<password>"}`, nan, "password_env"},
	} {
		config := Config{Driver: "shelly", URL: "http://plug.invalid"}
		if c.identity == "" {
			config.Driver = "tasmota"
		}
		seen, err := Inspect(t.Context(), config, plugOptions(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, map[bool]string{true: c.identity, false: c.status}[r.URL.Path == "/shelly"])
		})))
		if err != nil {
			seen.Watts = nan
		}
		if !near(seen.Watts, c.watts, 0) || !strings.Contains(fmt.Sprint(seen.Notes, err), c.says) {
			t.Errorf("%s: got %+v, %v; want %v W and %q", c.status, seen, err, c.watts, c.says)
		}
	}
}

func TestAPlugsRedirectIsNotFollowed(t *testing.T) {
	plug, config := newPlug(t, smartplug.ShellyGen1, steady(20))
	config.PasswordEnv, config.URL = "", onLoopback(t, http.RedirectHandler(onLoopback(t, plug)+"/relay/0?turn=off", http.StatusFound))
	_, err := Open(t.Context(), config, bareOptions(t))
	wantError(t, err, "HTTP 302")
}

func TestAShellyIsFollowedToItsOwnHTTPS(t *testing.T) {
	t.Setenv("PLUG_PASSWORD", plugPassword)
	plug, config := newPlug(t, smartplug.ShellyGen2, steady(20))
	secure := httptest.NewTLSServer(plug) // no system trusts its certificate
	t.Cleanup(secure.Close)
	open := func(url string) error {
		config.URL = url
		meter, err := Open(t.Context(), config, bareOptions(t))
		if err == nil {
			err = meter.Close()
		}
		return err
	}
	redirecting := func(to string) string { return onLoopback(t, http.RedirectHandler(to, http.StatusTemporaryRedirect)) }

	// The plug fails the test if it is asked for anything but a reading.
	if err := open(redirecting(secure.URL + "/rpc/Switch.Set?id=0&on=false")); err != nil {
		t.Error(err)
	}
	wantError(t, open(secure.URL), "begin the url with http://")
	wantError(t, open(redirecting(strings.Replace(secure.URL, "127.0.0.1", "localhost", 1))), "HTTP 307")
}

func TestNoErrorShowsAPlugsPassword(t *testing.T) {
	t.Setenv("PLUG_PASSWORD", "wr0ng pass")
	check := func(config Config, says string) {
		t.Helper()
		_, err := Open(t.Context(), config, bareOptions(t))
		if wantError(t, err, says); strings.Contains(fmt.Sprint(err), "wr0ng") {
			t.Errorf("the password shows in %v", err)
		}
	}
	for _, kind := range plugs {
		plug, config := newPlug(t, kind, steady(20))
		config.URL = onLoopback(t, plug)
		check(config, `refuses the user "admin"`)
		config.PasswordEnv = ""
		check(config, "wants a password")
	}
	echo := onLoopback(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(connection, "GET "+r.RequestURI+" HTTP/1.1\r\n\r\n")
			connection.Close()
		}
	}))
	check(Config{Driver: "tasmota", URL: echo, PasswordEnv: "PLUG_PASSWORD"}, "no answer from "+echo)
	check(Config{Driver: "tasmota", URL: strings.Replace(echo, "//", "//admin:wr0ng@", 1)}, "password_env")
	check(Config{Driver: "tasmota", URL: echo, PasswordEnv: "wr0ng pass"}, "never the password itself")
	check(Config{Driver: "tasmota", URL: echo, PasswordEnv: "PLUG_UNSET"}, "is not set")
}
