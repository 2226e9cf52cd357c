// Package plug reads Shelly and Tasmota smart plugs over their local HTTP.
//
// On these plugs a GET can switch the relay, and so cut the power of the board
// under test. Every path is therefore a constant of this package, nothing from
// the plan or from a reply enters one, and no redirect is followed.
package plug

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"time"

	"edgesoak/power/internal/source"
)

// Options say how to reach a plug.
type Options struct {
	URL            string // a scheme and a host, with no path
	User, Password string
	Interval, Lag  time.Duration
	Transport      http.RoundTripper // stands in for the network when it is not nil
}

// Make finds out how one maker's plug is read.
type Make func(context.Context, *client) (Model, error)

// Model is what a plug's first answers have shown.
type Model struct {
	read func(context.Context) (source.Reading, error)
	// stepWatts and stepJoules are the resolutions; stepJoules is 0 without a counter.
	stepWatts, stepJoules float64
	notes                 []string
}

// replyTimeout covers all the requests of one reading.
const replyTimeout = 3 * time.Second

// Plug is an open plug.
type Plug struct {
	Model
	client  *client
	pace    source.Pace
	lag     time.Duration
	counted float64 // the counter's last value
}

// Open asks the plug what it is.
func Open(ctx context.Context, identify Make, o Options) (*Plug, source.Info, error) {
	p := &Plug{client: newClient(o), pace: source.Pace{Period: o.Interval}, lag: o.Lag, counted: math.NaN()}
	var err error
	// A plug that saves power on Wi-Fi can miss the first request.
	for range 2 {
		limited, cancel := context.WithTimeout(ctx, replyTimeout)
		p.Model, err = identify(limited, p.client)
		if cancel(); source.Status(err) != source.NoReply {
			break
		}
	}
	if err != nil {
		p.Close()
		return nil, source.Info{}, err
	}
	info := source.Info{
		Period: o.Interval, Accuracy: fmt.Sprintf("not stated; in steps of %g W", p.stepWatts),
		StepWatts: p.stepWatts, CounterStep: p.stepJoules,
		Notes: append([]string{fmt.Sprintf("it reads in steps of %g W", p.stepWatts)}, p.notes...),
	}
	if p.stepJoules > 0 {
		info.StuckAfter = 3 * time.Minute // a counter may move only once a minute
	}
	if o.Lag != 0 {
		info.Settings = map[string]string{"lag": o.Lag.String()}
	}
	return p, info, nil
}

// Next polls the plug. The plug's own clock is not used, since it has no zone.
func (p *Plug) Next(ctx context.Context) (source.Reading, error) {
	if err := p.pace.Wait(ctx); err != nil {
		return source.Empty(), err
	}
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	r, err := p.read(ctx)
	if err == nil && !(math.Abs(r.Watts) < maxWatts) {
		err = source.Gapf(source.Invalid, "the plug reports %g W, which no socket carries", r.Watts)
	}
	if err == nil && r.Volts < 1 {
		err = source.Gapf(source.Invalid, "the plug reports no mains voltage, as when its relay is off")
	}
	if err != nil {
		return source.Empty(), err
	}
	// A counter is known to be up to date only at the moment when it moves.
	before := p.counted
	if p.counted = r.Joules; r.Joules == before || math.IsNaN(before) {
		r.Joules = math.NaN()
	}
	r.At = r.At.Add(-p.lag)
	return r, nil
}

const maxWatts = 10_000

// Close drops the connection.
func (p *Plug) Close() error {
	p.client.http.CloseIdleConnections()
	return nil
}

// given returns a number of a reply times scale, or NaN if the reply has none.
func given(value *float64, scale float64) float64 {
	if value == nil {
		return math.NaN()
	}
	return *value * scale
}

var (
	errNoValue  = source.Gapf(source.Invalid, "the plug gives no value for the power")
	errRelayOff = source.Gapf(source.Invalid, "the plug's relay is off, so it feeds nothing; check that this is the device's plug")
	errNoMeter  = source.Gapf(source.Refused, "this device does not measure power")
	errChannels = source.Gapf(source.Refused, "this device measures several channels, and only one with a single channel can be read")
)
