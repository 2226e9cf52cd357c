// Package tick keeps time for loops that must cost little.
package tick
