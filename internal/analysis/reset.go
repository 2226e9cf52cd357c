package analysis

import (
	"fmt"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/cutnote"
)

// readCutNote takes up what "edgesoak resume" found, for a record with no end.
func (a *analyser) readCutNote() {
	record := &a.Summary.Record
	if record.EndReason != "" {
		return
	}
	switch note, err := cutnote.Read(a.dir, a.Manifest.RunID); {
	case err != nil:
		record.Damage = append(record.Damage, cutnote.File+" "+err.Error())
	case note == nil:
	case note.Cause == cutnote.Killed:
		record.Killed = true
	default:
		a.Summary.Reset = note
	}
}

// resetCriteria reject a device whether or not the plan has criteria.
func (a *analyser) resetCriteria() []summary.Criterion {
	reset := a.Summary.Reset
	if reset == nil || !reset.Rejects() {
		return nil
	}
	return []summary.Criterion{{Metric: "resets", Max: new(0.0), Value: new(1.0), Implicit: true, Result: summary.Fail, Reason: reset.What()}}
}

// whyCut words a record that has no end, and is read up to the time at.
func (a *analyser) whyCut(at string) string {
	reset := a.Summary.Reset
	switch {
	case a.Summary.Record.Killed:
		return fmt.Sprintf("edgesoak was killed or crashed after %s; the board stayed up", at)
	case reset == nil:
		return fmt.Sprintf("the record has no end and is read up to %s: the run is still going, was cut off, or is not wholly copied", at)
	}
	why := fmt.Sprintf("%s after %s, %s", reset.What(), at, reset.Last.Load())
	switch {
	case len(reset.Unread) > 0 && !reset.Rejects():
		why += "; the kernel's last log could not be read without root, so a panic is not ruled out"
	case reset.Cause == cutnote.PowerLoss && reset.Reason == "":
		why += "; it keeps no reason for a reset, so this may be a brown-out, a pulled plug or a crash"
	case reset.Cause == cutnote.PowerLoss:
		why += "; it cannot tell a brown-out from a pulled plug"
	}
	return why
}
