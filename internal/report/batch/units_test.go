package batch

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report"
	"edgesoak/internal/report/reporttest"
)

// put writes one more run into a unit's folder.
func put(t *testing.T, dir, host, id string, change func(*reporttest.Run)) {
	t.Helper()
	run := reporttest.Unit(host, 20)
	if run.Manifest.RunID = id; change != nil {
		change(run)
	}
	run.WriteAt(t, filepath.Join(dir, host, id))
}

func TestAnExpectedUnitNeedsATestOfItsOwn(t *testing.T) {
	for reason, change := range map[string]func(*reporttest.Run){
		"It sent only a trial":     func(r *reporttest.Run) { r.Manifest.Mode = manifest.ModeTrial },
		"It sent only a recording": func(r *reporttest.Run) { r.Manifest.Mode, r.Manifest.Test = manifest.ModeRecord, manifest.Test{} },
		"It ran a looser plan than unit1, without the limit B tpot_ms.p50 max 25": func(r *reporttest.Run) {
			r.Manifest.Test.Criteria[0].Max = new(99.0)
		},
		"It ran a looser plan than unit1, without":          func(r *reporttest.Run) { r.Manifest.Test.Criteria = nil },
		"It ran another plan than unit1":                    func(r *reporttest.Run) { r.Manifest.Test.Seed = 2 },
		"Its folder holds a copy of a run that unit2 made.": func(r *reporttest.Run) { r.Manifest.Agent.Host = "unit2" },
	} {
		dir := rack(t, 0, 0)
		put(t, dir, "unit3", "other", change)
		b, text := read(t, dir, "unit1", "unit2", "unit3")
		if says(t, text, "2 of 3 accepted, 1 untested", "unit3: untested. "+reason); b.Verdict != summary.Inconclusive {
			t.Errorf("%s: the batch is %s", reason, b.Verdict)
		}
		// A real test then settles it.
		put(t, dir, "unit3", "later", nil)
		if b, text := read(t, dir, "unit1", "unit2", "unit3"); b.Verdict != summary.Accepted {
			t.Errorf("%s, and then a test: %s", reason, text)
		}
	}
}

func TestTheStrictPlanCountsEvenIfMostUnitsRanTheLooseOne(t *testing.T) {
	dir := rack(t, 0, 0)
	put(t, dir, "unit3", "strict", func(r *reporttest.Run) { r.Manifest.Test.Criteria[0].Max = new(21.0) })
	_, text := read(t, dir, "unit1", "unit2", "unit3")
	says(t, text, "1 of 3 accepted, 2 untested", "unit1: untested. It ran a looser plan than unit3")
}

func TestACopyIsNoSecondUnit(t *testing.T) {
	dir := rack(t, 0, 0)
	must(t, os.CopyFS(filepath.Join(dir, "unit3"), os.DirFS(filepath.Join(dir, "unit1"))))
	_, text := read(t, dir)
	says(t, text, "2 of 2 accepted", "copies of one run")
	_, text = read(t, dir, "unit1", "unit2", "unit3")
	says(t, text, "2 of 3 accepted, 1 untested", "unit3: untested. Its folder holds a copy of a run that unit1 made")

	// Boards from one image share a host name, so then either folder may hold the copy.
	dir = t.TempDir()
	put(t, dir, "jetson", "run", nil)
	must(t, os.Rename(filepath.Join(dir, "jetson"), filepath.Join(dir, "left")))
	must(t, os.CopyFS(filepath.Join(dir, "right"), os.DirFS(filepath.Join(dir, "left"))))
	_, text = read(t, dir, "left", "right")
	says(t, text, "0 of 2 accepted, 2 untested", "nothing shows which of them made it")
}

func TestAUnitThatWasTestedTwiceCountsOnceByItsWorstRun(t *testing.T) {
	dir := rack(t, 0, 0, 40)
	put(t, dir, "unit1", "second-try", nil)
	put(t, dir, "unit3", "second-try-too", nil)
	for _, expected := range [][]string{nil, {"unit1", "unit2", "unit3"}} {
		b, text := read(t, dir, expected...)
		says(t, text, "2 of 3 accepted, 1 rejected", "5 runs", "though another was accepted", "counts once, by its worst test: unit1, unit3")
		if rows := strings.Count(written(t, b, "csv"), "\n"); len(b.Units) != 3 || rows != 1+5*20 {
			t.Errorf("%d units, and %d lines of CSV", len(b.Units), rows)
		}
	}
}

func TestAGapThatAnEngineerWouldNameIsNamed(t *testing.T) {
	// A unit that is not hotter than usual reaches 48.2 °C.
	for want, hotter := range map[string][]float64{
		"unit4: Unlike the rest: temperature_c.max is 72.2 °C against 51.2 °C":                    {0, 3, 6, 24},
		"unit3: Unlike the rest: temperature_c.max is 77.2 °C against 61.7 °C":                    {13, 14, 29, 30},
		"The units differ widely in temperature_c.max: from 48.2 °C on unit1 to 69.2 °C on unit4": {0, 7, 14, 21},
	} {
		_, text := read(t, rack(t, hotter...))
		if says(t, text, "4 of 4 accepted", want); strings.Contains(text, "Keep these runs") {
			t.Errorf("they are called a reference: %s", text)
		}
	}
}

func TestEveryRowHasItsLinkAndItsReasonAndEveryUnitIsCharted(t *testing.T) {
	dir := rack(t, 0, 40, 41, 42, 43, 44)
	saved, err := report.Read(filepath.Join(dir, "unit1", "run-unit1"), "html")
	must(t, err)
	must(t, saved.Save())
	b, _ := read(t, dir)
	page := written(t, b, "html")
	says(t, page, `unit1/run-unit1/report.html"`, `unit6/run-unit6"`, "chip) is 91", "chip) is 92")
	charts := strings.Split(page, `<figure class="intervals">`)[1:]
	for i, figure := range []string{"temperature_c.max", "power.mean_w", "B tpot_ms.p50"} {
		says(t, charts[i], figure, "unit1", "unit6")
	}
}

func serial(number any) func(*reporttest.Run) {
	return func(r *reporttest.Run) { r.Manifest.Config.Environment = map[string]any{"Serial_Number": number} }
}

func TestASerialNumberIsANameAndNoSetUp(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "jetson", "a", serial("SN1"))
	put(t, dir, "jetson", "b", serial(1422019083412))
	put(t, dir, "jetson", "c", func(r *reporttest.Run) { serial("SN3")(r); r.HotterC = 20 })
	b, text := read(t, dir)
	if says(t, text, "3 of 3 accepted", "SN3: Unlike the rest", "1422019083412 accepted",
		"heat sink"); strings.Contains(text, "set-up differs") {
		t.Error(text)
	}
	_, first, _ := report.Summarize(b.Units[0].Dir)
	if _, second, _ := report.Summarize(b.Units[1].Dir); first.ConfigID != second.ConfigID {
		t.Error("the serial number is in config_id")
	}
	_, text = read(t, dir, "sn1", "SN3", "SN4")
	says(t, text, "3 of 4 accepted, 1 missing", "SN4: missing")
}

func TestNoOrderOfTheArgumentsChangesABatch(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 9))
	for range 8 {
		dir, hosts := t.TempDir(), []string{"a", "b", "c", "d", "e"}
		for i := range 7 {
			put(t, dir, hosts[random.IntN(4)], "run"+string(rune('0'+i)), func(r *reporttest.Run) {
				r.HotterC = []float64{0, 0, 0, 15, 40}[random.IntN(5)]
				r.Manifest.Test.Criteria[0].Max = new([]float64{25, 25, 25, 30}[random.IntN(4)])
			})
		}
		paths, _ := filepath.Glob(filepath.Join(dir, "*", "*"))
		expected := [][]string{nil, hosts}[random.IntN(2)]
		var answers []string
		for range 4 {
			random.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
			random.Shuffle(len(expected), func(i, j int) { expected[i], expected[j] = expected[j], expected[i] })
			b, err := Read(paths, Options{Expected: expected})
			must(t, err)
			answers = append(answers, written(t, b, "json")+written(t, b, "html"))
		}
		if len(slices.Compact(answers)) > 1 {
			t.Fatalf("the order %v changes the answer", paths)
		}
	}
}
