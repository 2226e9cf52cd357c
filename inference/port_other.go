//go:build !linux

package inference

import "edgesoak/internal/sys/child"

func hasListener(int) bool { return false }

func holdsPort(*child.Process, int) bool { return true }
