package summary

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Metric is the path of one number in a [Group], such as "ttft_ms.p95" or
// "steady.meters.dc.mean_w". The paths follow from the types themselves, so a
// new figure can carry a criterion as soon as it exists.
type Metric struct {
	path   []string
	steady bool
	class  string
	// figure is the path without its "steady" and "classes.NAME" prefixes.
	figure []string
}

// ErrUnknownMetric is wrapped by [ParseMetric]; [Paths] gives the candidates for a hint.
var ErrUnknownMetric = errors.New("unknown metric")

// ParseMetric checks that path leads to a number. Any name of a meter, probe
// or class passes here; [Metric.Applies] knows which ones exist.
func ParseMetric(path string) (Metric, error) {
	m := Metric{path: strings.Split(path, ".")}
	t := reflect.TypeFor[Group]()
	for i, key := range m.path {
		switch t = elem(t); t.Kind() {
		case reflect.Map:
			known := fixedKeys(m.path[i-1])
			if key == "" || known != nil && !slices.Contains(known, key) {
				return Metric{}, fmt.Errorf("%w %q", ErrUnknownMetric, path)
			}
			t = t.Elem()
		case reflect.Struct:
			field, ok := fieldNamed(t, key)
			if !ok {
				return Metric{}, fmt.Errorf("%w %q", ErrUnknownMetric, path)
			}
			t = field.Type
		default:
			return Metric{}, fmt.Errorf("%w %q", ErrUnknownMetric, path)
		}
	}
	if !isNumber(elem(t)) {
		return Metric{}, fmt.Errorf("%w %q: it is not a single number", ErrUnknownMetric, path)
	}
	m.figure = m.path
	if m.figure[0] == "steady" {
		m.steady, m.figure = true, m.figure[1:]
	}
	if m.figure[0] == "classes" {
		m.class, m.figure = m.figure[1], m.figure[2:]
	}
	return m, nil
}

// fixedKeys lists the keys of the maps whose keys the user does not choose.
func fixedKeys(mapName string) []string {
	switch mapName {
	case "errors", "error_shares":
		return []string{"http", "transport", "invalid_body", "stream_error", "truncated", "empty", "engine_exit", "oom_kill", "interrupted"}
	case "causes_s":
		return []string{"heat", "over_current", "under_voltage", "cap"}
	}
	return nil
}

// Paths lists the metrics that apply to a group, with NAME for a key that
// cannot be known beforehand, such as a span's.
func Paths(shape Shape) []string {
	var paths []string
	var walk func(path, name string, t reflect.Type)
	walk = func(path, name string, t reflect.Type) {
		switch t = elem(t); t.Kind() {
		case reflect.Map:
			for _, key := range shape.keys(name) {
				walk(path+"."+key, key, t.Elem())
			}
		case reflect.Struct:
			for _, field := range reflect.VisibleFields(t) {
				if key := metricName(field); key != "" {
					walk(path+"."+key, key, field.Type)
				}
			}
		default:
			if m, err := ParseMetric(path[1:]); err == nil && m.Applies(shape) == nil {
				paths = append(paths, path[1:])
			}
		}
	}
	walk("", "", reflect.TypeFor[Group]())
	return paths
}

func elem(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func isNumber(t reflect.Type) bool {
	return t.Kind() == reflect.Int || t.Kind() == reflect.Int64 || t.Kind() == reflect.Float64
}

func metricName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	if name == "-" || field.Tag.Get("metric") == "-" {
		return ""
	}
	return name
}

// fieldsByType remembers each struct's fields by their names in a path.
var fieldsByType sync.Map

func fieldNamed(t reflect.Type, name string) (reflect.StructField, bool) {
	fields, ok := fieldsByType.Load(t)
	if !ok {
		byName := map[string]reflect.StructField{}
		for _, field := range reflect.VisibleFields(t) {
			if key := metricName(field); key != "" {
				byName[key] = field
			}
		}
		fields, _ = fieldsByType.LoadOrStore(t, byName)
	}
	field, ok := fields.(map[string]reflect.StructField)[name]
	return field, ok
}

func (m Metric) String() string { return strings.Join(m.path, ".") }

// Figure is the first key after any prefix: "ttft_ms" in "steady.classes.short.ttft_ms.p95".
func (m Metric) Figure() string { return m.figure[0] }

// Steady reports whether the metric needs a steady window, as drift does too.
func (m Metric) Steady() bool { return m.steady || m.Figure() == "drift" }

// Class is the prompt class that the metric is limited to, if any.
func (m Metric) Class() string { return m.class }

func (m Metric) last() string { return m.figure[len(m.figure)-1] }

// OfRequests reports whether the figure is made of requests, and so has an n.
func (m Metric) OfRequests() bool {
	if m.Figure() == "drift" {
		return strings.HasSuffix(m.last(), "_p50")
	}
	_, ok := fieldNamed(reflect.TypeFor[Requests](), m.Figure())
	return ok
}

// Accumulates reports whether the figure is a total that more time can only
// raise, so that a group which was cut short cannot fall below a min by itself.
func (m Metric) Accumulates() bool {
	switch m.last() {
	case "n", "hits", "misses", "energy_j", "energy_above_idle_j", "steady_window_end_elapsed_ms":
		return true
	}
	switch m.Figure() {
	case "window_s", "attempts", "success", "scheduled", "started", "answers_checked", "qualifying",
		"tokens", "questions", "rows", "server_counters", "cut_by_max_tokens":
		return true
	}
	return false
}

// SamplesNeeded returns the n that a criterion with this upper bound, if it
// has one, needs to pass. A minSamples from the plan overrides the rule.
func (m Metric) SamplesNeeded(upper *float64, minSamples *int) int {
	switch {
	case minSamples != nil:
		return *minSamples
	case !m.OfRequests():
		return 0
	// The least n at which the largest sample is, 95 times in 100, above the true percentile.
	case m.last() == "p95":
		return 59
	case m.last() == "p99":
		return 299
	case m.isFailureShare() && upper != nil && *upper > 0:
		// The nudge keeps a quotient such as 3 ÷ 0.1 from being rounded up past 30.
		return int(min(math.Ceil(3 / *upper - 1e-9), math.MaxInt32))
	}
	return 5
}

func (m Metric) isFailureShare() bool {
	return slices.Contains([]string{"failure_rate", "timeout_share", "error_shares", "http_error_shares"}, m.Figure())
}
