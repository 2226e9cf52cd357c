// Package usertext reads the text files that users bring: UTF-8, or UTF-16 with its
// mark, with any line ending, and tables with the separators and number formats of
// spreadsheets. It also makes text from users and servers safe to print on a terminal.
package usertext

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"edgesoak/internal/format/human"
)

// File is a text file in memory.
type File struct {
	Path string
	Raw  []byte // as stored, for hashing and copying
	Text string // UTF-8 with "\n" line ends and no byte order mark
	// NotText names the first line with a byte that is not text. Only [ReadLoosely] returns such a file.
	NotText error
}

// Read reads and decodes a file of at most limit bytes. Its errors name the file.
func Read(path string, limit int64) (*File, error) {
	file, err := ReadLoosely(path, limit)
	if err != nil {
		return nil, err
	}
	if file.NotText != nil {
		return nil, file.NotText
	}
	return file, nil
}

// ReadLoosely is like [Read], for a caller that needs only a part of the file.
// Bytes that are not text become U+FFFD.
func ReadLoosely(path string, limit int64) (*File, error) {
	raw, err := readAtMost(path, limit)
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return Decode(path, raw), nil
}

func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, errors.New("is a folder, not a file")
	}
	tooLarge := fmt.Errorf("is larger than the limit of %s", human.Bytes(float64(limit)))
	if info.Size() > limit {
		return nil, tooLarge
	}
	// A pipe has no size, so the read is bounded too.
	var raw bytes.Buffer
	raw.Grow(int(info.Size()) + bytes.MinRead)
	if _, err := raw.ReadFrom(io.LimitReader(file, limit+1)); err != nil {
		return nil, err
	}
	if int64(raw.Len()) > limit {
		return nil, tooLarge
	}
	return raw.Bytes(), nil
}

// Decode turns a file's bytes into text. It never guesses an encoding, since a wrong guess changes what is sent.
func Decode(path string, raw []byte) *File {
	var decoded strings.Builder
	decoded.Grow(len(raw))
	// Neither memory nor these decoders can fail.
	_, _ = io.Copy(&decoded, transform.NewReader(bytes.NewReader(raw), unicode.BOMOverride(unicode.UTF8.NewDecoder())))

	// A DOS end-of-file mark, and the zeros that a power cut leaves, hold no text.
	text := strings.TrimRight(strings.TrimLeft(decoded.String(), "\ufeff"), "\x00\x1a")
	// "\r\r\n" comes from writing CRLF through a text-mode file on Windows.
	for _, lineEnd := range []string{"\r\r\n", "\r\n", "\r"} {
		text = strings.ReplaceAll(text, lineEnd, "\n")
	}
	file := &File{Path: path, Raw: raw, Text: text}
	strays := "\x00\ufffd"
	if utf8.Valid(raw) {
		strays = "\x00" // a U+FFFD is then the file's own
	}
	if at := strings.IndexAny(text, strays); at >= 0 {
		file.NotText = fmt.Errorf(`%s:%d: this line is not UTF-8 text; save the file as plain text in UTF-8 (in a spreadsheet, as "CSV UTF-8")`,
			path, LineAt(text, at))
	}
	return file
}

// LineAt returns the line, counted from 1, that holds a byte offset of text.
func LineAt(text string, offset int) int {
	return 1 + strings.Count(text[:min(max(offset, 0), len(text))], "\n")
}
