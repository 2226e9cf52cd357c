package runfolder

import (
	"path/filepath"
	"testing"
	"time"

	"edgesoak/trace"
)

func TestTheRunHasTheAskedSize(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	if err := Generate(dir, Options{Duration: time.Minute, Requests: 41, Checkpoints: true}); err != nil {
		t.Fatal(err)
	}
	record, err := trace.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	var rows, requests int
	for range record.Telemetry() {
		rows++
	}
	for range record.Requests() {
		requests++
	}
	// Sampling goes on for a second after the load.
	if len(record.Columns()) != 60 || rows != 610 || requests != 41 || !record.State().Sealed {
		t.Errorf("%d columns, %d rows, %d requests, state %+v", len(record.Columns()), rows, requests, record.State())
	}
}
