// Package reset finds the runs that were cut off, and notes beside each why,
// from what the board remembers of its last reset.
package reset
