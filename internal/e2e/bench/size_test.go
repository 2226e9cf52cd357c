//go:build bench && linux

package bench

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/runfolder"
	"edgesoak/trace"
)

func TestSize(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	rig.Must(t, runfolder.Generate(dir, runfolder.Options{Duration: time.Hour, Requests: 4, Seed: 1, Checkpoints: true}))
	rig.Run(t, dir, nil, *binary, "verify", dir).Want(0)
	log := figure{"Log size: telemetry and checkpoints",
		"MB/h", megabytes(t, filepath.Join(dir, trace.TelemetryFile), filepath.Join(dir, trace.EventsFile))}
	if goal := atMost(3.5, "MB/h"); installed("collectd", collectdProgram()) {
		p := startCollectd(t, newBoard(t))
		time.Sleep(2 * time.Second)
		p.stop()
		values, size := collectdOutput(t, p)
		log.beside("collectd's CSV", float64(size)/float64(values)*channels*float64(time.Hour/tick)/1e6, goal)
	} else {
		log.alone(goal)
	}
	figure{"Log size: the whole folder, with two meters", "MB/h", megabytes(t, glob(t, dir, "*")...)}.alone(target{})
	figure{"arm64 binary", "MB", megabytes(t, *arm64)}.alone(atMost(16, "MB"))
}

func megabytes(t *testing.T, paths ...string) (total float64) {
	for _, path := range paths {
		info, err := os.Stat(path)
		rig.Must(t, err)
		total += float64(info.Size()) / 1e6
	}
	return total
}
