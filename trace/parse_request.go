package trace

import (
	"bytes"
	"encoding/json"
	"slices"
)

// parseRequest reads the gaps itself: they are most of a line, and
// encoding/json takes several times as long over them.
func parseRequest(line []byte) (request Request, err error) {
	const key = `,"gaps_ms":`
	before, after, _ := bytes.Cut(line, []byte(key+"["))
	list, after, found := bytes.Cut(after, []byte("]"))
	// With only one brace before it, the key cannot belong to an inner object.
	if found && bytes.Count(before, []byte("{")) == 1 {
		if gaps := parseList(list); gaps != nil {
			// A second key of that name would replace this stand-in, and must then count.
			err := json.Unmarshal(slices.Concat(before, []byte(key+"[-1e300]"), after), &request)
			if err == nil && slices.Equal(request.GapsMS, []float64{-1e300}) {
				request.GapsMS = gaps
				return request, nil
			}
			request = Request{}
		}
	}
	err = json.Unmarshal(line, &request)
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
