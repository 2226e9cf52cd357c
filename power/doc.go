// Package power reads power meters: current monitors on I2C, wall meters on serial
// ports, smart plugs, a Raspberry Pi 5's power chip, and the rails that the kernel
// offers through hwmon and iio.
//
// A [Config] describes a meter, [Open] proves that it answers, and [Meter.Run]
// reports each reading at its own time. A reading that is missing, stale or
// clipped is a row whose status names the cause, never a number to rely on.
package power
