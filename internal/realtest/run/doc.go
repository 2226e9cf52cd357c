// Package run tests whole runs of the built binary against its simulated server.
package run
