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
	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

// MaxFileBytes bounds a file from another tool.
const MaxFileBytes = 128 << 20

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

var statuses = [...]trace.Status{failed: trace.StatusError, succeeded: trace.StatusSuccess, timedOut: trace.StatusTimeout, cancelled: trace.StatusCancelled}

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
			r.ID, r.Status, r.TTFTMS, r.MaxGapMS, r.LatencyMS, r.OutputTokens = a.id, statuses[a.outcome], a.ttftMS, a.maxGapMS, a.latencyMS, a.tokens
			if f.extras != nil {
				r.InputTokens, r.TPOTMS = f.extras[i].inputTokens, f.extras[i].tpotMS
			}
			if !yield(i, r) {
				return
			}
		}
	}
}

// checkRoom refuses a file that would end in the kernel's OOM killer or in a
// stack dump. The sizes are as measured, beside the text, which is held already.
func checkRoom(file *usertext.File, isJSON bool, roomBytes int64) error {
	need := 150 * int64(strings.Count(file.Text, "\n"))
	if isJSON { // a request is an object in a worksheet, and has a list of gaps in vLLM's result
		need = 150*int64(strings.Count(file.Text, "{")) + 300*int64(strings.Count(file.Text, "["))
		if strings.Contains(file.Text, "NaN") || strings.Contains(file.Text, "Infinity") {
			need += int64(len(file.Text)) // for a copy without them
		}
	}
	if need > roomBytes {
		return fmt.Errorf("%s: needs about %d MiB more memory, and %d MiB are free; read it on a larger machine, or split it", file.Path, need>>20, roomBytes>>20)
	}
	return nil
}

func parse(file *usertext.File) (*foreign, error) {
	start := strings.TrimSpace(file.Text)
	isJSON := strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[") && strings.HasSuffix(start, "]")
	isJSON = isJSON || strings.HasSuffix(strings.ToLower(file.Path), ".json")
	if err := checkRoom(file, isJSON, procfs.MemoryRoom()); err != nil {
		return nil, err
	}
	if !isJSON {
		return parseCSV(file)
	}
	top, err := decode(file)
	if err != nil {
		return nil, err
	}
	var read *foreign
	switch {
	case top["requests"] != "":
		read, err = parseWorksheet(top)
	case top["ttfts"] != "" || top["duration"] != "":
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
