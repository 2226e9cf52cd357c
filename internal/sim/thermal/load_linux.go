package thermal

import (
	"os"
	"path/filepath"
	"strconv"
)

// IsAt reports whether root is the tree of a simulated board that heats under load.
func IsAt(root string) bool {
	_, err := os.Stat(filepath.Join(root, "sim/speed"))
	return root != "" && err == nil
}

// LoadFully puts this process's full load on the board at root, until stop is called.
func LoadFully(root string) (stop func()) {
	path := filepath.Join(root, "sim/load-"+strconv.Itoa(os.Getpid()))
	// If this fails the board stays idle, which whoever watches it will see.
	_ = os.WriteFile(path, []byte("1\n"), 0o644)
	return func() { os.Remove(path) }
}
