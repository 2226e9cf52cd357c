// Package live lets a run be watched from afar: it keeps Prometheus metrics,
// serves them, writes them to a file, and calls a program at the end. Nothing
// here enters a result, and nothing here can make the sampler wait.
package live
