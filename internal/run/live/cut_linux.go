package live

import (
	"fmt"
	"os"
	"strings"
	"time"

	"edgesoak/internal/analysis"
	"edgesoak/internal/plan"
	"edgesoak/trace"
)

// EndTextfile gives a run that was cut off its verdict and final counts.
// Otherwise its last readings would be shown as live for ever. A file that a
// later run has written is left alone.
func EndTextfile(settings plan.Live, ending Ending) error {
	if settings.Textfile == "" {
		return nil
	}
	old, err := os.ReadFile(settings.Textfile)
	if err != nil {
		return nil //nolint:nilerr // a file that is gone shows nothing wrong
	}
	run, err := analysis.Read(ending.Folder)
	if err != nil {
		return fmt.Errorf("live.textfile: %w", err)
	}
	// A power cut can leave the file empty, since it is never synced.
	if text := string(old); strings.Contains(text, "edgesoak_running") && !strings.Contains(text, `run_id="`+run.Manifest.RunID+`"`) {
		return nil
	}
	m := &Monitor{}
	m.Begin(run.Manifest, trace.NewClock())
	m.now.status.Simulated = run.Manifest.Simulated
	if began, err := time.Parse(time.RFC3339, run.Manifest.TestStartUTC); err == nil {
		m.now.run.began = began
	}
	_ = run.EachRequest(func(row *trace.Request, _ *analysis.Request) error { // only this function could fail it
		m.Request(row)
		return nil
	})
	for event := range run.Record.Events() {
		m.Event(&event)
	}
	m.end(ending.Verdict)
	if err := (&Publisher{Monitor: m, textfile: settings.Textfile}).writeTextfile(); err != nil {
		return fmt.Errorf("live.textfile still shows the run as going on: %w", err)
	}
	return nil
}
