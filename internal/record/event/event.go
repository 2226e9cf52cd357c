// Package event gives a type to what each kind of event holds in its values
// and labels, so that a writer and a reader cannot disagree on a name.
//
// A float64 field is a value and a string field is a label, under the name in
// its tag. A value that is NaN is not written, and one that is absent reads as
// NaN. With "omitzero", 0 and the empty string take that place.
package event

import (
	"math"
	"reflect"
	"strings"

	"edgesoak/trace"
)

// A Payload is the values and labels of one kind of event.
type Payload interface{ kind() trace.EventKind }

// With returns e with the payload's kind, values and labels.
func With(e trace.Event, payload Payload) trace.Event {
	e.Kind, e.Values, e.Labels = payload.kind(), map[string]float64{}, map[string]string{}
	eachField(reflect.ValueOf(payload), func(name string, omitZero bool, field reflect.Value) {
		switch {
		case omitZero && field.IsZero():
		case field.Kind() == reflect.String:
			e.Labels[name] = field.String()
		case !math.IsNaN(field.Float()):
			e.Values[name] = field.Float()
		}
	})
	if len(e.Values) == 0 {
		e.Values = nil
	}
	if len(e.Labels) == 0 {
		e.Labels = nil
	}
	return e
}

// Read returns the payload of an event, whose kind the caller has checked.
func Read[P Payload](e trace.Event) (payload P) {
	eachField(reflect.ValueOf(&payload).Elem(), func(name string, omitZero bool, field reflect.Value) {
		switch v, present := e.Values[name]; {
		case field.Kind() == reflect.String:
			field.SetString(e.Labels[name])
		case present || omitZero:
			field.SetFloat(v)
		default:
			field.SetFloat(math.NaN())
		}
	})
	return payload
}

func eachField(payload reflect.Value, visit func(name string, omitZero bool, field reflect.Value)) {
	for i := range payload.NumField() {
		name, omitZero := strings.CutSuffix(payload.Type().Field(i).Tag.Get("event"), ",omitzero")
		visit(name, omitZero, payload.Field(i))
	}
}
