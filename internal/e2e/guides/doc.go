// Package guides tests the manual: it follows each guide with the built binary
// on a simulated board, and checks every link.
//
// The output that the guides show comes from
//
//	go test -v ./internal/e2e/guides -timeout 20m -run Guide -lifelike
package guides
