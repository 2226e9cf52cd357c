package product

import (
	"fmt"

	"edgesoak/internal/format/answertext"
	"edgesoak/internal/format/thinking"
	"edgesoak/trace"
)

// An answer beyond either bound is a flood, and fails.
const (
	maxAnswerBytes = 1 << 20
	maxDeliveries  = 1 << 16
)

var errFlood = fmt.Errorf("the product wrote more than %d MiB, or %d pieces, for one request", maxAnswerBytes>>20, maxDeliveries)

// answer collects the deliveries of one request.
type answer struct {
	text            []byte
	begun           bool
	blank           int // bytes at the start that show nothing
	firstMS, lastMS float64
	gaps            []float64
	// pieces counts the product's own deliveries, of which one read may bring several.
	pieces, opening int
	openingBytes    int
	follower        thinking.Follower
}

// add takes text that arrived at a time.
func (a *answer) add(text []byte, atMS float64) error {
	if len(a.text)+len(text) > maxAnswerBytes || a.pieces == maxDeliveries {
		return errFlood
	}
	a.text = append(a.text, text...)
	a.follower.Add(a.text, atMS)
	switch {
	case len(text) == 0:
		return nil
	case a.begun:
		a.gaps = append(a.gaps, trace.Millis(trace.Duration(atMS-a.lastMS)))
	default:
		length, visible := answertext.SkipBlank(a.text[a.blank:])
		if a.blank += length; !visible {
			return nil // a blank line ahead of the answer shows the user nothing
		}
		a.begun, a.firstMS = true, atMS
	}
	a.lastMS = atMS
	if a.pieces++; atMS == a.firstMS {
		a.opening, a.openingBytes = a.pieces, len(a.text)
	}
	return nil
}

func (a *answer) fill(row *trace.Request) {
	said := a.follower.Answer(a.text)
	if row.Answer, row.Reasoning = said.Text, string(said.Reasoning); said.Begun {
		row.FirstContentMS = &said.BeganMS
	} else if row.Status == trace.StatusSuccess && a.begun {
		fail(row, trace.ErrorEmpty, "the product wrote only its model's reasoning and no answer; raise max_tokens or turn reasoning off")
	}
	if !a.begun {
		return
	}
	if !said.Begun {
		row.SetText(trace.ReasoningText, thinking.Inside(a.text))
	}
	row.FirstTokenMS, row.LastContentMS = new(a.firstMS), new(a.lastMS)
	row.GapsMS, row.GapUnit = a.gaps, trace.GapChunk
	switch {
	case a.opening == a.pieces:
		row.GapsMS = []float64{} // it all came at once, and shows nothing of the pace
	case row.OutputTokens != nil && *row.OutputTokens == a.pieces:
		row.GapUnit = trace.GapToken
		if a.opening > 1 {
			row.FirstDeliveryTokens = a.opening
		}
	case row.OutputTokens != nil:
		row.FirstDeliveryBytes, row.TextBytes = a.openingBytes, len(a.text)
	}
}

func fail(row *trace.Request, code trace.ErrorCode, format string, args ...any) {
	row.Status, row.ErrorCode, row.Error = trace.StatusError, code, fmt.Sprintf(format, args...)
}
