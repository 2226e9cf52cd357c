// Package kill sends SIGKILL to real runs at random moments and reads what they
// leave. A plain test does it a few times. `make test-kill` does it KILLS
// times, and also holds each loss against the flush interval, which takes a
// machine that is not overloaded.
package kill
