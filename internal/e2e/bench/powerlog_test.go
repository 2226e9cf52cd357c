//go:build bench && linux

package bench

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/ops/powerlog"
)

func TestPowerLog(t *testing.T) {
	// Short rows cost the most for their size.
	random := rand.New(rand.NewPCG(1, 1))
	mebibytes := powerRSS(t, 104<<20, func(i int) string { return fmt.Sprintf("%d,%.3f\n", i, 5+10*random.Float64()) })
	figure{"Peak RSS of power on a log of 104 MiB", "MiB", mebibytes}.alone(atMost(100, "MiB"))
	mebibytes = powerRSS(t, powerlog.MaxBytes-100, func(i int) string {
		return fmt.Sprint(float64(i)+random.Float64()/10, ",", 5+10*random.Float64(), "\n")
	})
	figure{"The same just below the limit, under a cap of 512 MiB", "MiB", mebibytes}.alone(atMost(512, "MiB"))
}

// powerRSS writes a log of about 10 W, and reads it under a cap on memory.
func powerRSS(t *testing.T, size int, row func(i int) string) (mebibytes float64) {
	path := filepath.Join(t.TempDir(), "wall.csv")
	file, err := os.Create(path)
	rig.Must(t, err)
	log := bufio.NewWriter(file)
	written, _ := log.WriteString("time_s,power_w\n") // Flush reports a fault
	for i := 0; written < size && err == nil; i++ {
		var n int
		n, err = log.WriteString(row(i))
		written += n
	}
	rig.Must(t, errors.Join(err, log.Flush(), file.Close()))

	var printed strings.Builder
	command := exec.Command("prlimit", fmt.Sprint("--data=", 512<<20), "time", "--quiet", "--format", "%M", *binary, "power", path, "--json")
	command.Stderr = &printed
	output, err := command.Output()
	var result struct {
		MeanW float64 `json:"mean_w"`
	}
	var kibibytes float64
	_, scanErr := fmt.Sscan(printed.String(), &kibibytes)
	if err = errors.Join(err, scanErr, json.Unmarshal(output, &result)); err != nil || math.Abs(result.MeanW-10) > 0.01 {
		t.Fatalf("got %v W and %v: %q", result.MeanW, err, printed.String())
	}
	return kibibytes / 1024
}
