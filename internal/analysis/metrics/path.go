package metrics

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"edgesoak/internal/analysis/summary"
)

// Metric is the path of one number in a [summary.Group], such as "ttft_ms.p95"
// or "steady.meters.dc.mean_w", with its row of the table.
type Metric struct {
	Row *Figure

	path   []string
	steady bool
	class  string
	turn   int // of a conversation
	// figure is the path without its "steady", "classes.NAME" and "by_turn.N" prefixes.
	figure []string
	// name is the key that stands for NAME in the row.
	name       string
	inRequests bool
	// inOwn is set for a figure that has no field, and is kept in [summary.Requests.Own].
	inOwn bool
}

const anyName = "NAME"

// ErrUnknown is wrapped by [Parse]; [Paths] gives the candidates for a hint.
var ErrUnknown = errors.New("unknown metric")

// Parse checks that path leads to a number. Any name of a meter, probe or
// class passes here; [Metric.Applies] knows which ones exist.
func Parse(path string) (Metric, error) {
	m := Metric{path: strings.Split(path, ".")}
	m.figure = m.path
	var pattern []string
	t := reflect.TypeFor[summary.Group]()
	for i, key := range m.path {
		if holdsRequests(t) {
			if m.Row = ownRow(m.figure); m.Row != nil {
				m.inRequests, m.inOwn = true, true
				return m, nil
			}
		}
		var ok bool
		switch t.Kind() {
		case reflect.Map:
			known := fixedKeys(m.path[i-1])
			ok = key != "" && (known == nil || slices.Contains(known, key))
			t, m.name, pattern = elem(t.Elem()), key, append(pattern, anyName)
		case reflect.Struct:
			var field reflect.StructField
			if field, ok = fieldNamed(t, key); ok {
				t, pattern = elem(field.Type), append(pattern, key)
			}
		}
		if !ok {
			return Metric{}, fmt.Errorf("%w %q", ErrUnknown, path)
		}
		// The steady window, each class and each turn hold the group's figures again.
		if t == reflect.TypeFor[summary.Steady]() || t == reflect.TypeFor[summary.Requests]() {
			m.steady = m.path[0] == "steady"
			if pattern[0] == "classes" {
				m.class = key
			}
			if pattern[0] == "by_turn" {
				if m.turn, _ = strconv.Atoi(key); m.turn < 1 || strconv.Itoa(m.turn) != key {
					return Metric{}, fmt.Errorf("%w %q: turns count from 1, as in by_turn.2.ttft_ms.p50", ErrUnknown, path)
				}
			}
			m.figure, m.name, pattern = m.path[i+1:], "", nil
		}
	}
	if !isNumber(t) {
		return Metric{}, fmt.Errorf("%w %q: it is not a single number", ErrUnknown, path)
	}
	if m.Row = rowOf(strings.Join(pattern, ".")); m.Row == nil {
		return Metric{}, fmt.Errorf("%w %q", ErrUnknown, path)
	}
	_, m.inRequests = fieldNamed(reflect.TypeFor[summary.Requests](), m.Figure())
	return m, nil
}

// rowOf finds the row of a path, which may end with a statistic.
func rowOf(pattern string) *Figure {
	pattern = strings.Replace(pattern, "meters."+anyName, "power", 1)
	figure := pattern[:max(0, strings.LastIndexByte(pattern, '.'))]
	for i := range Table {
		if name := Table[i].Name; name == pattern || name == figure {
			return &Table[i]
		}
	}
	for _, row := range OwnFigures() {
		if row.Name == pattern || row.Name == figure {
			return row
		}
	}
	return nil
}

func holdsRequests(t reflect.Type) bool {
	return t == reflect.TypeFor[summary.Group]() || t == reflect.TypeFor[summary.Steady]() || t == reflect.TypeFor[summary.Requests]()
}

// ownRow finds the row of a path that leads to no field of the summary.
func ownRow(figure []string) *Figure {
	path := strings.Join(figure, ".")
	for _, row := range OwnFigures() {
		if slices.Contains(row.ownPaths(), path) {
			return row
		}
	}
	return nil
}

// ownPaths lists the numbers of a figure, unless it has a field in the summary.
func (f *Figure) ownPaths() (paths []string) {
	switch {
	case f.hasField():
		return nil
	case f.Sample == nil:
		return []string{f.Name}
	}
	for _, statistic := range []string{"n", "min", "mean", "p50", "p95", "p99", "max"} {
		paths = append(paths, f.Name+"."+statistic)
	}
	return paths
}

func (f *Figure) hasField() bool {
	key, _, _ := strings.Cut(f.Name, ".")
	_, found := fieldNamed(reflect.TypeFor[summary.Figures](), key)
	return found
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
func Paths(g GroupTraits) []string {
	var paths []string
	offer := func(path string) {
		if m, err := Parse(path[1:]); err == nil && m.Applies(g) == nil {
			paths = append(paths, path[1:])
		}
	}
	var walk func(path, name string, t reflect.Type)
	walk = func(path, name string, t reflect.Type) {
		switch t = elem(t); t.Kind() {
		case reflect.Map:
			for _, key := range g.keys(name) {
				walk(path+"."+key, key, t.Elem())
			}
		case reflect.Struct:
			for _, field := range reflect.VisibleFields(t) {
				if key := metricName(field); key != "" {
					walk(path+"."+key, key, field.Type)
				}
			}
			if holdsRequests(t) {
				for _, row := range OwnFigures() {
					for _, own := range row.ownPaths() {
						offer(path + "." + own)
					}
				}
			}
		default:
			offer(path)
		}
	}
	walk("", "", reflect.TypeFor[summary.Group]())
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

// Steady reports whether the metric needs a steady window, as drift and the warmest room do too.
func (m Metric) Steady() bool { return m.steady || m.Figure() == "drift" || m.Figure() == MaxAmbient }

// Class is the prompt class that the metric is limited to, if any.
func (m Metric) Class() string { return m.class }

// Turn is the turn of a conversation that the metric is limited to, or 0.
func (m Metric) Turn() int { return m.turn }

// Name is the meter, probe, process, span or cause that the path names, if any.
func (m Metric) Name() string { return m.name }

// Statistic is the path's last key, such as "p95".
func (m Metric) Statistic() string { return m.figure[len(m.figure)-1] }

// OfRequests reports whether the figure is made of requests, and so has an n.
func (m Metric) OfRequests() bool {
	return m.inRequests || m.ComparesTimes() && m.Needs(Timing)
}

// ComparesTimes reports whether the figure sets one stretch of a group's time against another.
func (m Metric) ComparesTimes() bool { return m.Figure() == "drift" || m.Figure() == Trend }

// Needs reports whether the figure rests on a source.
func (m Metric) Needs(source Source) bool { return slices.Contains(m.Row.Evidence, source) }

// Accumulates reports whether the figure is a total that more time can only
// raise, so that a group which was cut short cannot fall below a min by itself.
func (m Metric) Accumulates() bool { return m.Row.Grows || m.Statistic() == "n" }

// Unit is the row's, unless the statistic has its own.
func (m Metric) Unit() Unit {
	switch {
	case m.Statistic() == "n":
		return Count
	case m.Statistic() == "coverage":
		return Share
	case m.Row.Unit == ToolsOwn && strings.HasSuffix(m.name, "_per_s"):
		return PerSecond
	case m.Row.Unit == ToolsOwn && strings.HasSuffix(m.name, "_ms"):
		return Millis
	}
	return m.Row.Unit
}

// Symbol is what stands after a value: the unit, or nothing for a count or a share.
func (m Metric) Symbol() string {
	unit := m.Unit()
	switch per, isPer := strings.CutPrefix(strings.TrimSuffix(m.Statistic(), "_above_idle"), "j_per_"); {
	case unit == Share || unit == ToolsOwn:
		return ""
	case unit == Joules && isPer:
		return "J/" + per
	}
	return string(unit)
}

// Better is the row's direction, unless the statistic has its own.
func (m Metric) Better() Direction {
	switch {
	case m.Statistic() == "n":
		return Neither
	case m.Statistic() == "coverage", m.Row.Unit == ToolsOwn && m.Unit() == PerSecond:
		return Higher
	case m.Row.Unit == ToolsOwn && m.Unit() == Millis:
		return Lower
	}
	return m.Row.Better
}

// Meaning puts the whole path into words, such as "time per token, median, once steady".
func (m Metric) Meaning() string {
	words := []string{m.Row.Meaning}
	statistics := map[string]string{
		"p50": "median", "p95": "95th percentile", "p99": "99th percentile", "mean": "mean", "max": "highest", "min": "lowest",
		"n": "number of samples", "start": "at the start", "end": "at the end", "stddev": "standard deviation",
		"coverage": "share of the window covered",
	}
	if word, ok := statistics[m.Statistic()]; ok && !strings.HasSuffix(m.Row.Name, ".coverage") {
		words = append(words, word)
	}
	if m.turn > 0 {
		words = append(words, "in turn "+strconv.Itoa(m.turn))
	}
	if m.Steady() {
		words = append(words, "once steady")
	}
	return strings.Join(words, ", ")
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
	case m.Statistic() == "p95":
		return 59
	case m.Statistic() == "p99":
		return 299
	case m.Unit() == Share && m.Row.Ratio == nil && m.Better() == Lower && upper != nil && *upper > 0:
		// The nudge keeps a quotient such as 3 ÷ 0.1 from being rounded up past 30.
		return int(min(math.Ceil(3 / *upper - 1e-9), math.MaxInt32))
	}
	return 5
}
