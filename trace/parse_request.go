package trace

import (
	"bytes"
	"encoding/json"
	"slices"
)

// parseRequest reads the gaps itself, and leaves the fields before and after
// them to encoding/json. BenchmarkParseRequest shows what that saves.
func parseRequest(line []byte) (Request, error) {
	var request Request
	before, rest, _ := bytes.Cut(line, []byte(`,"gaps_ms":[`))
	list, after, found := bytes.Cut(rest, []byte(`],"`))
	if found && json.Unmarshal(slices.Concat(before, []byte("}")), &request) == nil {
		request.GapsMS = parseList(list)
		if request.GapsMS != nil && json.Unmarshal(slices.Concat([]byte(`{"`), after), &request) == nil {
			return request, nil
		}
	}
	request = Request{}
	err := json.Unmarshal(line, &request)
	return request, err
}

// parseList returns nil unless text is numbers with commas between them.
func parseList(text []byte) []float64 {
	list := make([]float64, 0, bytes.Count(text, []byte(","))+1)
	for {
		v, rest, ok := cutNumber(text)
		if !ok || !finite(v) {
			return nil
		}
		if list = append(list, v); len(rest) == 0 {
			return list
		}
		text = rest[1:]
	}
}
