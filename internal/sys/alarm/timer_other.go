//go:build !linux

package alarm

import "time"

func openTimer(func()) func(time.Duration) { return nil }
