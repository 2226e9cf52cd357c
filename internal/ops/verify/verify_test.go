package verify

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/analysis"
	"edgesoak/internal/record/derived"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func finishedRun(t testing.TB) string {
	dir := filepath.Join(t.TempDir(), "run")
	m := manifest.Manifest{Format: manifest.Format, RunID: "one", Mode: manifest.ModeRun}
	m.Test.Groups = []manifest.Group{{Name: "B", Role: manifest.RoleSingle, Kind: manifest.KindChat, Via: manifest.ViaServer}}
	w, err := trace.Create(dir, trace.WriterOptions{Manifest: m})
	must(t, err)
	w.Event(trace.Event{Kind: trace.EventGroupStart, Group: "B"})
	w.Request(trace.Request{ID: "B-1", Group: "B", Status: trace.StatusSuccess, FirstContentMS: new(812.5), DoneMS: 1000})
	w.Event(trace.Event{ElapsedMS: 1000, Kind: trace.EventGroupEnd, Group: "B", Reason: "done"})
	must(t, w.Close("done", ""))
	summary, err := analysis.Analyze(dir)
	must(t, err)
	text, err := json.Marshal(summary)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, summaryFile), text, 0o644))
	return dir
}

func TestConditions(t *testing.T) {
	original := finishedRun(t)
	replace := func(from, to string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(from), []byte(to)) }
	}
	half := func(data []byte) []byte { return data[:len(data)/2] }
	flip := func(data []byte) []byte { data[len(data)/2] ^= 0xff; return data }
	for _, c := range []struct {
		file   string
		change func([]byte) []byte // nil removes the file
		want   Condition
		says   string
	}{
		{summaryFile, bytes.Clone, Whole, "summary.json follows from the raw files"},
		{summaryFile, nil, Whole, "is absent"},
		{summaryFile, half, Incomplete, "summary.json is cut short"},
		{summaryFile, replace("812.5", "712.5"), Damaged, "ttft_ms.max is 712.5, and they give 812.5"},
		{summaryFile, replace(`"verdict":"measured"`, `"verdict":"accepted"`), Damaged, `verdict is "accepted", and they give "measured"`},
		{summaryFile, replace(`"analysis_version":`, `"analysis_version":9`), Whole, "is not checked"},
		{trace.SealFile, nil, Incomplete, "no seal"},
		{trace.RequestsFile, half, Incomplete, "requests.jsonl.zst is cut short"},
		{trace.RequestsFile, flip, Damaged, "requests.jsonl.zst is damaged at byte 0"},
		{trace.LogFile, nil, Incomplete, "engine.log.zst is missing"},
		{trace.ManifestFile, nil, Incomplete, "manifest.json is missing"},
		{trace.ManifestFile, replace(`"one"`, `"two"`), Damaged, "manifest.json differs from the seal"},
	} {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(original)))
		data, err := os.ReadFile(filepath.Join(dir, c.file))
		must(t, err)
		must(t, os.Remove(filepath.Join(dir, c.file)))
		if c.change != nil {
			must(t, os.WriteFile(filepath.Join(dir, c.file), c.change(data), 0o644))
		}
		result, err := Folder(dir)
		if text := result.Headline() + "\n" + result.Details(); err != nil || result.Condition != c.want || !strings.Contains(text, c.says) {
			t.Errorf("want %s and %q, got %v and\n%s", c.want, c.says, err, text)
		}
	}
}

func TestMeterAlignedLaterIsNoDamage(t *testing.T) {
	dir := finishedRun(t)
	_, err := derived.Write(dir, derived.Series{
		Meter:    trace.Meter{Name: "bench", Point: "wall", PeriodMS: 1000, Averages: true},
		Readings: slices.Values([]trace.PowerReading{{ElapsedMS: 1000, Meter: "bench", Watts: 9, Status: trace.PowerOK}}),
	})
	must(t, err)
	if result, err := Folder(dir); err != nil || result.Condition != Whole || !strings.Contains(result.Summary, "without what was added") {
		t.Errorf("%+v, %v", result, err)
	}
}

func FuzzDifference(f *testing.F) {
	f.Add(`{"a":[1,{"b":null}]}`, `{"a":[1,{"b":[]}],"c":"x"}`)
	f.Fuzz(func(t *testing.T, one, other string) {
		var a, b any
		if json.Unmarshal([]byte(one), &a) == nil && json.Unmarshal([]byte(other), &b) == nil {
			difference("", a, b)
			if found := difference("", a, a); found != "" {
				t.Errorf("%s differs from itself: %s", one, found)
			}
		}
	})
}
