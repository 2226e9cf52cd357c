package goodput

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/usertext"
	"edgesoak/trace"
)

// parseVLLM reads the detailed result of vLLM's serving benchmark, whose times are in seconds.
func parseVLLM(top object) (*foreign, error) {
	var (
		ttfts, outputs, inputs []*float64
		gaps                   [][]*float64
		failures               []*string
	)
	list := func(key string, into any, length func() int) error {
		raw := top[usertext.Fold(key)]
		switch {
		case raw == nil && key == "input_lens":
		case raw == nil:
			return fmt.Errorf("has no %q, so it holds no single requests; run vLLM's benchmark with --save-result --save-detailed", key)
		case json.Unmarshal(raw, into) != nil:
			return fmt.Errorf("%q does not hold what vLLM writes: an entry a request, with numbers not in quotes", key)
		case length() != len(ttfts):
			return fmt.Errorf(`%q has %d entries and "ttfts" %d; each needs one a request`, key, length(), len(ttfts))
		}
		return nil
	}
	window, err := row(top.row).number([]string{"duration"}, false)
	if err := cmp.Or(
		list("ttfts", &ttfts, func() int { return len(ttfts) }),
		list("itls", &gaps, func() int { return len(gaps) }),
		list("output_lens", &outputs, func() int { return len(outputs) }),
		list("input_lens", &inputs, func() int { return len(inputs) }),
		list("errors", &failures, func() int { return len(failures) }),
		err,
	); err != nil {
		return nil, err
	}

	f := &foreign{format: "vLLM", windowS: window, chunked: true}
	for i := range ttfts {
		nan := math.NaN()
		a := attempt{Request: metrics.NewRequest(strconv.Itoa(i)), place: "index " + strconv.Itoa(i)}
		a.Status, a.TTFTMS, a.OutputTokens = trace.StatusError, summary.Round(1000**cmp.Or(ttfts[i], &nan)), *cmp.Or(outputs[i], &nan)
		if inputs != nil {
			a.InputTokens = *cmp.Or(inputs[i], &nan)
		}
		err := cmp.Or(checkNumber("ttfts", a.TTFTMS, false), checkNumber("output_lens", a.OutputTokens, true), checkNumber("input_lens", a.InputTokens, true))
		// A traceback ends with its cause.
		switch message := strings.TrimSpace(*cmp.Or(failures[i], new(""))); {
		case message != "":
			a.message, a.TTFTMS = message[strings.LastIndexByte(message, '\n')+1:], nan
		case !(a.OutputTokens > 0): // vLLM counts no tokens for a failure, and may give it no message
			a.message, a.TTFTMS = "no output", nan
		default:
			a.Status, err = trace.StatusSuccess, cmp.Or(err, a.addGaps(gaps[i]))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.place, err)
		}
		f.attempts = append(f.attempts, a)
	}
	return f, nil
}

func (a *attempt) addGaps(seconds []*float64) error {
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
	a.LatencyMS = summary.Round(a.TTFTMS + 1000*sum)
	if len(seconds) > 0 {
		a.MaxGapMS = summary.Round(1000 * longest)
		if a.OutputTokens > 1 {
			a.TPOTMS = summary.Round(1000 * sum / (a.OutputTokens - 1))
		}
	}
	return nil
}
