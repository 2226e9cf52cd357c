package workload

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"edgesoak/inference"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/trace"
)

// This file is all that a new kind of request needs. The made-up kind "tone" uploads
// bytes, and the server streams them back. Its figure is the share that came back wrong.

// AddToneKind puts the kind in both tables, for the length of a test.
func AddToneKind(t *testing.T) {
	workloads, figures := Kinds, metrics.Kinds
	t.Cleanup(func() { Kinds, metrics.Kinds = workloads, figures })
	Kinds, metrics.Kinds = append(slices.Clip(Kinds), &toneKind), append(slices.Clip(metrics.Kinds), &toneFigures)
}

var toneKind = Kind{
	Name: "tone", Keys: selectionKeys, Input: promptsKey, Example: promptsExample, Needs: `"samples"`,
	lineKeys: []string{"samples"},
	fromLine: func(l *line) (script, error) {
		if l.keys["samples"] == nil {
			return nil, nil
		}
		n, ok := number(l.keys["samples"])
		if !ok || n < 2 {
			return nil, errors.New("samples must be a number from 2 up")
		}
		return tone(bytes.Repeat([]byte{0xff}, int(n))), nil
	},
}

var firstSound = &metrics.Figure{
	Name: "first_sound_ms", Unit: metrics.Millis, Better: metrics.Lower, Label: "first sound", Meaning: "wait for the first sample",
	Advice: "Use a faster server.", Evidence: []metrics.Source{metrics.Work, metrics.Timing},
	Sample: metrics.Number("first_sound_ms"), Timed: "sent to the first sample",
}

var toneFigures = metrics.Kind{
	Name: "tone", Noun: "tone", Requests: true, FirstOutput: firstSound,
	Numbers: []string{"first_sound_ms", "samples", "wrong_samples"}, Texts: []string{"heard"}, Spans: []string{"play"},
	Headline: []string{"first_sound_ms.p50", "latency_ms.p50", "echo.error_rate"},
	Figures: []*metrics.Figure{firstSound, {
		Name: "echo.error_rate", Unit: metrics.Share, Better: metrics.Lower, Label: "echo errors",
		Meaning: "share of samples that came back wrong",
		Advice:  "Mend the echo.", Evidence: []metrics.Source{metrics.Work}, Ratio: metrics.SumOver("wrong_samples", "samples"),
	}, {
		Name: "echo.samples", Label: "samples", Meaning: "samples that came back",
		Advice: "Send more.", Evidence: []metrics.Source{metrics.Work}, Grows: true, Total: metrics.OfSuccesses("samples"),
	}},
}

type tone []byte

func (t tone) describe(p *Prompt) { p.Bytes = int32(len(t)) }

func (t tone) request(_ *Source, call *inference.Call) (int, error) {
	samples, wrong, firstMS := 0, 0, math.Inf(1)
	call.Post = inference.Post{
		Route: "/echo", Body: t, ContentType: "application/octet-stream",
		Receive: func(piece []byte, arrivedMS float64, _ *trace.Request) error {
			samples, wrong, firstMS = samples+len(piece), wrong+len(piece)-bytes.Count(piece, t[:1]), min(firstMS, arrivedMS)
			return nil
		},
		Validate: func(_ []byte, row *trace.Request) error {
			row.SetNumber("first_sound_ms", metrics.Between(row.SentMS, firstMS))
			row.SetNumber("spans.play", metrics.Between(firstMS, row.DoneMS))
			row.SetNumber("samples", float64(samples))
			row.SetNumber("wrong_samples", float64(wrong))
			row.SetText("heard", "=a tone")
			return nil
		},
	}
	return len(t), nil
}

func (tone) reply(*Source, *trace.Request) []Note { return nil }
