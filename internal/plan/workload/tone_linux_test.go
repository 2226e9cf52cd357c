package workload_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/plan"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/run"
	"edgesoak/internal/run/headless"
)

// echo sends a body back in two pieces, with its first byte wrong.
func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if r.URL.Path != "/echo" || r.Header.Get("Content-Type") != "application/octet-stream" {
		http.NotFound(w, r)
		return
	}
	_, _ = w.Write([]byte{0})
	w.(http.Flusher).Flush()
	time.Sleep(20 * time.Millisecond)
	_, _ = w.Write(body[1:])
}

const tonePlan = `
[engine]
kind = "openai"
url = %q
[workload]
prompts = "prompts.jsonl"
[idle]
duration = "0s"
[[group]]
name = "T"
request = "tone"
requests = 12
slo = { ttft = "10m" }
`

// loadTones reads a plan whose prompts have 50 samples in the class "short", and 150 in "long".
func loadTones(t *testing.T, url, more string) (*plan.Plan, error) {
	dir, prompts := t.TempDir(), ""
	for i := range 3 {
		prompts += fmt.Sprintf(`{"id": "s%d", "class": "short", "samples": 50}`+"\n"+`{"id": "l%[1]d", "class": "long", "samples": 150}`+"\n", i)
	}
	rig.Must(t, os.WriteFile(filepath.Join(dir, "prompts.jsonl"), []byte(prompts), 0o644))
	rig.Must(t, os.WriteFile(filepath.Join(dir, "plan.toml"), []byte(fmt.Sprintf(tonePlan, url)+more), 0o644))
	return plan.Load(filepath.Join(dir, "plan.toml"), plan.Options{})
}

func criterion(metric, bounds string) string {
	return fmt.Sprintf("[[criterion]]\ngroup = \"T\"\nmetric = %q\n%s\n", metric, bounds)
}

func TestANewKindOfRequestNeedsNoChangeToAnyOtherPackage(t *testing.T) {
	workload.AddToneKind(t)
	server := httptest.NewServer(http.HandlerFunc(echo))
	defer server.Close()
	p, err := loadTones(t, server.URL, criterion("first_sound_ms.p50", "max = 600000")+criterion("spans.play.max", "max = 600000")+
		criterion("echo.error_rate", "max = 0.011\nmin_samples = 6")+
		criterion("classes.short.echo.error_rate", "max = 0.011\nmin_samples = 3"))
	rig.Must(t, err)
	dir, err := run.Test(t.Context(), p, run.Options{
		Out: t.TempDir(), Sysroot: "/", Say: func(string) {}, Progress: func(headless.Status) {}, Running: func() {},
	})
	rig.Must(t, err)
	write := func(format string) string {
		var out strings.Builder
		r, err := report.Read(dir, format)
		rig.Must(t, err)
		rig.Must(t, r.Write(&out, format, layout.Screen{}))
		return out.String()
	}

	type figures struct {
		Qualifying int
		FirstSound summary.Distribution `json:"first_sound_ms"`
		Latency    summary.Distribution `json:"latency_ms"`
		Echo       struct {
			ErrorRate float64 `json:"error_rate"`
			Samples   int
		}
		Intervals map[string]summary.Interval
		Classes   map[string]figures
	}
	var result struct {
		Groups   []figures
		Criteria []summary.Criterion
	}
	rig.Must(t, json.Unmarshal([]byte(write("json")), &result))
	g := result.Groups[0]
	// The mean of the requests' own rates would be 0.0133.
	if g.Echo.ErrorRate != 0.01 || g.Echo.Samples != 1200 || g.Classes["short"].Echo.ErrorRate != 0.02 || g.Qualifying != 12 {
		t.Errorf("figures: %+v", g)
	}
	if g.FirstSound.N != 12 || g.FirstSound.Mean >= g.Latency.Mean {
		t.Errorf("the first piece came at %+v, and the last at %+v", g.FirstSound, g.Latency)
	}
	if in := g.Intervals["echo.error_rate"]; in.Prompts != 6 || *in.Low >= 0.01 || *in.High <= 0.01 {
		t.Errorf("interval: %+v", in)
	}
	if n := result.Criteria[2].N; *n != 6 {
		t.Errorf("the ratio rests on %d samples, but its 12 requests had 6 prompts", *n)
	}
	for i, want := range []summary.Result{summary.Pass, summary.Pass, summary.Pass, summary.Fail} {
		if c := result.Criteria[i]; c.Result != want {
			t.Errorf("%s: %s (%s), want %s", c.Metric, c.Result, c.Reason, want)
		}
	}

	rows, err := csv.NewReader(strings.NewReader(write("csv"))).ReadAll()
	rig.Must(t, err)
	for name, want := range map[string]string{"samples": "150", "wrong_samples": "1", "heard": "'=a tone"} {
		if i := slices.Index(rows[0], name); i < 0 || rows[len(rows)-1][i] != want {
			t.Errorf("the CSV's last %s is not %q: %q, %q", name, want, rows[0], rows[len(rows)-1])
		}
	}
	for format, wanted := range map[string][]string{
		"text": {"Server: tones", "first sound p50", "echo errors", "Echo errors, 95 % interval: T ", "(6 prompts)", "Mend the echo."},
		"html": {"First sound at the server", "sent to the first sample", "echo.samples", "By prompt class", "span play"},
	} {
		page := write(format)
		for _, words := range wanted {
			if !strings.Contains(page, words) {
				t.Errorf("the %s report lacks %q", format, words)
			}
		}
	}
}

func TestAPlanKnowsWhichFiguresANewKindHas(t *testing.T) {
	workload.AddToneKind(t)
	for metric, want := range map[string]string{
		"echo.eror_rate":               `did you mean "echo.error_rate"?`,
		"first_sound_ms":               "first_sound_ms.p95",
		"classes.long.echo.error_rate": "needs 5 distinct prompts, and group T has 3",
		"ttft_ms.p50":                  "use first_sound_ms",
		"spans.listen.p50":             `there is no span "listen", only play`,
		"inputs_per_s":                 "only embeddings and reranks have inputs/s",
	} {
		if _, err := loadTones(t, "http://127.0.0.1:1", criterion(metric, "max = 0.1")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", metric, err, want)
		}
	}
}
