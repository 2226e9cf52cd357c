// Package cutnote holds cut.json, which "edgesoak resume" leaves in the folder
// of a run that has no end: why it was cut off, and the evidence. The note is
// added afterwards, so the record itself is never rewritten.
package cutnote

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"edgesoak/internal/sys/fileio"
)

// File is the note's name in a run's folder.
const File = "cut.json"

const maxBytes = 1 << 20

// Cause is why a run was cut off.
type Cause string

// The causes. The first five reject the device.
const (
	Watchdog     Cause = "watchdog"
	Panic        Cause = "panic"
	Heat         Cause = "heat"
	UnderVoltage Cause = "under_voltage"
	OverVoltage  Cause = "over_voltage"
	// PowerLoss may be a brown-out or a pulled plug.
	PowerLoss Cause = "power_loss"
	// Reboot was asked for by software, and left no sign of a panic.
	Reboot  Cause = "reboot"
	Unknown Cause = "unknown"
	// Killed is no reset: edgesoak died, and the board stayed up.
	Killed Cause = "killed"
)

var causes = map[Cause]struct {
	rejects bool
	words   string
}{
	Watchdog:     {true, "a watchdog reset the board"},
	Panic:        {true, "a kernel panic reset the board"},
	Heat:         {true, "heat shut the board down"},
	UnderVoltage: {true, "under-voltage reset the board"},
	OverVoltage:  {true, "over-voltage reset the board"},
	PowerLoss:    {false, "the board lost power"},
	Reboot:       {false, "software restarted the board"},
	Unknown:      {false, "the board was reset for an unknown reason"},
	Killed:       {false, "edgesoak was killed or crashed, and the board stayed up"},
}

// Note is the whole file.
type Note struct {
	RunID string `json:"run_id"`
	Cause Cause  `json:"cause"`
	// Reason is the board's own word for it, or the kernel's line.
	Reason string `json:"reason,omitempty"`
	// Evidence is all that the board said, and Unread what was closed to this user.
	Evidence []Evidence `json:"evidence"`
	Unread   []string   `json:"unread,omitempty"`
	Last     Last       `json:"last"`
	// NextBootID is that of the boot in which the note was made.
	NextBootID string `json:"next_boot_id"`
}

// Evidence is what one of the board's files held; of a log, its last lines.
type Evidence struct {
	Source string   `json:"source"`
	Lines  []string `json:"lines"`
}

// Last is the load where the record ends, up to one flush interval before the cut.
type Last struct {
	ElapsedMS    float64  `json:"elapsed_ms"`
	PowerW       *float64 `json:"power_w"`
	Volts        *float64 `json:"volts"`
	TemperatureC *float64 `json:"temperature_c"`
	// OpenRequests holds the ids of those that were sent and had not ended.
	OpenRequests []string `json:"open_requests"`
}

// Rejects reports whether the cause is the device's fault.
func (c Cause) Rejects() bool { return causes[c].rejects }

// Rejects reports whether the note rejects the device.
func (n *Note) Rejects() bool { return n.Cause.Rejects() }

// What says what happened, as the start of a sentence.
func (n *Note) What() string {
	if n.Reason == "" {
		return causes[n.Cause].words
	}
	return causes[n.Cause].words + " (" + n.Reason + ")"
}

// Load says what the board was doing.
func (l Last) Load() string {
	var parts []string
	for _, reading := range []struct {
		format string
		value  *float64
	}{{"%.1f W", l.PowerW}, {"%.2f V", l.Volts}, {"%.1f °C", l.TemperatureC}} {
		if reading.value != nil {
			parts = append(parts, fmt.Sprintf(reading.format, *reading.value))
		}
	}
	open := fmt.Sprintf("with %d requests open", len(l.OpenRequests))
	if len(l.OpenRequests) == 1 {
		open = "with 1 request open"
	}
	if len(parts) == 0 {
		return open
	}
	return "at " + strings.Join(parts, ", ") + ", " + open
}

// Write puts the note into a run's folder.
func Write(dir string, note *Note) error {
	text, err := json.MarshalIndent(note, "", "  ")
	if err != nil {
		return err
	}
	return fileio.Write(filepath.Join(dir, File), append(text, '\n'))
}

// Read returns the note of the run with that id, or nil if it has none. Its
// error goes on from the file's name.
func Read(dir, runID string) (*Note, error) {
	path := filepath.Join(dir, File)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxBytes) {
		return nil, fmt.Errorf("is not a file of at most %d MiB", maxBytes>>20)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", errors.Unwrap(err))
	}
	return parse(text, runID)
}

func parse(text []byte, runID string) (*Note, error) {
	note := new(Note)
	if err := json.Unmarshal(text, note); err != nil {
		return nil, fmt.Errorf("is damaged or cut short: %w", err)
	}
	if _, known := causes[note.Cause]; !known {
		return nil, fmt.Errorf("has the unknown cause %.40q", note.Cause)
	}
	if note.RunID != runID {
		return nil, fmt.Errorf("belongs to another run, %.80q", note.RunID)
	}
	return note, nil
}
