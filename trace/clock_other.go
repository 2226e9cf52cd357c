//go:build !linux

package trace

// Other systems only read runs, and have no outside stamps to place.
func monotonicNS() int64 { return 0 }

func readClockOffsets() clockOffsets { return clockOffsets{} }
