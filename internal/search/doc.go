// Package search finds the set-up to ship: the best of a plan's candidates that
// passes the whole plan. This package makes the runs. Package decide chooses the
// next one, and package standings reads a search's folder and writes its report.
package search
