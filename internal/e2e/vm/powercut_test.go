//go:build vm

package vm

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

// allowedLossMS is the default flush interval and one second.
const allowedLossMS = 3000

func TestAPowerCutLosesLittle(t *testing.T) {
	moments := rand.New(rand.NewPCG(7, 7))
	for cut := range *powerCuts {
		after := time.Duration(moments.Float64() * float64(8*time.Second))
		t.Run(strconv.Itoa(cut+1), func(t *testing.T) {
			dir := t.TempDir()
			disk := filepath.Join(dir, "disk.img")
			if output, status := tool(t, "mkfs.ext4", "-q", "-F", "-b", "4096", disk, "512M"); status != 0 {
				t.Fatal(output)
			}
			cutMS := runUntilCut(t, disk, after)

			// Only the journal is replayed, as when the board comes back and mounts the disk.
			if output, status := tool(t, "e2fsck", "-y", "-E", "journal_only", disk); status > 1 {
				t.Fatal(output)
			}
			output, _ := tool(t, "debugfs", "-R", "rdump /runs "+dir, disk)
			folders, _ := filepath.Glob(filepath.Join(dir, "runs", "*", "manifest.json"))
			if len(folders) != 1 {
				t.Fatalf("the disk holds %d runs\n%s", len(folders), output)
			}
			checkSurvivor(t, filepath.Dir(folders[0]), cutMS)
		})
	}
}

// runUntilCut cuts the power some time after the run has frozen its manifest,
// and returns that moment on the run's clock.
func runUntilCut(t *testing.T, disk string, after time.Duration) (cutMS float64) {
	t.Helper()
	// What the guest has not sent to the disk dies with it in any cache mode; this one spares the host's disk.
	m := boot(t, []string{"soak"}, "-drive", "file="+disk+",format=raw,if=virtio,cache=unsafe")
	var origin time.Time
	var cut <-chan time.Time
	for {
		select {
		case line, on := <-m.console:
			if !on {
				t.Fatal("the machine stopped by itself")
			}
			var elapsedMS float64
			if _, err := fmt.Sscanf(line, "elapsed %f", &elapsedMS); err != nil {
				t.Log(line)
				continue
			}
			// A line can only come late, so the earliest origin is the truest.
			if at := time.Now().Add(-trace.Duration(elapsedMS)); origin.IsZero() || at.Before(origin) {
				origin = at
			}
			if cut == nil {
				cut = time.After(after)
			}
		case <-cut:
			cutMS = trace.Millis(time.Since(origin))
			m.cutPower()
			return cutMS
		}
	}
}

func checkSurvivor(t *testing.T, folder string, cutMS float64) {
	t.Helper()
	output, status := tool(t, *native, "report", folder, "--format", "json")
	var result summary.Summary
	if err := json.NewDecoder(strings.NewReader(output)).Decode(&result); err != nil || status != 3 {
		t.Fatalf("report exits with %d, want 3 (%v)\n%s", status, err, output)
	}
	if result.Verdict != summary.Inconclusive || result.Complete || len(result.Record.Damage) > 0 {
		t.Errorf("verdict %s, complete %v, damage %q", result.Verdict, result.Complete, result.Record.Damage)
	}
	record, err := trace.Open(folder)
	if err != nil {
		t.Fatal(err)
	}
	var lastSampleMS float64
	for sample := range record.Telemetry() {
		lastSampleMS = sample.ElapsedMS
	}
	keptMS := min(result.Record.ReadToMS, lastSampleMS)
	t.Logf("cut at %.0f ms; %.0f ms lost; %d requests kept", cutMS, cutMS-keptMS, result.Groups[0].Attempts)
	if cutMS-keptMS > allowedLossMS {
		t.Errorf("more than %d ms were lost", allowedLossMS)
	}
}
