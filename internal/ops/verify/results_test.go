package verify

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/record/derived"
	"edgesoak/internal/report"
	"edgesoak/internal/report/reporttest"
	"edgesoak/trace"
)

func TestAChangedResultIsFound(t *testing.T) {
	original := reporttest.Unit("slow", 40).Write(t)
	result, err := report.Read(original, "html")
	must(t, err)
	must(t, result.Save())
	_, err = derived.Write(original, derived.Series{
		Meter:    trace.Meter{Name: "bench", Point: "wall", PeriodMS: 1000, Averages: true},
		Readings: slices.Values([]trace.PowerReading{{ElapsedMS: 1000, Meter: "bench", Watts: 19.5, Status: trace.PowerOK}}),
	})
	must(t, err)
	var remade bytes.Buffer
	must(t, runPage(original, &remade))

	replace := func(from, to string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(from), []byte(to)) }
	}
	for _, c := range []struct {
		file    string
		change  func([]byte) []byte
		without string
		want    Condition
		says    string
	}{
		{pageFile, bytes.Clone, "", Whole, ""},
		{pageFile, bytes.Clone, "report.sha256", Whole, ""},
		{pageFile, bytes.Clone, pageFile, Whole, ""},
		{pageFile, func([]byte) []byte { return remade.Bytes() }, "", Whole, ""},
		{pageFile, replace("REJECTED", "ACCEPTED"), "", Damaged, "report.html was changed"},
		{pageFile, replace("REJECTED", "ACCEPTED"), "report.sha256", Damaged, `says ACCEPTED, and summary.json says "rejected"`},
		{pageFile, replace("40.0", "20.0"), "", Damaged, "report.html was changed"},
		{pageFile, func(data []byte) []byte { return data[:len(data)/2] }, "", Incomplete, "report.html is cut short"},
		{summaryFile, replace(`"analysis_version": `, `"analysis_version": 9`), "", Damaged, "summary.json was changed"},
		{"derived/bench.power.csv", replace("19.5", "9.5"), "", Damaged, "derived/bench.power.csv was changed"},
	} {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(original)))
		data, err := os.ReadFile(filepath.Join(dir, c.file))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, c.file), c.change(data), 0o644))
		if c.without != "" {
			must(t, os.Remove(filepath.Join(dir, c.without)))
		}
		found, err := Folder(dir)
		if err != nil || found.Condition != c.want || !strings.Contains(found.Details(), c.says) {
			t.Errorf("%s without %q: want %s and %q, got %v and %s\n%s", c.file, c.without, c.want, c.says, err, found.Condition, found.Details())
		}
	}
}
