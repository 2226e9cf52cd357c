//go:build bench && linux

package bench

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/runfolder"
)

func TestReading(t *testing.T) {
	dir := generateDays(t, 1)
	for _, format := range []string{"text", "html", "csv"} {
		seconds, mebibytes := timeVerb(t, "report", dir, "--format", format)
		figure{"report --format " + format + " on a day's record", "s", seconds}.alone(atMost(10, "s"))
		figure{"Its peak RSS", "MiB", mebibytes}.alone(atMost(128, "MiB"))
	}
}

// TestTrend sets a day with trends, and the channels that they need, against the same day with neither.
func TestTrend(t *testing.T) {
	var dirs [2]string
	for i, o := range []runfolder.Options{{Untimed: true}, {Held: true}} {
		dirs[i], o.Duration, o.Requests, o.Seed = filepath.Join(t.TempDir(), "run"), 24*time.Hour, 100_000, 1
		rig.Must(t, runfolder.Generate(dirs[i], o))
	}
	var seconds, mebibytes [2][]float64
	for range 5 {
		for i, dir := range dirs {
			took, peak := timeVerb(t, "report", dir)
			seconds[i], mebibytes[i] = append(seconds[i], took), append(mebibytes[i], peak)
		}
	}
	figure{"A day with trends ÷ without, least of 5", "×", slices.Min(seconds[1]) / slices.Min(seconds[0])}.alone(atMost(1.1, "×"))
	figure{"The same for its peak RSS", "×", slices.Min(mebibytes[1]) / slices.Min(mebibytes[0])}.alone(atMost(1.1, "×"))
}

// TestMillion has an hour's telemetry, so that the requests are nearly all of the work.
func TestMillion(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	rig.Must(t, runfolder.Generate(dir, runfolder.Options{Duration: time.Hour, Requests: 1_000_000, Seed: 1}))
	seconds, mebibytes := timeVerb(t, "report", dir)
	figure{"report on 1,000,000 requests", "s", seconds}.alone(atMost(30, "s"))
	figure{"Its peak RSS", "MiB", mebibytes}.alone(atMost(320, "MiB"))
}

// TestTenDays keeps the day's number of requests, to show that memory does not follow the telemetry.
func TestTenDays(t *testing.T) {
	seconds, mebibytes := timeVerb(t, "report", generateDays(t, 10))
	figure{"report on ten days with as many requests", "s", seconds}.alone(atMost(100, "s"))
	figure{"Its peak RSS", "MiB", mebibytes}.alone(atMost(128, "MiB"))
}

func generateDays(t *testing.T, days time.Duration) string {
	dir := filepath.Join(t.TempDir(), "run")
	rig.Must(t, runfolder.Generate(dir, runfolder.Options{Duration: days * 24 * time.Hour, Requests: 100_000, Seed: 1}))
	return dir
}

// timeVerb asks time(1), since a child of ours would be charged with this process's peak.
func timeVerb(t *testing.T, args ...string) (seconds, mebibytes float64) {
	var printed strings.Builder
	command := exec.Command("time", append([]string{"--quiet", "--format", "%e %M", *binary}, args...)...)
	command.Stderr = &printed
	err := command.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && (exit.ExitCode() == 1 || exit.ExitCode() == 3) {
		err = nil // rejected and inconclusive are verdicts too
	}
	var kibibytes float64
	if _, scanErr := fmt.Sscan(printed.String(), &seconds, &kibibytes); err != nil || scanErr != nil {
		t.Fatalf("%v: %s", err, strconv.Quote(printed.String()))
	}
	return seconds, kibibytes / 1024
}
