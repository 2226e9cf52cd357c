package procfs

import (
	"bufio"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Listener returns the process that accepts TCP connections to a loopback port.
// It makes no connection.
func Listener(port int) (int, error) {
	sockets := ListeningSockets(port)
	if len(sockets) == 0 {
		return 0, fmt.Errorf("nothing on this machine listens on port %d", port)
	}
	pids, err := PIDs()
	if err != nil {
		return 0, fmt.Errorf("list the processes: %w", err)
	}
	if pid := Holder(pids, sockets); pid != 0 {
		return pid, nil
	}
	return 0, fmt.Errorf("the process on port %d belongs to another user or container; run as that user or with sudo", port)
}

// Holder returns the one of pids that has one of the sockets open, or 0.
func Holder(pids []int, sockets []string) int {
	holders := slices.DeleteFunc(slices.Clone(pids), func(pid int) bool { return !HoldsAny(pid, sockets) })
	// Workers inherit the socket, and systemd keeps the ones that it hands on.
	holders = slices.DeleteFunc(holders, func(pid int) bool { return pid == 1 && Name(pid) == "systemd" })
	for _, pid := range holders {
		if stat, err := ReadStat(pid); err == nil && !slices.Contains(holders, stat.Parent) {
			return pid
		}
	}
	return 0
}

// ListeningSockets returns the sockets that take connections to a loopback
// port, as the links in /proc/PID/fd name them.
func ListeningSockets(port int) []string { return socketsIn("/proc/net", port) }

// ListeningSocketsIn is like [ListeningSockets] for the network that a process is in, which may be a container's.
func ListeningSocketsIn(pid, port int) []string { return socketsIn(Path(pid, "net"), port) }

// AllListeningSocketsIn is like [ListeningSocketsIn] for every port.
func AllListeningSocketsIn(pid int) (sockets []string) {
	for _, name := range []string{"net/tcp", "net/tcp6"} {
		if table, err := os.Open(Path(pid, name)); err == nil {
			sockets = append(sockets, listeningSockets(table, anyPort)...)
			table.Close()
		}
	}
	return sockets
}

const anyPort = -1

func socketsIn(folder string, port int) []string {
	for _, path := range []string{folder + "/tcp", folder + "/tcp6"} {
		table, err := os.Open(path)
		if err != nil {
			continue
		}
		sockets := listeningSockets(table, port)
		table.Close()
		if len(sockets) > 0 {
			return sockets
		}
	}
	return nil
}

// listeningSockets reads line by line: the table has a row for each connection
// closed in the last minute, and may be many megabytes long.
func listeningSockets(table io.Reader, port int) []string {
	const listening = "0A"
	var sockets []string
	suffix := fmt.Sprintf(":%04X", port)
	for lines := bufio.NewScanner(table); lines.Scan(); {
		fields := strings.Fields(lines.Text())
		if len(fields) < 10 || fields[3] != listening {
			if len(sockets) > 0 {
				break // the kernel lists all listeners first
			}
			continue
		}
		if address, ok := strings.CutSuffix(fields[1], suffix); port == anyPort || ok && takesLoopback(address) {
			sockets = append(sockets, "socket:["+fields[9]+"]")
		}
	}
	return sockets
}

// takesLoopback reads an address as the kernel prints it: in little-endian words.
func takesLoopback(hex string) bool {
	var raw []byte
	for ; len(hex) >= 8; hex = hex[8:] {
		word, _ := strconv.ParseUint(hex[:8], 16, 32)
		raw = append(raw, byte(word), byte(word>>8), byte(word>>16), byte(word>>24))
	}
	address, _ := netip.AddrFromSlice(raw)
	return address.IsLoopback() || address.IsUnspecified()
}

// HoldsAny reports whether a process has one of the sockets open.
func HoldsAny(pid int, sockets []string) bool { return len(Held(pid, sockets)) > 0 }

// Held returns those of the sockets that a process has open.
func Held(pid int, sockets []string) (held []string) {
	entries, _ := os.ReadDir(Path(pid, "fd"))
	for _, entry := range entries {
		if len(held) == len(sockets) {
			break
		}
		if target, _ := os.Readlink(Path(pid, "fd/"+entry.Name())); slices.Contains(sockets, target) && !slices.Contains(held, target) {
			held = append(held, target)
		}
	}
	return held
}
