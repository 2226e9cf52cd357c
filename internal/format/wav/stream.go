package wav

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"
)

const mostHeaderBytes = 64 << 10

// Stream follows WAV that arrives in pieces, and keeps none of its samples.
type Stream struct {
	header header
	at     place
	// held is the header so far, then the start of a sample whose end has not come, then the start of what follows the samples.
	held  []byte
	bytes int64 // of samples
	// earlier is the length of the files before this one: some servers send a whole file for each phrase.
	earlier time.Duration
	sound   bool
}

// place says what a stream's next bytes are.
type place int

const (
	inHeader place = iota
	inSamples
	afterSamples
	inTags
)

// Add takes the next piece, and returns how much longer the audio now plays. Its errors read on from "the audio".
func (s *Stream) Add(piece []byte) (longer time.Duration, err error) {
	before := s.Length()
	for len(piece) > 0 && err == nil {
		switch s.at {
		case inHeader:
			piece, err = s.addHeader(piece)
		case inSamples:
			piece = s.addSamples(piece)
		case afterSamples:
			piece = s.addAfterSamples(piece)
		case inTags:
			piece = s.addTags(piece)
		}
	}
	return s.Length() - before, err
}

// addHeader, like the next three, returns what it has left for the next place.
func (s *Stream) addHeader(piece []byte) (rest []byte, err error) {
	s.held = append(s.held, piece...)
	h, err := readHeader(s.held)
	switch {
	case errors.Is(err, errShort) && len(s.held) > mostHeaderBytes:
		return nil, fmt.Errorf("has no samples in its first %d KiB", mostHeaderBytes>>10)
	case errors.Is(err, errShort):
		return nil, nil
	case err != nil:
		return nil, err
	}
	if !h.statesLength() {
		h.size = 0
	}
	s.earlier, s.bytes = s.Length(), 0
	s.header, s.at, rest, s.held = h, inSamples, s.held[h.start:], nil
	return rest, nil
}

func (s *Stream) addSamples(piece []byte) (rest []byte) {
	left, next := int64(s.header.size)-s.bytes, afterSamples
	if s.header.size == 0 { // only another file ends samples of no stated length
		left, next = int64(nextFile(piece)), inHeader
	}
	ends := left >= 0 && int64(len(piece)) >= left
	if ends {
		piece, rest = piece[:left], piece[left:]
	}
	s.bytes += int64(len(piece))
	if !s.sound {
		s.held = append(s.held, piece...)
		s.sound = s.header.hasSound(s.held)
		s.held = s.held[len(s.held)-len(s.held)%int(s.header.Bits/8):]
	}
	if ends {
		s.at, s.held = next, nil
	}
	return rest
}

func (s *Stream) addAfterSamples(piece []byte) (rest []byte) {
	const nameBytes = 4
	padding := int(s.header.size % 2)
	if s.held = append(s.held, piece...); len(s.held) < padding+nameBytes {
		return nil
	}
	rest, s.held = s.held, nil
	switch name := string(rest[padding : padding+nameBytes]); {
	case name == "RIFF":
		s.at, rest = inHeader, rest[padding:]
	case beginsTags(name), beginsTags(string(rest[:nameBytes])):
		s.at = inTags
	default: // the header stated only the length of the first piece
		s.at, s.header.size = inSamples, 0
	}
	return rest
}

func (s *Stream) addTags(piece []byte) (rest []byte) {
	s.held = append(s.held, piece...)
	if at := nextFile(s.held); at >= 0 {
		s.at, rest, s.held = inHeader, s.held[at:], nil
		return rest
	}
	s.held = s.held[max(0, len(s.held)-fileHead):]
	return nil
}

// nextFile returns where another file begins, or -1.
func nextFile(data []byte) int {
	for at := 0; ; at++ {
		skipped := bytes.Index(data[at:], []byte("RIFF"))
		if skipped < 0 {
			return -1
		}
		if at += skipped; beginsFile(data[at:]) {
			return at
		}
	}
}

// beginsTags reports whether four bytes begin a name, such as "LIST" or "id3 ".
func beginsTags(name string) bool {
	return strings.Trim(strings.ToLower(name[:3]), "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

// Length is how long the samples so far play.
func (s *Stream) Length() time.Duration {
	if s.bytes == 0 {
		return s.earlier
	}
	return s.earlier + s.header.length(s.bytes)
}

// Missing is how long the samples play that the header has stated, and that have not come.
func (s *Stream) Missing() time.Duration { return s.header.missing(s.bytes) }

// HasSound reports whether anything so far could be heard.
func (s *Stream) HasSound() bool { return s.sound }
