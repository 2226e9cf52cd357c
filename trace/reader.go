package trace

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

const maxManifestBytes = 16 << 20

// Record is a run folder as it stood when it was opened. It holds no open
// file and never changes the folder. Its iterators stream from the disk, and
// may be used any number of times, also at once.
type Record struct {
	dir      string
	manifest []byte
	columns  []string
	spans    [streamCount][]span
	// eventLines is how many lines of the events the last usable checkpoint covers.
	eventLines int
	// lineReaders is not shared between records: a decoder has a channel, which must not leave a synctest bubble.
	lineReaders sync.Pool

	mu    sync.Mutex
	state State
}

// Sample is a row of telemetry.csv.zst.
type Sample struct {
	ElapsedMS float64
	// Values has one for each of [Record.Columns], NaN where the cell is empty.
	// The next row overwrites it.
	Values []float64
}

// Open reads the run folder dir: sealed, live, half copied or left by a crash.
// It fails only without a manifest that it can read; all else is in [Record.State].
func Open(dir string) (*Record, error) {
	r := &Record{dir: dir, eventLines: math.MaxInt}
	if err := r.readManifest(); err != nil {
		return nil, err
	}
	if err := r.survey(); err != nil {
		return nil, fmt.Errorf("read the run %s: %w", dir, err)
	}
	return r, nil
}

func (r *Record) path(name string) string { return filepath.Join(r.dir, name) }

func (r *Record) readManifest() error {
	info, err := os.Stat(r.dir)
	if err != nil {
		return fmt.Errorf("open the run %s: %w", r.dir, withoutPath(err))
	}
	if !info.IsDir() {
		return fmt.Errorf("%s is a file: name the run's folder", r.dir)
	}
	var problem error
	// A live run may swap the provisional manifest for the frozen one between two tries.
	for _, name := range []string{ManifestFile, ProvisionalFile, ManifestFile} {
		var head struct {
			Format int `json:"format"`
		}
		text, err := readRegular(r.path(name), maxManifestBytes)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if err := json.Unmarshal(text, &head); err != nil {
			problem = &ManifestError{Fault{File: name, Kind: FaultDamaged, Detail: "cannot be read: " + err.Error()}, r.dir}
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && syntax.Error() == "unexpected end of JSON input" {
				problem = &ManifestError{Fault{File: name, Kind: FaultMissing, Offset: int64(len(text)), Detail: "is cut short"}, r.dir}
			}
			continue
		}
		if head.Format > Format {
			return fmt.Errorf("the run %s has format %d, and this edgesoak reads up to %d: use a newer edgesoak", r.dir, head.Format, Format)
		}
		r.manifest, r.state.Provisional = text, name == ProvisionalFile
		return nil
	}
	if problem != nil {
		return problem
	}
	return r.noManifest()
}

func (r *Record) noManifest() error {
	entries, _ := os.ReadDir(r.dir) // only for a better message
	for _, entry := range slices.Backward(entries) {
		if name := entry.Name(); name == SealFile || slices.Contains(streamFiles[:], name) {
			return &ManifestError{Fault{File: ManifestFile, Kind: FaultMissing, Detail: "is missing"}, r.dir}
		}
		if _, err := os.Stat(filepath.Join(r.dir, entry.Name(), EventsFile)); err == nil {
			return fmt.Errorf("%s is not a run but holds runs: name one, such as %s", r.dir, r.path(entry.Name()))
		}
	}
	return fmt.Errorf("%s is not a run folder: it has no %s", r.dir, ManifestFile)
}

// ManifestError is the error of [Open] for a run whose manifest is lost.
type ManifestError struct {
	Fault Fault
	dir   string
}

func (e *ManifestError) Error() string {
	return fmt.Sprintf("the run %s: %v; copy the folder again", e.dir, e.Fault)
}

// Manifest decodes the manifest, or the provisional one of a run that has no other.
func (r *Record) Manifest(into any) error {
	if err := json.Unmarshal(r.manifest, into); err != nil {
		return fmt.Errorf("%s: %w", r.path(ManifestFile), err)
	}
	return nil
}

// Columns returns the names of the telemetry's columns after elapsed_ms.
func (r *Record) Columns() []string { return slices.Clone(r.columns) }

// Requests yields the attempts in the order in which they ended.
func (r *Record) Requests() iter.Seq[Request] {
	return rows(r, requestStream, func(line []byte) (Request, rowKind) {
		request, err := parseRequest(line)
		return request, rowIf(err == nil && request.Status != "")
	})
}

// Events yields the events as they were added, which is not always in order of
// time. It leaves out checkpoints.
func (r *Record) Events() iter.Seq[Event] {
	return rows(r, eventStream, func(line []byte) (event Event, kind rowKind) {
		if hasKind(line, EventCheckpoint) {
			return event, rowSkipped
		}
		event, err := parseEvent(line)
		if event.Kind == EventCheckpoint {
			return event, rowSkipped
		}
		return event, rowIf(err == nil && event.Kind != "")
	})
}

// Power yields the readings of all meters, each meter's in order of time.
func (r *Record) Power() iter.Seq[PowerReading] {
	return func(yield func(PowerReading) bool) {
		names := map[string]string{}
		rows(r, powerStream, func(line []byte) (PowerReading, rowKind) {
			reading, ok := parsePowerRow(line, names)
			return reading, csvRowIf(ok, line)
		})(yield)
	}
}

// Telemetry yields the samples in order of time.
func (r *Record) Telemetry() iter.Seq[Sample] {
	return func(yield func(Sample) bool) {
		values := make([]float64, len(r.columns))
		rows(r, telemetryStream, func(line []byte) (Sample, rowKind) {
			elapsedMS, ok := parseTelemetryRow(line, values)
			return Sample{elapsedMS, values}, csvRowIf(ok, line)
		})(yield)
	}
}

// TelemetryColumn yields the time and value of one of [Record.Columns] in every
// sample. It is quicker than [Record.Telemetry], since it reads no other cell.
func (r *Record) TelemetryColumn(column int) iter.Seq2[float64, float64] {
	cells := rows(r, telemetryStream, func(line []byte) ([2]float64, rowKind) {
		elapsedMS, v, ok := parseTelemetryCell(line, column)
		return [2]float64{elapsedMS, v}, csvRowIf(ok, line)
	})
	return func(yield func(elapsedMS, value float64) bool) {
		if column >= 0 && column < len(r.columns) {
			cells(func(cell [2]float64) bool { return yield(cell[0], cell[1]) })
		}
	}
}

// Log yields the lines of the servers' output, as [Writer.Log] keeps them.
func (r *Record) Log() iter.Seq[string] {
	return rows(r, logStream, func(line []byte) (string, rowKind) { return string(line), rowGood })
}

type rowKind int

const (
	rowGood rowKind = iota
	rowSkipped
	rowBad
)

func rowIf(ok bool) rowKind {
	if ok {
		return rowGood
	}
	return rowBad
}

func csvRowIf(ok bool, line []byte) rowKind {
	if !ok && isHeader(line) {
		return rowSkipped
	}
	return rowIf(ok)
}

func isHeader(line []byte) bool { return bytes.HasPrefix(line, []byte("elapsed_ms")) }

// hasKind tells the kind of an event, as this package writes them, without decoding it.
func hasKind(line []byte, kind EventKind) bool {
	_, rest, _ := bytes.Cut(line, []byte(","))
	rest, ok := bytes.CutPrefix(rest, []byte(`"kind":"`))
	return ok && len(rest) > len(kind) && string(rest[:len(kind)]) == string(kind) && rest[len(kind)] == '"'
}

func rows[T any](r *Record, from stream, parse func(line []byte) (T, rowKind)) iter.Seq[T] {
	return func(yield func(T) bool) {
		name, number, sawBad := streamFiles[from], 0, false
		err := r.readLines(name, r.spans[from], func(line []byte) bool {
			if number++; from == eventStream && number > r.eventLines {
				return false
			}
			row, kind := parse(line)
			if kind == rowBad && !sawBad && len(line) > 0 {
				sawBad = true
				r.note(Fault{File: name, Kind: FaultDamaged, Detail: fmt.Sprintf("has lines that are not rows, first line %d", number)})
			}
			return kind != rowGood || yield(row)
		})
		if err != nil {
			r.note(Fault{File: name, Kind: FaultDamaged, Detail: fmt.Sprintf("cannot be read past line %d: %v", number, withoutPath(err))})
		}
	}
}

// readColumns takes the names from the header, or from the manifest if that frame is lost.
func (r *Record) readColumns() {
	// An error here comes up again, and is noted, when the rows are read.
	_ = r.readLines(TelemetryFile, r.spans[telemetryStream], func(line []byte) bool {
		if cells := splitQuoted(line); isHeader(line) && len(cells) > 0 {
			r.columns = cells[1:]
		}
		return false
	})
	var manifest struct {
		Channels []struct{ Kind, Name string }
	}
	if r.columns == nil && r.Manifest(&manifest) == nil {
		for _, channel := range manifest.Channels {
			if channel.Kind == "column" {
				r.columns = append(r.columns, channel.Name)
			}
		}
	}
}
