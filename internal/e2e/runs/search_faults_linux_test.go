package runs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/plan"
	"edgesoak/internal/sim/thermal"
)

// scripted makes ./server run some shell before each launch of the simulator. There, $n counts
// the launches, $mine counts those with the same --sim-answer, $answer is its value, and $more adds flags.
func (b bench) scripted(shell string) {
	b.Helper()
	b.write("server", fmt.Sprintf(`#!/bin/sh
case "$*" in *--port*)
	answer=$(echo "$*" | sed 's/.*--sim-answer \([0-9]*\).*/\1/')
	echo "$answer" >> launches
	n=$(wc -l < launches) mine=$(grep -cx "$answer" launches)
	%s
esac
exec '%s' sim llama-server "$@" $more
`, shell, binary))
}

func TestARunnerUpWinsWhenTheBestInShortRunsWiltsLate(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	b.scripted(`[ $answer = 7 ] && more="--sim-token 5ms --sim-fault slow,from=12,by=20,after=1"`)
	_, ranking := b.search(0, base("--sim-answer", "8", "--sim-token", "25ms")+`
[[group]]
name = "B"
classes = ["short"]
max_tokens = 3
requests = 40
[search]
minimize = "tpot_ms.p50"
[search.vary]
"--sim-answer" = [7, 8]
`, "--sysroot", "board")
	wantStates(t, ranking, map[string]string{"--sim-answer 8": "winner", "--sim-answer 7": "beaten: its short runs gave"})
}

func TestOneAccidentDoesNotPutTheBestOut(t *testing.T) {
	together(t, map[string]string{
		"a refused probe":   `more="--sim-fault refuse"`,
		"a refused request": `more="--sim-fault refuse,request=5"`,
		"a death":           `more="--sim-fault die,request=5,after=1"`,
		"a far worse run":   `more="--sim-answer 50"`,
	}, func(b bench, accident string) {
		b.setTemperature(50)
		b.scripted(`[ $answer = 2 ] && [ $mine = 1 ] && ` + accident)
		_, ranking := b.search(0, base("--sim-answer", "4")+shortestAnswer+`"--sim-answer" = [2, 4]`, "--sysroot", "board")
		wantStates(b, ranking, map[string]string{"--sim-answer 2": "winner", "--sim-answer 4": "beaten"})
	})
}

func TestNothingToShipNeedsWholeRunsAndNamesTheNearestMiss(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	dir, ranking := b.search(1, base("--sim-answer", "4")+shortestAnswer+`"--sim-answer" = [4, 6]`+"\n"+
		criterion("B", "output_tokens.mean", "max = 2"), "--sysroot", "board")
	wantStates(t, ranking, map[string]string{"--sim-answer 4": "rejected: in the whole plan", "--sim-answer 6": "rejected: in the whole plan"})
	b.edgesoak("report", dir).Want(1, "Nothing to ship", "The nearest miss is --sim-answer 4", "Next: ")
}

func TestAModelThatGoesOrChangesStopsTheSearchAndLosesNothing(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	b.scripted(`[ $n = 2 ] && mv tiny.gguf unmounted.gguf`)
	b.write("plan.toml", base("--sim-answer", "4")+shortestAnswer+`"--sim-answer" = [2, 4]`)
	dir := b.edgesoak("search", "plan.toml", "--sysroot", "board").Want(4, "has gone", "edgesoak resume").LastLine()
	b.edgesoak("resume", dir, "--sysroot", "board").Want(4, "has gone")

	model, err := os.ReadFile(filepath.Join(b.dir, "unmounted.gguf"))
	rig.Must(t, err)
	b.write("tiny.gguf", string(model)+"another")
	b.edgesoak("resume", dir, "--sysroot", "board").Want(4, "tiny.gguf has changed")

	b.write("tiny.gguf", string(model))
	b.edgesoak("resume", dir, "--sysroot", "board").Want(0, "Ship --sim-answer 2")
	b.edgesoak("verify", dir).Want(0)
}

func TestAFullDiskStopsTheSearchAndLosesNothing(t *testing.T) {
	b := newBench(t)
	if said := rig.Run(t, b.dir, nil, "unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "none", "."); said.Code != 0 {
		// Some desktops forbid namespaces to users, and make test must pass there.
		if os.Getenv("CI") == "" {
			t.Skip("a small disk needs a mount namespace:", said.Stderr)
		}
		t.Fatal("CI must allow mount namespaces:", said.Stderr)
	}
	b.setTemperature(50)
	b.scripted(`[ $n = 2 ] && cat /dev/zero > runs/filler`)
	b.write("plan.toml", base("--sim-answer", "4")+shortestAnswer+`"--sim-answer" = [2, 4]`)
	const script = `mkdir runs && mount -t tmpfs -o size=100m none runs || exit
"$0" search plan.toml --sysroot board; echo "the search gave $?"
rm runs/filler
"$0" resume runs/*search* --sysroot board`
	rig.Run(t, b.dir, b.env(), "unshare", "--map-root-user", "--mount", "sh", "-c", script, binary).
		Want(0, "the search gave 4", "Ship --sim-answer 2")
}

func TestACoolCandidateIsNotRejectedForTheHeatOfOthers(t *testing.T) {
	b := newBench(t)
	var board *thermal.Board
	var err error
	withoutForks(func() {
		board, err = thermal.New(filepath.Join(b.dir, "board"), thermal.Options{TimeConstant: 3 * time.Second})
	})
	rig.Must(t, err)
	var running sync.WaitGroup
	running.Go(func() { board.Run(t.Context()) })
	t.Cleanup(running.Wait)
	// One thread of eight settles at 53 °C. All eight pass 65 °C within a second, and give the shorter answers.
	b.scripted(`[ $answer = 9 ] && more="-t 1 --sim-token 1ms" || more="-t 8 --sim-token 50ms"`)
	_, ranking := b.search(0, base("--sim-answer", "9", "--sim-threads", "8", "--sim-board", "board/sim")+`
[[group]]
name = "B"
classes = ["short"]
max_tokens = 20
requests = 10
[search]
minimize = "output_tokens.mean"
[search.vary]
"--sim-answer" = [6, 7, 9]
`+criterion("B", "temperature_c.max", "max = 65"), "--sysroot", "board")
	wantStates(t, ranking, map[string]string{
		"--sim-answer 9": "winner", "--sim-answer 6": "rejected: temperature_c.max", "--sim-answer 7": "rejected: temperature_c.max",
	})
}

func TestASearchWaitsForTheScoresThatItsLimitNeeds(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	b.writeQuestions()
	dir, ranking := b.search(3, base("--sim-answer", "7")+`
[[group]]
name = "B"
requests = 8
[search]
minimize = "output_tokens.mean"
[search.vary]
"--sim-fault" = [false, "salad,after=2"]
`+criterion("B", "fidelity.surprise", "max = 0.3"), "--sysroot", "board")
	advice := b.edgesoak("report", dir, "--brief")
	for _, c := range ranking.Candidates {
		whole := filepath.Join(dir, c.Runs[len(c.Runs)-1])
		advice.Want(3, "edgesoak score", filepath.Base(whole), "edgesoak resume")
		b.edgesoak("score", whole, "--model", "tiny.gguf", "--binary", "./server", "--", "--sim-token", "1ms", "--sim-answer", "7")
	}
	b.edgesoak("resume", dir, "--sysroot", "board").Want(0, "Ship no --sim-fault", "rejected")
	b.edgesoak("verify", dir).Want(0)
}

func TestServersThatStopStartingAreAFaultOfTheRig(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	b.scripted(`[ $n -gt 2 ] && [ ! -e mended ] && more=--sim-fail-load`)
	b.write("plan.toml", base("--sim-answer", "4")+shortestAnswer+`"--sim-answer" = [2, 4]`)
	dir := b.edgesoak("search", "plan.toml", "--sysroot", "board").Want(4, "no longer start").LastLine()
	b.write("mended", "")
	b.edgesoak("resume", dir, "--sysroot", "board").Want(0, "Ship --sim-answer 2")
}

func TestAFlagReplacesItsOtherNameFromTheServersHelp(t *testing.T) {
	b := newBench(t)
	b.write("plan.toml", base("--verbosity", "4")+shortestAnswer+`"-lv" = [3, 4]`)
	b.edgesoak("search", "plan.toml", "--dry-run").Want(0, "-lv 4  (the plan's own set-up)")
}

func TestWrongAnswersLoseInTheFirstShortRun(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	b.write("prompts.jsonl", string(plan.StarterPrompts()))
	text := strings.Replace(base(), "max_tokens = 8", "max_tokens = 24\nreference = 'reference.jsonl'", 1) + `
[[group]]
name = "B"
classes = ["short"]
requests = 40
[[group]]
name = "F"
request = "fidelity"
classes = ["short"]
[search]
group = "B"
minimize = "output_tokens.mean"
[search.vary]
"--sim-damage" = [0, 0.3]
"--sim-fault" = [false, "salad,request=5,after=0", "garbage,request=5,after=0"]
`
	b.write("plan.toml", text)
	b.edgesoak("reference", "plan.toml", "--model", "tiny.gguf").Want(0)
	b.edgesoak("search", "plan.toml").Want(2, "--sim-damage changes the answers", `metric = "fidelity.same_top_token"`,
		`answers = "unchecked"`)

	dir, ranking := b.search(0, text+criterion("F", "fidelity.same_top_token", "min = 0.9")+criterion("B", "answer_pass_rate", "min = 1"),
		"--sysroot", "board")
	const salad, garbage = ", --sim-fault salad,request=5,after=0", ", --sim-fault garbage,request=5,after=0"
	wantStates(t, ranking, map[string]string{
		"--sim-damage 0, no --sim-fault": "winner", "--sim-damage 0.3, no --sim-fault": "rejected: fidelity.same_top_token",
		"--sim-damage 0" + salad: "rejected: answer_pass_rate", "--sim-damage 0.3" + salad: "rejected",
		"--sim-damage 0" + garbage: "rejected", "--sim-damage 0.3" + garbage: "rejected",
	})
	for _, c := range ranking.Candidates[1:] {
		if len(c.Runs) != 1 {
			t.Errorf("%s took %d runs to be rejected", c.Label, len(c.Runs))
		}
	}
	if said := b.edgesoak("report", dir, "--format", "html").Want(0, "Ship --sim-damage 0, no --sim-fault",
		"against the quality of the answers"); strings.Contains(said.Stdout, "not checked") {
		t.Error("its answers were checked")
	}
}
