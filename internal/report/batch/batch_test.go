package batch

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/report/reporttest"
	"edgesoak/trace"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rack writes HOST/RUN for each unit, which is so many degrees hotter than the usual.
func rack(t *testing.T, hotter ...float64) string {
	t.Helper()
	dir := t.TempDir()
	for i, c := range hotter {
		run := reporttest.Unit("unit"+strconv.Itoa(i+1), 20)
		run.HotterC = c
		run.WriteAt(t, filepath.Join(dir, run.Manifest.Agent.Host, run.Manifest.RunID))
	}
	return dir
}

func written(t *testing.T, b *Batch, format string) string {
	t.Helper()
	var out strings.Builder
	must(t, b.Write(&out, format, false, layout.Screen{}))
	return out.String()
}

func read(t *testing.T, dir string, expected ...string) (*Batch, string) {
	t.Helper()
	b, err := Read([]string{dir}, Options{Expected: expected})
	must(t, err)
	return b, strings.Join(strings.Fields(written(t, b, "text")), " ")
}

func says(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from %s", phrase, text)
		}
	}
}

func TestTheHotUnitIsNamedWithItsFigure(t *testing.T) {
	b, text := read(t, rack(t, 0, 1, 40, -1, 2))
	says(t, text, "4 of 5 accepted, 1 rejected", "unit3: rejected. B temperature_c.max (hottest zone of the chip) is 88",
		"over its limit of 80 °C",
		"unit3: Unlike the rest: temperature_c.max is 88.2 °C against 48.7 °C", "heat sink",
		"unit3 rejected outlier run-unit3", "unit5 accepted run-unit5")
	var got struct {
		Kind, Verdict string
		Units         []struct {
			Host    string
			RunID   string `json:"run_id"`
			Outlier bool
		}
	}
	must(t, json.Unmarshal([]byte(written(t, b, "json")), &got))
	for i, u := range got.Units {
		if u.Outlier != (i == 2) || u.RunID != "run-"+u.Host {
			t.Errorf("unit %d is %+v", i, u)
		}
	}
	if got.Kind != "batch" || got.Verdict != "rejected" || len(got.Units) != 5 {
		t.Errorf("got %+v", got)
	}
}

func TestWhichValuesAreUnlikeTheRest(t *testing.T) {
	heat := subject{Metric: hottest}
	for _, c := range []struct {
		sorted []float64
		want   []int
	}{
		{[]float64{48}, nil}, {[]float64{48, 88}, []int{1}}, {[]float64{48, 60}, nil}, {[]float64{48, 49, 88}, []int{2}},
		{[]float64{48, 48, 48, 55}, nil}, {[]float64{40, 50, 60, 70, 80}, nil}, {[]float64{48, 48, 88, 88}, []int{2, 3}},
		{[]float64{20, 48, 48, 49, 49, 50, 88}, []int{0, 6}}, {[]float64{48, 48, 49, 88, 89}, []int{3, 4}},
		{[]float64{58, 61, 64, 82}, []int{3}}, {[]float64{61, 62, 77, 78}, []int{2, 3}}, {[]float64{55, 58, 61, 64, 67}, nil},
	} {
		var got []int
		for i := range heat.deviations(c.sorted) {
			got = append(got, i)
		}
		if slices.Sort(got); !slices.Equal(got, c.want) {
			t.Errorf("of %v: got %v, want %v", c.sorted, got, c.want)
		}
	}
	random, thousand := rand.New(rand.NewPCG(1, 1)), []float64{76}
	for range 999 {
		thousand = append(thousand, 60+3*random.NormFloat64())
	}
	slices.Sort(thousand)
	if got := heat.deviations(thousand); len(got) != 1 || got[999].Value != 76 || heat.isScattered(thousand) {
		t.Errorf("of a thousand: %v", got)
	}
}

func TestAMissingOrUnreadableUnitIsNoPass(t *testing.T) {
	dir := rack(t, 0, 0)
	if b, text := read(t, dir, "UNIT1", "unit2"); b.Verdict != summary.Accepted {
		t.Error(text)
	}
	b, text := read(t, dir, "unit1", "unit2", "unit3", "unit3")
	says(t, text, "2 of 3 accepted, 1 missing", "unit3: missing")
	var suite struct {
		Errors int `xml:"errors,attr"`
	}
	must(t, xml.Unmarshal([]byte(written(t, b, "junit")), &suite))
	if b.Verdict != summary.Inconclusive || suite.Errors != 1 {
		t.Errorf("the batch is %s, with %d errors", b.Verdict, suite.Errors)
	}
	if b, text = read(t, t.TempDir(), "unit1"); b.Verdict != summary.Inconclusive {
		t.Error(text)
	}
	must(t, os.WriteFile(filepath.Join(dir, "unit2", "run-unit2", trace.ManifestFile), []byte("{"), 0o644))
	if b, text = read(t, dir); b.Verdict != summary.Inconclusive || !strings.Contains(text, "1 of 2 accepted, 1 unreadable") {
		t.Error(text)
	}
	if _, err := Read([]string{dir, t.TempDir()}, Options{}); err == nil {
		t.Error("a folder with no run is taken")
	}
}

func TestBoardsWithOneHostNameGoByTheirFolders(t *testing.T) {
	dir := t.TempDir()
	for _, folder := range []string{"left", "right"} {
		run := reporttest.Unit("jetson", 20)
		run.Manifest.RunID = folder + "-run"
		run.WriteAt(t, filepath.Join(dir, folder, "run"))
	}
	_, text := read(t, dir)
	says(t, text, "jetson (left) accepted", "jetson (right) accepted")
	_, text = read(t, dir, "left", "right", "jetson")
	says(t, text, "left accepted", "jetson missing")
	if b, err := Read([]string{dir, filepath.Join(dir, "left", "run")}, Options{}); err != nil || len(b.Units) != 2 {
		t.Errorf("a run that is named twice counts twice: %v", err)
	}
}

func TestASavedSummaryIsTakenOnlyWhileNothingHasChanged(t *testing.T) {
	replace := func(name, from, to string) func(string) {
		return func(dir string) {
			text, err := os.ReadFile(filepath.Join(dir, name))
			must(t, err)
			must(t, os.WriteFile(filepath.Join(dir, name), bytes.ReplaceAll(text, []byte(from), []byte(to)), 0o644))
		}
	}
	for name, c := range map[string]struct {
		change func(dir string)
		saved  bool
		want   summary.Verdict
	}{
		"untouched":          {func(string) {}, true, summary.Rejected},
		"an edited summary":  {replace("summary.json", `"rejected"`, `"accepted"`), false, summary.Rejected},
		"an edited manifest": {replace(trace.ManifestFile, "kiosk", "other"), false, summary.Inconclusive},
		"a lost file":        {func(dir string) { must(t, os.Remove(filepath.Join(dir, trace.RequestsFile))) }, false, summary.Inconclusive},
		"a meter added":      {func(dir string) { must(t, os.Mkdir(filepath.Join(dir, "derived"), 0o755)) }, false, summary.Rejected},
	} {
		dir := reporttest.Unit("slow", 30).Write(t)
		r, err := report.Read(dir, "html")
		must(t, err)
		r.QuantileEstimator = "saved"
		must(t, r.Save())
		c.change(dir)
		s, _, err := report.Summarize(dir)
		must(t, err)
		if saved := s.QuantileEstimator == "saved"; saved != c.saved || s.Verdict != c.want {
			t.Errorf("%s: %s, from the saved summary: %t", name, s.Verdict, saved)
		}
	}
}

func TestCSVHasTheHostModelAndSpansOfEveryRun(t *testing.T) {
	dir := rack(t, 0)
	reporttest.Eventful("=odd").WriteAt(t, filepath.Join(dir, "with-spans"))
	b, _ := read(t, dir)
	rows, err := csv.NewReader(strings.NewReader(written(t, b, "csv"))).ReadAll()
	must(t, err)
	got := map[string]int{}
	for _, row := range rows[1:] {
		cell := func(name string) string { return row[slices.Index(rows[0], name)] }
		got[cell("host")+" "+cell("model")+" "+cell("span_retrieval_ms")]++
	}
	if got["unit1 assistant "] != 20 || got[" assistant 250"] != 10 || len(got) != 3 {
		t.Errorf("got %v", got)
	}
}
