package procfs

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestACollectorIsKnownByItsCode(t *testing.T) {
	for mapping, want := range map[string]string{
		"r-xp 00000000 fe:00 12 /usr/lib/jvm/java-17-openjdk-arm64/lib/server/libjvm.so": "java",
		"r-xp 00000000 fe:00 12 /usr/lib/aarch64-linux-gnu/libnode.so.108":               "javascript",
		"r-xp 00000000 fe:00 12 /opt/my kiosk/bin/node (deleted)":                        "javascript",
		"r--p 00000000 fe:00 12 /opt/graph/node":                                         "",
		"r-xp 00000000 fe:00 12 /usr/bin/python3.11":                                     "",
		"rwxp 00000000 00:00 0":                                                          "",
	} {
		if got := mappedCollector(strings.NewReader("7f00-7f10 " + mapping + "\n")); got != want {
			t.Errorf("%s: %q", mapping, got)
		}
	}

	plain := exec.CommandContext(t.Context(), "sleep", "600")
	if err := plain.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = plain.Wait() }) // the test's end has killed it
	if ours, other := Collector(os.Getpid()), Collector(plain.Process.Pid); ours != "go" || other != "" {
		t.Errorf("this test has %q, and sleep has %q", ours, other)
	}
	if own := os.Getpid(); HoldsMostMemory([]int{plain.Process.Pid, own}) != own || HoldsMostMemory([]int{own, own, own, own}) != 0 {
		t.Error("this test is not found to be larger than sleep, or one of four alike is")
	}
}
