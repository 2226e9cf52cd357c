package wav

import (
	"errors"
	"fmt"
	"math"
	"time"
)

const mostHeaderBytes = 64 << 10

// Stream follows WAV that arrives in pieces, and keeps none of its samples.
type Stream struct {
	header header
	begun  bool
	// held is the header so far, and later the start of a sample whose end has not come.
	held  []byte
	bytes int64 // of samples
	sound bool
}

// Add takes the next piece, and returns how much longer the audio now plays. Its errors read on from "the audio".
func (s *Stream) Add(piece []byte) (time.Duration, error) {
	if !s.begun {
		s.held = append(s.held, piece...)
		h, err := readHeader(s.held)
		switch {
		case errors.Is(err, errShort) && len(s.held) > mostHeaderBytes:
			return 0, fmt.Errorf("has no samples in its first %d KiB", mostHeaderBytes>>10)
		case errors.Is(err, errShort):
			return 0, nil
		case err != nil:
			return 0, err
		}
		s.header, s.begun, piece, s.held = h, true, s.held[h.start:], nil
	}
	if s.statesLength() { // what follows the samples, such as tags, is no audio
		piece = piece[:min(int64(len(piece)), int64(s.header.size)-s.bytes)]
	}
	before := s.Length()
	s.bytes += int64(len(piece))
	if !s.sound {
		s.held = append(s.held, piece...)
		s.sound = s.header.hasSound(s.held)
		s.held = s.held[len(s.held)-len(s.held)%int(s.header.Bits/8):]
	}
	return s.Length() - before, nil
}

// statesLength is false for a header that was written before the length was known.
func (s *Stream) statesLength() bool { return s.header.size > 0 && s.header.size < math.MaxInt32/2 }

// Length is how long the samples so far play.
func (s *Stream) Length() time.Duration {
	if !s.begun {
		return 0
	}
	return s.header.length(s.bytes)
}

// HasSound reports whether anything so far could be heard.
func (s *Stream) HasSound() bool { return s.sound }
