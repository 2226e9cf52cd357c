//go:build browser

package browser

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"edgesoak/internal/report"
	"edgesoak/internal/report/compare"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/report/reporttest"
	"edgesoak/internal/sim/runfolder"
)

const markup = `</script><img src=x onerror=alert(1)><b id=injected>"'`

// timeline is a script for the charts on the shared time axis; the first holds the lanes.
const timeline = `charts.filter((chart) => chart.root.closest(".timeline"))`

func saved(t *testing.T, dir string) string {
	t.Helper()
	if err := must(report.Read(dir, "html")).Save(); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "report.html")
}

// keep writes a picture for people to look at, if the make target was given SHOTS.
func keep(t *testing.T, name string, picture func() []byte) {
	t.Helper()
	if dir := os.Getenv("EDGESOAK_SHOTS"); dir != "" {
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, name), picture(), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

// checkSound opens a page in each scheme and on a phone.
func checkSound(t *testing.T, b *tab, name, page string) {
	t.Helper()
	for _, view := range []struct {
		name, scheme string
		width        int
	}{{"dark", "dark", 1200}, {"phone", "light", 380}, {"light", "light", 1200}} {
		b.open(page, view.width, view.scheme)
		if width := evaluate[int](b, "document.documentElement.scrollWidth"); width > view.width {
			t.Errorf("%s: the page is %d pixels wide", view.name, width)
		}
		background := evaluate[string](b, "getComputedStyle(document.body).backgroundColor")
		if white := background == "rgb(255, 255, 255)"; white != (view.scheme == "light") {
			t.Errorf("%s: the background is %s", view.name, background)
		}
		elsewhere := slices.DeleteFunc(b.requests, func(url string) bool { return url == "file://"+page || url == "data:," })
		if len(b.faults) > 0 || len(elsewhere) > 0 {
			t.Errorf("%s: faults %q, requests %q", view.name, b.faults, elsewhere)
		}
		keep(t, name+"-"+view.name+".png", func() []byte {
			clip := params{"x": 0, "y": 0, "width": view.width, "height": evaluate[int](b, "document.documentElement.scrollHeight"), "scale": 1}
			return b.capture("Page.captureScreenshot", params{"captureBeyondViewport": true, "clip": clip})
		})
	}
}

// inked counts the pixels in a chart, between two values of x, that have the colour of one of its series.
func inked(b *tab, chart string, from, to any) int {
	b.t.Helper()
	return evaluate[int](b, fmt.Sprintf(`((chart) => {
		const [left, right] = [%v, %v].map((x) => Math.round(chart.valToPos(x, "x", true)));
		const { data } = chart.ctx.getImageData(left, chart.bbox.top, right - left, chart.bbox.height);
		const inks = chart.series.slice(1).map((series) => [1, 3, 5].map((at) => parseInt(series.stroke().slice(at, at + 2), 16)));
		let count = 0;
		for (let i = 0; i < data.length; i += 4) {
			count += data[i + 3] > 100 && inks.some((ink) => ink.every((value, c) => Math.abs(data[i + c] - value) < 12));
		}
		return count;
	})(%s)`, from, to, chart))
}

func checkDrawn(t *testing.T, b *tab, titles ...string) {
	t.Helper()
	got := evaluate[[]string](b, `charts.map((chart) => chart.ctx.canvas.ariaLabel)`)
	for _, title := range titles {
		at := slices.IndexFunc(got, func(caption string) bool { return strings.HasPrefix(caption, title) })
		if at < 0 {
			t.Errorf("no chart of %q among %q", title, got)
		} else if chart := fmt.Sprintf("charts[%d]", at); inked(b, chart, chart+".scales.x.min", chart+".scales.x.max") < 20 {
			t.Errorf("the chart of %q is blank", title)
		}
	}
}

func TestReportPage(t *testing.T) {
	run := reporttest.Eventful(markup)
	page, b := saved(t, run.Write(t)), newTab(t)
	checkSound(t, b, "report", page)
	checkDrawn(t, b, "Power", "Temperature", "Clocks", "Memory", "TTFT at the server",
		"Token pace (TPOT) at the server", "TTFT at the product",
		"Decision latency at the server", "Latency against load", "Goodput against load", "TTFT, n 98")

	t.Log("markup stays text")
	if n := evaluate[int](b, `document.querySelectorAll("img, #injected").length`); n > 0 {
		t.Errorf("%d elements came from text", n)
	}
	for _, place := range []string{"header", "td", "li"} {
		if !strings.Contains(evaluate[string](b, `Array.from(document.querySelectorAll("`+place+`"), (e) => e.innerText).join()`), markup) {
			t.Errorf("no %s shows the text as it was written", place)
		}
	}

	t.Log("gaps are gaps")
	for chart := 1; chart <= 5; chart++ {
		script := fmt.Sprintf("%s[%d]", timeline, chart)
		if during, after := inked(b, script, run.Outage[0]+400, run.Outage[1]-400), inked(b, script,
			run.Outage[1], run.Outage[1]+5000); during > 0 || after < 20 {
			t.Errorf("chart %d has %d pixels of line in the outage and %d after it", chart, during, after)
		}
	}

	t.Log("zoom is shared")
	views := func() [][2]float64 {
		return slices.Compact(evaluate[[][2]float64](b, timeline+".map(({ scales }) => [scales.x.min, scales.x.max])"))
	}
	whole := views()
	at := evaluate[[3]float64](b, `((chart) => {
		chart.over.scrollIntoView({ block: "center" });
		const { left, top } = chart.over.getBoundingClientRect();
		return [left + chart.valToPos(20000, "x"), left + chart.valToPos(30000, "x"), top + 30];
	})(`+timeline+`[2])`)
	evaluate[any](b, "null") // lets the charts learn of the scroll
	b.mouse("mouseMoved", at[0], at[2], 0)
	b.mouse("mousePressed", at[0], at[2], 1)
	b.mouse("mouseMoved", at[1], at[2], 0)
	b.mouse("mouseReleased", at[1], at[2], 1)
	if got := views(); len(got) != 1 || math.Abs(got[0][0]-20000) > 200 || math.Abs(got[0][1]-30000) > 200 {
		t.Errorf("after a drag from 20 s to 30 s the charts show %v", got)
	}
	b.mouse("mouseMoved", at[0], at[2], 0)
	if legend := evaluate[string](b, timeline+`[1].root.querySelector(".u-legend").innerText`); !strings.Contains(legend, "10 W") {
		t.Errorf("with the pointer over the temperature, the power's legend is %q", legend)
	}
	b.mouse("mousePressed", at[0], at[2], 2)
	b.mouse("mouseReleased", at[0], at[2], 2)
	if got := views(); len(whole) != 1 || !slices.Equal(got, whole) {
		t.Errorf("after a double click the charts show %v, not %v", got, whole)
	}
	evaluate[any](b, `document.querySelector("button[title='Zoom in']").click()`)
	if got := views(); len(got) != 1 || math.Abs(got[0][1]-got[0][0]-whole[0][1]/2) > 1 {
		t.Errorf("the button shows %v of %v", got, whole)
	}

	t.Log("print is light and fits the paper, whatever the screen")
	b.open(page, 1600, "dark")
	evaluate[any](b,
		`addEventListener("beforeprint", () => { window.printed = [colour("page"), Math.max(...charts.map((chart) => chart.width))].join(); })`)
	pdf := b.capture("Page.printToPDF", nil)
	if got := evaluate[string](b, "window.printed"); got != "#fff,690" || !bytes.Contains(pdf, []byte("/Image")) || len(b.faults) > 0 {
		t.Errorf("printed with colour and width %s; faults %q", got, b.faults)
	}
	keep(t, "report.pdf", func() []byte { return pdf })
}

func TestPageOfALongRun(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	if err := runfolder.Generate(dir, runfolder.Options{Duration: 24 * time.Hour, Requests: 20_000, Seed: 1}); err != nil {
		t.Fatal(err)
	}
	page, b := saved(t, dir), newTab(t)
	size := must(os.Stat(page)).Size()
	if t.Logf("a day's page has %d bytes", size); size >= 2_000_000 {
		t.Error("that is not under 2 MB")
	}
	checkSound(t, b, "day", page)
	checkDrawn(t, b, "Power", "Temperature", "Clocks", "Memory", "TTFT at the server", "Token pace")
	checkThinned(t, b)
}

func TestComparisonPage(t *testing.T) {
	other := reporttest.Eventful(markup)
	other.Manifest.RunID, other.Manifest.Config.Board.PowerMode = markup, markup
	comparison := must(compare.Folders([]string{reporttest.Eventful(markup).Write(t), other.Write(t)}, compare.Options{}))
	file := must(os.Create(filepath.Join(t.TempDir(), "comparison.html")))
	if err := errors.Join(comparison.Write(file, "html", layout.Screen{}), file.Close()); err != nil {
		t.Fatal(err)
	}
	b := newTab(t)
	checkSound(t, b, "comparison", file.Name())
	if evaluate[int](b, `document.querySelectorAll("img, #injected").length`) > 0 ||
		!strings.Contains(evaluate[string](b, "document.body.innerText"), markup) {
		t.Error("markup did not stay text")
	}
}
