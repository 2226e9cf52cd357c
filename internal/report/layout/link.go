package layout

import (
	"net/url"
	"path/filepath"
	"strings"
)

// link gives the address of a file for a page in the folder dir. A relative one still works when
// both are copied together. Where the page's folder is not known, only the whole path can work.
func link(dir, file string) string {
	if filepath.IsAbs(file) {
		relative, err := filepath.Rel(realPath(dir), realPath(file))
		if dir == "" || err != nil {
			return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(file), "/")}).String()
		}
		file = relative
	}
	// The leading dot keeps any path from being read as an address.
	return "./" + (&url.URL{Path: filepath.ToSlash(file)}).EscapedPath()
}

// realPath makes a path absolute, and follows its symbolic links as far as it exists.
func realPath(path string) string {
	path, _ = filepath.Abs(path) // without a working folder it stays unusable, and link falls back
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	} else if parent := filepath.Dir(path); parent != path && path != "" {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}
