package metrics

import (
	"math"
	"reflect"
	"strings"

	"edgesoak/internal/analysis/summary"
)

// Reading is the value of a metric in one group, with what it rests on.
type Reading struct {
	Value   *float64
	N       *int     // nil for a figure that is not made of samples
	Upper95 *float64 // of a percentile
	// Interval is set for a ratio of sums, whose N is its distinct prompts.
	Interval *summary.Interval
	// Coverage and Clipped belong to figures from sensors; Coverage is 1 for others.
	Coverage float64
	Clipped  bool
}

// Lookup reads the metric in a group.
func (m Metric) Lookup(group *summary.Group) Reading {
	reading := Reading{Coverage: 1}
	if m.OfRequests() {
		reading.N = new(0)
	}
	v := reflect.ValueOf(group).Elem()
	for i, key := range m.path {
		if m.inOwn && i == len(m.path)-len(m.figure) {
			m.readOwn(&reading, requestsIn(v.Addr().Interface()))
			return reading
		}
		if v.Kind() == reflect.Map {
			entry := v.MapIndex(reflect.ValueOf(key))
			if !entry.IsValid() && !v.IsNil() && isNumber(v.Type().Elem()) {
				// A count is listed only once it is above zero.
				entry = reflect.Zero(v.Type().Elem())
			}
			v = entry
		} else {
			m.noteBasis(&reading, v.Addr().Interface(), key)
			field, _ := fieldNamed(v.Type(), key)
			v = v.FieldByIndex(field.Index)
		}
		if v = reflect.Indirect(v); !v.IsValid() {
			return reading
		}
	}
	reading.Value = numberIn(v)
	return reading
}

func numberIn(v reflect.Value) *float64 {
	if v.CanInt() {
		return new(float64(v.Int()))
	}
	return new(v.Float())
}

func requestsIn(holder any) *summary.Requests {
	switch h := holder.(type) {
	case *summary.Group:
		return &h.Requests
	case *summary.Steady:
		return &h.Requests
	}
	return holder.(*summary.Requests)
}

func (m Metric) readOwn(reading *Reading, requests *summary.Requests) {
	own := requests.Own[m.Row.Name]
	switch {
	case m.Row.Sample == nil:
		m.noteRequests(reading, requests, m.Figure())
		reading.Value = own.Number
	case own.Distribution != nil:
		m.noteBasis(reading, own.Distribution, m.Statistic())
		field, _ := fieldNamed(reflect.TypeFor[summary.Distribution](), m.Statistic())
		reading.Value = numberIn(reflect.ValueOf(*own.Distribution).FieldByIndex(field.Index))
	}
}

// noteBasis takes the sample count and coverage from each object on the way
// to the number. The innermost has the last word.
func (m Metric) noteBasis(reading *Reading, holder any, key string) {
	switch h := holder.(type) {
	case *summary.Group:
		m.noteFigures(reading, &h.Figures, key)
	case *summary.Steady:
		m.noteFigures(reading, &h.Figures, key)
	case *summary.Requests:
		m.noteRequests(reading, h, key)
	case *summary.Distribution:
		reading.N = new(h.N)
		if bound, ok := h.Upper95[key]; ok {
			reading.Upper95 = &bound
		}
	case *summary.Repeats:
		reading.N = new(h.N)
	case *summary.Drift:
		if m.OfRequests() {
			reading.N = new(min(h.BaselineN, h.SteadyN))
		}
	case *summary.Trend:
		if m.OfRequests() {
			reading.N = new(min(h.FirstN, h.LastN))
		}
	case *summary.Power:
		if key != "coverage" {
			reading.Coverage, reading.Clipped = h.Coverage, h.Clipped
		}
	case *summary.Level:
		if key != "coverage" {
			reading.Coverage = h.Coverage
		}
	case *summary.Frames:
		if key != "coverage" {
			reading.Coverage = h.Coverage
		}
	case *summary.Process:
		if key != "coverage" {
			reading.Coverage = h.Coverage
		}
	}
}

func (m Metric) noteFigures(reading *Reading, figures *summary.Figures, key string) {
	if share, ok := figures.Coverage[key]; ok {
		reading.Coverage = share
	}
	m.noteRequests(reading, &figures.Requests, key)
}

func (m Metric) noteRequests(reading *Reading, requests *summary.Requests, key string) {
	switch {
	case !m.inRequests || key != m.Figure() || key == "spans" || m.Row.Sample != nil && key == m.Row.Name:
	case m.Row.Ratio != nil:
		if interval, found := requests.Intervals[m.Row.Name]; found {
			reading.N, reading.Interval = &interval.Prompts, &interval
		}
	case m.Row.Among != nil:
		reading.N = new(m.Row.Among(requests))
	case m.Row.Unit == Share:
		reading.N = new(requests.Attempts - requests.Abandoned)
	default:
		reading.N = new(requests.Attempts)
	}
}

// Distribution returns the value of a figure that has a Sample, or nil.
func (f *Figure) Distribution(requests *summary.Requests) *summary.Distribution {
	if !f.hasField() {
		return requests.Own[f.Name].Distribution
	}
	field := reflect.ValueOf(requests)
	for key := range strings.SplitSeq(f.Name, ".") {
		if field.IsNil() {
			return nil
		}
		described, _ := fieldNamed(field.Type().Elem(), key)
		field = field.Elem().FieldByIndex(described.Index)
	}
	return field.Interface().(*summary.Distribution)
}

// Store puts a figure's value into its field of holder, which points to a
// summary.Requests or a summary.Board. A nil value leaves the figure null.
func (f *Figure) Store(holder, value any) {
	if requests, ok := holder.(*summary.Requests); ok && !f.hasField() {
		var own summary.OwnFigure
		own.Number, _ = value.(*float64)
		own.Distribution, _ = value.(*summary.Distribution)
		if requests.Own == nil {
			requests.Own = map[string]summary.OwnFigure{}
		}
		requests.Own[f.Name] = own
		return
	}
	v := reflect.ValueOf(value)
	if v.IsNil() {
		return
	}
	field := reflect.ValueOf(holder).Elem()
	for key := range strings.SplitSeq(f.Name, ".") {
		described, _ := fieldNamed(field.Type(), key)
		if field = field.FieldByIndex(described.Index); field.Kind() == reflect.Pointer {
			if field.IsNil() {
				field.Set(reflect.New(field.Type().Elem()))
			}
			field = field.Elem()
		}
	}
	if number, ok := value.(*float64); ok && field.CanInt() {
		field.SetInt(int64(math.Round(*number)))
	} else {
		field.Set(v.Elem())
	}
}
