//go:build browser

package browser

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/reporttest"
	"edgesoak/trace"
)

// titled is a script for the first chart whose title begins so.
func titled(title string) string {
	return fmt.Sprintf("charts.find((chart) => chart.ctx.canvas.ariaLabel.startsWith(%q))", title)
}

// place scrolls to a chart, and gives the point of the window at which it shows a time.
func place(b *tab, chart string, ms float64) (x, y float64) {
	b.t.Helper()
	evaluate[any](b, chart+`.over.scrollIntoView({ block: "center" })`)
	at := evaluate[[2]float64](b,
		fmt.Sprintf(`((chart, box) => [box.left + chart.valToPos(%v, "x"), box.top + 30])(%s, %[2]s.over.getBoundingClientRect())`, ms, chart))
	return at[0], at[1]
}

// hover returns the chart's legend with the pointer at a time.
func hover(b *tab, chart string, ms float64) string {
	b.t.Helper()
	x, y := place(b, chart, ms)
	b.mouse("mouseMoved", x, y, 0)
	return strings.Join(strings.Fields(evaluate[string](b,
		`Array.from(`+chart+`.root.querySelectorAll("tr:not(.means) > *"), (cell) => cell.checkVisibility() ? cell.innerText : "").join(" ")`)),
		" ")
}

func shown(b *tab) [2]float64 { return evaluate[[2]float64](b, "[view.min, view.max]") }

func (b *tab) press(key string, code int) {
	for _, action := range []string{"keyDown", "keyUp"} {
		b.call("Input.dispatchKeyEvent", params{"type": action, "key": key, "windowsVirtualKeyCode": code}, nil)
	}
}

func (b *tab) touch(action string, y float64, xs ...float64) {
	points := []params{}
	for id, x := range xs {
		points = append(points, params{"x": x, "y": y, "id": id})
	}
	b.call("Input.dispatchTouchEvent", params{"type": action, "touchPoints": points}, nil)
}

// hotRun idles for 20 s, then works until 65 s, and is rejected at a limit of 70 °C. Its wall meter is unplugged for 17 s.
func hotRun() *reporttest.Run {
	run := reporttest.New("hot")
	run.NowMS, run.Events[1].ElapsedMS, run.Unplugged = 20_000, 20_000, [2]float64{30_000, 47_000}
	m := &run.Manifest
	m.Channels.Meters = append(m.Channels.Meters, trace.Meter{Name: "wall", Point: "wall", PeriodMS: reporttest.TickMS, Averages: true})
	m.Config.Limits.MaxTemperatureC = new(102.0)
	m.Test.Criteria = []manifest.Criterion{
		{Group: "B", Metric: "temperature_c.max", Max: new(70.0)}, {Group: "B", Metric: "tpot_ms.p50", Max: new(120.0)},
	}
	run.Group(manifest.Group{Name: "B"}, 45, func(i int) reporttest.Reply {
		return reporttest.Reply{TTFTMS: 200 + map[int]float64{30: 900}[i], TPOTMS: 80, Tokens: 11}
	})
	return run
}

// pixels counts those of a colour in a box of a chart, given as values of x and y.
func pixels(b *tab, chart, tone string, x, y [2]float64) int {
	b.t.Helper()
	return evaluate[int](b, fmt.Sprintf(`((chart) => {
		const [left, right] = [%v, %v].map((x) => Math.round(chart.valToPos(x, "x", true)));
		const [bottom, top] = [%v, %v].map((y) => Math.round(chart.valToPos(y, "y", true)));
		const { data } = chart.ctx.getImageData(left, top - 1, right - left, bottom - top + 3);
		const ink = [1, 3, 5].map((at) => parseInt(colour(%q).slice(at, at + 2), 16));
		let count = 0;
		for (let i = 0; i < data.length; i += 4) count += data[i + 3] > 60 && ink.every((value, c) => Math.abs(data[i + c] - value) < 40);
		return count;
	})(%s)`, x[0], x[1], y[0], y[1], tone, chart))
}

func TestTimeline(t *testing.T) {
	page, b := saved(t, hotRun().Write(t)), newTab(t)
	checkSound(t, b, "rejected", page)
	power, pace, heat := titled("Power"), titled("Token pace"), titled("Temperature")

	t.Log("one meter's outage is a break, beside a meter that went on")
	for _, view := range []string{"{ min: 0, max: 65000 }", "{ min: 29000, max: 52000 }"} {
		evaluate[any](b, "show("+view+")")
		during, after := [2]float64{30_400, 46_600}, [2]float64{47_000, 52_000}
		wall, dc := func(x [2]float64) int { return pixels(b, power, "s1", x, [2]float64{9, 10.9}) }, pixels(b,
			power, "s0", during, [2]float64{9, 10.9})
		if wall(during) > 0 || wall(after) < 20 || dc < 100 {
			t.Errorf("in %s the wall meter has %d pixels in its outage and %d after it, and the other %d", view, wall(during), wall(after), dc)
		}
	}
	evaluate[any](b, "show({ min: 0, max: 1e9 })")
	for _, ms := range []float64{30_500, 38_000, 46_500} {
		if got := hover(b, power, ms); !strings.HasSuffix(got, "dc (dc input) 10 W wall (wall) no reading") {
			t.Errorf("at %v ms the legend is %q", ms, got)
		}
	}

	t.Log("the pointer shows only what is under it")
	for ms, want := range map[float64]string{2500: "0:00:02 B", 25_500: "0:00:25 B", 25_060: "0:00:25 B 80 ms (B-5, sent at 0:00:25)"} {
		if got := hover(b, pace, ms); got != want {
			t.Errorf("at %v ms the legend is %q, not %q", ms, got, want)
		}
	}

	t.Log("each limit is on its chart, over its group")
	for chart, limit := range map[string]float64{heat: 70, pace: 120} {
		if over, before := pixels(b, chart, "bad", [2]float64{50_000, 60_000}, [2]float64{limit, limit}), pixels(b,
			chart, "bad", [2]float64{1000, 19_000}, [2]float64{limit, limit}); over < 50 || before > 0 {
			t.Errorf("the limit of %v has %d pixels over the group, and %d before it", limit, over, before)
		}
	}
	if top := evaluate[float64](b, titled("Memory")+".scales.y.max"); top > 2500 {
		t.Errorf("the chart of 1970 MiB of RSS goes up to %v", top)
	}

	t.Log("links lead to their moment, which has one time everywhere")
	for name, ms := range map[string]float64{"B-30": 50_000, "first throttling": 39_900} {
		said := evaluate[string](b,
			fmt.Sprintf(`((link) => (link.click(), link.parentElement.innerText))(document.querySelector("a[data-name^='%s']"))`, name))
		clock := regexp.MustCompile(`\d:\d\d:\d\d`).FindString(said)
		view, note := shown(b), evaluate[string](b, `document.querySelector("output").innerText`)
		if view[0] > ms || ms > view[1] || view[1]-view[0] > 15_000 || clock == "" || !strings.Contains(note, " at "+clock) {
			t.Errorf("%q leads to %v, with %q", said, view, note)
		}
		if top := evaluate[float64](b, `document.querySelector(".controls").getBoundingClientRect().top`); top < 0 || top > 100 {
			t.Errorf("the timeline is %v pixels down the window", top)
		}
	}
	if lane := evaluate[string](b,
		`clock(sources[0].data.throttled[0].from)`); !strings.Contains(evaluate[string](b, "document.body.innerText"),
		"First throttled at "+lane) {
		t.Errorf("the lane begins at %s, and the text at another time", lane)
	}

	t.Log("a print shows the whole run, and the screen keeps its zoom")
	zoomed := shown(b)
	evaluate[any](b, `addEventListener("beforeprint", () => { window.printed = [view.min, view.max]; })`)
	b.capture("Page.printToPDF", nil)
	if printed := evaluate[[2]float64](b, "window.printed"); printed[0] != 0 || printed[1] < 65_000 || shown(b) != zoomed {
		t.Errorf("it printed %v, and the screen went from %v to %v", printed, zoomed, shown(b))
	}

	t.Log("the keyboard goes through the list, and hides a series")
	b.open(page, 1200, "light")
	evaluate[any](b, `document.querySelector("select").focus()`)
	b.press("ArrowDown", 40)
	if b.press("ArrowDown", 40); shown(b)[0] != 20_000 {
		t.Errorf("two steps down the list show %v", shown(b))
	}
	b.press("Tab", 9)
	b.press("Enter", 13)
	if got := evaluate[string](b,
		power+`.series.slice(1).map(({ show }) => show) + " " + document.activeElement.ariaPressed`); got != "false,true false" {
		t.Errorf("after Tab and Enter: %s", got)
	}

	t.Log("a finger zooms, and two pinch")
	b.call("Emulation.setTouchEmulationEnabled", params{"enabled": true, "maxTouchPoints": 2}, nil)
	b.open(page, 380, "light")
	from, y := place(b, heat, 20_000)
	to, _ := place(b, heat, 50_000)
	b.touch("touchStart", y, from)
	b.touch("touchMove", y, (from+to)/2)
	b.touch("touchMove", y, to)
	b.touch("touchEnd", y)
	if got := shown(b); math.Abs(got[0]-20_000) > 500 || math.Abs(got[1]-50_000) > 500 {
		t.Errorf("a drag from 20 s to 50 s shows %v", got)
	}
	b.touch("touchStart", y, 180, 220)
	b.touch("touchMove", y, 160, 240)
	b.touch("touchMove", y, 140, 260)
	b.touch("touchEnd", y)
	if got := shown(b); math.Abs(got[1]-got[0]-10_000) > 500 || len(b.faults) > 0 {
		t.Errorf("a pinch to three times the size shows %v; faults %q", got, b.faults)
	}
}

// checkThinned expects the mean and the range under the pointer, on the page of a long run.
func checkThinned(t *testing.T, b *tab) {
	for _, title := range []string{"Power", "Temperature", "Token pace"} {
		legend := hover(b, titled(title), 4*3600_000)
		var numbers []float64
		if found := regexp.MustCompile(`mean ([\d.]+) \S+, range ([\d.]+) to ([\d.]+)`).FindStringSubmatch(legend); found != nil {
			numbers = []float64{
				must(strconv.ParseFloat(found[2], 64)), must(strconv.ParseFloat(found[1], 64)), must(strconv.ParseFloat(found[3], 64)),
			}
		}
		if numbers == nil || !slices.IsSorted(numbers) || numbers[0] == numbers[2] {
			t.Errorf("%s: %q", title, legend)
		}
	}
	covered := `Array.from(document.querySelectorAll(".u-legend.beside")).filter((key) =>
		key.getBoundingClientRect().left < key.closest("figure").querySelector("figcaption span").getBoundingClientRect().right).length`
	if n, top := evaluate[int](b, covered), evaluate[float64](b, titled("TTFT")+".scales.y.max"); n > 0 || top > 2000 {
		t.Errorf("%d legends cover their titles, and a distant limit takes the TTFT axis up to %v", n, top)
	}
	keep(t, "hover.png", func() []byte { return b.capture("Page.captureScreenshot", nil) })
}
