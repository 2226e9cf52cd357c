//go:build browser

package browser

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report"
	"edgesoak/internal/report/batch"
	"edgesoak/internal/report/compare"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/report/reporttest"
)

// repeats writes a folder of three runs at one quantization.
func repeats(t *testing.T, quantization string, tpotMS float64) string {
	dir := t.TempDir()
	for i := range 3 {
		run := reporttest.Unit("board", tpotMS*(1+0.01*float64(i)))
		engine := run.Manifest.Config.Engines[manifest.DefaultEngine]
		engine.Quantization, run.Manifest.RunID = quantization, quantization+"-"+strconv.Itoa(i)
		run.Manifest.Config.Engines[manifest.DefaultEngine] = engine
		run.WriteAt(t, filepath.Join(dir, run.Manifest.RunID))
	}
	return dir
}

func TestEachFirstScreenSaysWhatToDo(t *testing.T) {
	type page = func(io.Writer, string, layout.Screen) error
	stopped, rack := reporttest.Unit("board", 20), t.TempDir()
	stopped.Stopped = true
	for i, hotter := range []float64{0, 1, 40, -1} {
		run := reporttest.Unit("unit"+strconv.Itoa(i+1), 20)
		run.HotterC = hotter
		run.WriteAt(t, filepath.Join(rack, run.Manifest.RunID))
	}
	q4, q8, f16 := repeats(t, "Q4_0", 10), repeats(t, "Q8_0", 18), repeats(t, "F16", 30)
	ranked := must(compare.Folders([]string{f16, q8, q4}, compare.Options{Rank: &compare.Subject{Group: "B", Metric: "tpot_ms.p50"}}))
	single := func(run *reporttest.Run) *report.Report { return must(report.Read(run.Write(t), "html")) }

	b := newTab(t)
	for name, c := range map[string]struct {
		write page
		says  string
	}{
		"accepted":    {single(reporttest.Unit("board", 20)).Write, "The least margin"},
		"crashed":     {single(reporttest.Crashing("board", 20)).Write, "GGML_ASSERT(ptr) failed"},
		"interrupted": {single(stopped).Write, "let it finish"},
		"brief":       {single(reporttest.Eventful("odd")).Brief().Write, "Not judged: P ttft_ms.p95"},
		"compare":     {must(compare.Folders([]string{q8, q4}, compare.Options{})).Write, "q4_0 is 1.80× as fast"},
		"rank":        {ranked.Write, "q4_0 leads"},
		"gate":        {must(compare.GateFolders(q4, q8, compare.GateOptions{Tolerance: 0.1})).Write, "GATE FAILED"},
		"batch": {func(w io.Writer, format string, screen layout.Screen) error {
			return must(batch.Read([]string{rack}, batch.Options{Expected: []string{"unit5"}})).Write(w, format, false, screen)
		}, "3 of 5 accepted"},
	} {
		var html bytes.Buffer
		path := filepath.Join(t.TempDir(), name+".html")
		if err := c.write(&html, "html", layout.Screen{}); err != nil || os.WriteFile(path, html.Bytes(), 0o644) != nil {
			t.Fatalf("%s: %v", name, err)
		}
		checkSound(t, b, name, path)
		if name == "brief" {
			if pdf := b.capture("Page.printToPDF", nil); !bytes.Contains(pdf, []byte("/Count 1\n")) {
				t.Error("the brief is not one printed page")
			}
		}
		b.open(path, 380, "light")
		box := evaluate[string](b, `document.querySelector(".verdict").innerText`)
		if bottom := evaluate[float64](b, `document.querySelector(".verdict .then").getBoundingClientRect().bottom`); bottom > 640 ||
			!strings.Contains(box, "Next: ") || !strings.Contains(box, c.says) {
			t.Errorf("%s: the next step ends %v pixels down a phone, in:\n%s", name, bottom, box)
		}
		if n := evaluate[int](b,
			`Array.from(document.querySelectorAll("td.good, td.bad, `+
				`td.doubt")).filter((cell) => cell.getBoundingClientRect().right > innerWidth).length`); n > 0 {
			t.Errorf("%s: %d results are off a phone's screen", name, n)
		}
	}
}
