package verify

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/internal/analysis"
	"edgesoak/trace"
)

const (
	summaryFile     = "summary.json"
	maxSummaryBytes = 64 << 20
	derivedFolder   = "derived"
)

// checkSummary holds summary.json against a fresh analysis of a sealed folder.
func checkSummary(dir string) (outcome string, fault *trace.Fault, err error) {
	faulty := func(kind trace.FaultKind, detail string) (string, *trace.Fault, error) {
		return detail, &trace.Fault{File: summaryFile, Kind: kind, Detail: detail}, nil
	}
	path := filepath.Join(dir, summaryFile)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "is absent; 'edgesoak report' does not need it", nil, nil
	}
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxSummaryBytes) {
		return faulty(trace.FaultDamaged, fmt.Sprintf("is not a file of at most %d MiB", maxSummaryBytes>>20))
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return "", nil, err
	}
	var stored map[string]any
	err = json.NewDecoder(bytes.NewReader(text)).Decode(&stored)
	version, hasVersion := stored["analysis_version"].(float64)
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return faulty(trace.FaultMissing, "is cut short")
	case err != nil || !hasVersion || !json.Valid(text):
		return faulty(trace.FaultDamaged, "is not a summary")
	case version != analysis.Version:
		outcome := fmt.Sprintf("is not checked against the raw files: its analysis_version is %v, and this edgesoak's is %d",
			version, analysis.Version)
		return outcome, changedSummary(dir), nil
	}

	found, err := recompute(dir, stored)
	if _, statErr := os.Stat(filepath.Join(dir, derivedFolder)); err == nil && found != "" && statErr == nil {
		// A meter's log may have been aligned to the run after its summary was written.
		if plain, plainErr := recomputeWithoutDerived(dir, stored); plainErr == nil && plain == "" {
			return "follows from the raw files, without what was added in derived/", nil, nil
		}
	}
	if err == nil && found != "" {
		return faulty(trace.FaultDamaged, "does not follow from the raw files: "+found)
	}
	return "follows from the raw files", nil, err
}

// changedSummary is for a summary that cannot be worked out again, so that only its checksum vouches for it.
func changedSummary(dir string) *trace.Fault {
	for _, fault := range changedFiles(dir, ".") {
		if fault.File == summaryFile {
			return &fault
		}
	}
	return nil
}

// recompute returns the first difference between a stored summary and a fresh one.
func recompute(dir string, stored any) (string, error) {
	summary, err := analysis.Analyze(dir)
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(summary)
	if err != nil {
		return "", err
	}
	var fresh any
	if err := json.Unmarshal(text, &fresh); err != nil {
		return "", err
	}
	return difference("", stored, fresh), nil
}

func recomputeWithoutDerived(dir string, stored any) (string, error) {
	bare, err := os.MkdirTemp("", "edgesoak-verify-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(bare)
	if err := os.CopyFS(bare, os.DirFS(dir)); err != nil {
		return "", err
	}
	if err := os.RemoveAll(filepath.Join(bare, derivedFolder)); err != nil {
		return "", err
	}
	return recompute(bare, stored)
}

// difference compares decoded JSON. Numbers may differ in their last digits,
// where processors round logarithms differently.
func difference(path string, stored, fresh any) string {
	switch fresh := fresh.(type) {
	case map[string]any:
		if stored, ok := stored.(map[string]any); ok {
			keys := slices.AppendSeq(slices.Collect(maps.Keys(fresh)), maps.Keys(stored))
			slices.Sort(keys)
			for _, key := range slices.Compact(keys) {
				if found := difference(path+"."+key, stored[key], fresh[key]); found != "" {
					return found
				}
			}
			return ""
		}
	case []any:
		if stored, ok := stored.([]any); ok && len(stored) == len(fresh) {
			for i := range fresh {
				if found := difference(fmt.Sprintf("%s[%d]", path, i), stored[i], fresh[i]); found != "" {
					return found
				}
			}
			return ""
		}
	case float64:
		if stored, ok := stored.(float64); ok && math.Abs(stored-fresh) <= 1e-12*math.Abs(fresh) {
			return ""
		}
	default:
		if stored == fresh {
			return ""
		}
	}
	return fmt.Sprintf("%s is %s, and they give %s", strings.TrimPrefix(path, "."), brief(stored), brief(fresh))
}

func brief(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case map[string]any:
		return "an object"
	case []any:
		return fmt.Sprintf("a list of %d", len(value))
	case string:
		return fmt.Sprintf("%.80q", value)
	}
	return fmt.Sprint(value)
}
