package sensors_test

import (
	"context"
	"fmt"
	"time"

	"edgesoak/board"
	"edgesoak/sensors"
	"edgesoak/trace"
)

// This takes one sample of the machine that it runs on.
func ExampleSampler() {
	sampler, err := sensors.New(sensors.Options{Board: board.Detect(""), Clock: trace.NewClock(), Interval: 100 * time.Millisecond})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer sampler.Close()

	channels := sampler.Channels()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	sampler.Run(ctx, func(_ float64, values []float64) {
		for i, channel := range channels {
			// A value that was not read is NaN, and never zero.
			if channel.Role == trace.RoleMemoryAvailable && values[i] > 0 && ctx.Err() == nil {
				fmt.Println("read", channel.Name)
				stop()
			}
		}
	})
	// Output: read memory_available_bytes
}
