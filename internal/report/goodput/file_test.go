package goodput

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/format/usertext"
)

func TestAFileThatCannotFitIsRefusedInWords(t *testing.T) {
	file := &usertext.File{Path: "w.csv", Text: strings.Repeat("1,200,20,64,true\n", 100_000)}
	if err := checkRoom(file, false, 20<<20); err != nil {
		t.Error(err)
	}
	if err := checkRoom(file, false, 10<<20); err == nil || !strings.Contains(err.Error(), "w.csv: needs about 14 MiB more memory, and 10 MiB are free") {
		t.Errorf("got %v", err)
	}
}

func FuzzPartsAreThoseOfTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{`[]`, ` [ 1 , "a,]\\" , {"b:": [2, {}]}, [[], "\"}"], null ] `, `{"a": 1, "b\u0041" : {"c": "}"}, "a": [3], "": ""}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var list []json.RawMessage
		var members map[string]json.RawMessage
		if json.Unmarshal([]byte(text), &list) == nil && list != nil {
			got := slices.Collect(parts(strings.TrimSpace(text)))
			if !slices.EqualFunc(got, list, func(a string, b json.RawMessage) bool { return a == string(b) }) {
				t.Errorf("got %q, want %q", got, list)
			}
		} else if json.Unmarshal([]byte(text), &members) == nil && members != nil {
			got, err := parseObject(strings.TrimSpace(text))
			for key, want := range members {
				if err == nil && got[usertext.Fold(key)] != string(want) || err != nil && !strings.Contains(err.Error(), "twice") {
					t.Errorf("%q is %q (%v), want %q", key, got[usertext.Fold(key)], err, want)
				}
			}
		}
	})
}
