package power_test

import (
	"context"
	"fmt"

	"edgesoak/internal/sim/chip"
	"edgesoak/power"
	"edgesoak/trace"
)

// A simulated INA226 is on the bus here, with 2 A at 12 V through its shunt.
// On a real board, leave OpenI2C out.
func ExampleOpen() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	bus := chip.Bus{0x40: chip.INA226(ctx, 0.01, func() (volts, amps float64) { return 12, 2 })}

	config := power.Config{Name: "input", Driver: "ina226", Point: "dc_input", Bus: new(1), Address: new(0x40), ShuntOhms: new(0.01)}
	meter, err := power.Open(ctx, config, power.Options{Clock: trace.NewClock(), OpenI2C: bus.Open})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer meter.Close()
	meter.Run(ctx, func(reading trace.PowerReading) {
		if reading.Status == trace.PowerOK && ctx.Err() == nil {
			fmt.Printf("%s: %.1f W\n", reading.Meter, reading.Watts)
			stop()
		}
	}, func(trace.Event) {})
	// Output: input: 24.0 W
}
