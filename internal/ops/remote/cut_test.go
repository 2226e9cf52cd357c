package remote

import (
	"os"
	"path/filepath"
	"testing"

	"edgesoak/internal/record/cutnote"
)

func TestACopyOfACutRunGainsItsNote(t *testing.T) {
	_, here, _ := stages(t, "one")
	onBoard := clone(t, here)
	must(t, os.WriteFile(filepath.Join(onBoard, cutnote.File), []byte(`{"run_id": "one", "cause": "watchdog"}`), 0o644))
	runs, err := listHere(t, onBoard)
	must(t, err)
	if !wanted(runs[0], here) {
		t.Fatal("the note is not wanted")
	}
	result := install(onBoard, here)
	if note, err := cutnote.Read(here, "one"); result.Outcome != Updated || note == nil || wanted(runs[0], here) {
		t.Errorf("%+v, and the note is %v, %v", result, note, err)
	}
}
