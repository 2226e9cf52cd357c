package child

import (
	"path/filepath"
	"strings"
)

// WithoutPaths drops the folders from arguments, so that one set-up has one identity wherever its files lie.
func WithoutPaths(args []string) (bare []string) {
	for i, arg := range args {
		switch {
		case arg == "--sim-board" || i > 0 && args[i-1] == "--sim-board": // a new folder every run
		case strings.Contains(arg, "/") && !strings.ContainsAny(arg, "{}|=\n"):
			bare = append(bare, filepath.Base(arg))
		default:
			bare = append(bare, arg)
		}
	}
	return bare
}
