//go:build unix

package remote

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edgesoak/internal/record/seriesfile"
)

func TestASearchComesHomeWithItsRuns(t *testing.T) {
	// This ssh is the local shell, and with no scp every copy goes through it.
	bin := t.TempDir()
	must(t, os.WriteFile(filepath.Join(bin, "ssh"), []byte("#!/bin/sh\nexec sh -s\n"), 0o755))
	must(t, os.WriteFile(filepath.Join(bin, "scp"), []byte("#!/bin/sh\nexit 1\n"), 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))

	board, out := t.TempDir(), t.TempDir()
	_, late, sealed := stages(t, "one")
	must(t, os.CopyFS(filepath.Join(board, "s", "a"), os.DirFS(late)))
	must(t, os.CopyFS(filepath.Join(board, "z"), os.DirFS(sealed)))
	file := &seriesfile.Series{
		Format: 1, Kind: seriesfile.KindSearch, ID: "s", SpentS: 1,
		Search: &seriesfile.Search{Vary: []seriesfile.Setting{{Key: "-t", Values: []any{1}}}},
	}
	fetch := func(dir, want string) {
		t.Helper()
		must(t, seriesfile.Write(filepath.Join(board, "s", seriesfile.Name), file))
		var got []string
		must(t, Fetch(t.Context(), Link{Source: Source{"board", dir}, Messages: io.Discard}, out, func(result Result) {
			must(t, result.Err)
			got = append(got, strings.TrimPrefix(result.Folder, out+"/")+" "+string(result.Outcome))
		}))
		if strings.Join(got, ", ") != want {
			t.Fatalf("fetched %q, want %s", got, want)
		}
	}
	fetch(board, "s/a new, s new, z new")
	fetch(board, "s/a unchanged, s unchanged, z unchanged")

	must(t, os.RemoveAll(filepath.Join(board, "s", "a")))
	must(t, os.CopyFS(filepath.Join(board, "s", "a"), os.DirFS(sealed)))
	must(t, os.WriteFile(filepath.Join(board, "s", seriesfile.BestFile), []byte("# best\n"), 0o644))
	file.SpentS = 2
	fetch(filepath.Join(board, "s"), "s/a updated, s updated")
	if best, _ := os.ReadFile(filepath.Join(out, "s", seriesfile.BestFile)); string(best) != "# best\n" {
		t.Errorf("the site file arrived as %q", best)
	}
	file.SpentS = 1
	fetch(filepath.Join(board, "s"), "s/a unchanged, s kept")
}
