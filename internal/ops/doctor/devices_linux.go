package doctor

import (
	"fmt"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"edgesoak/board"
	"edgesoak/internal/sys/sysfs"
)

// Device is an I2C bus or a serial port. It is never opened: opening a port
// resets some meters, and probing a bus can reach the board's own regulators.
type Device struct {
	Path string `json:"path"`
	// Detail is a bus's place on the header, or the name of a port that survives replugging.
	Detail string `json:"detail,omitempty"`
	// Taken lists the addresses on a bus that the kernel has declared.
	Taken   []string `json:"taken,omitempty"`
	Problem string   `json:"problem,omitempty"`
}

// headerBuses are the buses at pins 3 and 5, and at 27 and 28, of each maker's own carrier.
var headerBuses = map[string][2]string{
	"nano": {"1", "0"}, "nano-2gb": {"1", "0"},
	"xavier-nx": {"8", "1"}, "agx-xavier": {"8", "1"},
	"orin-nano": {"7", "1"}, "orin-nx": {"7", "1"}, "agx-orin": {"7", "1"},
}

func i2cBuses(b *board.Board) []Device {
	var numbers []int
	for _, pattern := range []string{"dev/i2c-*", "sys/bus/i2c/devices/*-*"} {
		for _, path := range sysfs.Glob(b.Root(), pattern) {
			number, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(path), "i2c-"), "-")
			if n, err := strconv.Atoi(number); err == nil {
				numbers = append(numbers, n)
			}
		}
	}
	slices.Sort(numbers)
	buses := []Device{}
	for _, n := range slices.Compact(numbers) {
		number := strconv.Itoa(n)
		bus := Device{Path: "/dev/i2c-" + number}
		bus.Problem = accessProblem(filepath.Join(b.Root(), bus.Path), "no device file; load its driver with 'sudo modprobe i2c-dev'")
		switch header := headerBuses[b.Module()]; number {
		case header[0]:
			bus.Detail = "header pins 3 and 5 on the developer kit"
		case header[1]:
			bus.Detail = "header pins 27 and 28 on the developer kit"
		}
		for _, dir := range sysfs.Glob(b.Root(), "sys/bus/i2c/devices/"+number+"-00??") {
			bus.Taken = append(bus.Taken, strings.TrimSpace("0x"+dir[len(dir)-2:]+" "+sysfs.Text(dir+"/name")))
		}
		buses = append(buses, bus)
	}
	return buses
}

func serialPorts(b *board.Board) []Device {
	lasting := map[string]string{}
	for _, link := range sysfs.Glob(b.Root(), "dev/serial/by-id/*") {
		if target, err := filepath.EvalSymlinks(link); err == nil {
			lasting[filepath.Base(target)] = "/dev/serial/by-id/" + filepath.Base(link)
		}
	}
	ports := []Device{}
	for _, kind := range []string{"USB", "ACM", "THS", "AMA", "S"} {
		for _, path := range sysfs.Glob(b.Root(), "dev/tty"+kind+"[0-9]*") {
			name := filepath.Base(path)
			// The 8250 driver makes files for ports that are not there.
			if sysfs.Text(filepath.Join(b.Root(), "sys/class/tty", name, "type")) != "0" {
				ports = append(ports, Device{Path: "/dev/" + name, Detail: lasting[name], Problem: accessProblem(path, "it has just gone")})
			}
		}
	}
	return ports
}

func accessProblem(path, ifMissing string) string {
	var stat unix.Stat_t
	switch {
	case unix.Stat(path, &stat) != nil:
		return ifMissing
	case unix.Access(path, unix.R_OK|unix.W_OK) == nil:
		return ""
	}
	group, err := user.LookupGroupId(strconv.Itoa(int(stat.Gid)))
	if err != nil || stat.Gid == 0 || stat.Mode&0o060 != 0o060 {
		return "only root may use it; run with sudo"
	}
	return fmt.Sprintf("closed to this user; run 'sudo usermod -aG %s $USER' and log in again", group.Name)
}
