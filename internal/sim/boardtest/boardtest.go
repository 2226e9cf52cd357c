// Package boardtest gives tests the files of each supported board, to use as a
// sysroot. The trees were built from public facts, not captured from hardware.
//
// A tree is a txtar archive. A section whose name ends in a slash is a folder,
// with a line "name: text" for each one-line file and "name -> target" for each
// link. In such a text, \0 is a NUL and takes the place of the final newline.
// A text such as "!EAGAIN" stands where the real file fails with that error: an
// ordinary file cannot, so it reads as a value that is no number.
package boardtest

import (
	"embed"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

//go:embed trees/*.txtar
var trees embed.FS

// Names lists the trees.
func Names() []string {
	entries, _ := trees.ReadDir("trees")
	var names []string
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".txtar"))
	}
	return names
}

// Tree writes the named tree to a new folder, and returns that.
func Tree(t testing.TB, name string) string {
	t.Helper()
	text, err := trees.ReadFile("trees/" + name + ".txtar")
	if err != nil {
		t.Fatalf("no tree %q; there are %v", name, Names())
	}
	root := t.TempDir()
	for _, section := range txtar.Parse(text).Files {
		if !strings.HasSuffix(section.Name, "/") {
			Write(t, root, section.Name, string(section.Data))
			continue
		}
		for line := range strings.Lines(string(section.Data)) {
			line = strings.TrimSuffix(line, "\n")
			if file, target, isLink := strings.Cut(line, " -> "); isLink {
				check(t, os.Symlink(target, place(t, root, section.Name+file)))
				continue
			}
			file, value, _ := strings.Cut(line, ": ")
			if value = strings.ReplaceAll(value, `\0`, "\x00"); !strings.HasSuffix(value, "\x00") {
				value += "\n"
			}
			Write(t, root, section.Name+file, value)
		}
	}
	return root
}

// Write sets the content of a file in a tree, in place if it exists.
func Write(t testing.TB, root, name, text string) {
	t.Helper()
	check(t, os.WriteFile(place(t, root, name), []byte(text), 0o644))
}

func place(t testing.TB, root, name string) string {
	t.Helper()
	path := filepath.Join(root, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
