package plug

import (
	"context"
	"errors"

	"edgesoak/power/internal/source"
)

const (
	shellyIdentity   = "/shelly"
	shellyGen1Status = "/status"
	shellySwitch     = "/rpc/Switch.GetStatus?id=0"
	shellyMeter      = "/rpc/PM1.GetStatus?id=0" // of a plug with no relay
)

// Shelly is the [Make] of Shelly's plugs, of every generation.
func Shelly(ctx context.Context, c *client) (Model, error) {
	var identity struct {
		Gen  int    `json:"gen"`
		Type string `json:"type"`
	}
	c.login = nil
	switch err := c.get(ctx, shellyIdentity, &identity); {
	case err != nil:
		return Model{}, err
	case identity.Gen >= 2:
		return shellyGen2(ctx, c)
	case identity.Type != "":
		return shellyGen1(ctx, c)
	}
	return Model{}, source.Gapf(source.Refused, "the device does not name itself as a Shelly does; check the url and the driver")
}

func shellyGen1(ctx context.Context, c *client) (Model, error) {
	const joulesPerWattMinute = 60
	if c.Password != "" {
		c.login = basic{c.User, c.Password}
	}
	read := func(ctx context.Context) (source.Reading, error) {
		var status struct {
			Relays []struct {
				IsOn *bool `json:"ison"`
			}
			Meters []struct {
				Power, Total *float64
				IsValid      *bool `json:"is_valid"`
			}
		}
		err := c.get(ctx, shellyGen1Status, &status)
		r := source.Empty()
		switch {
		case err != nil:
			return r, err
		case len(status.Meters) > 1:
			return r, errChannels
		// A model with no meter shows a figure that its owner typed in, and no total.
		case len(status.Meters) == 0 || status.Meters[0].Total == nil:
			return r, errNoMeter
		case status.Meters[0].Power == nil || isFalse(status.Meters[0].IsValid):
			return r, errNoValue
		case len(status.Relays) == 1 && isFalse(status.Relays[0].IsOn):
			return r, errRelayOff
		}
		r.Watts, r.Joules = *status.Meters[0].Power, *status.Meters[0].Total*joulesPerWattMinute
		return r, nil
	}
	if _, err := read(ctx); !source.Answered(err) {
		return Model{}, err
	}
	return Model{read: read, stepWatts: 0.01, stepJoules: joulesPerWattMinute}, nil
}

// component is the status of a Switch or a PM1.
type component struct {
	Output                   *bool
	APower, Voltage, Current *float64
	AEnergy                  struct{ Total *float64 } // Wh
}

func shellyGen2(ctx context.Context, c *client) (Model, error) {
	if c.Password != "" {
		c.login = &digest{user: c.User, password: c.Password}
	}
	var first component
	path := shellySwitch
	err := c.get(ctx, path, &first)
	if errors.Is(err, errUnknownPath) {
		path = shellyMeter
		err = c.get(ctx, path, &first)
	}
	if errors.Is(err, errUnknownPath) || err == nil && first.APower == nil && first.AEnergy.Total == nil {
		err = errNoMeter
	}
	if err != nil {
		return Model{}, err
	}
	m := Model{stepWatts: 0.1, notes: []string{"of a Shelly with several outlets, this is the first"}}
	if first.AEnergy.Total != nil {
		m.stepJoules = 3.6
	}
	m.read = func(ctx context.Context) (source.Reading, error) {
		var status component
		err := c.get(ctx, path, &status)
		r := source.Empty()
		switch {
		case err != nil:
			return r, err
		case status.APower == nil:
			return r, errNoValue
		case isFalse(status.Output):
			return r, errRelayOff
		}
		r.Watts, r.Volts, r.Amps, r.Joules = *status.APower, given(status.Voltage, 1), given(status.Current, 1), given(status.AEnergy.Total, 3600)
		return r, nil
	}
	return m, nil
}

func isFalse(flag *bool) bool { return flag != nil && !*flag }
