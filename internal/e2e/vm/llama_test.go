//go:build vm

package vm

import (
	"flag"
	"path/filepath"
	"testing"
)

var llama = flag.String("llama", "", "the `folder` with Debian's llama.cpp for arm64")

// llamaDisk gives the machine a disk with the label llama, which holds the real server.
func llamaDisk(t *testing.T) (qemuArgs []string) {
	t.Helper()
	image := filepath.Join(t.TempDir(), "llama.img")
	if output, status := tool(t, "mkfs.ext4", "-q", "-L", "llama", "-d", *llama, image, "256M"); status != 0 {
		t.Fatalf("%s: run these tests with make test-vm", output)
	}
	return []string{"-drive", "file=" + image + ",format=raw,if=virtio,readonly=on"}
}
