package report

import (
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
)

// Unit is that of a metric, and empty for counts and shares.
func Unit(path string) string {
	metric, err := metrics.Parse(path)
	if err != nil {
		return ""
	}
	return metric.Symbol()
}

// Gloss says in brackets what a metric means, to stand after its path.
func Gloss(path string) string {
	metric, err := metrics.Parse(path)
	if err != nil {
		return ""
	}
	return labelled(" (", metric.Row.Meaning, ")")
}

// Amount writes a metric's value with its unit.
func Amount(path string, value float64) string {
	if Unit(path) == string(metrics.Bytes) {
		return human.Bytes(value)
	}
	if Unit(path) == "" {
		return human.Against(value, 0)
	}
	return joinKnown(" ", human.Figure(value), Unit(path))
}

// Sound reads a metric of a group. It is nil where readings were clipped or cover too little of the time.
func Sound(g *summary.Group, path string) *float64 {
	metric, err := metrics.Parse(path)
	if err != nil {
		return nil
	}
	if reading := metric.Lookup(g); !reading.Clipped && reading.Coverage >= summary.MinCoverage {
		return reading.Value
	}
	return nil
}
