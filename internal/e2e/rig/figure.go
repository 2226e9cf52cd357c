package rig

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Figure reads a number of a group from a run's summary.json, by the path that a criterion would name.
func Figure(t testing.TB, run, group, path string) float64 {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(run, "summary.json"))
	Must(t, err)
	var summary struct{ Groups []map[string]any }
	Must(t, json.Unmarshal(data, &summary))
	var value any
	for _, figures := range summary.Groups {
		if figures["name"] == group {
			value = figures
		}
	}
	for key := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	number, found := value.(float64)
	if !found {
		t.Fatalf("group %s of %s has no %s", group, run, path)
	}
	return number
}
