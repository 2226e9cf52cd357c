package inference_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"edgesoak/trace"
)

func TestTheProgramAndItsWrapperArePartOfASetUp(t *testing.T) {
	launch := func(wrapper, comment, library string) trace.Engine {
		spec, dir := simulated(t), t.TempDir()
		script := fmt.Sprintf("#!/bin/sh\n# %s\nexec %s \"$@\"\n", comment, strings.Join(spec.Command, " "))
		syscall.ForkLock.RLock() // a fork would hold the file open, and it could then not be run
		for name, text := range map[string]string{"llama-server": script, "libggml-cpu.so": library} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755); err != nil {
				t.Error(err)
			}
		}
		syscall.ForkLock.RUnlock()
		spec.Command = append(strings.Fields(wrapper), filepath.Join(dir, "llama-server"))
		return identify(t, started(t, spec))
	}
	usual := launch("nice -n 1", "build 1", "NEON")
	if diff := cmp.Diff(usual, launch("nice -n 1", "build 1", "NEON")); diff != "" || usual.Settings["command"] != "nice -n 1 llama-server" {
		t.Errorf("the same files in another folder: %v\n%s", usual.Settings, diff)
	}
	for what, other := range map[string]trace.Engine{
		"wrapper": launch("nice -n 2", "build 1", "NEON"), "program": launch("nice -n 1", "build 2", "NEON"),
		"library": launch("nice -n 1", "build 1", "plain"),
	} {
		if cmp.Equal(usual, other) {
			t.Errorf("another %s is the same set-up", what)
		}
	}
}
