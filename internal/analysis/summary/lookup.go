package summary

import "reflect"

// Reading is the value of a metric in one group, with what it rests on.
type Reading struct {
	Value   *float64
	N       *int     // nil for a figure that is not made of samples
	Upper95 *float64 // of a percentile
	// Coverage and Clipped belong to figures from sensors; Coverage is 1 for others.
	Coverage float64
	Clipped  bool
}

// AsGroup lets a metric be looked up in the idle baseline or the whole run.
func (s *Stretch) AsGroup(name string) *Group {
	group := &Group{Name: name, State: StateNotStarted}
	if s != nil {
		group.State, group.WindowS, group.Board = StateDone, &s.WindowS, s.Board
	}
	return group
}

// Lookup reads the metric in a group.
func (m Metric) Lookup(group *Group) Reading {
	reading := Reading{Coverage: 1}
	if m.OfRequests() {
		reading.N = new(0)
	}
	v := reflect.ValueOf(group).Elem()
	for _, key := range m.path {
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
	if v.CanInt() {
		reading.Value = new(float64(v.Int()))
	} else {
		reading.Value = new(v.Float())
	}
	return reading
}

// noteBasis takes the sample count and coverage from each object on the way
// to the number. The innermost has the last word.
func (m Metric) noteBasis(reading *Reading, holder any, key string) {
	switch h := holder.(type) {
	case *Group:
		m.noteFigures(reading, &h.Figures, key)
	case *Steady:
		m.noteFigures(reading, &h.Figures, key)
	case *Requests:
		m.noteRequests(reading, h, key)
	case *Distribution:
		reading.N = new(h.N)
		if bound, ok := h.Upper95[key]; ok {
			reading.Upper95 = &bound
		}
	case *Repeats:
		reading.N = new(h.N)
	case *Drift:
		if m.OfRequests() {
			reading.N = new(min(h.BaselineN, h.SteadyN))
		}
	case *Power:
		if key != "coverage" {
			reading.Coverage, reading.Clipped = h.Coverage, h.Clipped
		}
	case *Level:
		if key != "coverage" {
			reading.Coverage = h.Coverage
		}
	case *Process:
		if key != "coverage" {
			reading.Coverage = h.Coverage
		}
	}
}

func (m Metric) noteFigures(reading *Reading, figures *Figures, key string) {
	if share, ok := figures.Coverage[key]; ok {
		reading.Coverage = share
	}
	m.noteRequests(reading, &figures.Requests, key)
}

func (m Metric) noteRequests(reading *Reading, requests *Requests, key string) {
	field, ok := fieldNamed(reflect.TypeFor[Requests](), key)
	switch {
	case !ok || key == "spans" || field.Type == reflect.TypeFor[*Distribution]():
	case key == "answer_pass_rate":
		reading.N = new(requests.AnswersChecked)
	case key == "dropped" || key == "scheduled":
		reading.N = new(requests.Scheduled)
	default:
		reading.N = new(requests.Attempts)
	}
}
