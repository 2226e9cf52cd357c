package plug

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/url"
	"strings"

	"edgesoak/power/internal/source"
)

const (
	tasmotaSensors    = "/cm?cmnd=Status%2010"
	tasmotaOldSensors = "/cm?cmnd=Status%208"
	joulesPerKWh      = 3.6e6
)

// tasmotaEnergy keeps its numbers as text, because their decimals show the resolution.
type tasmotaEnergy struct{ Power, Voltage, Current, Total json.RawMessage }

// Tasmota is the [Make] of plugs with that firmware.
func Tasmota(ctx context.Context, c *client) (Model, error) {
	// Old firmware takes the password only here.
	if c.Password != "" {
		c.query = "&user=" + url.QueryEscape(c.User) + "&password=" + url.QueryEscape(c.Password)
	}
	path := tasmotaSensors
	first, err := askTasmota(ctx, c, path)
	if errors.Is(err, errNoMeter) {
		path = tasmotaOldSensors
		first, err = askTasmota(ctx, c, path)
	}
	if err != nil {
		return Model{}, err
	}
	m := Model{stepWatts: step(first.Power), notes: []string{"a Tasmota plug is only as right as its calibration"}}
	if m.stepWatts >= 1 {
		m.notes = append(m.notes, "whole watts are too coarse for a small board; type WattRes 2 in the plug's console")
	}
	if !math.IsNaN(number(first.Total)) {
		m.stepJoules = step(first.Total) * joulesPerKWh
	}
	m.read = func(ctx context.Context) (source.Reading, error) {
		energy, err := askTasmota(ctx, c, path)
		r := source.Empty()
		if err != nil {
			return r, err
		}
		if r.Watts = number(energy.Power); math.IsNaN(r.Watts) {
			return r, errNoValue
		}
		r.Volts, r.Amps, r.Joules = number(energy.Voltage), number(energy.Current), number(energy.Total)*joulesPerKWh
		return r, nil
	}
	return m, nil
}

func askTasmota(ctx context.Context, c *client, path string) (*tasmotaEnergy, error) {
	var status struct {
		Warning   string
		StatusSNS struct{ Energy *tasmotaEnergy }
	}
	switch err := c.get(ctx, path, &status); {
	case err != nil:
		return nil, err
	case strings.Contains(status.Warning, "password="): // old firmware refuses with HTTP 200
		return nil, c.loginRefused()
	case status.StatusSNS.Energy == nil:
		return nil, errNoMeter
	case bytes.HasPrefix(status.StatusSNS.Energy.Power, []byte("[")):
		return nil, errChannels
	}
	return status.StatusSNS.Energy, nil
}

func number(text json.RawMessage) float64 {
	var value *float64
	if json.Unmarshal(text, &value) != nil {
		return math.NaN()
	}
	return given(value, 1)
}

// step returns the size of a number's last digit. Tasmota prints five decimals at most.
func step(text json.RawMessage) float64 {
	_, decimals, _ := bytes.Cut(text, []byte("."))
	return math.Pow10(-min(len(decimals), 5))
}
