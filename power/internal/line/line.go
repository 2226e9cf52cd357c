// Package line reads any meter that sends lines which a pattern can describe.
package line

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"edgesoak/power/internal/serialport"
	"edgesoak/power/internal/source"
)

// SumXOR is the check of the SmartPower 3: a line ends in two hexadecimal
// fields, the negated sum and the XOR of all the bytes before them.
const SumXOR = "sum_xor"

// Options describe a meter's lines.
type Options struct {
	Pattern            *regexp.Regexp
	Scale              float64 // multiplies the power
	Checksum           string
	Terminator         string
	Start, Poll, Stop  string
	Invalid            []string
	MinWatts, MaxWatts float64
	Interval, Lag      time.Duration
	Averages           bool
}

// Compile checks a pattern and the names of its groups.
func Compile(pattern string) (*regexp.Regexp, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	known := []string{"watts", "milliwatts", "volts", "millivolts", "amps", "milliamps", "tick"}
	seen := map[string]bool{}
	for _, name := range compiled.SubexpNames() {
		quantity := strings.TrimPrefix(name, "milli")
		switch {
		case name == "":
		case !slices.Contains(known, name):
			return nil, fmt.Errorf("the group %q is not one of %s", name, strings.Join(known, ", "))
		case seen[quantity]:
			return nil, fmt.Errorf("two groups give the %s", quantity)
		}
		seen[quantity] = true
	}
	if !seen["watts"] {
		return nil, errors.New(`no group is named watts or milliwatts, as in (?P<watts>\S+)`)
	}
	return compiled, nil
}

type meter struct {
	Options
	pace     source.Pace
	lastTick string
}

// New returns the protocol that the options describe.
func New(o Options) (serialport.Protocol, source.Info) {
	info := source.Info{
		Period: o.Interval, Averages: o.Averages, Accuracy: "not stated", Settings: map[string]string{"pattern": o.Pattern.String()},
	}
	if o.Scale != 1 {
		info.Settings["scale"] = fmt.Sprint(o.Scale)
	}
	if o.Lag != 0 {
		info.Settings["lag"] = o.Lag.String()
	}
	return &meter{Options: o, pace: source.Pace{Period: o.Interval}}, info
}

func (m *meter) Begin(_ context.Context, w *serialport.Wire) error {
	if m.Start == "" {
		return w.Discard()
	}
	return w.Ask(m.Start)
}

func (m *meter) Farewell() string { return m.Stop }

func (m *meter) Next(ctx context.Context, w *serialport.Wire) (source.Reading, error) {
	patience := m.Interval + 2*time.Second
	if m.Poll != "" {
		if err := m.pace.Wait(ctx); err != nil {
			return source.Empty(), err
		}
		if err := w.Ask(m.Poll); err != nil {
			return source.Empty(), err
		}
	} else if !w.InStep() {
		// The tail of "123.4" would read as 3.4.
		if _, err := w.Line(ctx, patience, m.Terminator); err != nil {
			return source.Empty(), err
		}
	}
	text, err := w.Line(ctx, patience, m.Terminator)
	if err != nil {
		return source.Empty(), err
	}
	r, err := m.parse(text)
	r.At = w.Arrived().Add(-m.Lag)
	return r, err
}

func (m *meter) Peek(ctx context.Context, w *serialport.Wire) (source.Reading, error) {
	r, err := m.Next(ctx, w)
	if m.Start != "" && source.Status(err) == source.NoReply {
		err = source.Gapf(source.Invalid, "the port opens; the meter is silent until a run sends its start string, so it was not tested")
	}
	return r, err
}

func (m *meter) parse(text string) (source.Reading, error) {
	r := source.Empty()
	if m.Checksum == SumXOR && !sumAndXORHold(text) {
		return r, source.Gapf(source.Garbage, "the line %.90q fails its checksum", text)
	}
	for _, marker := range m.Invalid {
		if strings.Contains(text, marker) {
			return r, source.Gapf(source.Invalid, "the meter marks its value as invalid with %q", marker)
		}
	}
	groups := m.Pattern.FindStringSubmatch(text)
	if groups == nil {
		return r, source.Gapf(source.Garbage, "the line %.90q does not match the pattern", text)
	}
	values := map[string]*float64{"watts": &r.Watts, "volts": &r.Volts, "amps": &r.Amps}
	for i, name := range m.Pattern.SubexpNames() {
		quantity, milli := strings.CutPrefix(name, "milli")
		value := values[quantity]
		if value == nil || groups[i] == "" {
			continue
		}
		var ok bool
		if *value, ok = source.Number(groups[i]); !ok {
			return source.Empty(), source.Gapf(source.Garbage, "the %s in the line %.90q are not a number", name, text)
		}
		if milli {
			*value /= 1000
		}
	}
	if i := m.Pattern.SubexpIndex("tick"); i >= 0 && groups[i] != "" {
		if groups[i] == m.lastTick {
			return source.Empty(), source.Gapf(source.Stuck, "the meter's tick stands still at %.30q", groups[i])
		}
		m.lastTick = groups[i]
	}
	if r.Watts *= m.Scale; !math.IsInf(r.Watts, 0) && (r.Watts < m.MinWatts || r.Watts > m.MaxWatts) {
		return source.Empty(), source.Gapf(source.Invalid, "%g W is outside min_watts to max_watts", r.Watts)
	}
	return source.Settle(r)
}

func sumAndXORHold(text string) bool {
	fields := strings.Split(text, ",")
	if len(fields) < 3 {
		return false
	}
	checks := fields[len(fields)-2:]
	var sum, xor byte
	for _, b := range []byte(text[:len(text)-len(checks[0])-1-len(checks[1])]) {
		sum, xor = sum-b, xor^b
	}
	for i, want := range []byte{sum, xor} {
		if got, err := strconv.ParseUint(checks[i], 16, 8); err != nil || byte(got) != want {
			return false
		}
	}
	return true
}
