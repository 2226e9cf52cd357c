//go:build !linux

package ina

import (
	"errors"

	"periph.io/x/conn/v3/i2c"
)

// OpenBus fails: only Linux has the device.
func OpenBus(int) (i2c.BusCloser, error) { return nil, errors.New("I2C needs Linux") }
