//go:build vm

package vm

import (
	"flag"
	"strings"
	"testing"
)

// TestGuest runs the guest package's tests in one boot. RUN=Guest/NAME picks among them.
func TestGuest(t *testing.T) {
	args := []string{"-test.v"}
	if _, pattern, ok := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); ok {
		args = append(args, "-test.run="+pattern)
	}
	passed := false
	for line := range boot(t, args).console {
		t.Log(line)
		passed = passed || line == "guest: exit 0"
	}
	if !passed {
		t.Error("the tests in the machine did not pass")
	}
}
