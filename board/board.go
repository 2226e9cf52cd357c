// Package board tells which board this is, and what its zones, clocks, rails
// and power modes mean. What it knows of each board is in tables; a board that
// is in none of them works as generic Linux.
package board

import (
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/internal/sys/sysfs"
)

// Board is a device, seen through its files.
type Board struct {
	root       string
	compatible []string
	module     module
}

// Detect recognises the board whose sys, etc and var folders are under sysroot.
// With "" it is the one this program runs on.
func Detect(sysroot string) *Board {
	b := &Board{root: sysroot, module: module{family: generic}}
	if sysroot == "" {
		b.root = "/"
	}
	// Carrier makers rewrite the model's name, so only the module's id counts.
	b.compatible = strings.Split(b.deviceTree("compatible"), "\x00")
	for _, m := range modules {
		if slices.ContainsFunc(b.compatible, func(entry string) bool { return strings.Contains(entry, m.id) }) {
			b.module = m
			break
		}
	}
	return b
}

// Root returns the folder that holds the board's files: "/" for a real board.
func (b *Board) Root() string { return b.root }

// Module returns a key for modules that share a design: "nano", "nano-2gb",
// "xavier-nx", "agx-xavier", "orin-nano", "orin-nx", "agx-orin", "thor",
// "rk3588" or "pi5". It is "" for any other.
func (b *Board) Module() string { return b.module.key }

func (b *Board) path(name string) string { return filepath.Join(b.root, name) }

func (b *Board) text(name string) string { return sysfs.Text(b.path(name)) }

func (b *Board) deviceTree(property string) string {
	if text := b.text("sys/firmware/devicetree/base/" + property); text != "" {
		return text
	}
	return b.text("proc/device-tree/" + property)
}

// matchesAny compares without regard to case, since releases differ in it.
func matchesAny(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := filepath.Match(pattern, strings.ToLower(name))
		return ok
	})
}
