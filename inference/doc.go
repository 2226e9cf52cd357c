// Package inference supervises an inference server and sends it timed requests.
//
// A [Server] is launched and stopped by this package, or attached to by URL.
// [Server.Do] makes one request and returns its record, with every stamp on the
// run's clock. A failed request is a record like any other.
package inference
