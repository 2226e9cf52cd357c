// Package derived keeps, in a run's derived/ folder, the readings of meters
// that were logged elsewhere and aligned to the run afterwards.
//
// NAME.meter.json describes a meter and its alignment. NAME.power.csv holds its
// readings on the run's clock, with the columns of power.csv.zst.
package derived

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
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
	maxFileBytes = 512 << 20
)

// Series is one meter's readings, in time order on the run's clock.
type Series struct {
	Meter     trace.Meter          `json:"meter"`
	Source    trace.File           `json:"source"` // the other logger's file
	Alignment Alignment            `json:"alignment"`
	Readings  []trace.PowerReading `json:"-"`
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
	if err := os.MkdirAll(filepath.Dir(base), 0o777); err != nil {
		return "", err
	}
	description, err := json.MarshalIndent(series, "", "  ")
	if err != nil {
		return "", err
	}
	rows := []byte("elapsed_ms,meter,watts,volts,amps,status\n")
	for _, r := range series.Readings {
		rows = fmt.Appendf(rows, "%.3f,%s,%s,%s,%s,%s\n", r.ElapsedMS, name, cell(r.Watts), cell(r.Volts), cell(r.Amps), r.Status)
	}
	// The description is removed first and written last, so that a series is there whole or not at all.
	if err := os.Remove(base + meterSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if err := fileio.Write(base+seriesSuffix, rows); err != nil {
		return "", err
	}
	return base + seriesSuffix, fileio.Write(base+meterSuffix, append(description, '\n'))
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
	text, err := readFile(base + meterSuffix)
	if err != nil {
		return series, err
	}
	if err := json.Unmarshal(text, &series); err != nil {
		return series, err
	}
	if series.Meter.Name != filepath.Base(base) || series.Meter.PeriodMS <= 0 {
		return series, errors.New("the description names another meter or no period")
	}
	if text, err = readFile(base + seriesSuffix); err != nil {
		return series, err
	}
	series.Readings, err = parseReadings(text, series.Meter.Name)
	return series, err
}

func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return nil, fmt.Errorf("%s is not a regular file of up to %d MiB", filepath.Base(path), maxFileBytes>>20)
	}
	return os.ReadFile(path)
}

func parseReadings(text []byte, meter string) ([]trace.PowerReading, error) {
	rows := csv.NewReader(bytes.NewReader(text))
	rows.FieldsPerRecord, rows.ReuseRecord = 6, true
	if _, err := rows.Read(); err != nil {
		return nil, fmt.Errorf("header: %w", err)
	}
	var readings []trace.PowerReading
	last := math.Inf(-1)
	for {
		row, err := rows.Read()
		if err == io.EOF {
			return readings, nil
		}
		if err != nil {
			return nil, err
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
		r := trace.PowerReading{ElapsedMS: number(row[0]), Meter: meter, Watts: number(row[2]), Volts: number(row[3]), Amps: number(row[4]), Status: trace.PowerOK}
		if row[5] != trace.PowerOK {
			r.Status = strings.Clone(row[5])
		}
		if !sound || !(r.ElapsedMS >= last) || r.Status == trace.PowerOK && math.IsNaN(r.Watts) {
			line, _ := rows.FieldPos(0)
			return nil, fmt.Errorf("line %d is not a reading in time order", line)
		}
		last = r.ElapsedMS
		readings = append(readings, r)
	}
}
