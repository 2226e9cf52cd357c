package power

import (
	"cmp"
	"context"
	"time"

	"edgesoak/power/internal/source"
	"edgesoak/power/internal/supply"
)

// kernelBattery is a battery whose gauge a kernel driver reads.
type kernelBattery struct{}

func (kernelBattery) check(c Config) error {
	if c.Point != "" && c.Point != pointBattery {
		return keyError("point", "must be %s: the %s driver reads a battery's own gauge", pointBattery, c.Driver)
	}
	return nil
}

func (kernelBattery) open(_ context.Context, c Config, o Options) (source.Source, source.Info, error) {
	// Few gauges have a new value more often, and each reading goes over a slow bus.
	return supply.Open(o.Board.Root(), c.Supply, cmp.Or(duration(c.Interval), time.Second))
}

func (t kernelBattery) peek(ctx context.Context, c Config, o Options) (source.Reading, source.Info, error) {
	return readOnce(ctx, t, c, o)
}

func (kernelBattery) explain(_ Config, err error) error { return err }
