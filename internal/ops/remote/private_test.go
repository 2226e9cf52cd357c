package remote

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edgesoak/internal/record/seriesfile"
)

func TestAPrivateFolderStaysPrivate(t *testing.T) {
	// This ssh is the local shell. With no scp every copy goes through it, and so carries no mode.
	bin := t.TempDir()
	must(t, os.WriteFile(filepath.Join(bin, "ssh"), []byte("#!/bin/sh\nexec sh -s\n"), 0o755))
	must(t, os.WriteFile(filepath.Join(bin, "scp"), []byte("#!/bin/sh\nexit 1\n"), 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))

	board, out := t.TempDir(), t.TempDir()
	_, _, sealed := stages(t, "one")
	for _, name := range []string{"open", "private", "private-search/run"} {
		must(t, os.CopyFS(filepath.Join(board, name), os.DirFS(sealed)))
	}
	must(t, seriesfile.Write(filepath.Join(board, "private-search", seriesfile.Name), &seriesfile.Series{
		Format: 1, Kind: seriesfile.KindSearch, Search: &seriesfile.Search{Vary: []seriesfile.Setting{{Key: "-t", Values: []any{1}}}},
	}))
	for _, name := range []string{"private", "private-search", "private-search/run"} {
		must(t, os.Chmod(filepath.Join(board, name), 0o700))
	}
	must(t, Fetch(t.Context(), Link{Source: Source{"board", board}, Messages: io.Discard}, out, func(result Result) { must(t, result.Err) }))
	must(t, filepath.Walk(out, func(path string, info fs.FileInfo, err error) error {
		must(t, err)
		if closed := info.Mode()&0o077 == 0; path != out && closed != strings.HasPrefix(path, filepath.Join(out, "private")) {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return nil
	}))
}
