package reset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"edgesoak/board"
	"edgesoak/internal/analysis"
	"edgesoak/internal/record/cutnote"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/sys/sysfs"
	"edgesoak/trace"
)

// BootID identifies this boot. A simulated board may have an id of its own.
func BootID(sysroot string) string {
	const file = "/proc/sys/kernel/random/boot_id"
	return cmp.Or(sysfs.Text(filepath.Join(sysroot, file)), sysfs.Text(file), trace.Unknown)
}

// Cut is a run that has no end.
type Cut struct {
	Dir      string
	Manifest manifest.Manifest
	// Note is nil for a run of another board, of which this one knows nothing.
	Note *cutnote.Note
}

// Explain leaves a note in each cut run in dir that lacks one, and returns
// those runs. The caller holds the board, so none of them is still going.
// Beside an error it returns those that it could explain.
func Explain(dir, sysroot string) (cuts []Cut, err error) {
	b, bootID := board.Detect(sysroot), BootID(sysroot)
	host, _ := os.Hostname() // without one, no run is taken for this board's
	model := b.Identity().Model
	runs := findRuns(dir)
	ours := slices.DeleteFunc(slices.Clone(runs), func(r run) bool {
		return r.Agent.Host != host || r.Config.Board.Model != model || sysroot != "" && !r.Simulated
	})
	for _, r := range runs {
		if r.sealed || r.explained(bootID) {
			continue
		}
		analysed, readErr := analysis.Read(r.dir)
		switch {
		case readErr != nil:
			err = errors.Join(err, readErr)
			continue
		case analysed.Summary.Record.EndReason != "":
			continue // it ended, and lost only its seal
		case !slices.ContainsFunc(ours, func(other run) bool { return other.dir == r.dir }):
			cuts = append(cuts, Cut{Dir: r.dir})
			continue
		}
		note := r.explain(b, bootID, ours)
		note.RunID, note.NextBootID, note.Last = r.RunID, bootID, lastLoad(analysed)
		if writeErr := cutnote.Write(r.dir, note); writeErr != nil {
			err = errors.Join(err, fmt.Errorf("%s, but that could not be noted: %w", note.What(), writeErr))
			continue
		}
		cuts = append(cuts, Cut{r.dir, r.Manifest, note})
	}
	return cuts, err
}

// run is a run's folder and its manifest.
type run struct {
	manifest.Manifest
	dir    string
	sealed bool
}

// findRuns looks at dir itself, the folders in it, and those in a search's folder.
func findRuns(dir string) (runs []run) {
	if r, ok := readRun(dir); ok {
		return []run{r}
	}
	for _, inner := range sysfs.Glob(dir, "[^.]*") {
		if seriesfile.IsSearch(inner) {
			runs = append(runs, findRuns(inner)...)
		} else if r, ok := readRun(inner); ok {
			runs = append(runs, r)
		}
	}
	return runs
}

// readRun reads no more than the manifest, since opening a record hashes all of it.
func readRun(dir string) (r run, ok bool) {
	text, err := os.ReadFile(filepath.Join(dir, trace.ManifestFile))
	if err != nil {
		text, _ = os.ReadFile(filepath.Join(dir, trace.ProvisionalFile)) // without either it is no run
	}
	_, err = os.Stat(filepath.Join(dir, trace.SealFile))
	r.dir, r.sealed = dir, err == nil
	return r, json.Unmarshal(text, &r.Manifest) == nil && r.RunID != ""
}

// explained is false for a note that can still be bettered: one that was made
// in this boot, without root.
func (r run) explained(bootID string) bool {
	note, _ := cutnote.Read(r.dir, r.RunID) // a damaged note is made again
	return note != nil && (len(note.Unread) == 0 || note.NextBootID != bootID)
}

func (r run) start() time.Time {
	start, _ := time.Parse(time.RFC3339Nano, r.TestStartUTC) // the zero time is before everything
	return start
}

func (r run) explain(b *board.Board, bootID string, others []run) *cutnote.Note {
	note := &cutnote.Note{Cause: cutnote.Unknown, Evidence: []cutnote.Evidence{}}
	outlived := func(other run) bool { return other.BootID == r.BootID && other.MonotonicOriginNS > r.MonotonicOriginNS }
	bootedBetween := func(other run) bool {
		return other.BootID != r.BootID && other.BootID != bootID && other.start().After(r.start())
	}
	switch {
	case r.BootID == trace.Unknown || bootID == trace.Unknown:
		note.Reason = "without a boot id, a reset cannot be told from a killed edgesoak"
	case r.BootID == bootID || slices.ContainsFunc(others, outlived):
		note.Cause = cutnote.Killed
	case slices.ContainsFunc(others, bootedBetween) || bootsSince(b.Root(), r.WtmpAtStart) > 1:
		note.Reason = "it has been reset again since, and remembers only the last time"
	default:
		askBoard(b, r.PstoreAtStart, note)
	}
	return note
}

func lastLoad(run *analysis.Run) cutnote.Last {
	record := run.Summary.Record
	last := cutnote.Last{
		ElapsedMS: record.ReadToMS, PowerW: record.Last.PowerW, TemperatureC: record.Last.TemperatureC,
		Volts: lastVolts(run), OpenRequests: []string{},
	}
	for _, request := range run.Requests.All() {
		if request.ErrorCode == trace.ErrorInterrupted {
			last.OpenRequests = append(last.OpenRequests, request.ID)
		}
	}
	return last
}

// lastVolts prefers the module's own input, where a sag shows, to the system meter's.
func lastVolts(run *analysis.Run) (volts *float64) {
	const staleMS = 5000
	take := func(atMS, value float64) {
		if !math.IsNaN(value) && run.Summary.Record.ReadToMS-atMS < staleMS {
			volts = &value
		}
	}
	if column := slices.IndexFunc(run.Manifest.Channels.Columns, func(c trace.Channel) bool { return c.Name == "input_v" }); column >= 0 {
		for atMS, value := range run.Record.TelemetryColumn(column) {
			take(atMS, value)
		}
	}
	if meter := run.Manifest.SystemPowerSource; volts == nil && meter != nil {
		for reading := range run.Record.Power() {
			if reading.Meter == *meter {
				take(reading.ElapsedMS, reading.Volts)
			}
		}
	}
	return volts
}
