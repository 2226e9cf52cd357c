// Package report shows a run's summary to people and to CI systems.
package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"edgesoak/internal/analysis"
	"edgesoak/internal/atomicfile"
	"edgesoak/internal/layout"
	"edgesoak/internal/manifest"
	"edgesoak/internal/summary"
	"edgesoak/trace"
)

// Formats lists what [Write] can write.
var Formats = []string{"text", "json", "html", "md", "csv", "junit"}

// run is a summary with the folder that it was made from.
type run struct {
	*summary.Summary
	dir      string
	record   *trace.Record
	manifest *manifest.Manifest
	analysed *analysis.Run
}

// Write writes the report of a run that was read from dir. It only reads the
// folder, and all that it shows of a growing one is of one moment.
func Write(w io.Writer, format, dir string, analysed *analysis.Run, screen layout.Screen) error {
	r := &run{analysed.Summary, dir, analysed.Record, analysed.Manifest, analysed}
	switch format {
	case "text":
		return r.brief(true).Text(w, screen)
	case "json":
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r.Summary)
	case "html":
		return r.html(w)
	case "md":
		document := r.brief(false)
		document.Add("Set-up", r.keyFacts())
		return document.Markdown(w)
	case "csv":
		return r.csv(w)
	case "junit":
		return r.junit(w)
	}
	return fmt.Errorf("there is no report format %q", format)
}

// Save puts summary.json and report.html into the run's folder. Each appears
// whole or not at all, and trouble with one does not cost the other.
func Save(dir string, analysed *analysis.Run) error {
	save := func(name, format string) error {
		var content bytes.Buffer
		if err := Write(&content, format, dir, analysed, layout.Screen{}); err != nil {
			return err
		}
		return atomicfile.Write(filepath.Join(dir, name), content.Bytes())
	}
	return errors.Join(save("summary.json", "json"), save("report.html", "html"))
}
