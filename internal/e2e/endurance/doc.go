// Package endurance soaks real servers, to show that a leak is found and that a healthy server passes.
// Run it with "make test-endurance".
package endurance
