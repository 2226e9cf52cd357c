//go:build !linux

package source

// AccessFix says how to gain the right to use a device node.
func AccessFix(string) string { return "run with more rights" }
