// Package bench measures what the built binary costs and how exact it is, each
// time beside other tools, and prints one table. Run it with "make bench".
// A missed target is a result and fails nothing; a broken measurement fails.
package bench
