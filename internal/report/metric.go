package report

import (
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/report/layout"
)

// Unit is that of a metric, and empty for counts and shares.
func Unit(path string) string {
	if strings.HasSuffix(path, ".n") || strings.HasSuffix(path, ".coverage") {
		return ""
	}
	for _, unit := range [][2]string{
		{"j_per_token", "J/token"}, {"j_per_request", "J/request"}, {"_per_s", "/s"}, {"_ms", "ms"}, {"_w", "W"}, {"_c", "°C"}, {"_s", "s"}, {"_bytes", "bytes"}, {"_mhz", "MHz"},
	} {
		if strings.Contains(path+".", unit[0]+".") {
			return unit[1]
		}
	}
	return ""
}

// Amount writes a metric's value with its unit.
func Amount(path string, value float64) string {
	if strings.HasSuffix(path, "_bytes") {
		return layout.Bytes(value)
	}
	return joinKnown(" ", layout.Figure(value), Unit(path))
}

// Sound reads a metric of a group. It is nil where readings were clipped or cover too little of the time.
func Sound(g *summary.Group, path string) *float64 {
	metric, err := summary.ParseMetric(path)
	if err != nil {
		return nil
	}
	if reading := metric.Lookup(g); !reading.Clipped && reading.Coverage >= summary.MinCoverage {
		return reading.Value
	}
	return nil
}

// advice says what to try when a criterion on a metric fails.
func advice(string) string { return "" }
