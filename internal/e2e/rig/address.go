package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// FreeAddress returns a loopback address for a program to listen on. Linux has a
// whole network of them, so a test that runs beside this one will not take it first.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.1:0", 1+rand.IntN(250), rand.IntN(250)))
	Must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}
