package report

import (
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/report/reporttest"
	"edgesoak/trace"
)

func render(t *testing.T, dir, format string) string {
	t.Helper()
	r, err := Read(dir, format)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := r.Write(&out, format, layout.Screen{}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// says checks for phrases, wherever the lines and columns break.
func says(t *testing.T, text string, phrases ...string) {
	t.Helper()
	flowing := strings.Join(strings.Fields(text), " ")
	for _, phrase := range phrases {
		if !strings.Contains(flowing, phrase) {
			t.Errorf("%q is missing", phrase)
		}
	}
	if t.Failed() {
		t.Logf("%.8000s", text)
	}
}

func healthy() *reporttest.Run {
	run := reporttest.New("healthy")
	run.Manifest.Test.Criteria = []manifest.Criterion{{Group: "B", Metric: "ttft_ms.p50", Max: new(150.0)}}
	run.Group(manifest.Group{Name: "B"}, 10, reporttest.Steady(100, 20, 11))
	return run
}

func TestTextShowsEveryPartOfARun(t *testing.T) {
	text := render(t, reporttest.Eventful("odd").Write(t), "text")
	says(t, text, "REJECTED, scope: product SIMULATED", "No limit was set on: steady state, cold start, power, answer quality",
		"fail B ttft_ms.p95 195 max 150 ms -30 % 198 98", "inconclusive P ttft_ms.p95 490 max 900 ms +45.6 % - 10",
		"fail whole run oom_kills (implicit) 1 max 0",
		"B http 503 1 of 100 1 % odd", "B oom_kill 1 of 100", "(pid 77), ending B-60 (prompt p1, 7000 tokens). Just before: 10.0 W",
		"T llama-bench tg128_tokens_per_s 2 53.0 1.41 52.0 54.0",
		"A cold 2/2 200 200 20.0 20.0 400", "to ready 900 (n 2), to first answer 1100 (n 2)", "closed loop hides demand",
		"Server's own prompt/decode tok/s: B 500/50.0",
		"Q/4 4/s 10/10 204 209 209", "Tokens in/out, p50: A 30/11, B 30/11", "°C at start/end: idle 40.0/42.0",
		"from dispatch to the last byte", "Q/4 10 10 0 1.00 205 210", "Highest step that had no failure and no drop: Q/8",
		"P 456 (n 10)", "P retrieval 250 (n 10)", "Answer checks passed: P 90 % (n 10)",
		"power from dc (dc input)", "covered by the meter to give energy: B 84", "(heat ", "B: steady from 0:00:17",
		"Next: ", "Not measured: ")
	server, product, _ := strings.Cut(text, "\nProduct path\n")
	if strings.Contains(server, "chunk gap") || !strings.Contains(product, "chunk gap p95") || strings.Contains(server, "P  1 client") {
		t.Errorf("the product's chunks are not in a table of their own:\n%s", text)
	}
	for line := range strings.Lines(text) {
		if utf8.RuneCountInString(line) > 101 {
			t.Errorf("too wide: %q", line)
		}
	}
}

func TestMarkdownAddsWhatAScreenLeavesOut(t *testing.T) {
	says(t, render(t, reporttest.Eventful("odd").Write(t), "md"), "| B steady | | 58/59 |",
		"P odd 450 (n 5), short 440 (n 5)", "| config_id |")
}

func TestUnfinishedRecordShowsItsLastReadingsAndIsLeftAlone(t *testing.T) {
	run := healthy()
	run.Unsealed = true
	run.Event(trace.Event{Kind: trace.EventSend, Group: "B", RequestID: "open"})
	dir := run.Write(t)
	contents := func() (files []string) {
		_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, _ error) error {
			content, _ := os.ReadFile(filepath.Join(dir, path))
			files = append(files, path, string(content))
			return nil
		})
		return files
	}
	before := contents()
	for _, format := range Formats {
		says(t, render(t, dir, format), "interrupted")
	}
	says(t, render(t, dir, "text"), "INCONCLUSIVE", "not sealed", "read up to 0:00:05 (5.2 s)",
		"Last readings: 10.0 W, 45.2 °C, 3.72 GiB available, engine:main RSS 1.87 GiB")
	if !slices.Equal(before, contents()) {
		t.Error("a report changed the folder")
	}
}

func TestTrialAndRecord(t *testing.T) {
	trial := reporttest.New("trial")
	trial.Group(manifest.Group{Name: "B"}, 2, reporttest.Steady(100, 20, 11))
	trial.Manifest.Mode, trial.Manifest.Test.Groups[0].Requests = manifest.ModeTrial, 30
	trial.Manifest.Test.Criteria = []manifest.Criterion{{Group: "B", Metric: "ttft_ms.p95", Max: new(150.0)}}
	says(t, render(t, trial.Write(t), "text"), "TRIAL: no verdict", "Projected time: ", "B ttft_ms.p95 59 30 too few")

	record := reporttest.New("record")
	record.Manifest.Mode, record.Events, record.NowMS = manifest.ModeRecord, nil, 9900
	dir := record.Write(t)
	says(t, render(t, dir, "text"), "telemetry alone", "temperature °C 40.0 50.0 40.0",
		"whole run 10 s 10.0", "Energy 99.0 J in 9.90 s", "engine:main 1.87 GiB")
	says(t, render(t, dir, "html"), `"title":"Temperature"`)
}

func TestEveryFormatSaysSimulatedOnlyOfASimulatedRun(t *testing.T) {
	measured := healthy()
	measured.Manifest.Simulated = false
	for dir, want := range map[string]bool{healthy().Write(t): true, measured.Write(t): false} {
		for _, format := range Formats {
			text := render(t, dir, format)
			if got := strings.Contains(text, "SIMULATED") || strings.Contains(text, `"simulated": true`); got != want {
				t.Errorf("%s: says simulated: %v, want %v", format, got, want)
			}
		}
	}
}

func TestMarkupStaysText(t *testing.T) {
	const hostile = "=1+1 </script><img src=x>]]>&lt; [a](b) |\x1b[2J\x00\uffff\n# c"
	dir := reporttest.Eventful(hostile).Write(t)
	for format, forbidden := range map[string][]string{
		"text": {"\n# c"}, "json": {"<img"}, "html": {"<img"}, "md": {"<img", "[a](b)", "\n# c",
			" |\uFFFD"}, "csv": {",=1", `,"=1`}, "junit": {"<img", "]]>"},
	} {
		text := render(t, dir, format)
		if !strings.Contains(text, "img src=x") {
			t.Errorf("%s does not show the text at all", format)
		}
		for _, raw := range append(forbidden, "\x1b", "\x00") {
			if strings.Contains(text, raw) {
				t.Errorf("%s holds %q", format, raw)
			}
		}
		if err := xml.Unmarshal([]byte(text), new(struct{})); format == "junit" && err != nil {
			t.Errorf("junit: %v", err)
		}
	}
}

func TestJUnitIsGreenOnlyWhenTheRunIs(t *testing.T) {
	type suite struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
		Cases    []struct {
			Name    string    `xml:"name,attr"`
			Failure *struct{} `xml:"failure"`
			Error   *struct{} `xml:"error"`
		} `xml:"testsuite>testcase"`
	}
	unfinished := healthy()
	unfinished.Unsealed = true
	for run, want := range map[*reporttest.Run][]string{
		healthy():  nil,
		unfinished: {"error: verdict"},
		reporttest.Eventful("odd"): {
			"failure: verdict", "failure: B ttft_ms.p95 max 150", "error: P ttft_ms.p95 max 900",
			"failure: B failure_rate max 0 (implicit)", "failure: whole run oom_kills max 0 (implicit)",
		},
	} {
		var got suite
		if err := xml.Unmarshal([]byte(render(t, run.Write(t), "junit")), &got); err != nil {
			t.Fatal(err)
		}
		var red []string
		for _, c := range got.Cases {
			if c.Failure != nil {
				red = append(red, "failure: "+c.Name)
			} else if c.Error != nil {
				red = append(red, "error: "+c.Name)
			}
		}
		if !slices.Equal(red, want) || got.Tests != len(got.Cases) || got.Failures+got.Errors != len(red) {
			t.Errorf("got %q, counted as %d+%d of %d; want %q", red, got.Failures, got.Errors, got.Tests, want)
		}
	}
}

func TestCSVGivesEachRequestWhatTheBoardDid(t *testing.T) {
	run := reporttest.New("rows")
	run.Outage = [2]float64{4000, 9000}
	run.Group(manifest.Group{Name: "B"}, 4, func(i int) reporttest.Reply {
		return []reporttest.Reply{
			{TTFTMS: 510, TPOTMS: 250, Tokens: 3, Edit: func(r *trace.Request) { r.Answer = "-1,\"x\"\ny" }}, // 2000 to 3010
			{TTFTMS: 20, Tokens: 1},   // between two ticks
			{TTFTMS: 2000, Tokens: 1}, // into the outage
			{TTFTMS: 1000, Tokens: 1}, // inside it
		}[i]
	})
	rows, err := csv.NewReader(strings.NewReader(render(t, run.Write(t), "csv"))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	got := map[string][]string{}
	want := map[string][]string{
		"run_id": {"rows", "rows", "rows", "rows"}, "ttft_ms": {"510", "20", "2000", "1000"}, "tpot_ms": {"250", "", "", ""},
		"gaps_ms": {"[250,250]", "", "", ""}, "answer": {"'-1,\"x\"\ny", "", "", ""},
		"temperature_start_c": {"42", "43", "43", ""}, "temperature_end_c": {"43", "43", "", ""},
		"peak_process_rss_bytes":     {"2003000000", "2003000000", "2004000000", ""},
		"system_available_min_bytes": {"3997000000", "3997000000", "3996000000", ""},
	}
	for c, name := range rows[0] {
		for _, row := range rows[1:] {
			if want[name] != nil {
				got[name] = append(got[name], row[c])
			}
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPageListsFailuresAndMarksTheTimeline(t *testing.T) {
	page := render(t, reporttest.Eventful("odd").Write(t), "html")
	says(t, page, "http 503: odd", "Prompts that failed their checks", "lacks odd", "Permission is hereby granted", "config_id")
	_, data, _ := strings.Cut(page, `<div class="timeline"><script type="application/json">`)
	type named []struct{ Name string }
	var got struct {
		Groups, Steady, Throttled, Marks named
		Panels                           []struct{ Levels named }
	}
	if err := json.NewDecoder(strings.NewReader(data)).Decode(&got); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, entry := range slices.Concat(got.Groups, got.Steady, got.Throttled, got.Marks, got.Panels[1].Levels) {
		names = append(names, entry.Name)
	}
	want := []string{
		"idle", "A", "B", "P", "Q/2", "Q/4", "Q/8", "T", "B steady", "heat", "B-40 http 503",
		"OOM kill: odd", "B-60 oom_kill", "trip point", "stop limit",
	}
	if diff := cmp.Diff(want, names); diff != "" {
		t.Error(diff)
	}
}

func TestSaveWritesWhatTheVerbPrints(t *testing.T) {
	dir := healthy().Write(t)
	r, err := Read(dir, "html")
	if err == nil {
		err = r.Save()
	}
	if err != nil {
		t.Fatal(err)
	}
	for name, format := range map[string]string{"summary.json": "json", "report.html": "html"} {
		if saved, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(saved) != render(t, dir, format) {
			t.Errorf("%s differs from --format %s: %v", name, format, err)
		}
	}
}

func TestNoFormatBreaksOnARunThatNeverBegan(t *testing.T) {
	run := reporttest.New("empty")
	run.Events, run.NowMS, run.Unsealed = nil, -1000, true
	run.Manifest.Test.Groups = []manifest.Group{{Name: "B", Role: manifest.RoleSingle, Kind: manifest.KindChat, Via: manifest.ViaServer}}
	dir := run.Write(t)
	for _, format := range Formats {
		if render(t, dir, format) == "" {
			t.Errorf("%s is empty", format)
		}
	}
	says(t, render(t, dir, "text"), "INCONCLUSIVE", "Not started: B.", "no reading of power")
}
