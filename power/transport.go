package power

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"edgesoak/power/internal/hwmon"
	"edgesoak/power/internal/ina"
	"edgesoak/power/internal/nvidia"
	"edgesoak/power/internal/pmic"
	"edgesoak/power/internal/source"
)

// transport is one way of reaching meters.
type transport interface {
	// check finds faults in the keys that only this kind of meter has.
	check(Config) error
	// open may set the meter up.
	open(context.Context, Config, Options) (source.Source, source.Info, error)
	// peek takes one reading and changes nothing in the meter.
	peek(context.Context, Config, Options) (source.Reading, source.Info, error)
	// explain adds the likely fix to the fault of a meter that opened and did not answer.
	explain(Config, error) error
}

// readOnce is the peek of a meter that opening does not change.
func readOnce(ctx context.Context, t transport, c Config, o Options) (source.Reading, source.Info, error) {
	meter, info, err := t.open(ctx, c, o)
	if err != nil {
		return source.Empty(), info, err
	}
	defer meter.Close()
	reading, err := meter.Next(ctx)
	return reading, info, err
}

// chip is a monitor that this program drives over I2C.
type chip struct{ model func() ina.Model }

func (t chip) check(c Config) error {
	if *c.Address < 0x40 || *c.Address > 0x4F {
		return keyError("address", "%d (%#x) is not %s; write it as in address = 0x41", *c.Address, *c.Address, keyHints["address"])
	}
	if id := or(c.MakerID, 0); id < 0 || id > 0xFFFF {
		return keyError("maker_id", "%#x is not a 16-bit ID", id)
	}
	if _, _, err := t.model().Range(*c.ShuntOhms, or(c.MaxAmps, 0)); err != nil {
		return keyError("max_amps", "%g is too much: %v", *c.MaxAmps, err)
	}
	return nil
}

func (t chip) options(c Config, o Options) ina.Options {
	options := ina.Options{
		Model: t.model(), Bus: *c.Bus, Address: *c.Address, ShuntOhms: *c.ShuntOhms, MaxAmps: or(c.MaxAmps, 0), MakerID: c.MakerID,
		Interval: cmp.Or(duration(c.Interval), o.Interval), Roots: []string{o.Board.Root()}, OpenBus: o.OpenI2C,
		Bidirectional: c.Point == pointBattery,
	}
	if o.OpenI2C == nil {
		// A real bus belongs to the real kernel, whatever tree stands in for the board.
		options.OpenBus, options.Roots = ina.OpenBus, slices.Compact(append(options.Roots, "/"))
	}
	return options
}

func (t chip) open(_ context.Context, c Config, o Options) (source.Source, source.Info, error) {
	return ina.Open(t.options(c, o))
}

func (t chip) peek(_ context.Context, c Config, o Options) (source.Reading, source.Info, error) {
	reading, fullScale, err := ina.Peek(t.options(c, o))
	return reading, source.Info{FullScaleAmps: fullScale}, err
}

func (chip) explain(_ Config, err error) error { return err }

// kernelFiles is a monitor that a kernel driver owns.
type kernelFiles struct{}

func (kernelFiles) check(c Config) error {
	switch {
	case c.Bus != nil && c.Address == nil:
		return keyError("address", "is needed beside bus")
	case c.Bus == nil && c.Address != nil:
		return keyError("bus", "is needed beside address")
	case or(c.Address, 0) < 0 || or(c.Address, 0) > 0x7F:
		return keyError("address", "%#x is not an I2C address", *c.Address)
	case c.Path != "" && !path.IsAbs(c.Path):
		return keyError("path", "%q must start with /sys/", c.Path)
	}
	for i, label := range c.Rails {
		if label == "" || slices.ContainsFunc(c.Rails[:i], func(earlier string) bool { return strings.EqualFold(earlier, label) }) {
			return keyError("rails", "must name each rail once, and has %q", label)
		}
	}
	return nil
}

func (kernelFiles) open(_ context.Context, c Config, o Options) (source.Source, source.Info, error) {
	options := hwmon.Options{
		Board: o.Board, Path: c.Path, Labels: c.Rails, ShuntOhms: or(c.ShuntOhms, 0), Interval: cmp.Or(duration(c.Interval), o.Interval),
	}
	if c.Bus != nil {
		options.Device = fmt.Sprintf("%d-%04x", *c.Bus, *c.Address)
	}
	sum, info, err := hwmon.Open(options)
	// A chip at any other point was put there to see the whole device.
	info.Partial = info.Partial && cmp.Or(c.Point, pointRail) == pointRail
	return sum, info, err
}

func (t kernelFiles) peek(ctx context.Context, c Config, o Options) (source.Reading, source.Info, error) {
	return readOnce(ctx, t, c, o)
}

func (kernelFiles) explain(_ Config, err error) error { return err }

const piDriver = "pi5_pmic"

// piFirmware is a Raspberry Pi 5's power chip, which only the firmware can read.
type piFirmware struct{}

func (piFirmware) check(c Config) error { return onlyARail(c) }

func onlyARail(c Config) error {
	if c.Point != "" && c.Point != pointRail {
		return keyError("point", "must be %s: the %s driver sees only a part of the board", pointRail, c.Driver)
	}
	return nil
}

func (piFirmware) open(_ context.Context, c Config, o Options) (source.Source, source.Info, error) {
	// Changes of the clocks wait on the same mailbox, so it is not kept busy.
	return pmic.Open(o.Board.Root(), cmp.Or(duration(c.Interval), max(o.Interval, 250*time.Millisecond)))
}

func (t piFirmware) peek(ctx context.Context, c Config, o Options) (source.Reading, source.Info, error) {
	return readOnce(ctx, t, c, o)
}

func (piFirmware) explain(_ Config, err error) error { return err }

// nvidiaGPU is the supply of a GPU, as nvidia-smi reports it.
type nvidiaGPU struct{}

func (nvidiaGPU) check(c Config) error { return onlyARail(c) }

func (nvidiaGPU) open(_ context.Context, c Config, o Options) (source.Source, source.Info, error) {
	return nvidia.Open(o.Board.Root(), cmp.Or(duration(c.Interval), max(o.Interval, 100*time.Millisecond)))
}

func (t nvidiaGPU) peek(ctx context.Context, c Config, o Options) (source.Reading, source.Info, error) {
	return readOnce(ctx, t, c, o)
}

func (nvidiaGPU) explain(_ Config, err error) error { return err }
