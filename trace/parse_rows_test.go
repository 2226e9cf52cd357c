package trace

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// filled gives each field another value, so that one read into the wrong place shows.
func filled[T any](t testing.TB, leaveOut ...string) (row T, line []byte) {
	n := 0
	var fill func(reflect.Value)
	fill = func(v reflect.Value) {
		switch n++; v.Kind() {
		case reflect.Struct:
			for i := range v.NumField() {
				fill(v.Field(i))
			}
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem())
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
			fill(v.Index(1))
		case reflect.Map:
			value := reflect.New(v.Type().Elem()).Elem()
			fill(value)
			v.Set(reflect.MakeMap(v.Type()))
			v.SetMapIndex(reflect.ValueOf("key"), value)
		case reflect.String:
			v.SetString("a \"<é>\"\n" + string(rune('0'+n)))
		case reflect.Int:
			v.SetInt(int64(n))
		case reflect.Float64:
			v.SetFloat(float64(n) / 8)
		default:
			v.SetBool(true)
		}
	}
	fill(reflect.ValueOf(&row).Elem())
	for _, name := range leaveOut {
		reflect.ValueOf(&row).Elem().FieldByName(name).SetZero()
	}
	line, err := json.Marshal(row)
	if err != nil {
		t.Fatal(err)
	}
	return row, line
}

func readsQuickly[T any](t *testing.T, read func(*jsonReader, *T), leaveOut ...string) {
	want, line := filled[T](t, leaveOut...)
	var got T
	in := jsonReader{rest: line}
	if read(&in, &got); !in.whole() || !cmp.Equal(want, got) {
		t.Errorf("a field is missing from parse_rows.go, or is misread:\n%s", cmp.Diff(want, got))
	}
}

func TestCommonRowsNeedNoSecondReading(t *testing.T) {
	readsQuickly(t, (*jsonReader).request, "ToolCalls", "AnswerFaults")
	readsQuickly(t, (*jsonReader).event)
}

func readsAsJSON[T any](t *testing.T, parse func([]byte) (T, error), line []byte) {
	want, wantErr := unmarshal[T](line)
	if got, err := parse(line); (err == nil) != (wantErr == nil) || !cmp.Equal(want, got) {
		t.Errorf("%q: got %v, want %v\n%s", line, err, wantErr, cmp.Diff(want, got))
	}
}

func FuzzRowsReadAsJSON(f *testing.F) {
	_, request := filled[Request](f, "ToolCalls", "AnswerFaults")
	_, event := filled[Event](f)
	f.Add(request)
	f.Add(event)
	f.Add([]byte(`{"gaps_ms":[1],"gaps_ms":[2],"labels":{"a":"1"},"labels":{"b":"2"}}`))
	for _, value := range []string{
		"0", "-0", "01", "1.", ".5", "1.5", "1e3", "1E+3", "1e999", "-2.5", "+1", "0x1", "1_0", "NaN",
		"0.1234567890123456789", "99999999999999999999",
		"1 ", "", "null", "true", `"1"`, `"\ud800"`, "\"\xff\"", "\"\t\"", `"\`, "[]", "[1,]", "[1,null]",
		"[-1,2e1]", "[1.5,01,2]", "[1,2e1,3.25,-4,5]", "[1.,2]", "{}", `{"a":1,"a":2}`, "1}x",
	} {
		for _, key := range []string{"done_ms", "turn", "Turn", "gaps_ms", "input_tokens", "group", "values", "answer_pass", "server_timings"} {
			f.Add([]byte(`{"request_id":"r1","` + key + `":` + value + `}`))
		}
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		readsAsJSON(t, parseRequest, line)
		readsAsJSON(t, parseEvent, line)
	})
}

func BenchmarkParseRequest(b *testing.B) {
	request := Request{ID: "r1", Group: "B", Status: StatusSuccess, GapUnit: GapToken, Answer: "Turn left."}
	for i := range 128 {
		request.GapsMS = append(request.GapsMS, float64(51000+i*37)/1000)
	}
	line, err := json.Marshal(request)
	if err != nil {
		b.Fatal(err)
	}
	b.Run("parseRequest", func(b *testing.B) {
		for b.Loop() {
			_, _ = parseRequest(line)
		}
	})
	b.Run("encoding/json", func(b *testing.B) {
		for b.Loop() {
			_ = json.Unmarshal(line, new(Request))
		}
	})
}
