package product

import (
	"slices"
	"testing"

	"edgesoak/trace"
)

func TestDeliveriesBecomeFigures(t *testing.T) {
	type delivery struct {
		text string
		atMS float64
	}
	for name, test := range map[string]struct {
		deliveries  []delivery
		tokens      *int
		first, last float64
		gaps        []float64
		unit        string
		opening     int
	}{
		"a blank line first":              {[]delivery{{"\n", 1}, {"a", 10}, {"", 11}, {" ", 15}}, nil, 10, 15, []float64{5}, "chunk", 0},
		"a byte order mark in two pieces": {[]delivery{{"\xef\xbb", 1}, {"\xbf", 2}, {"a", 10}}, nil, 10, 10, nil, "chunk", 0},
		"a token in each":                 {[]delivery{{"a", 1}, {"b", 1}, {"c", 4}}, new(3), 1, 4, []float64{0, 3}, "token", 2},
		"more tokens":                     {[]delivery{{"a", 1}, {"b", 3}}, new(5), 1, 3, []float64{2}, "chunk", 0},
		"all at once":                     {[]delivery{{"a", 2}, {"b", 2}}, new(2), 2, 2, nil, "chunk", 0},
	} {
		var a answer
		for _, d := range test.deliveries {
			if err := a.add([]byte(d.text), d.atMS); err != nil {
				t.Fatal(err)
			}
		}
		row := trace.Request{OutputTokens: test.tokens}
		a.fill(&row)
		if *row.FirstContentMS != test.first || *row.LastContentMS != test.last || !slices.Equal(row.GapsMS, test.gaps) ||
			row.GapUnit != test.unit || row.FirstDeliveryTokens != test.opening {
			t.Errorf("%s: %+v", name, row)
		}
	}
}

func FuzzParseReply(f *testing.F) {
	f.Add([]byte(`{"id":"a","text":"b","done":true,"output_tokens":3,"error":null}`))
	f.Add([]byte("\uFEFF" + `{"ready":true}` + "\r"))
	f.Fuzz(func(t *testing.T, text []byte) {
		line, err := parseReply(text)
		if err == nil && (line.ID == "" && !line.Ready || line.OutputTokens != nil && *line.OutputTokens < 0) {
			t.Errorf("accepted %+v", line)
		}
	})
}
