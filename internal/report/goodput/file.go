package goodput

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
	"sync"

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
	if isJSON {
		need = 2*int64(len(file.Text)) + 320*int64(strings.Count(file.Text, "{"))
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

// object is a JSON object by its folded keys, so that ttftMs and ttft_ms are one.
type object map[string]json.RawMessage

func (o *object) UnmarshalJSON(text []byte) error {
	var raw map[string]json.RawMessage
	if err := json.Unmarshal(text, &raw); err != nil {
		return errors.New("is not an object with named fields")
	}
	*o = object{}
	for key, value := range raw {
		name := usertext.Fold(key)
		if other, twice := (*o)[name]; twice && string(other) != string(value) {
			return fmt.Errorf("has %.40q twice, spelled two ways; keep one", name)
		}
		(*o)[name] = value
	}
	return nil
}

var foldedNames sync.Map

// folded remembers the folded form of a field's name, which is asked for in every row.
func folded(name string) string {
	known, ok := foldedNames.Load(name)
	if !ok {
		known, _ = foldedNames.LoadOrStore(name, usertext.Fold(name))
	}
	return known.(string)
}

// text returns the first of the keys that the object has, as a table's cell would hold it.
func (o object) text(keys ...string) (cell string, found bool) {
	for _, key := range keys {
		if raw, ok := o[folded(key)]; ok {
			if isNumber := raw[0] <= '9' && raw[0] != '"'; isNumber || json.Unmarshal(raw, &cell) != nil {
				cell = string(raw)
			}
			return cell, true
		}
	}
	return "", false
}

// decode reads the file's one JSON value. A bare list is taken as the requests.
func decode(file *usertext.File) (object, error) {
	text := withoutNonFinite(file.Text)
	// A decoder holds several copies of the text, so it only serves what is unusual or wrong.
	if top := (object{}); strings.HasPrefix(strings.TrimSpace(text), "{") && json.Unmarshal([]byte(text), &top) == nil {
		return top, nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	var value json.RawMessage
	if err := decoder.Decode(&value); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("%s:%d: is not valid JSON: %w", file.Path, usertext.LineAt(text, int(syntax.Offset)-1), err)
		}
		return nil, fmt.Errorf("%s: the JSON is empty or cut short; copy the file again", file.Path)
	}
	if rest := strings.TrimLeft(text[decoder.InputOffset():], " \t\r\n"); rest != "" {
		return nil, fmt.Errorf("%s:%d: more follows the first JSON value; keep one result a file", file.Path, usertext.LineAt(text, len(text)-len(rest)))
	}
	if value[0] == '[' {
		return object{"requests": value}, nil
	}
	var top object
	if err := json.Unmarshal(value, &top); err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	return top, nil
}

// withoutNonFinite turns the NaN and Infinity that Python writes into null.
func withoutNonFinite(text string) string {
	var out strings.Builder
	copied, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case !quoted && (c == 'N' || c == 'I' || c == '-'):
			for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
				if strings.HasPrefix(text[i:], word) {
					out.WriteString(text[copied:i] + "null")
					copied = i + len(word)
					i = copied - 1
					break
				}
			}
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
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
