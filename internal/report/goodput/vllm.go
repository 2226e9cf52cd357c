package goodput

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/usertext"
)

// parseVLLM reads the detailed result of vLLM's serving benchmark, whose times are in seconds.
func parseVLLM(top object) (*foreign, error) {
	var (
		ttfts, outputs, inputs []*float64
		gaps                   []string
		failures               []*string
	)
	list := func(key string, into any, length func() int) error {
		raw := top[usertext.Fold(key)]
		switch {
		case raw == "" && key == "input_lens":
		case raw == "":
			return fmt.Errorf("has no %q, so it holds no single requests; run vLLM's benchmark with --save-result --save-detailed", key)
		case raw[0] != '[' || into != nil && unmarshal(raw, into) != nil:
			return notVLLMs(key)
		case length() != len(ttfts):
			return fmt.Errorf(`%q has %d entries and "ttfts" %d; each needs one a request`, key, length(), len(ttfts))
		}
		return nil
	}
	window, err := row(top.row).number([]string{"duration"}, false)
	if err := cmp.Or(
		list("ttfts", &ttfts, func() int { return len(ttfts) }),
		// The gaps are most of the file, so they are read one request at a time.
		list("itls", nil, func() int { gaps = slices.Collect(parts(top["itls"])); return len(gaps) }),
		list("output_lens", &outputs, func() int { return len(outputs) }),
		list("input_lens", &inputs, func() int { return len(inputs) }),
		list("errors", &failures, func() int { return len(failures) }),
		err,
	); err != nil {
		return nil, err
	}

	f := &foreign{format: "vLLM", unit: "index", windowS: window, chunked: true}
	f.attempts, f.extras = make([]attempt, 0, len(ttfts)), make([]extra, 0, len(ttfts))
	for i := range ttfts {
		nan := math.NaN()
		a := attempt{id: strconv.Itoa(i), place: int32(i), ttftMS: summary.Round(1000 * *cmp.Or(ttfts[i], &nan)), maxGapMS: nan, latencyMS: nan, tokens: *cmp.Or(outputs[i], &nan)}
		more := extra{inputTokens: nan, tpotMS: nan}
		if inputs != nil {
			more.inputTokens = *cmp.Or(inputs[i], &nan)
		}
		err := cmp.Or(checkNumber("ttfts", a.ttftMS, false), checkNumber("output_lens", a.tokens, true), checkNumber("input_lens", more.inputTokens, true))
		// A traceback ends with its cause.
		switch message := strings.TrimSpace(*cmp.Or(failures[i], new(""))); {
		case message != "":
			more.message, a.ttftMS = message[strings.LastIndexByte(message, '\n')+1:], nan
		case !(a.tokens > 0): // vLLM counts no tokens for a failure, and may give it no message
			more.message, a.ttftMS = "no output", nan
		default:
			a.outcome, err = succeeded, cmp.Or(err, a.addGaps(gaps[i], &more))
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

func (a *attempt) addGaps(list string, more *extra) error {
	var seconds []*float64
	if unmarshal(list, &seconds) != nil {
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
