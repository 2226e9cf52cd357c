package goodput

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// The limits of a file from another tool.
const (
	MaxFileBytes = 128 << 20
	maxRequests  = 2_000_000
)

var errTooMany = fmt.Errorf("a file may hold at most %d requests; split it", maxRequests)

// maxNumber is beyond any real time or count, and keeps sums exact.
const maxNumber = 1e12

// foreign is a file from elsewhere, whatever its format.
type foreign struct {
	format  string
	windowS float64 // NaN if the file does not say
	slo     manifest.SLO
	chunked bool
	// unit is what an attempt's place counts: "line", "request" or "index".
	unit     string
	attempts []attempt
	// extras has an entry for each attempt of a format that tells more.
	extras []extra
}

// attempt is one request of such a file. It is small, since there may be millions.
type attempt struct {
	id                                  string
	ttftMS, maxGapMS, latencyMS, tokens float64
	place                               int32
	outcome                             outcome
	// gapUnknown tells a file with no gaps from a reply with no gap.
	gapUnknown bool
}

// outcome is an index into statuses.
type outcome uint8

const (
	failed outcome = iota
	succeeded
	timedOut
	cancelled
)

var statuses = [...]trace.Status{
	failed: trace.StatusError, succeeded: trace.StatusSuccess, timedOut: trace.StatusTimeout, cancelled: trace.StatusCancelled,
}

type extra struct {
	inputTokens, tpotMS float64
	// message is why the request failed.
	message string
}

func (f *foreign) place(a *attempt) string { return f.unit + " " + strconv.Itoa(int(a.place)) }

// requests yields each attempt by its index, always in the same Request.
func (f *foreign) requests(slo *manifest.SLO) iter.Seq2[int, *metrics.Request] {
	return func(yield func(int, *metrics.Request) bool) {
		r := metrics.NewRequest("")
		r.SLO = slo
		for i := range f.attempts {
			a := &f.attempts[i]
			r.ID, r.Status, r.TTFTMS, r.MaxGapMS, r.LatencyMS, r.OutputTokens = a.id, statuses[a.outcome],
				a.ttftMS, a.maxGapMS, a.latencyMS, a.tokens
			if f.extras != nil {
				r.InputTokens, r.TPOTMS = f.extras[i].inputTokens, f.extras[i].tpotMS
			}
			if !yield(i, r) {
				return
			}
		}
	}
}

func parse(file *usertext.File) (*foreign, error) {
	start := strings.TrimSpace(file.Text)
	isJSON := strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[") && strings.HasSuffix(start, "]")
	isJSON = isJSON || strings.HasSuffix(strings.ToLower(file.Path), ".json")
	if !isJSON {
		return parseCSV(file)
	}
	top, err := decode(file)
	if err != nil {
		return nil, err
	}
	var read *foreign
	switch {
	case top["requests"] != nil:
		read, err = parseWorksheet(top)
	case top["ttfts"] != nil || top["duration"] != nil:
		read, err = parseVLLM(top)
	default:
		err = errors.New(`has neither a "requests" list nor vLLM's "ttfts"; name a run's folder, or a file in one of those two forms`)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	return read, nil
}

// checkNumber refuses what no time or count can be. NaN, which is no value, passes.
func checkNumber(name string, value float64, whole bool) error {
	switch {
	case value < 0 || value > maxNumber:
		return fmt.Errorf("%s is %s; it must be from 0 to %g", name, strconv.FormatFloat(value, 'g', -1, 64), maxNumber)
	case whole && !math.IsNaN(value) && value != math.Trunc(value):
		return fmt.Errorf("%s is %v; it must be a whole number", name, value)
	}
	return nil
}
