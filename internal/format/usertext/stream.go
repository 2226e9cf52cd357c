package usertext

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"edgesoak/internal/format/human"
)

const (
	pieceBytes = 256 << 10
	// longestLine bounds what a Stream holds at one time.
	longestLine = 4 << 20
)

// Stream reads a text file that is too large to hold, in pieces of whole lines.
// Each is decoded as [Decode] does it, and a small file is a single piece.
type Stream struct {
	path    string
	in      io.Reader
	limit   int64
	bytes   int64
	pending []byte
	ended   bool
	order   binary.ByteOrder // of UTF-16
	lines   int              // in the pieces so far
}

// Open opens a file of at most limit bytes. Its errors name the file.
func Open(path string, limit int64) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, named(path, err)
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = errors.New("is a folder, not a file")
	case info.Size() > limit:
		err = overLimit(limit)
	default:
		return file, nil
	}
	file.Close()
	return nil, named(path, err)
}

func overLimit(limit int64) error {
	return fmt.Errorf("is larger than the limit of %s", human.Bytes(float64(limit)))
}

func named(path string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}

// NewStream reads at most limit bytes from in, and names path in its errors.
func NewStream(path string, in io.Reader, limit int64) *Stream {
	return &Stream{path: path, in: in, limit: limit}
}

// Bytes returns how many have been read.
func (s *Stream) Bytes() int64 { return s.bytes }

// Next returns the next piece and the number of lines above it, or io.EOF.
func (s *Stream) Next() (text string, linesAbove int, err error) {
	if s.ended {
		return "", s.lines, io.EOF
	}
	raw, err := s.nextRaw()
	if err != nil {
		return "", s.lines, named(s.path, err)
	}
	if s.lines > 0 && s.order != nil {
		raw = append(s.encode("\ufeff"), raw...)
	}
	if text, err = Decode(raw); err != nil {
		// With the lines above put back, the message counts from the file's start.
		if _, placed := Decode(append(bytes.Repeat(s.encode("\n"), s.lines), raw...)); placed != nil {
			err = placed
		}
		return "", s.lines, named(s.path, err)
	}
	linesAbove = s.lines
	s.lines += strings.Count(text, "\n")
	return text, linesAbove, nil
}

// encode writes one character as the file would.
func (s *Stream) encode(character string) []byte {
	if s.order == nil {
		return []byte(character)
	}
	unit := make([]byte, 2)
	s.order.PutUint16(unit, uint16([]rune(character)[0]))
	return unit
}

func (s *Stream) nextRaw() ([]byte, error) {
	for {
		buffer := make([]byte, len(s.pending)+pieceBytes)
		kept := copy(buffer, s.pending)
		n, err := io.ReadFull(s.in, buffer[kept:])
		if buffer = buffer[:kept+n]; s.bytes == 0 {
			s.order = utf16Order(buffer)
		}
		switch s.bytes += int64(n); {
		case s.bytes > s.limit:
			return nil, overLimit(s.limit)
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			s.ended = true
			return buffer, nil
		case err != nil:
			return nil, err
		}
		if end := s.lastLineEnd(buffer); end > 0 {
			s.pending = buffer[end:]
			return buffer[:end], nil
		}
		// A power cut can leave any number of zeros at the end, and a few stand for them all.
		if text := len(bytes.TrimRight(buffer, "\x00")); len(buffer)-text > 4 {
			buffer = buffer[:text+2+(len(buffer)-text)%2]
		}
		if s.pending = buffer; len(buffer) > longestLine {
			return nil, fmt.Errorf("line %d is longer than the limit of %s", s.lines+1, human.Bytes(float64(longestLine)))
		}
	}
}

// lastLineEnd returns the offset after the last line end that is surely whole, or 0.
func (s *Stream) lastLineEnd(buffer []byte) int {
	lf, cr := s.encode("\n"), s.encode("\r")
	afterCR := true // or at the buffer's end, where a LF may yet follow
	for end := len(buffer) - len(buffer)%len(lf); end > 0; end -= len(lf) {
		unit := buffer[end-len(lf) : end]
		isCR := bytes.Equal(unit, cr)
		if bytes.Equal(unit, lf) || isCR && !afterCR {
			return end
		}
		afterCR = isCR
	}
	return 0
}

// FindHeader is [File.Table] without the rows. It returns nil if isHeader accepts no row.
func (f *File) FindHeader(isHeader func(cells []string) bool) *Table { return f.findHeader(isHeader) }

// EachRow calls visit for each row of a piece that holds something, until it returns false.
func EachRow(text string, separator rune, visit func(Row) bool) error {
	return eachRow(text, separator, visit)
}

// Add appends a row from [EachRow] to Rows, unless it repeats the header.
func (t *Table) Add(row Row) error { return t.add(row) }

// NotationOf returns the notation of a number that can be read only one way, and otherwise UnknownNotation.
func NotationOf(cell string) Notation { return shownNotation(cell) }
