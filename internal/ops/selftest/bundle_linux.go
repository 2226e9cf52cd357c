package selftest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"edgesoak/internal/ops/doctor"
	"edgesoak/trace"
)

// Bundle returns one .tar.gz for a bug report: the checks, the readings behind
// them, and the board's capture. It holds no serial number or host name.
func Bundle(r *Record, checks []Check, sysroot, version string) ([]byte, error) {
	capture, err := doctor.CapturedFiles(sysroot)
	if err != nil {
		return nil, err
	}
	result, err := resultFile(r, checks, version)
	if err != nil {
		return nil, err
	}
	files := map[string]string{"result.json": result, "readings.csv": readingsFile(r)}
	for name, text := range capture {
		files["capture/"+name] = text
	}
	var bundle bytes.Buffer
	packed := gzip.NewWriter(&bundle)
	archive := tar.NewWriter(packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := archive.WriteHeader(&tar.Header{
			Name: "selftest/" + name, Mode: 0o644, Size: int64(len(files[name])), ModTime: time.Now(),
		}); err != nil {
			return nil, err
		}
		if _, err := archive.Write([]byte(files[name])); err != nil {
			return nil, err
		}
	}
	err = errors.Join(archive.Close(), packed.Close())
	return bundle.Bytes(), err
}

func resultFile(r *Record, checks []Check, version string) (string, error) {
	checks = slices.Clone(checks)
	for i, check := range checks {
		checks[i].Detail = strings.TrimSuffix(check.Detail, check.quoted)
	}
	type meter struct {
		trace.Meter
		Gaps map[string]int `json:"gaps"`
	}
	meters := []meter{}
	for _, m := range r.Meters {
		// Other settings may hold what an instrument calls itself.
		m.Settings = maps.Clone(m.Settings)
		maps.DeleteFunc(m.Settings, func(key, _ string) bool { return key != "rails" && key != "shunt_ohms" && key != "lag" })
		meters = append(meters, meter{m.Meter, m.Gaps})
	}
	text, err := json.MarshalIndent(map[string]any{
		"version": version, "simulated": r.Simulated, "board": r.Board, "meters": meters, "checks": checks,
	}, "", "  ")
	return string(text) + "\n", err
}

func readingsFile(r *Record) string {
	var text bytes.Buffer
	table := csv.NewWriter(&text)
	// Nothing can fail on the way to a buffer.
	_ = table.Write([]string{"channel", "elapsed_ms", "value"})
	add := func(name string, series Series) {
		for _, p := range series {
			_ = table.Write([]string{name, fmt.Sprintf("%.0f", p.MS), fmt.Sprintf("%.7g", p.Value)})
		}
	}
	for _, pulse := range r.Pulses {
		add("pulse", Series{{pulse.FromMS, 1}, {pulse.ToMS, 0}})
	}
	for _, c := range r.Channels {
		add(c.Name, c.Series)
	}
	for _, m := range r.Meters {
		add("meter "+m.Name+" W", m.Watts)
	}
	for _, tool := range r.Tools {
		for _, q := range tool.quantities() {
			add(tool.Name+" "+q.Name+" "+q.Unit, tool.Readings[q])
		}
	}
	table.Flush()
	return text.String()
}
