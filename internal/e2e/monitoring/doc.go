// Package monitoring tests the live metrics and the manual's examples against
// real Prometheus and DuckDB. Its tests have the build tag rack: run make test-rack.
package monitoring
