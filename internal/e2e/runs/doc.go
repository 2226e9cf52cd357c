// Package runs tests whole runs of the built binary against its simulated server.
package runs
