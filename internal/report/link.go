package report

import (
	"os"
	"path/filepath"
)

// PagePath is where another page links to for a run: its saved page, or its folder if it has none.
func PagePath(dir string) string {
	dir, _ = filepath.Abs(dir)
	page := filepath.Join(dir, "report.html")
	if _, err := os.Stat(page); err != nil {
		return dir
	}
	return page
}
