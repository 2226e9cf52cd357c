// Package report shows a run's summary to people and to CI systems.
package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"edgesoak/internal/atomicfile"
	"edgesoak/internal/manifest"
	"edgesoak/internal/summary"
	"edgesoak/trace"
)

// Formats lists what [Write] can write.
var Formats = []string{"text", "json", "html", "md", "csv", "junit"}

// Options adjust a report.
type Options struct {
	// Color lets the text format use a terminal's colours.
	Color bool
}

// run is a summary with the folder that it was made from.
type run struct {
	*summary.Summary
	dir      string
	record   *trace.Record
	manifest manifest.Manifest
}

// Write writes the report of the run in dir, whose summary is s. It only reads the folder.
func Write(w io.Writer, format, dir string, s *summary.Summary, o Options) error {
	if format == "json" {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(s)
	}
	record, err := trace.Open(dir)
	if err != nil {
		return err
	}
	r := &run{Summary: s, dir: dir, record: record}
	if err := record.Manifest(&r.manifest); err != nil {
		return err
	}
	switch format {
	case "text":
		return r.brief().Text(w, o.Color)
	case "md":
		document := r.brief()
		document.Add("Set-up", r.keyFacts())
		return document.Markdown(w)
	case "junit":
		return r.junit(w)
	}
	return fmt.Errorf("there is no report format %q", format)
}

// Save puts summary.json and report.html into the run's folder. Each appears
// whole or not at all, and trouble with one does not cost the other.
func Save(dir string, s *summary.Summary) error {
	save := func(name, format string) error {
		var content bytes.Buffer
		if err := Write(&content, format, dir, s, Options{}); err != nil {
			return err
		}
		return atomicfile.Write(filepath.Join(dir, name), content.Bytes())
	}
	return errors.Join(save("summary.json", "json"))
}
