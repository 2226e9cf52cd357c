package ina

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"edgesoak/power/internal/source"
)

// checkUnowned refuses an address that the kernel has declared, bound or not.
// The transfers that periph uses pass the kernel's own check for that by.
func (c *Chip) checkUnowned() error {
	suffix := fmt.Sprintf("-%04x", c.Address)
	for _, root := range c.Roots {
		devices := filepath.Join(root, "sys/bus/i2c/devices")
		entries, err := os.ReadDir(devices)
		if err != nil && !os.IsNotExist(err) {
			return source.Gapf(source.Refused, "cannot tell whether the kernel owns %s: %w", c.place(), err)
		}
		for _, entry := range entries {
			bus, ok := strings.CutSuffix(entry.Name(), suffix)
			if !ok || !sameWires(devices, bus, fmt.Sprint(c.Bus)) {
				continue
			}
			name, _ := os.ReadFile(filepath.Join(devices, entry.Name(), "name"))
			return source.Gapf(source.Refused,
				`the kernel owns %s (its device %s), so nothing was sent to it; if that is a power monitor, read it with driver = "hwmon", `+
					"else move your chip to another address with A0 and A1", c.place(), strings.TrimSpace(entry.Name()+" "+string(name)))
		}
	}
	return nil
}

// sameWires reports whether two buses are one, or one lies behind a multiplexer on the other.
func sameWires(devices, a, b string) bool {
	if a == b {
		return true
	}
	pathA, errA := filepath.EvalSymlinks(filepath.Join(devices, "i2c-"+a))
	pathB, errB := filepath.EvalSymlinks(filepath.Join(devices, "i2c-"+b))
	return errA == nil && errB == nil && (strings.HasPrefix(pathA, pathB+"/") || strings.HasPrefix(pathB, pathA+"/"))
}
