// Package trace is the record of a run: its row types, the clock that stamps
// them, a crash-safe compressed writer and a streaming reader.
//
// Every time in a record is milliseconds, with fractions, since the origin of
// the run's [Clock]. A value that is not known is a nil pointer in a JSON row
// and NaN in a CSV row; it is never zero.
package trace
