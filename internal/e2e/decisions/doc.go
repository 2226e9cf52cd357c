// Package decisions tests the built binary against a decision server: the simulated
// one in plain "go test", and with "make test-ardana" the real ardana on the PATH.
package decisions
