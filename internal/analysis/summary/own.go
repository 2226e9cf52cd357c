package summary

import (
	"encoding/json"
	"strings"
)

// OwnFigure is a figure that only some kinds of request have, and that has no
// field in [Requests]. At most one of the two is set.
type OwnFigure struct {
	Number       *float64
	Distribution *Distribution
}

// Interval says how far a ratio of sums depends on the choice of prompts.
type Interval struct {
	// Prompts counts the distinct prompts behind the ratio.
	Prompts int `json:"prompts"`
	// Low and High are the 95 % interval, from resampling those prompts. Fewer than 5 give none.
	Low  *float64 `json:"low"`
	High *float64 `json:"high"`
}

// MarshalJSON writes each own figure beside the common ones, at the path by which a criterion names it.
// [Requests] cannot do that for itself: the structs that embed it would inherit the method.
func (g Group) MarshalJSON() ([]byte, error) {
	type groupFields Group // without this method
	var steady *withOwn
	if s := g.Steady; s != nil {
		steady = &withOwn{struct {
			*Steady
			splits
		}{s, splitsOf(&s.Figures)}, s.Own}
	}
	return withOwn{struct {
		groupFields
		splits
		Steady *withOwn `json:"steady"`
	}{groupFields(g), splitsOf(&g.Figures), steady}, g.Own}.MarshalJSON()
}

// splits takes the place of the fields of the same names in [Figures].
type splits struct {
	Classes map[string]withOwn `json:"classes"`
	ByTurn  map[string]withOwn `json:"by_turn,omitempty"`
}

func splitsOf(f *Figures) splits {
	wrap := func(parts map[string]*Requests) map[string]withOwn {
		if parts == nil {
			return nil
		}
		wrapped := make(map[string]withOwn, len(parts))
		for name, part := range parts {
			wrapped[name] = withOwn{part, part.Own}
		}
		return wrapped
	}
	return splits{wrap(f.Classes), wrap(f.ByTurn)}
}

// withOwn is written as one object: the fields of a struct, then the own figures.
type withOwn struct {
	fields any
	own    map[string]OwnFigure
}

func (w withOwn) MarshalJSON() ([]byte, error) {
	fields, err := json.Marshal(w.fields)
	if err != nil || len(w.own) == 0 {
		return fields, err
	}
	own, err := json.Marshal(nested(w.own))
	if err != nil {
		return nil, err
	}
	fields[len(fields)-1] = ','
	return append(fields, own[1:]...), nil
}

// nested turns a name such as "fidelity.kl" into an object inside an object.
func nested(own map[string]OwnFigure) map[string]any {
	top := map[string]any{}
	for name, figure := range own {
		keys, object := strings.Split(name, "."), top
		for _, key := range keys[:len(keys)-1] {
			inner, found := object[key].(map[string]any)
			if !found {
				inner = map[string]any{}
				object[key] = inner
			}
			object = inner
		}
		if last := keys[len(keys)-1]; figure.Distribution != nil {
			object[last] = figure.Distribution
		} else {
			object[last] = figure.Number
		}
	}
	return top
}
