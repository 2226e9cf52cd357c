package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/wav"
	"edgesoak/internal/format/worderror"
	"edgesoak/trace"
)

// A transcription request sends a clip of speech, and gets its words.
var transcriptionKind = Kind{
	Name:       metrics.KindTranscription,
	Keys:       selectionKeys,
	Input:      promptsKey,
	Example:    promptsExample,
	Needs:      `"audio"`,
	ByCommand:  true,
	lineKeys:   []string{"audio", "transcript"},
	sendsFiles: true,
	fromLine: func(l *line) (script, error) {
		if l.keys["audio"] == nil {
			return nil, nil
		}
		return readTranscription(l)
	},
	warmup: func(s *Source) script {
		return &transcription{files: &s.traffic.inputs.Prompts.attached, audio: lastClip(s), warmup: true}
	},
}

const (
	longestClip = 10 * time.Minute
	// maxTranscriptBytes is four times what can be said in the longest clip.
	maxTranscriptBytes = 32 << 10
)

var clipFile = &attachment{
	noun: "clip", mostBytes: 16 << 20, ifTooLarge: "cut it, or save it as 16 kHz mono",
	ifMissing: " ('edgesoak init voice' makes missing clips from their transcripts)",
	check: func(data []byte) (doubt string, err error) {
		switch clip, err := wav.Inspect(data); {
		case err != nil:
			return "", fmt.Errorf("%w; save the speech as WAV, as 'ffmpeg -i FILE -ar 16000 -ac 1 clip.wav' does", err)
		case clip.Length > longestClip:
			return "", fmt.Errorf("is longer than the limit of %g minutes; cut it", longestClip.Minutes())
		case clip.Length < shortestSpeech:
			return "", fmt.Errorf("is empty: it lasts only %v; record it again", clip.Length.Round(time.Microsecond))
		case clip.Surplus > 0:
			const doubt = "holds %v more than its header states, which a server may not hear; save it again"
			return fmt.Sprintf(doubt, clip.Surplus.Round(time.Millisecond)), nil
		case clip.Missing > 0 && !clip.Silent:
			const doubt = "is %v shorter than its header states, so its last words may be missing; copy or record it again"
			return fmt.Sprintf(doubt, clip.Missing.Round(time.Millisecond)), nil
		case clip.Silent:
			return "is silent, so nothing will be heard in it; check the recorder's input", nil
		}
		return "", nil
	},
}

type transcription struct {
	files *attachedFiles
	// audio names the clip, and said is what it says, or "" if that is not known.
	audio, said string
	// warmup asks only that the server answers, since the clip may be one in which nothing is heard.
	warmup bool

	length time.Duration
}

func readTranscription(l *line) (t *transcription, err error) {
	t = &transcription{files: l.attached}
	if l.keys["turns"] != nil {
		return nil, errors.New(`audio is one turn, so it cannot go with "turns"; give each clip a line of its own`)
	}
	if t.audio, err = text("audio", l.keys["audio"]); err != nil {
		return nil, errors.New(`audio must name a WAV file, as in "audio": "clips/lights.wav"`)
	}
	if value := l.keys["transcript"]; value != nil {
		if t.said, err = text("transcript", value); err != nil {
			return nil, err
		}
	}
	switch {
	case !l.firstReading:
		return t, nil
	case len(t.said) > maxTranscriptBytes:
		return nil, fmt.Errorf("transcript may hold at most %d KiB", maxTranscriptBytes>>10)
	case t.said != "" && len(worderror.Words(t.said)) == 0:
		return nil, errors.New("transcript has no words once brackets, fillers and punctuation are left out; write what the clip says")
	}
	return t, l.attached.register(clipFile, t.audio, l.number)
}

// lastClip is for a warm-up: the group sends it last, if at all, so no cache helps with it.
func lastClip(s *Source) (name string) {
	file, index := s.traffic.inputs.Prompts, s.selection.indexes[s.selection.Len()-1]
	l, _ := file.line(file.prompts[index], int(index)) // it was read without a fault before
	name, _ = text("audio", l.keys["audio"])
	return name
}

func (t *transcription) asked() string { return t.said }

func (t *transcription) describe(p *Prompt) { p.Bytes = int32(len(t.said)) }

func (t *transcription) request(_ *Source, call *inference.Call) (int, error) {
	data, err := t.files.read(clipFile, t.audio)
	if err != nil {
		return 0, err
	}
	clip, _ := wav.Inspect(data) // it is the file that was checked
	t.length, call.Audio = clip.Length, attachedPath(t.files.dir, t.audio)
	call.Post = inference.Post{
		Route: inference.TranscriptionRoute, Files: []inference.File{{Field: "file", Name: "clip.wav", Data: data}}, Validate: t.readReply,
	}
	return len(t.said), nil
}

func (t *transcription) readReply(body []byte, row *trace.Request) error {
	var reply struct{ Text *string }
	if json.Unmarshal(body, &reply) != nil || reply.Text == nil {
		return fmt.Errorf("the reply is not a transcript: %.200s", body)
	}
	if len(*reply.Text) > maxTranscriptBytes {
		return fmt.Errorf("the transcript is over %d KiB", maxTranscriptBytes>>10)
	}
	heard := strings.Join(strings.Fields(*reply.Text), " ")
	row.SetText(metrics.Heard, heard)
	return t.checkHeard(heard)
}

func (t *transcription) checkHeard(heard string) error {
	if !t.warmup && len(worderror.Words(heard)) == 0 {
		return inference.Faultf(trace.ErrorEmpty, "no words were heard in the clip (the transcript is %.200q)", heard)
	}
	return nil
}

// failIfUnheard holds a product command to the same rule as a server, and reports whether it broke it.
func (t *transcription) failIfUnheard(row *trace.Request) bool {
	heard, given := row.Texts[metrics.Heard]
	if !given || row.Status != trace.StatusSuccess {
		return false
	}
	err := t.checkHeard(heard)
	if err != nil {
		row.Status, row.ErrorCode, row.Error = trace.StatusError, trace.ErrorEmpty, err.Error()
	}
	return err != nil
}

func (t *transcription) reply(_ *Source, row *trace.Request) []Note {
	if row.Answer != "" { // a product command writes the words that it heard
		row.SetText(metrics.Heard, cmp.Or(row.Texts[metrics.Heard], row.Answer[:min(len(row.Answer), maxTranscriptBytes)]))
		row.Answer = ""
	}
	row.SetNumber("audio_s", t.length.Seconds())
	if row.LastContentMS != nil {
		row.SetNumber("working_ms", metrics.Between(row.SentMS, *row.LastContentMS))
	}
	t.countErrors(row)
	t.failIfUnheard(row)
	return nil
}

// countErrors holds what was heard against what was said.
func (t *transcription) countErrors(row *trace.Request) {
	if t.said == "" {
		return
	}
	said := worderror.Words(t.said)
	row.SetNumber(metrics.Words, float64(len(said)))
	row.SetNumber(metrics.Clip, float64(t.files.identity(t.audio)))
	if heard, given := row.Texts[metrics.Heard]; given {
		row.SetNumber(metrics.WordEdits, float64(worderror.Edits(said, worderror.Words(heard))))
	}
}
