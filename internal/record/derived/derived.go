// Package derived keeps, in a run's derived/ folder, what was added afterwards:
// the readings of meters that were logged elsewhere, and a trusted model's scores.
//
// NAME.meter.json describes a meter and its alignment. NAME.power.csv holds its
// readings on the run's clock, with the columns of power.csv.zst. NAME.sha256 has the checksums of both.
package derived

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"edgesoak/internal/sys/fileio"
	"edgesoak/trace"
)

const (
	folder       = "derived"
	meterSuffix  = ".meter.json"
	seriesSuffix = ".power.csv"

	maxFileBytes        = 512 << 20
	maxDescriptionBytes = 16 << 20
)

// Series is one meter's readings, in time order on the run's clock.
type Series struct {
	Meter     trace.Meter `json:"meter"`
	Source    trace.File  `json:"source"` // the other logger's file
	Alignment Alignment   `json:"alignment"`
	// Readings are streamed, since there may be millions. They can be read any number of times.
	Readings iter.Seq[trace.PowerReading] `json:"-"`
}

// Alignment tells how a log's clock stood to the run's.
type Alignment struct {
	// OffsetS is how far the log's clock was ahead at the run's origin: of the
	// run's wall clock for a log with dates, else of the run's elapsed time.
	OffsetS float64 `json:"offset_s"`
	// DriftPPM is how much faster the log's clock ran.
	DriftPPM            float64 `json:"drift_ppm"`
	DriftUncertaintyPPM float64 `json:"drift_uncertainty_ppm"`
	// UncertaintyS bounds the error in an aligned reading's time.
	UncertaintyS float64 `json:"uncertainty_s"`
}

// Write adds a series to the run in runDir, or replaces the one of its name,
// and returns the path of its readings.
func Write(runDir string, series Series) (string, error) {
	name := series.Meter.Name
	if !filepath.IsLocal(name) || strings.ContainsAny(name, `/\`) {
		return "", fmt.Errorf("%q cannot name a meter", name)
	}
	base := filepath.Join(runDir, folder, name)
	if err := MakeFolder(runDir); err != nil {
		return "", err
	}
	description, err := json.MarshalIndent(series, "", "  ")
	if err != nil {
		return "", err
	}
	// The description is removed first and written last, so that a series is there whole or not at all.
	for _, suffix := range []string{meterSuffix, fileio.SumsSuffix, seriesSuffix} {
		if err := os.Remove(base + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	if err := writeReadings(base+seriesSuffix, series); err != nil {
		_ = os.Remove(base + seriesSuffix) // the first error is the one to tell
		return "", err
	}
	if err := fileio.Write(base+meterSuffix, append(description, '\n')); err != nil {
		return "", err
	}
	return base + seriesSuffix, fileio.WriteSums(filepath.Dir(base), name, name+meterSuffix, name+seriesSuffix)
}

func writeReadings(path string, series Series) error {
	file, err := fileio.Create(path)
	if err != nil {
		return err
	}
	rows := bufio.NewWriter(file) // it keeps the first error for Flush
	size, _ := rows.WriteString("elapsed_ms,meter,watts,volts,amps,status\n")
	for r := range series.Readings {
		n, _ := fmt.Fprintf(rows, "%.3f,%s,%s,%s,%s,%s\n", r.ElapsedMS, series.Meter.Name, cell(r.Watts), cell(r.Volts), cell(r.Amps), r.Status)
		if size += n; size > maxFileBytes {
			file.Close()
			return fmt.Errorf("%s would be over %d MiB; give a shorter --name, or a log with fewer readings", path, maxFileBytes>>20)
		}
	}
	return cmp.Or(rows.Flush(), file.Sync(), file.Close())
}

func cell(value float64) string {
	if math.IsNaN(value) {
		return ""
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

// Meters returns the run's series by name; most runs have none. With an error
// it still returns those that could be read.
func Meters(runDir string) ([]Series, error) {
	entries, err := os.ReadDir(filepath.Join(runDir, folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []Series
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), meterSuffix)
		if !ok {
			continue
		}
		series, cause := read(filepath.Join(runDir, folder, name))
		if cause != nil {
			err = errors.Join(err, fmt.Errorf("%s/%s: %w; align its log again with 'edgesoak power FILE --run RUN'", folder, name, cause))
			continue
		}
		all = append(all, series)
	}
	return all, err
}

func read(base string) (Series, error) {
	var series Series
	err := readFile(base+meterSuffix, maxDescriptionBytes, func(file io.Reader) error { return json.NewDecoder(file).Decode(&series) })
	if err != nil {
		return series, err
	}
	if series.Meter.Name != filepath.Base(base) || series.Meter.PeriodMS <= 0 {
		return series, errors.New("the description names another meter or no period")
	}
	each := func(yield func(trace.PowerReading) bool) error {
		return readFile(base+seriesSuffix, maxFileBytes, func(file io.Reader) error { return parseReadings(file, series.Meter.Name, yield) })
	}
	// The file is checked whole first. If it fails later, the readings end early, and the coverage shows that.
	series.Readings = func(yield func(trace.PowerReading) bool) { _ = each(yield) }
	return series, each(func(trace.PowerReading) bool { return true })
}

func readFile(path string, limit int64, parse func(io.Reader) error) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return fmt.Errorf("%s is not a regular file of up to %d MiB", filepath.Base(path), limit>>20)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return parse(file)
}

func parseReadings(text io.Reader, meter string, yield func(trace.PowerReading) bool) error {
	rows := csv.NewReader(text)
	rows.FieldsPerRecord, rows.ReuseRecord = 6, true
	if _, err := rows.Read(); err != nil {
		return fmt.Errorf("header: %w", err)
	}
	last := math.Inf(-1)
	for {
		row, err := rows.Read()
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		sound := true
		number := func(text string) float64 {
			if text == "" {
				return math.NaN()
			}
			value, err := strconv.ParseFloat(text, 64)
			sound = sound && err == nil && !math.IsInf(value, 0)
			return value
		}
		r := trace.PowerReading{
			ElapsedMS: number(row[0]), Meter: meter, Watts: number(row[2]), Volts: number(row[3]), Amps: number(row[4]), Status: trace.PowerOK,
		}
		if row[5] != trace.PowerOK {
			r.Status = strings.Clone(row[5])
		}
		if !sound || !(r.ElapsedMS >= last) || r.Status == trace.PowerOK && math.IsNaN(r.Watts) {
			line, _ := rows.FieldPos(0)
			return fmt.Errorf("line %d is not a reading in time order", line)
		}
		if last = r.ElapsedMS; !yield(r) {
			return nil
		}
	}
}
