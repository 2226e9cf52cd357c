package main

import (
	"os"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/report/layout"
)

// fancy reports whether colour and live lines may be written to a stream.
func fancy(stream *os.File) bool {
	info, err := stream.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0 && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// screen describes stdout.
func screen() layout.Screen {
	return layout.Screen{Color: fancy(os.Stdout), Columns: columns(os.Stdout)}
}

// resultExit ends a verb as a run's verdict does. A trial has none, and only
// has to have finished.
func resultExit(result *summary.Summary) error {
	if result.Verdict == "" && !result.Complete {
		return &exitError{code: exitInconclusive}
	}
	return verdictExit(string(result.Verdict))
}
