// Package verify tells whether a run folder is whole: its seal, every frame
// and row, that its summary follows from them, and that its other results are unchanged.
package verify

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/cutnote"
	"edgesoak/trace"
)

// Condition is the worst thing found.
type Condition string

// The conditions of a folder.
const (
	Whole Condition = "whole"
	// Incomplete is a run that is live or was cut off, or a copy that lacks something.
	Incomplete Condition = "incomplete"
	Damaged    Condition = "damaged"
)

// Result is what was found in one folder.
type Result struct {
	Folder    string    `json:"folder"`
	Condition Condition `json:"condition"`
	trace.State
	Requests int `json:"requests"`
	Samples  int `json:"samples"`
	// Summary says what became of the check of summary.json.
	Summary string `json:"summary"`
	// Cut says why a run with no seal ended, where "edgesoak resume" has noted it.
	Cut *cutnote.Note `json:"cut,omitempty"`
}

// Folder checks one run. It fails only for what is no run, or cannot be read.
func Folder(dir string) (Result, error) {
	result := Result{Folder: dir, Summary: "not checked"}
	record, err := trace.Open(dir)
	if lost, ok := errors.AsType[*trace.ManifestError](err); ok {
		_, err := os.Stat(filepath.Join(dir, trace.SealFile))
		result.Faults, result.HasSeal = []trace.Fault{lost.Fault}, err == nil
	} else if err != nil {
		return result, err
	} else {
		result.Requests, result.Samples = count(record.Requests()), count(record.Telemetry())
		count(record.Events())
		count(record.Power())
		count(record.Log())
		result.State = record.State()
		result.readCutNote(record)
	}
	if result.Sealed {
		var fault *trace.Fault
		if result.Summary, fault, err = checkSummary(dir); err != nil {
			return result, err
		}
		if fault != nil {
			result.Faults = append(result.Faults, *fault)
		}
		result.Faults = slices.Concat(result.Faults, checkPage(dir), changedFiles(dir, derivedFolder))
	}
	switch {
	case result.Damaged():
		result.Condition = Damaged
	case result.Sealed && len(result.Faults) == 0:
		result.Condition = Whole
	default:
		result.Condition = Incomplete
	}
	return result, nil
}

func (r *Result) readCutNote(record *trace.Record) {
	var m struct {
		RunID string `json:"run_id"`
	}
	err := record.Manifest(&m)
	if r.HasSeal || err != nil {
		return
	}
	if r.Cut, err = cutnote.Read(r.Folder, m.RunID); err != nil {
		r.Faults = append(r.Faults, trace.Fault{File: cutnote.File, Kind: trace.FaultDamaged, Detail: err.Error()})
	}
}

func count[T any](rows iter.Seq[T]) (n int) {
	for range rows {
		n++
	}
	return n
}

// Headline is the condition in a few words.
func (r Result) Headline() string {
	length := trace.Duration(r.UpToMS).Round(100 * time.Millisecond)
	switch {
	case r.Condition == Whole:
		return fmt.Sprintf("whole: sealed, %v, %d requests, %d samples", length, r.Requests, r.Samples)
	case r.Condition == Incomplete && r.Cut != nil:
		return fmt.Sprintf("incomplete: %s; readable up to %v", usertext.SafeLine(r.Cut.What()), length)
	case r.Condition == Incomplete && !r.HasSeal:
		return fmt.Sprintf("incomplete: no seal (still running, cut off, or half copied); readable up to %v", length)
	}
	return fmt.Sprintf("%s: readable up to %v", r.Condition, length)
}

// Details are the faults and what to do about them, a line each, indented.
func (r Result) Details() string {
	var text strings.Builder
	line := func(s string) { text.WriteString("  " + usertext.SafeLine(s) + "\n") }
	const most = 20
	for _, fault := range r.Faults[:min(len(r.Faults), most)] {
		line(fault.String())
	}
	if len(r.Faults) > most {
		line(fmt.Sprintf("and %d more, which --json lists", len(r.Faults)-most))
	}
	switch {
	case r.Sealed && len(r.Faults) == 0:
		line(summaryFile + " " + r.Summary)
	case r.Sealed:
		line("The raw files match their seal; 'edgesoak report' makes the summary and the page from them again.")
	case r.Condition == Damaged:
		line("If this is a copy, fetch it again. 'edgesoak report' reads the frames that are sound.")
	case r.HasSeal || slices.ContainsFunc(r.Faults, func(f trace.Fault) bool { return f.Kind == trace.FaultMissing }):
		line("Copy the folder again to get the rest.")
	}
	return text.String()
}
