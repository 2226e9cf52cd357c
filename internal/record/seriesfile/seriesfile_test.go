package seriesfile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestFindListsRepeatsAndSearches(t *testing.T) {
	out := t.TempDir()
	want := []string{RepeatPath(out, "a"), filepath.Join(out, "b", Name)}
	for _, path := range append(slices.Clone(want), filepath.Join(out, "run", "manifest.json"),
		filepath.Join(out, "."+repeatPrefix+"a.json.X.tmp")) {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := Write(path, &Series{}); err != nil {
			t.Fatal(err)
		}
	}
	for dir, want := range map[string][]string{out: want, filepath.Join(out, "b"): want[1:]} {
		if got, err := Find(dir); err != nil || !slices.Equal(got, want) {
			t.Errorf("Find(%s) = %v, %v; want %v", dir, got, err, want)
		}
	}
}

func TestABadFileIsRefused(t *testing.T) {
	for text, says := range map[string]string{
		``:                                    "damaged",
		`{}`:                                  "no known kind",
		`{"format": 2, "runs": "new layout"}`: "newer",
		`{"format": 1, "kind": "repeat", "runs": [{"run_id": "../other"}]}`: "cannot name",
	} {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: %v, want %q", text, err, says)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"format": 1, "kind": "repeat", "repeats": 2, "runs": [{"run_id": "a"}]}`))
	f.Add([]byte(`{"format": 1, "kind": "search", "search": {"vary": [{"key": "model", "values": ["a", ["b"]]}], "own": 2},
		"runs": [{"run_id": "a", "candidate": 1, "stage": "screen", "round": 1}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		s, err := parse(text)
		if err != nil {
			return
		}
		for _, run := range s.Runs {
			if !strings.HasPrefix(filepath.Join("out", run.ID), "out") {
				t.Errorf("%q leaves the folder", run.ID)
			}
			if s.Kind == KindSearch {
				s.Search.Label(*run.Candidate) // it must not panic
			}
		}
	})
}
