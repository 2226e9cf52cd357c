package procfs

import (
	"os"
	"path/filepath"
	"slices"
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

// FindByFile returns the living processes that were given flag, followed by a file of this name in any folder.
func FindByFile(flag, name string) []int {
	pids, _ := PIDs()
	return slices.DeleteFunc(pids, func(pid int) bool {
		args := strings.Split(sysfs.Text(Path(pid, "cmdline")), "\x00")
		at := slices.Index(args, flag)
		return at < 0 || at+1 == len(args) || filepath.Base(args[at+1]) != name
	})
}

// Descends reports whether a process was started by ancestor, directly or not.
func Descends(pid, ancestor int) bool {
	for pid > 1 && ancestor > 0 {
		stat, err := ReadStat(pid)
		if err != nil {
			return false
		}
		if pid = stat.Parent; pid == ancestor {
			return true
		}
	}
	return false
}
