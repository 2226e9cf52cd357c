package procfs

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/sys/sysfs"
)

// Find returns the living processes, other than this one, whose program or
// script has this name. A match whose parent also matches is left out, so each
// pid stands for a tree.
func Find(name string) []int {
	pids, _ := PIDs()
	parents := map[int]int{}
	for _, pid := range pids {
		if pid == os.Getpid() || !isNamed(pid, name) {
			continue
		}
		if stat, err := ReadStat(pid); err == nil && !stat.Zombie {
			parents[pid] = stat.Parent
		}
	}
	return slices.DeleteFunc(pids, func(pid int) bool {
		parent, matches := parents[pid]
		_, parentMatches := parents[parent]
		return !matches || parentMatches
	})
}

func isNamed(pid int, name string) bool {
	short := Name(pid)
	if short == name {
		return name != ""
	}
	args := strings.Split(sysfs.Text(Path(pid, "cmdline")), "\x00")
	if filepath.Base(args[0]) == name || name != "" && scriptOf(args) == name {
		return true
	}
	// The kernel cuts a name at 15 bytes; a script's whole name follows its interpreter's.
	return len(short) == 15 && strings.HasPrefix(name, short) &&
		slices.ContainsFunc(args, func(arg string) bool { return filepath.Base(arg) == name })
}

// scriptOf names what an interpreter was told to run, as in "python3 -u app.py".
func scriptOf(args []string) string {
	interpreter := strings.TrimRight(filepath.Base(args[0]), "0123456789.")
	if !slices.Contains([]string{"python", "node", "sh", "bash", "dash", "perl", "ruby", "java"}, interpreter) {
		return ""
	}
	for _, arg := range args[1:] {
		if arg == "-c" || arg == "-e" {
			break // what follows is code
		}
		if arg != "" && !strings.HasPrefix(arg, "-") {
			return filepath.Base(arg)
		}
	}
	return ""
}

// Listener returns the process that accepts TCP connections to a loopback port.
// It makes no connection.
func Listener(port int) (int, error) {
	var sockets []string
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		sockets = append(sockets, listeningSockets(sysfs.Text(table), port)...)
	}
	if len(sockets) == 0 {
		return 0, fmt.Errorf("nothing on this machine listens on port %d", port)
	}
	pids, err := PIDs()
	if err != nil {
		return 0, fmt.Errorf("list the processes: %w", err)
	}
	holders := slices.DeleteFunc(pids, func(pid int) bool { return !holdsAny(pid, sockets) })
	// Workers inherit the socket, and systemd keeps the ones that it hands on.
	holders = slices.DeleteFunc(holders, func(pid int) bool { return pid == 1 && Name(pid) == "systemd" })
	for _, pid := range holders {
		if stat, err := ReadStat(pid); err == nil && !slices.Contains(holders, stat.Parent) {
			return pid, nil
		}
	}
	return 0, fmt.Errorf("the process on port %d belongs to another user or container; run as that user or with sudo", port)
}

// listeningSockets returns them as the links in /proc/PID/fd name them.
func listeningSockets(table string, port int) []string {
	const listening = "0A"
	var sockets []string
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) < 10 || fields[3] != listening {
			continue
		}
		if address, ok := strings.CutSuffix(fields[1], fmt.Sprintf(":%04X", port)); ok && takesLoopback(address) {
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

func holdsAny(pid int, sockets []string) bool {
	entries, _ := os.ReadDir(Path(pid, "fd"))
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		target, _ := os.Readlink(Path(pid, "fd/"+entry.Name()))
		return slices.Contains(sockets, target)
	})
}
