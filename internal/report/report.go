// Package report shows a run's summary to people and to CI systems.
package report

import (
	"encoding/json"
	"fmt"
	"io"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
)

// Formats lists what [Report.Write] can write.
var Formats = []string{"text", "json", "html", "md", "csv", "junit"}

// Report is a run folder, read once. All that it shows of a growing folder is of one moment.
type Report struct{ run }

// run is a summary with the folder that it was made from.
type run struct {
	*summary.Summary
	dir      string
	record   analysis.Record
	manifest *manifest.Manifest
	analysed *analysis.Run

	// What the telemetry gave for the format that was read for.
	format   string
	timeline *timeline
	notable  *notable
	follower *follower
	// csvBoards are in the order of the rows.
	csvBoards []csvBoard
}

// Read analyses the run in dir, and in the same pass gathers what format needs. It never changes the folder.
func Read(dir, format string) (*Report, error) { return Options{}.Read(dir, format) }

// Options say how runs are read for a report.
type Options analysis.Options

// Analyse reads a run for a report on several.
func (o Options) Analyse(dir string) (*analysis.Run, error) { return analysis.Options(o).Read(dir) }

// Summarize is like the function [Summarize]. A saved summary may quote text, so NoText never uses one.
func (o Options) Summarize(dir string) (*summary.Summary, *manifest.Manifest, error) {
	if !o.NoText {
		return Summarize(dir)
	}
	run, err := o.Analyse(dir)
	if err != nil {
		return nil, nil, err
	}
	return run.Summary, run.Manifest, nil
}

// Read is like the function [Read], with these options.
func (o Options) Read(dir, format string) (*Report, error) {
	r := new(Report)
	_, err := analysis.Options(o).Read(dir, func(analysed *analysis.Run) analysis.Watcher {
		r.run = run{Summary: analysed.Summary, dir: dir, record: analysed.Record, manifest: analysed.Manifest, analysed: analysed, format: format}
		switch format {
		case "html":
			return r.gatherForPage()
		case "csv":
			return r.watchForCSV()
		}
		return analysis.Watcher{}
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Write writes the report. HTML and CSV need a report that was read for them, and can be written once.
func (r *Report) Write(w io.Writer, format string, screen layout.Screen) error {
	if format == "html" || format == "csv" {
		if format != r.format {
			return fmt.Errorf("the run was not read for %s", format)
		}
		r.format = ""
	}
	switch format {
	case "text":
		return r.tables(true).Text(w, screen)
	case "json":
		return WriteJSON(w, r.Summary)
	case "html":
		return r.html(w)
	case "md":
		document := r.tables(false)
		document.Add("Set-up", r.keyFacts())
		return document.Markdown(w)
	case "csv":
		return r.csv(w, SpanNames(r.Summary), r.manifest.Test.Groups, true)
	case "junit":
		return r.junit(w)
	}
	return fmt.Errorf("there is no report format %q", format)
}

// WriteJSON writes a value as every report for programs is written.
func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
