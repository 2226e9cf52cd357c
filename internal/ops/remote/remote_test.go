package remote

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"edgesoak/trace"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSources(t *testing.T) {
	for text, want := range map[string]Source{
		"pi@board":            {"pi@board", "runs"},
		"board:":              {"board", "runs"},
		"pi@board:~/a b/runs": {"pi@board", "./a b/runs"},
		"pi@board:/data/[1]":  {"pi@board", "/data/[1]"},
		"pi@board:-x":         {"pi@board", "./-x"},
		"pi@[fe80::1%eth0]:r": {"pi@fe80::1%eth0", "r"},
		"me@corp@board":       {"me@corp@board", "runs"},
		"":                    {},
		"pi@":                 {},
		"-oProxyCommand=x":    {},
		"./runs":              {},
		"ssh://pi@board:22":   {},
		"pi@board:a\nb":       {},
	} {
		if got, err := ParseSource(text); got != want || (err != nil) != (want == Source{}) {
			t.Errorf("ParseSource(%q) = %+v, %v", text, got, err)
		}
	}
}

func FuzzSourceAndList(f *testing.F) {
	f.Add("pi@[::1]:runs")
	f.Add(listMark + "run /a\n" + listMark + "file 3 x\n" + listMark + "end\n")
	f.Fuzz(func(t *testing.T, text string) {
		if source, err := ParseSource(text); err == nil && (source.Login[0] == '-' || source.Dir[0] == '-') {
			t.Errorf("%+v could pass for an option", source)
		}
		if _, err := parseList(text); err == nil && !strings.Contains(text, listMark+"end") {
			t.Error("a list with no end passes")
		}
	})
}

// stages holds copies of one run: after a second, after two, and sealed.
func stages(t *testing.T, id string) (early, late, sealed string) {
	t.Helper()
	sealed = filepath.Join(t.TempDir(), "run")
	manifest := map[string]any{"format": 1, "run_id": id}
	w, err := trace.Create(sealed, trace.WriterOptions{Manifest: manifest, Columns: []trace.Channel{{Name: "c"}}})
	must(t, err)
	w.Telemetry(1000, []float64{1})
	must(t, w.Flush())
	early = clone(t, sealed)
	must(t, w.Freeze(manifest))
	w.Telemetry(2000, []float64{2})
	must(t, w.Flush())
	late = clone(t, sealed)
	must(t, w.Close("done", ""))
	return early, late, sealed
}

func clone(t *testing.T, dir string) string {
	t.Helper()
	copied := filepath.Join(t.TempDir(), "run")
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func changed(t *testing.T, dir, name string, change func([]byte) []byte) string {
	t.Helper()
	dir = clone(t, dir)
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, name), change(data), 0o644))
	return dir
}

func stateOf(t *testing.T, dir string) trace.State {
	t.Helper()
	record, err := trace.Open(dir)
	must(t, err)
	return record.State()
}

func TestACopyIsNeverReplacedByAWorseOne(t *testing.T) {
	early, late, sealed := stages(t, "one")
	damaged := changed(t, sealed, trace.TelemetryFile, func(b []byte) []byte { b[12] ^= 1; return b })
	cut := changed(t, sealed, trace.TelemetryFile, func(b []byte) []byte { return b[:len(b)-3] })
	noManifest := changed(t, sealed, trace.ManifestFile, func([]byte) []byte { return nil })
	for _, c := range []struct {
		name, have, got string
		outcome         Outcome
	}{
		{"grown", early, late, Updated},
		{"finished", late, sealed, Updated},
		{"mended", damaged, sealed, Updated},
		{"completed", cut, sealed, Updated},
		{"manifest mended", noManifest, sealed, Updated},
		{"shrunk", late, early, Kept},
		{"unsealed again", sealed, late, Kept},
		{"rotten", sealed, damaged, Kept},
		{"rotten and no longer", late, damaged, Kept},
		{"cut", late, cut, Kept},
		{"manifest lost", early, noManifest, Kept},
		{"longer but rotten", early, damaged, SetAside},
	} {
		folder := clone(t, c.have)
		must(t, os.WriteFile(filepath.Join(folder, "notes.txt"), nil, 0o644))
		result := install(clone(t, c.got), folder)
		want := c.have
		if c.outcome == Updated {
			want = c.got
		}
		if d := cmp.Diff(stateOf(t, want), stateOf(t, folder)); result.Err != nil || result.Outcome != c.outcome || d != "" {
			t.Errorf("%s: %+v %s", c.name, result, d)
		}
		if !exists(filepath.Join(folder, "notes.txt")) || exists(folder+asideSuffix) != (c.outcome == SetAside) {
			t.Errorf("%s: a file of the user's, or the copy set aside, is not as it should be", c.name)
		}
	}
}

func TestOtherContentIsLeftAlone(t *testing.T) {
	early, _, _ := stages(t, "one")
	_, _, other := stages(t, "two")
	notARun := t.TempDir()
	must(t, os.WriteFile(filepath.Join(notARun, "plan.toml"), nil, 0o644))
	for _, folder := range []string{early, notARun} {
		if result := install(other, folder); result.Err == nil || exists(filepath.Join(folder, trace.SealFile)) {
			t.Errorf("%s: %+v", folder, result)
		}
	}
}

// listHere runs the script that a board would.
func listHere(t *testing.T, dir string) ([]remoteRun, error) {
	t.Helper()
	shell := exec.Command("sh", "-s")
	shell.Stdin = strings.NewReader(listScriptFor(dir))
	output, err := shell.Output()
	must(t, err)
	return parseList("Welcome to the board" + string(output))
}

func TestOnlyNewOrGrownRunsAreWanted(t *testing.T) {
	early, late, sealed := stages(t, "one")
	reported := clone(t, sealed)
	must(t, os.WriteFile(filepath.Join(reported, "summary.json"), []byte("{}"), 0o644))
	order := []string{early, late, sealed, reported}
	for i, onBoard := range order {
		runs, err := listHere(t, onBoard)
		must(t, err)
		if !wanted(runs[0], filepath.Join(t.TempDir(), "absent")) {
			t.Error("a new run is not wanted")
		}
		for j, here := range order {
			if got := wanted(runs[0], here); got != (i > j) {
				t.Errorf("with stage %d on the board and %d here, wanted = %v", i, j, got)
			}
		}
	}
}

func TestListTakesNamesAsText(t *testing.T) {
	_, _, sealed := stages(t, "one")
	dir := filepath.Join(t.TempDir(), `it's $(exit 1) "a" *`)
	must(t, os.MkdirAll(filepath.Join(dir, "not a run"), 0o755))
	must(t, os.Rename(sealed, filepath.Join(dir, "-a  run")))
	if runs, err := listHere(t, dir); err != nil || len(runs) != 1 || runs[0].path != filepath.Join(dir, "-a  run") ||
		len(runs[0].sizes) != 7 {
		t.Errorf("listed %+v, %v", runs, err)
	}
	if _, err := listHere(t, dir+"x"); !errors.Is(err, ErrNoFolder) {
		t.Errorf("an absent folder gave %v", err)
	}
}

func TestRunsOneFolderDownArePointedOut(t *testing.T) {
	_, _, sealed := stages(t, "one")
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "runs"), 0o755))
	if runs, err := listHere(t, dir); err != nil || len(runs) != 0 {
		t.Errorf("with no runs anywhere: %+v, %v", runs, err)
	}
	must(t, os.Rename(sealed, filepath.Join(dir, "runs", "one")))
	if _, err := listHere(t, dir); !errors.Is(err, ErrRunsBelow) {
		t.Errorf("got %v", err)
	}
}
