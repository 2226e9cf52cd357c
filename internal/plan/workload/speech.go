package workload

import (
	"fmt"
	"time"
	"unicode/utf8"

	"edgesoak/inference"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/wav"
	"edgesoak/trace"
)

// A speech request has a line's prompt spoken.
var speechKind = Kind{
	Name:      metrics.KindSpeech,
	Keys:      selectionKeys,
	Input:     promptsKey,
	Example:   promptsExample,
	Needs:     fmt.Sprintf(`"prompt", of at most %d characters`, maxSpokenRunes),
	ByCommand: true,
	fromLine:  readSpeech,
	warmup:    func(*Source) script { return &speech{text: warmupText} },
}

const (
	// maxSpokenRunes is the limit of OpenAI's route.
	maxSpokenRunes = 4096
	// shortestSpeech is less than any word, and more than the tags or the error message that may follow a header.
	shortestSpeech = 10 * time.Millisecond
)

type speech struct {
	text   string
	player player
}

func readSpeech(l *line) (script, error) {
	switch value := l.keys["prompt"]; {
	case value == nil:
		return nil, nil
	case l.firstReading && len(value) <= maxSpokenRunes:
		return &speech{}, nil // the chat kind checks the line
	}
	prompt, err := text("prompt", l.keys["prompt"])
	if err != nil {
		return nil, err
	}
	if utf8.RuneCountInString(prompt) > maxSpokenRunes {
		l.passOver(metrics.KindSpeech)
		return nil, nil
	}
	return &speech{text: prompt}, nil
}

// describe adds nothing: the same line is a chat too.
func (s *speech) describe(*Prompt) {}

func (s *speech) request(_ *Source, call *inference.Call) (int, error) {
	call.Post, call.Text, call.Spoken = s.player.play(s.text), s.text, true
	return len(s.text), nil
}

func (s *speech) reply(_ *Source, row *trace.Request) []Note {
	s.player.fill(row)
	return nil
}

// SpeechRequest asks for text to be spoken. It asks for WAV, whose header states the rate.
// OpenAI's route insists on a voice; the engine's options may name another.
func SpeechRequest(text string) inference.Post {
	return inference.Post{Route: inference.SpeechRoute, Fields: map[string]any{"input": text, "voice": "alloy", "response_format": "wav"}}
}

// player stands for a loudspeaker that begins with the first audio, and plays all that follows as soon as it can.
type player struct {
	played time.Duration
	// sounded says that something could be heard. Silent samples that are sent ahead of it do not end the wait.
	sounded bool
	// firstMS is when the first sound came, and emptyMS is when it will have played all the samples that have.
	firstMS, emptyMS     float64
	silenceMS, longestMS float64
	// workingMS is the time that its requests took.
	workingMS float64
}

// play returns the request for a text, whose audio follows what the player has already.
func (p *player) play(text string) inference.Post {
	var audio wav.Stream
	post := SpeechRequest(text)
	post.Receive = func(piece []byte, arrivedMS float64, _ *trace.Request) error {
		length, err := audio.Add(piece)
		if err != nil {
			return fmt.Errorf("the audio %w", err)
		}
		p.add(length, arrivedMS, audio.HasSound())
		return nil
	}
	post.Validate = func(_ []byte, row *trace.Request) error {
		p.workingMS += row.DoneMS - row.SentMS
		switch {
		case audio.Length() == 0:
			return inference.Faultf(trace.ErrorEmpty, "the reply to %.60q holds no audio samples", text)
		case audio.Length() < shortestSpeech:
			return inference.Faultf(trace.ErrorEmpty, "the audio of %.60q lasts only %v", text, audio.Length().Round(time.Microsecond))
		case !audio.HasSound():
			return inference.Faultf(trace.ErrorEmpty, "the audio of %.60q is silent", text)
		case audio.Missing() > 0:
			lacks := audio.Missing().Round(time.Millisecond)
			return fmt.Errorf("the audio of %.60q is cut short: it lacks %v of the length in its header", text, lacks)
		}
		return nil
	}
	return post
}

func (p *player) add(length time.Duration, arrivedMS float64, hasSound bool) {
	if length == 0 {
		return
	}
	if !p.sounded {
		p.firstMS, p.emptyMS, p.sounded = arrivedMS, max(p.emptyMS, arrivedMS), hasSound
	}
	pauseMS := max(0, arrivedMS-p.emptyMS)
	p.silenceMS, p.longestMS = p.silenceMS+pauseMS, max(p.longestMS, pauseMS)
	p.played, p.emptyMS = p.played+length, p.emptyMS+pauseMS+1000*length.Seconds()
}

func (p *player) fill(row *trace.Request) {
	if !p.sounded {
		return
	}
	row.SetNumber(metrics.FirstAudio.Name, metrics.Between(row.SentMS, p.firstMS))
	row.SetNumber("silence_ms", metrics.Between(0, p.silenceMS))
	row.SetNumber("max_silence_ms", metrics.Between(0, p.longestMS))
	row.SetNumber("working_ms", metrics.Between(0, p.workingMS))
	row.SetNumber("audio_s", p.played.Seconds())
}
