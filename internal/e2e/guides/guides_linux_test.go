package guides

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/plan"
)

var binary string

func TestMain(m *testing.M) { os.Exit(buildAndRun(m)) }

func buildAndRun(m *testing.M) int {
	dir, err := os.MkdirTemp("", "edgesoak-test-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "edgesoak")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "edgesoak/cmd/edgesoak").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "%v\n%s", err, output)
		return 1
	}
	return m.Run()
}

const firstRun = "first-run.md"

// guide is what a test knows of a page, beyond its text.
type guide struct {
	// shows must be both in the page's output and in that of the command before it.
	shows []string
	// exit is that command's code. Every other command exits 0.
	exit int
	// metered gives the plan a meter, as a Jetson's rails would.
	metered bool
	// repeats says that it would wait for a warm board to cool, many times.
	repeats bool
	// damage is the share of its top tokens that the model q4_0 gets wrong.
	damage float64
	// leaks makes the server keep a part of each request.
	leaks bool
	// mostShorter limits how much shorter the plan's durations are made, for a page whose figures need many readings.
	mostShorter time.Duration
	// voice gives the reader speech servers and their models, and no plan to begin with.
	voice bool
	// after checks what the page claims in words.
	after func(*reader)
}

var guides = map[string]guide{
	firstRun: {shows: []string{
		"ACCEPTED, scope: server", "Every criterion passed. The least margin",
		"Next: Put your product's own prompts", "3 passed", "Not run: product path, cold start",
	}},
	"guides/choose-limits.md": {shows: []string{
		"TRIAL: no verdict", "is expected to get too few samples for", "criterion needs n expected n samples", "C ttft_ms.p95 59", "too few",
	}},
	"guides/find-the-setup.md": {metered: true, after: siteFileGivesTheWinner, shows: []string{
		"Ship q", "J a token", "It passed the whole plan in a fresh run", "among 4 candidates",
		"rank set-up result objective answer_pass_rate why",
	}},
	"guides/check-the-answers.md": {exit: 1, damage: 0.2, shows: []string{
		"REJECTED", "fidelity.same_top_token", "Read the worst prompts under Answers",
	}},
	"guides/test-a-voice-product.md": {voice: true, after: theWinnerHearsWell, shows: []string{
		"Ship ears: -ac 384", "It passed the whole plan in a fresh run", "among 6 candidates", "word_error_rate",
	}},
	"guides/a-server-in-a-container.md": {after: theImageIsRecorded, shows: []string{
		"ACCEPTED, scope: server", "pass warm peak_process_rss_bytes",
	}},
	"guides/find-capacity.md": {shows: []string{
		"ACCEPTED, scope: server", "before you decide. Group load carries", "clients with 95 % of the requests within the SLO",
	}},
	"guides/find-a-leak.md": {exit: 3, leaks: true, mostShorter: 360, shows: []string{
		"INCONCLUSIVE", "engine:main was still growing at the end", "for each request", "would run out in about", `Add "--cache-ram", "0"`,
	}},
	"guides/gate-a-release.md": {exit: 1, repeats: true, after: wrongAnswersFailTheGate, shows: []string{
		"GATE FAILED", "worse by more than 10 %", "3 new runs against a baseline of 3", "Next: Undo what changed",
		"result figure baseline new change at most",
	}},
	"guides/end-of-line.md": {exit: 1, mostShorter: 60, after: aHealthyUnitPasses, shows: []string{
		"0 of 1 accepted, 1 rejected", "against 3 golden runs", "SN1042: rejected. It runs too hot",
		"Next: Set this unit aside. Check that the thermal pad",
	}},
	"guides/battery-and-room.md": {shows: []string{
		"ACCEPTED, scope: server", "pass busy power.battery_hours_at_duty", "pass busy max_ambient_c",
		"The battery lasts", "reckoned to begin in a room of",
	}},
	"guides/test-a-rack.md":  {shows: []string{"4 of 4 accepted", "Unlike the rest", "temperature_c.max is", "unit4 accepted outlier"}},
	"guides/wire-a-meter.md": {after: shuntFileLoads, shows: []string{"ok meter wall 2.500 W", "it reads in steps of 0.1 W"}},
}

func TestEachGuideCanBeFollowed(t *testing.T) {
	// They mostly sleep, so they all run at once, whatever -parallel allows.
	var running sync.WaitGroup
	for page, g := range guides {
		running.Go(func() {
			t.Run(filepath.Base(page), func(t *testing.T) {
				const tries = 3
				for try := 1; ; try++ {
					r := newReader(t, g)
					err := r.follow(page)
					if err == nil {
						return
					}
					// A starved edgesoak rightly gives no verdict. That is no fault of the page.
					if try == tries || !r.wasStarved() {
						t.Fatal(err)
					}
					t.Logf("the machine was too busy, so once more: %v", err)
				}
			})
		})
	}
	running.Wait()
}

func TestNoGuideIsLeftOut(t *testing.T) {
	pages, _ := filepath.Glob(filepath.Join(root, "docs/guides/*.md"))
	for _, page := range pages {
		if _, known := guides["guides/"+filepath.Base(page)]; !known && filepath.Base(page) != "README.md" {
			t.Errorf("no test follows %s", page)
		}
	}
}

func siteFileGivesTheWinner(r *reader) {
	var search struct{ Winner struct{ Runs []string } }
	r.shell("edgesoak report " + r.folders["SEARCH_ID"] + " --format json").Decode(&search)
	configID := func(dir string) string {
		var run struct {
			ConfigID string `json:"config_id"`
		}
		text, err := os.ReadFile(filepath.Join(r.dir, dir, "summary.json"))
		rig.Must(r, err)
		rig.Must(r, json.Unmarshal(text, &run))
		return run.ConfigID
	}
	won, again := configID(filepath.Join(r.folders["SEARCH_ID"], search.Winner.Runs[0])), configID(r.folders["RUN_ID"])
	if won == "" || won != again {
		r.Errorf("best.site.toml gives config_id %q, and the winner had %q", again, won)
	}
}

// wrongAnswersFailTheGate tries two servers that are as fast as the baseline's. One run of each is enough.
func wrongAnswersFailTheGate(r *reader) {
	for name, fault := range map[string]struct {
		args, says string
		exit       int
	}{
		"damaged": {`"--sim-damage", "0.3"`, "GATE FAILED: the answers are worse", 0},
		"garbage": {`"--sim-fault", "garbage"`, "GATE FAILED: the new side is rejected", 1},
	} {
		r.write(name+".toml", "[engine]\nargs = ["+fault.args+"]\n")
		r.shell(fmt.Sprintf("edgesoak run plan.toml --site %s.toml --out %[1]s", name)).Want(fault.exit)
		r.shell("edgesoak compare baseline "+name+" --gate 10%").Want(1, fault.says)
	}
}

func aHealthyUnitPasses(r *reader) {
	r.enter("EDGESOAK_HOST=SN1043 edgesoak run plan.toml --out line/SN1043").Want(0)
	// A busy machine changes the speed and the energy, so those get all the room that there is.
	r.shell("edgesoak report line --golden golden --within 1000%").Want(1, "1 of 2 accepted, 1 rejected", "SN1043: accepted")
}

func theWinnerHearsWell(r *reader) {
	r.shell("edgesoak report "+r.folders["RUN_ID"]).Want(0, "ACCEPTED", "Spans, p50 ms: talk")
	r.shell("edgesoak report "+r.folders["RUN_ID"]+" --format html").Want(0, "The wait, stage by stage", "<dt>Heard</dt>")
	_, err := plan.Load(filepath.Join(r.dir, "plan.toml"), plan.Options{})
	rig.Must(r, err)
}

// shuntFileLoads only reads the file, since no I2C bus can be simulated for another process.
func shuntFileLoads(r *reader) {
	_, err := plan.Load(filepath.Join(r.dir, "plan.toml"), plan.Options{Site: filepath.Join(r.dir, "dc.toml")})
	rig.Must(r, err)
}

// block is a fenced block of a page.
type block struct{ language, text string }

func readPage(t testing.TB, page string) (text string, blocks []block) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, "docs", page))
	rig.Must(t, err)
	for _, match := range fenced.FindAllStringSubmatch(string(data), -1) {
		blocks = append(blocks, block{match[1], match[2]})
	}
	return string(data), blocks
}

// follow does what a page says, from top to bottom.
func (r *reader) follow(page string) error {
	text, blocks := readPage(r, page)
	if page != firstRun && !r.voice {
		r.shell("edgesoak init").Want(0)
	}
	if strings.Contains(text, "[the first plan](") {
		_, first := readPage(r, firstRun)
		r.save(first[slices.IndexFunc(first, func(b block) bool { return b.language == "toml" })].text)
	}
	shown := slices.IndexFunc(blocks, func(b block) bool { return b.language == "text" })
	if shown < 1 || blocks[shown-1].language != "sh" {
		r.Fatal("the page shows no command with its output")
	}
	for i, b := range blocks {
		switch b.language {
		case "toml":
			r.save(b.text)
		case "sh":
			lines := strings.Split(strings.TrimSpace(b.text), "\n")
			for j, line := range lines {
				exit, shows := 0, []string(nil)
				if i == shown-1 && j == len(lines)-1 {
					exit, shows = r.exit, r.shows
				}
				if err := check(line, r.enter(line), exit, shows, blocks[shown].text); err != nil {
					return err
				}
			}
		}
	}
	if r.after != nil {
		r.after(r)
	}
	return nil
}

func check(line string, got rig.Outcome, exit int, shows []string, onPage string) error {
	if got.Code != exit {
		return fmt.Errorf("%s: exit %d, want %d\n%s%s", line, got.Code, exit, got.Stderr, got.Stdout)
	}
	// Where a line wraps depends on its figures.
	unwrap := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, words := range shows {
		if !strings.Contains(unwrap(got.Stdout), words) || !strings.Contains(unwrap(onPage), words) {
			return fmt.Errorf("%s: %q must be in its output and on the page\n%s", line, words, got.Stdout)
		}
	}
	return nil
}
