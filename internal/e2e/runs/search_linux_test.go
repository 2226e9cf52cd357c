package runs

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/search/standings"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/trace"
)

// The objective is the length of an answer, which no busy machine can change.
const shortestAnswer = `
[[group]]
name = "B"
classes = ["short"]
max_tokens = 100
requests = 80
[search]
minimize = "output_tokens.mean"
[search.vary]
`

// search runs a search to its end, and returns its folder and what report makes of that.
func (b bench) search(code int, plan string, flags ...string) (dir string, ranking standings.Report) {
	b.Helper()
	b.write("plan.toml", plan)
	dir = b.edgesoak(append([]string{"search", "plan.toml"}, flags...)...).Want(code).LastLine()
	b.edgesoak("report", dir, "--format", "json").Want(code).Decode(&ranking)
	return dir, ranking
}

func wantStates(t testing.TB, ranking standings.Report, want map[string]string) {
	t.Helper()
	for _, c := range ranking.Candidates {
		state, says, _ := strings.Cut(want[c.Label], ": ")
		if string(c.State) != state || !strings.Contains(c.Reason, says) || len(ranking.Candidates) != len(want) {
			t.Errorf("%s is %s (%s); want %s", c.Label, c.State, c.Reason, want[c.Label])
		}
	}
}

func TestASearchShipsTheBestThatPassesTheWholePlan(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	// Only the whole plan shows that the shortest answers give too few tokens.
	plan := strings.Replace(shortestAnswer, "[search]", "[search]\nanswers = 'unchecked'", 1)
	dir, ranking := b.search(0, base("--sim-answer", "12")+plan+`
"--sim-answer" = [2, 6, 30]
model = ["tiny.gguf", "absent.gguf"]
[[criterion]]
group = "B"
metric = "tokens"
min = 400
[[criterion]]
group = "B"
metric = "output_tokens.max"
max = 20
`, "--sysroot", "board")
	wantStates(t, ranking, map[string]string{
		"--sim-answer 2, tiny": "rejected: in the whole plan", "--sim-answer 6, tiny": "winner",
		"--sim-answer 30, tiny":  "rejected: in a short run",
		"--sim-answer 2, absent": "failed: absent.gguf", "--sim-answer 6, absent": "failed", "--sim-answer 30, absent": "failed",
	})
	confirmed := b.read(filepath.Join(dir, ranking.Winner.Runs[0]), "")
	confirmed.want(ranking.Complete && confirmed.Verdict == "accepted" && *ranking.Winner.Value == confirmed.group("B").OutputTokens.Mean,
		"%+v", ranking.Winner)
	b.edgesoak("report", dir).Want(0, "Ship --sim-answer 6, tiny", "% below the plan's own set-up", "; answers not checked")
	b.edgesoak("compare", dir).Want(0, "is a search", "'edgesoak report' ranks its candidates")
	b.edgesoak("report", dir, "--format", "junit").Want(0, `failures="0"`)
	rows, err := csv.NewReader(strings.NewReader(b.edgesoak("report", dir, "--format", "csv").Want(0).Stdout)).ReadAll()
	page, _ := os.ReadFile(filepath.Join(b.dir, dir, seriesfile.ReportFile))
	confirmed.want(err == nil && len(rows) == 7 && rows[1][1] == "winner" && strings.Contains(string(page), `"joined":true`),
		"%v, %v", rows, err)

	best := filepath.Join(dir, seriesfile.BestFile)
	again := b.read(b.edgesoak("run", "plan.toml", "--site", best, "--sysroot", "board").Want(0).LastLine(), "")
	again.want(again.ConfigID == confirmed.ConfigID && again.TestID == confirmed.TestID, "best.site.toml gives another run than the winner's")

	b.edgesoak("verify", dir).Want(0, "whole")
	b.write(best, "[engine]\nargs = []\n")
	b.edgesoak("verify", dir).Want(2, "not the file with which the winner passed")
	rig.Must(t, os.RemoveAll(confirmed.dir))
	b.edgesoak("verify", dir).Want(3, ranking.Winner.Runs[0])
	b.edgesoak("report", dir).Want(3, "unconfirmed", "Missing or unreadable: 1 run")
}

func TestASetUpThatLosesRequestsNeverWins(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	dir, ranking := b.search(1,
		base("--sim-answer", "3")+shortestAnswer+`"--sim-fault" = ["refuse,request=5", "die,request=5,after=1", "error,request=40,after=1"]`,
		"--sysroot", "board")
	wantStates(t, ranking, map[string]string{
		"--sim-fault refuse,request=5": "rejected: 503", "--sim-fault die,request=5,after=1": "failed: died",
		"--sim-fault error,request=40,after=1": "rejected: in the whole plan",
	})
	if _, err := os.Stat(filepath.Join(b.dir, dir, seriesfile.BestFile)); err == nil || ranking.Winner != nil {
		t.Error("there is something to ship")
	}
}

func TestASearchThatCannotMeasureItsObjectiveSendsNoLoad(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	b.write("plan.toml", base()+strings.Replace(shortestAnswer, "output_tokens.mean", "power.j_per_token", 1)+`"-t" = [1, 2]`)
	const warning = "needs a power meter"
	b.edgesoak("search", "plan.toml", "--sysroot", "board", "--dry-run").Want(0, warning)
	if said := b.edgesoak("search", "plan.toml", "--sysroot", boardtest.Tree(t, "orin-nano-jp6"), "--dry-run").Want(0).
		Stderr; strings.Contains(said, warning) {
		t.Error("a Jetson has its rails, but:", said)
	}
	dir := b.edgesoak("search", "plan.toml", "--sysroot", "board").Want(4, "objective", "meter").LastLine()
	var ranking standings.Report
	b.edgesoak("report", dir, "--format", "json").Want(3).Decode(&ranking)
	wantStates(t, ranking, map[string]string{"1 thread": "untested", "2 threads": "untested"})
}

func TestASearchSetsTheBoardAndLeavesItAsItWas(t *testing.T) {
	b := newBench(t)
	root := boardtest.SettableJetson(t)
	before := boardtest.Snapshot(t, root)
	plan := base("--sim-answer", "3") + shortestAnswer
	b.write("plan.toml", plan+`power_mode = ["25W", "9W"]`)
	b.edgesoak("search", "plan.toml", "--sysroot", root).Want(4, "9W", "MAXN")
	b.write("plan.toml", plan+`power_mode = ["25W", "15W"]`)
	b.edgesoak("search", "plan.toml", "--sysroot", root, "--dry-run").Want(0, "2 candidates", "1  25W", "15W  (untested", "Projected time")
	if _, err := os.Stat(filepath.Join(b.dir, "runs")); err == nil {
		t.Error("a folder was made before any search")
	}
	_, ranking := b.search(0, plan+`power_mode = ["25W", "15W"]`, "--sysroot", root)
	wantStates(t, ranking, map[string]string{"25W": "winner", "15W": "untested: nvpmodel -m"})
	after := boardtest.Snapshot(t, root)
	for name, text := range before {
		if after[name] != text || ranking.Complete {
			t.Fatalf("%s is %q, and was %q; complete is %v", name, after[name], text, ranking.Complete)
		}
	}
}

// slowWhole has a group that only the whole plan runs.
const slowWhole = `
[[group]]
name = "B"
classes = ["short"]
max_tokens = 100
requests = 5
[[group]]
name = "E"
classes = ["short"]
duration = "4s"
[search]
group = "B"
minimize = "output_tokens.mean"
`

func (b bench) awaitWholePlan() {
	b.Helper()
	rig.Await(b, "the whole plan", func() bool {
		dirs, _ := filepath.Glob(filepath.Join(b.dir, "runs", "*", "[0-9]*"))
		for _, dir := range dirs {
			if record, err := trace.Open(dir); err == nil && !record.State().Sealed {
				for event := range record.Events() {
					if event.Group == "E" {
						return true
					}
				}
			}
		}
		return false
	})
}

func TestASearchOutOfBudgetHasNoWinner(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	plan := strings.Replace(slowWhole, `"4s"`, `"10m"`, 1) + "budget = '9m'\n[search.vary]\n'--sim-answer' = [2, 6]"
	_, ranking := b.search(3, base("--sim-answer", "6")+plan, "--sysroot", "board")
	wantStates(t, ranking, map[string]string{"--sim-answer 2": "unconfirmed: the best so far", "--sim-answer 6": "beaten"})
	if ranking.Winner != nil || ranking.Complete || ranking.End != seriesfile.EndBudget {
		t.Errorf("%+v", ranking)
	}
}

func TestADetachedSearchCanBeWatchedAndStopped(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	b.write("plan.toml", base("--sim-answer", "6")+strings.Replace(slowWhole, `"4s"`, `"5m"`, 1)+"[search.vary]\n'--sim-answer' = [2, 6]")
	dir := b.edgesoak("search", "plan.toml", "--sysroot", "board", "--detach").Want(0).LastLine()
	defer b.edgesoak("stop", "--sysroot", "board")
	b.awaitWholePlan()
	b.edgesoak("status", "--sysroot", "board").Want(0, dir+",", "(whole plan): --sim-answer 2")
	b.edgesoak("verify", dir).Want(3, "still going")
	if stopped := b.edgesoak("stop", "--sysroot", "board").Want(0).LastLine(); stopped != dir {
		t.Errorf("stop names %s, want %s", stopped, dir)
	}
	b.edgesoak("status", "--sysroot", "board").Want(0, "inconclusive, SIMULATED")
	b.edgesoak("report", dir).Want(3, "The best so far is --sim-answer 2, unconfirmed", "was stopped")
	b.edgesoak("verify", dir).Want(0)
}

func TestAKilledSearchGoesOn(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	b.write("plan.toml", base("--sim-answer", "6")+slowWhole+"[search.vary]\n'--sim-answer' = [2, 6]")
	command := exec.CommandContext(t.Context(), binary, "search", "plan.toml", "--sysroot", "board")
	command.Dir, command.Env = b.dir, append(os.Environ(), b.env()...)
	rig.Must(t, command.Start())
	b.awaitWholePlan()
	rig.Must(t, command.Process.Kill())
	_ = command.Wait()

	dir := b.edgesoak("resume", "--sysroot", "board").Want(0, "Ship --sim-answer 2").LastLine()
	var file seriesfile.Series
	text, _ := os.ReadFile(filepath.Join(b.dir, dir, seriesfile.Name))
	rig.Must(t, json.Unmarshal(text, &file))
	at := slices.IndexFunc(file.Runs, func(run seriesfile.Run) bool { return !run.Ended })
	cut, fresh := file.Runs[at], file.Runs[at+1]
	if *cut.Candidate != *fresh.Candidate || cut.Stage != seriesfile.StageConfirm || !fresh.Ended || fresh.Stage != seriesfile.StageConfirm {
		t.Errorf("want the cut run of the whole plan, and then a fresh one:\n%s", text)
	}
	b.edgesoak("verify", dir).Want(0)
}

func TestCapacityCanBeTheObjective(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	_, ranking := b.search(0, base("--sim-prefill", "1us")+`
[[group]]
name = "load"
classes = ["long"]
max_tokens = 2
concurrency = { from = 2, to = 3, attainment = 0.8 }
requests = 20
slo = { deadline = "1m" }
[search]
maximize = "capacity"
[search.vary]
"-c" = [256, 4096] # too small for the prompt, and large enough
`, "--sysroot", "board")
	wantStates(t, ranking, map[string]string{"-c 4096": "winner", "-c 256": "rejected: not even the lowest load"})
	if *ranking.Winner.Value != 3 {
		t.Errorf("the capacity is %v", *ranking.Winner.Value)
	}
}
