package plan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/record/manifest"
)

// smallBytes of memory are never worth a refusal.
const smallBytes = 64 << 20

// CheckMemory holds the plan against the free memory. A run that would surely run
// short is an error. One that may, or that fits but cannot be analysed, gets warnings.
func (p *Plan) CheckMemory(freeBytes int64) (warnings []string, err error) {
	const copies = 4 // of a prompt, from the file to the socket
	enough := max(freeBytes, smallBytes)
	for _, group := range p.Test.Groups {
		open, key := group.Concurrency, "concurrency"
		if group.Concurrency == 0 {
			open, key = group.MaxInFlight, "max_in_flight"
		}
		if group.Requests > 0 {
			open = min(open, group.Requests)
		}
		usual, most := p.Inputs.BytesAtOnce(group, open)
		if copies*most <= enough {
			continue
		}
		problem := fmt.Sprintf("group %s: %d of its prompts at once need up to %d MiB of memory, and %d MiB are free; lower %s, or use smaller prompts or images",
			group.Name, open, copies*most>>20, freeBytes>>20, key)
		// An open loop or a range may never have that many open.
		if sure := group.Concurrency > 0 && group.Range == nil; sure && copies*usual > enough {
			return nil, errors.New(problem)
		}
		if warnings == nil { // the steps of a sweep would each say the same
			warnings = append(warnings, problem)
		}
	}
	requests := mostRequests(&p.Test)
	if need := requests * metrics.BytesPerRequest; need > enough {
		warnings = append(warnings, fmt.Sprintf("the analysis of %d requests needs about %d MiB of memory, and %d MiB are free; "+
			"the run is recorded all the same, but 'edgesoak report' may need a larger machine", requests, need>>20, freeBytes>>20))
	}
	return warnings, nil
}

// mostRequests leaves out closed loops that end by time alone, whose pace is not known.
func mostRequests(test *manifest.Test) (requests int64) {
	for _, group := range test.Groups {
		count := int64(group.Requests)
		if arrivals := int64(group.Rate * group.DurationMS / 1000); arrivals > 0 && (count == 0 || arrivals < count) {
			count = arrivals
		}
		requests += count
	}
	return requests
}

// questionsMemory is about how many bytes the questions of a decision file take in a run.
func questionsMemory(body []byte) int64 {
	var request struct{ Questions parsedSize }
	_ = json.Unmarshal(body, &request) // a fault is told when the request is read
	return int64(request.Questions)
}

// parsedSize counts the objects and items of a JSON value, at their measured cost.
type parsedSize int64

func (s *parsedSize) UnmarshalJSON(text []byte) error {
	*s = 600*parsedSize(bytes.Count(text, []byte("{"))) + 80*parsedSize(bytes.Count(text, []byte(",")))
	return nil
}
