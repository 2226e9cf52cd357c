package ina

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
	"periph.io/x/conn/v3/i2c"
	"periph.io/x/host/v3/sysfs"

	"edgesoak/power/internal/source"
)

// OpenBus opens /dev/i2c-N and nothing else: periph's host.Init would also hold every GPIO chip.
func OpenBus(number int) (i2c.BusCloser, error) {
	bus, err := sysfs.NewI2C(number)
	if err == nil {
		return bus, nil
	}
	// periph keeps no errno and names a group of its own choosing, so the cause is asked for again.
	path := fmt.Sprintf("/dev/i2c-%d", number)
	switch cause := unix.Access(path, unix.R_OK|unix.W_OK); {
	case errors.Is(cause, fs.ErrNotExist):
		if others, _ := filepath.Glob("/dev/i2c-*"); len(others) > 0 {
			return nil, fmt.Errorf("there is no %s, only %s; check the bus number, or enable that bus in the device tree",
				path, strings.Join(others, ", "))
		}
		return nil, fmt.Errorf("there is no %s; load the module with 'sudo modprobe i2c-dev', and enable the bus in the device tree", path)
	case errors.Is(cause, fs.ErrPermission):
		return nil, fmt.Errorf("no permission to use %s; %s", path, source.AccessFix(path))
	}
	return nil, fmt.Errorf("open %s: %w", path, err)
}
