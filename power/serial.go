package power

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"edgesoak/power/internal/line"
	"edgesoak/power/internal/modbus"
	"edgesoak/power/internal/scpi"
	"edgesoak/power/internal/serialport"
	"edgesoak/power/internal/source"
	"edgesoak/power/internal/wattsup"
)

// serial is a meter on a serial port.
type serial struct {
	baud     int // the default
	protocol protocolFor
	silence  string // the likely fix for a meter that says nothing
}

// protocolFor makes a protocol from a meter's keys, or finds the fault in them.
type protocolFor func(Config) (serialport.Protocol, source.Info, error)

func (t serial) settings(c Config) serialport.Settings {
	parity := map[string]byte{"": 'N', "none": 'N', "even": 'E', "odd": 'O'}[c.Parity]
	return serialport.Settings{
		Path: c.Port, Baud: or(c.Baud, t.baud), DataBits: or(c.DataBits, 8), StopBits: or(c.StopBits, 1), Parity: parity,
	}
}

func (t serial) check(c Config) error {
	rates := []int{
		300, 600, 1200, 1800, 2400, 4800, 9600, 19200, 38400, 57600, 115200, 230400, 460800, 500000, 576000, 921600, 1000000, 1500000, 2000000,
	}
	switch s := t.settings(c); {
	case !slices.Contains(rates, s.Baud):
		return keyError("baud", "%d is not one of %v", s.Baud, rates)
	case s.DataBits != 7 && s.DataBits != 8:
		return keyError("data_bits", "%d is not 7 or 8", s.DataBits)
	case s.StopBits != 1 && s.StopBits != 2:
		return keyError("stop_bits", "%d is not 1 or 2", s.StopBits)
	case s.Parity == 0:
		return keyError("parity", "%q is not none, even or odd", c.Parity)
	}
	_, _, err := t.protocol(c)
	return err
}

func (t serial) dial(c Config, o Options) (*serialport.Link, source.Info, error) {
	protocol, info, err := t.protocol(c)
	if err != nil {
		return nil, info, err
	}
	link, err := serialport.Dial(t.settings(c), o.openPort, protocol)
	return link, info, err
}

func (t serial) open(_ context.Context, c Config, o Options) (source.Source, source.Info, error) {
	return t.dial(c, o)
}

func (t serial) peek(ctx context.Context, c Config, o Options) (source.Reading, source.Info, error) {
	link, info, err := t.dial(c, o)
	if err != nil {
		return source.Empty(), info, err
	}
	defer link.Close()
	a := firstAnswer(ctx, func() (a answer) {
		a.Reading, a.err = link.Peek(ctx)
		return a
	})
	if !source.Answered(a.err) {
		a.err = t.explain(c, a.err)
	}
	return a.Reading, info, a.err
}

func (t serial) explain(c Config, err error) error {
	baud := t.settings(c).Baud
	switch source.Status(err) {
	case source.NoReply:
		return fmt.Errorf("no answer on %s at %d baud (%w); %s", c.Port, baud, err, t.silence)
	case source.Garbage:
		return fmt.Errorf("no sound answer on %s at %d baud (%w); check the baud and the driver first, then %s", c.Port, baud, err, t.silence)
	}
	return fmt.Errorf("%s: %w", c.Port, err)
}

// wallInterval is the interval of a meter that has a new value each second.
func wallInterval(c Config) time.Duration { return cmp.Or(duration(c.Interval), time.Second) }

func modbusAddress(c Config, fallback, highest int) (byte, error) {
	if c.Address != nil && (*c.Address < 1 || *c.Address > highest) {
		return 0, keyError("address", "%d is not a Modbus address from 1 to %d", *c.Address, highest)
	}
	return byte(or(c.Address, fallback)), nil
}

func pzem(c Config) (serialport.Protocol, source.Info, error) {
	address, err := modbusAddress(c, 0, 0xF8)
	protocol, info := modbus.PZEM(address, wallInterval(c))
	return protocol, info, err
}

func sdm120(c Config) (serialport.Protocol, source.Info, error) {
	address, err := modbusAddress(c, 1, 0xF7)
	protocol, info := modbus.SDM120(address, wallInterval(c))
	return protocol, info, err
}

func wattsUp(c Config) (protocol serialport.Protocol, info source.Info, err error) {
	if wallInterval(c)%time.Second != 0 {
		return nil, info, keyError("interval", "%s is not a whole number of seconds", c.Interval)
	}
	protocol, info = wattsup.New(wallInterval(c))
	return protocol, info, nil
}

func analyser(model func(scpi.Options) (serialport.Protocol, source.Info), interval time.Duration) protocolFor {
	return func(c Config) (serialport.Protocol, source.Info, error) {
		protocol, info := model(scpi.Options{
			Interval: cmp.Or(duration(c.Interval), interval), VoltRange: or(c.VoltRange, 0), AmpRange: or(c.AmpRange, 0),
		})
		return protocol, info, nil
	}
}

func wt310(c Config) (serialport.Protocol, source.Info, error) {
	if rates := scpi.WT310Rates(); c.Interval != "" && !slices.Contains(rates, duration(c.Interval)) {
		return nil, source.Info{}, keyError("interval", "%s is not one of the meter's rates, %v", c.Interval, rates)
	}
	return analyser(scpi.WT310, 250*time.Millisecond)(c)
}

func lineMeter(c Config) (protocol serialport.Protocol, info source.Info, err error) {
	options := line.Options{
		Scale: or(c.Scale, 1), Checksum: c.Checksum, Terminator: cmp.Or(c.Terminator, "\n"),
		Start: c.Start, Poll: c.Poll, Stop: c.Stop, Invalid: c.Invalid,
		MinWatts: or(c.MinWatts, math.Inf(-1)), MaxWatts: or(c.MaxWatts, math.Inf(1)),
		Interval: duration(c.Interval), Lag: duration(c.Lag), Averages: c.Averages,
	}
	switch options.Pattern, err = line.Compile(c.Pattern); {
	case err != nil:
		return nil, info, keyError("pattern", "cannot be used: %v", err)
	case c.Checksum != "" && c.Checksum != line.SumXOR:
		return nil, info, keyError("checksum", "%q is not %s", c.Checksum, line.SumXOR)
	case slices.Contains(c.Invalid, ""):
		return nil, info, keyError("invalid", "holds an empty marker, which every line would match")
	case !(options.MinWatts < options.MaxWatts):
		return nil, info, keyError("min_watts", "%v is not below max_watts", options.MinWatts)
	}
	protocol, info = line.New(options)
	return protocol, info, nil
}
