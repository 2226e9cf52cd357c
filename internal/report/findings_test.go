package report

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/report/reporttest"
	"edgesoak/trace"
)

func brief(t *testing.T, run *reporttest.Run) string {
	t.Helper()
	r, err := Read(run.Write(t), "text")
	var out strings.Builder
	if err == nil {
		err = r.Brief().Text(&out, layout.Screen{Columns: 80})
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTheVerdictBoxSaysWhyAndWhatNext(t *testing.T) {
	changed := func(change func(*reporttest.Run)) *reporttest.Run {
		run := reporttest.Unit("board", 20)
		change(run)
		return run
	}
	failing := func(status trace.Status, code trace.ErrorCode, httpStatus int) *reporttest.Run {
		return changed(func(r *reporttest.Run) {
			r.Requests[3].Status, r.Requests[3].ErrorCode, r.Requests[3].HTTPStatus = status, code, httpStatus
		})
	}
	for name, c := range map[string]struct {
		run  *reporttest.Run
		says []string
	}{
		"accepted": {reporttest.Unit("board", 20), []string{
			"ACCEPTED", "least margin (+20 %): B tpot_ms.p50", "Not run: product path, steady state, cold start. No limit was set on: power",
		}},
		"no criteria": {changed(func(r *reporttest.Run) { r.Manifest.Test.Criteria = nil }), []string{"MEASURED", "add a [[criterion]]"}},
		"slow tokens": {reporttest.Unit("board", 30), []string{
			"is 30 ms, over its limit of 25 ms. Next: Use a smaller model", "Least margin (-20 %)",
		}},
		"hot": {changed(func(r *reporttest.Run) { r.HotterC = 40 }),
			[]string{"88 °C, over its limit of 80 °C. Next: Improve the cooling"}},
		"crashes": {reporttest.Crashing("board", 20), []string{
			"died 3 times", "signal 6", "> ggml-cuda.cu:75: CUDA error > GGML_ASSERT(ptr) failed Next: ",
		}},
		"busy": {failing(trace.StatusError, trace.ErrorHTTP, 503), []string{
			"1 of 20 requests failed: 1 with http 503. Next: The server turned them away",
		}},
		"timeouts": {failing(trace.StatusTimeout, "", 0), []string{"1 with timeout. Next: Read the server's log from 0:00:02"}},
		"stopped":  {changed(func(r *reporttest.Run) { r.Stopped = true }), []string{"stopped after 8.20 s. Next: Run the plan again"}},
		"cut off":  {changed(func(r *reporttest.Run) { r.Unsealed = true }), []string{"INCONCLUSIVE", "fetch it again"}},
		"few requests": {changed(func(r *reporttest.Run) { r.Manifest.Test.Criteria[0].Metric = "tpot_ms.p95" }),
			[]string{"at least 59 count", "Not judged: B tpot_ms.p95."}},
		"a minimum": {changed(func(r *reporttest.Run) {
			r.Manifest.Test.Criteria = []manifest.Criterion{{Group: "B", Metric: "tpot_ms.p50", Min: new(5.0)}}
		}), []string{"is 20 ms, above its limit of 5 ms"}},
		"no meter": {changed(func(r *reporttest.Run) {
			r.Manifest.Channels.Meters, r.Manifest.SystemPowerSource, r.Manifest.Test.Criteria[0].Metric = nil, nil, "power.mean_w"
		}), []string{"there is no power meter. Next: Add one"}},
		"much wrong": {reporttest.Eventful("odd"), []string{"ran out of memory", "Not judged: P ttft_ms.p95."}},
	} {
		t.Run(name, func(t *testing.T) {
			text := brief(t, c.run)
			says(t, text, append(c.says, "Next: ")...)
			if lines := strings.Count(text, "\n"); lines > 23 {
				t.Errorf("%d lines are more than a screen:\n%s", lines, text)
			}
		})
	}
}

func TestTheCountsOfAStoppedRunAgreeWithItsTable(t *testing.T) {
	run := reporttest.Unit("board", 20)
	run.Stopped = true
	for _, name := range []string{"C", "D", "E"} {
		run.Manifest.Test.Groups = append(run.Manifest.Test.Groups, manifest.Group{
			Name: name, Role: manifest.RoleSingle, Kind: manifest.KindChat, Via: manifest.ViaServer,
		})
	}
	run.Manifest.Test.Criteria = append(run.Manifest.Test.Criteria, manifest.Criterion{Group: "C", Metric: "ttft_ms.p50", Max: new(500.0)})
	page := render(t, run.Write(t), "html")
	rows := len(regexp.MustCompile(`<td[^>]*>inconclusive</td>`).FindAllString(page, -1))
	says(t, page, "first request: "+strconv.Itoa(rows)+" inconclusive, 2 passed.",
		"passed in the groups that ran: failure_rate", "Not judged: 6 more implicit ones")
}

func TestNotMeasuredTakesOneLineOfAScreen(t *testing.T) {
	dir := reporttest.Eventful("odd").Write(t)
	if !regexp.MustCompile(`\n  Not measured: .*\.\n\n`).MatchString(render(t, dir, "text")) {
		t.Error(render(t, dir, "text"))
	}
	says(t, render(t, dir, "md"), "GPU memory (there is no GPU memory reading)")
}
