//go:build rack

package monitoring

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/boardtest"
)

const examples = "../../../docs/examples/monitoring/"

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	rig.Must(t, err)
	return string(text)
}

// furnish returns a folder with a plan whose one group is E, and a command that runs edgesoak there.
func furnish(t *testing.T, length time.Duration) (dir string, edgesoak func(env []string, args ...string) rig.Outcome) {
	dir, binary := t.TempDir(), os.Getenv("EDGESOAK_BINARY")
	rig.Furnish(t, dir, binary, length, time.Second)
	return dir, func(env []string, args ...string) rig.Outcome {
		return rig.Run(t, dir, append(env, "EDGESOAK_RUNTIME_DIR="+dir), append([]string{binary}, args...)...)
	}
}

func TestPrometheusPassesTheExampleFiles(t *testing.T) {
	t.Parallel()
	rig.Run(t, examples, nil, "promtool", "check", "config", "prometheus.yml").Want(0, "7 rules found")
	rig.Run(t, "testdata", nil, "promtool", "test", "rules", "alerts_test.yml").Want(0, "SUCCESS")
}

// startPrometheus scrapes a target with the manual's own files, and returns a way to query it.
func startPrometheus(t *testing.T, target string) (query func(string) []string) {
	dir, address := t.TempDir(), rig.FreeAddress(t)
	config := strings.ReplaceAll(read(t, examples+"prometheus.yml"), "15s", "1s")
	config = regexp.MustCompile(`(?s)- unit1\.example.*`).ReplaceAllString(config, "- "+target+"\n")
	if strings.Contains(config, ".example") {
		t.Fatal("the test would scrape a host that is not its own:\n", config)
	}
	boardtest.Write(t, dir, "prometheus.yml", config)
	boardtest.Write(t, dir, "alerts.yml", read(t, examples+"alerts.yml"))
	server := exec.CommandContext(t.Context(), "prometheus",
		"--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+address)
	server.Dir = dir
	rig.Must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	return func(expression string) (values []string) {
		reply, err := http.Get("http://" + address + "/api/v1/query?query=" + url.QueryEscape(expression))
		if err != nil {
			return nil
		}
		defer reply.Body.Close()
		var answer struct {
			Data struct{ Result []struct{ Value [2]any } }
		}
		_ = json.NewDecoder(reply.Body).Decode(&answer) // a server that is still starting has no values
		for _, result := range answer.Data.Result {
			values = append(values, fmt.Sprint(result.Value[1]))
		}
		return values
	}
}

func TestPrometheusEndsWithTheSummarysCounts(t *testing.T) {
	t.Parallel()
	dir, edgesoak := furnish(t, 10*time.Second)
	target := rig.FreeAddress(t)
	query := startPrometheus(t, target)
	rig.Await(t, "Prometheus tries the target", func() bool { return len(query("up")) > 0 })

	boardtest.Write(t, dir, "site.toml",
		fmt.Sprintf("[engine]\nargs = ['--sim-fault', 'error,from=8,every=4']\n[live]\nlisten = %q\ntextfile = 'run.prom'\n", target))
	board := []string{"--sysroot", boardtest.Tree(t, "orin-nano-jp6")}
	folder := edgesoak(nil, append(board, "run", "plan.toml", "--site", "site.toml", "--detach")...).Want(0).LastLine()
	rig.Await(t, "the textfile has every kind of figure", func() bool {
		return rig.Run(t, dir, nil, "sh", "-c", "cp run.prom mid-run && grep -q ttft_seconds_count mid-run && grep -q power_watts mid-run").
			Code == 0
	})
	edgesoak(nil, append(board, "status", "--watch", "--json")...).Want(0)
	for _, file := range []string{"mid-run", "run.prom"} {
		rig.Run(t, dir, nil, "sh", "-c", "promtool check metrics <"+file).Want(0)
	}

	var result summary.Summary
	edgesoak(nil, "report", folder, "--format", "json").Decode(&result)
	group := result.Group("E")
	if group.Success == 0 || group.Success == group.Attempts {
		t.Fatalf("%d of %d requests succeeded; the test needs both kinds", group.Success, group.Attempts)
	}
	rig.Await(t, "Prometheus has seen the run end", func() bool { return len(query("last_over_time(edgesoak_running[1h]) == 0")) > 0 })
	for expression, want := range map[string]any{
		`last_over_time(edgesoak_requests_total{group="E",status="success"}[1h])`:        group.Success,
		`sum(last_over_time(edgesoak_requests_total[1h]))`:                               group.Attempts,
		`last_over_time(edgesoak_ttft_seconds_count[1h])`:                                group.TTFTMS.N,
		`last_over_time(edgesoak_power_watts{meter="VDD_IN"}[1h])`:                       5,
		`last_over_time(edgesoak_verdict{verdict="` + string(result.Verdict) + `"}[1h])`: 1,
	} {
		if got := query(expression); len(got) != 1 || got[0] != fmt.Sprint(want) {
			t.Errorf("%s is %v, want %v", expression, got, want)
		}
	}
	// A rule on a metric that edgesoak does not serve would never fire.
	for _, name := range regexp.MustCompile(`edgesoak_\w+`).FindAllString(read(t, examples+"alerts.yml"), -1) {
		if len(query("last_over_time("+name+"[1h])")) == 0 {
			t.Errorf("the rules use %s, which was never scraped", name)
		}
	}
}

func TestDuckDBGivesTheSummarysFigures(t *testing.T) {
	t.Parallel()
	dir, edgesoak := furnish(t, 3*time.Second)
	want := map[string]*summary.Group{}
	for _, host := range []string{"one", "two"} {
		var result summary.Summary
		folder := edgesoak([]string{"EDGESOAK_HOST=" + host}, "run", "plan.toml").LastLine()
		edgesoak(nil, "report", folder, "--format", "json").Decode(&result)
		want[host] = result.Group("E")
	}
	script, err := filepath.Abs(examples + "runs.sql")
	rig.Must(t, err)
	var rows []struct {
		Host, Verdict string
		Successes     int
		P50           float64 `json:"ttft_ms_p50"`
		P95           float64 `json:"ttft_ms_p95"`
	}
	const program = "import duckdb, json, sys; r = duckdb.sql(open(sys.argv[1]).read()); " +
		"print(json.dumps([dict(zip(r.columns, row)) for row in r.fetchall()]))"
	rig.Run(t, dir, nil, "python", "-c", program, script).Want(0).Decode(&rows)
	if len(rows) != len(want) {
		t.Fatalf("rows: %+v", rows)
	}
	for _, row := range rows {
		group := want[row.Host]
		if row.Verdict == "" || row.Successes != group.Success || math.Abs(row.P50-group.TTFTMS.P50) > 0.002 ||
			math.Abs(row.P95-group.TTFTMS.P95) > 0.002 {
			t.Errorf("%+v, but the summary has %d successes and %+v", row, group.Success, group.TTFTMS)
		}
	}
}
