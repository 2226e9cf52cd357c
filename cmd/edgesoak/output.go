package main

import (
	"os"
	"path/filepath"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/report/layout"
)

// redraws reports whether a stream is a terminal, on which a line can be drawn over.
func redraws(stream *os.File) bool {
	info, err := stream.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0 && os.Getenv("TERM") != "dumb"
}

// screen describes stdout.
func screen() layout.Screen {
	return layout.Screen{Color: redraws(os.Stdout) && os.Getenv("NO_COLOR") == "", Columns: columns(os.Stdout), Dir: stdoutDir()}
}

// stdoutDir is the folder of the file that stdout was sent to. It is empty for a pipe or a terminal, and outside Linux.
func stdoutDir() string {
	path, err := os.Readlink("/proc/self/fd/1")
	if info, statErr := os.Stdout.Stat(); err != nil || statErr != nil || !info.Mode().IsRegular() {
		return ""
	}
	return filepath.Dir(path)
}

// resultExit ends a verb as a run's verdict does. A trial has none, and only
// has to have finished.
func resultExit(result *summary.Summary) error {
	if result.Verdict == "" && !result.Complete {
		return &exitError{code: exitInconclusive}
	}
	return verdictExit(string(result.Verdict))
}
