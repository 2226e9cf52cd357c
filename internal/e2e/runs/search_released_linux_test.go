package runs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/search/standings"
)

// releasedSearches holds two searches that the release 7c044bb made in /srv/kiosk, on a simulated
// server: "whole" ran to its end, and "cut" was killed in its second run. Only their HTML pages
// were taken out. Users keep such folders, so never change these; add new ones for a new format.
const releasedSearches = "../../search/standings/testdata/format1"

var releasedStates = map[string]string{
	"--sim-answer 3": "winner", "--sim-answer 6": "beaten", "--sim-answer 30": "rejected: over its limit of 20",
}

func TestAReleasedSearchOpensWhole(t *testing.T) {
	b := newBench(t)
	rig.Must(t, os.CopyFS(filepath.Join(b.dir, "old"), os.DirFS(filepath.Join(releasedSearches, "whole"))))
	b.edgesoak("verify", "old").Want(0, "whole: a search of 6 runs")
	var ranking standings.Report
	b.edgesoak("report", "old", "--format", "json").Want(0).Decode(&ranking)
	wantStates(t, ranking, releasedStates)
	if !ranking.Complete || *ranking.Winner.Value != 4 || *ranking.Own.Screened != 7 {
		t.Errorf("%+v", ranking)
	}
	for _, format := range []string{"text", "md", "html", "csv", "junit"} {
		b.edgesoak("report", "old", "--format", format).Want(0, "--sim-answer 3")
	}
}

func TestAReleasedSearchThatWasCutGoesOn(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	rig.Must(t, os.CopyFS(filepath.Join(b.dir, "runs/old"), os.DirFS(filepath.Join(releasedSearches, "cut"))))
	putBack := func(from, to string) {
		text, err := os.ReadFile(filepath.Join(b.dir, "runs/old", from))
		rig.Must(t, err)
		b.write(to, strings.ReplaceAll(string(text), "/srv/kiosk", b.dir))
	}
	const firstRun = "20261231T090230Z-kiosk-screen-9883e0a4/"
	putBack(firstRun+"plan.toml", "plan.toml")
	putBack(firstRun+"prompts.jsonl", "prompts.jsonl")
	putBack(seriesfile.Name, "runs/old/"+seriesfile.Name)

	b.edgesoak("verify", "runs/old").Want(3, "cut off")
	b.edgesoak("resume", "--sysroot", "board").Want(0, "Ship --sim-answer 3")
	var ranking standings.Report
	b.edgesoak("report", "runs/old", "--format", "json").Want(0).Decode(&ranking)
	wantStates(t, ranking, releasedStates)
	b.edgesoak("verify", "runs/old").Want(0)
}
