package goodput

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/usertext"
)

// parseVLLM reads the detailed result of vLLM's serving benchmark, whose times are in seconds.
func parseVLLM(top object) (*foreign, error) {
	lists := map[string][]json.RawMessage{}
	for _, key := range []string{"ttfts", "itls", "output_lens", "input_lens", "errors"} {
		var err error
		switch raw := top[usertext.Fold(key)]; {
		case raw == nil && key == "input_lens":
			continue
		case raw == nil:
			return nil, fmt.Errorf("has no %q, so it holds no single requests; run vLLM's benchmark with --save-result --save-detailed", key)
		default:
			lists[key], err = perRequest(key, raw)
		}
		if err != nil {
			return nil, err
		}
		if len(lists[key]) != len(lists["ttfts"]) {
			return nil, fmt.Errorf(`%q has %d entries and "ttfts" %d; each needs one a request`, key, len(lists[key]), len(lists["ttfts"]))
		}
	}
	window, err := row(top.row).number([]string{"duration"}, false)
	if err != nil {
		return nil, err
	}

	f := &foreign{format: "vLLM", unit: "index", windowS: window, chunked: true}
	for i := range lists["ttfts"] {
		read := func(key string, into any) error {
			if lists[key] != nil && json.Unmarshal(lists[key][i], into) != nil {
				return notVLLMs(key)
			}
			return nil
		}
		// A null leaves its NaN in place.
		nan := math.NaN()
		a := attempt{id: strconv.Itoa(i), place: int32(i), maxGapMS: nan, latencyMS: nan, tokens: nan}
		more := extra{inputTokens: nan, tpotMS: nan}
		ttftS, failure := nan, ""
		err := cmp.Or(read("ttfts", &ttftS), read("output_lens", &a.tokens), read("input_lens", &more.inputTokens), read("errors", &failure))
		a.ttftMS = summary.Round(1000 * ttftS)
		err = cmp.Or(err, checkNumber("ttfts", a.ttftMS, false), checkNumber("output_lens", a.tokens, true),
			checkNumber("input_lens", more.inputTokens, true))
		// A traceback ends with its cause.
		switch message := strings.TrimSpace(failure); {
		case message != "":
			more.message, a.ttftMS = message[strings.LastIndexByte(message, '\n')+1:], nan
		case !(a.tokens > 0): // vLLM counts no tokens for a failure, and may give it no message
			more.message, a.ttftMS = "no output", nan
		default:
			a.outcome, err = succeeded, cmp.Or(err, a.addGaps(lists["itls"][i], &more))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.place(&a), err)
		}
		f.attempts, f.extras = append(f.attempts, a), append(f.extras, more)
	}
	return f, nil
}

func notVLLMs(key string) error {
	return fmt.Errorf("%q does not hold what vLLM writes: an entry a request, with numbers not in quotes", key)
}

func (a *attempt) addGaps(list json.RawMessage, more *extra) error {
	var seconds []*float64
	if json.Unmarshal(list, &seconds) != nil {
		return notVLLMs("itls")
	}
	var sum, longest float64
	for _, gap := range seconds {
		if gap == nil {
			return errors.New("itls has a gap with no value")
		}
		if err := checkNumber("itls", *gap, false); err != nil {
			return err
		}
		sum, longest = sum+*gap, max(longest, *gap)
	}
	a.latencyMS = summary.Round(a.ttftMS + 1000*sum)
	if len(seconds) > 0 {
		a.maxGapMS = summary.Round(1000 * longest)
		if a.tokens > 1 {
			more.tpotMS = summary.Round(1000 * sum / (a.tokens - 1))
		}
	}
	return nil
}
