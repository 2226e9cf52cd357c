// Package usertext reads the text files that users bring: UTF-8, or UTF-16 with its
// mark, with any line ending, and tables with the separators and number formats of
// spreadsheets. It also makes text from users and servers safe to print on a terminal.
package usertext

import (
	"bufio"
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
	Raw  string // as stored, for hashing and copying
	Text string // UTF-8 with "\n" line ends and no byte order mark
	// NotText names the first line with a byte that is not text. [Read] never returns such a file.
	NotText error
}

// Read reads and decodes a file of at most limit bytes. Its errors name the file.
func Read(path string, limit int64) (*File, error) {
	var raw strings.Builder
	_, err := readAtMost(path, limit, func(r io.Reader, size int) error {
		raw.Grow(size)
		_, err := io.Copy(&raw, r)
		return err
	})
	if err != nil {
		return nil, err
	}
	file := Decode(path, raw.String())
	if file.NotText != nil {
		return nil, file.NotText
	}
	return file, nil
}

// ReadLog is like [Read], for a large file of which only some columns are needed. Bytes that are not text become U+FFFD.
// To save memory, the stored bytes go to hash and not into Raw. It also returns how many they were.
func ReadLog(path string, limit int64, hash io.Writer) (*File, int64, error) {
	file := &File{Path: path}
	size, err := readAtMost(path, limit, func(r io.Reader, size int) (err error) {
		file.Text, err = decode(io.TeeReader(r, hash), size)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	file.findStray("\x00\ufffd")
	return file, size, nil
}

// readAtMost gives read the file and its likely size, and returns how many bytes it took.
func readAtMost(path string, limit int64, read func(r io.Reader, size int) error) (int64, error) {
	fail := func(err error) (int64, error) {
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathError.Err
		}
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	file, err := os.Open(path)
	if err != nil {
		return fail(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return fail(err)
	}
	if info.IsDir() {
		return fail(errors.New("is a folder, not a file"))
	}
	tooLarge := fmt.Errorf("is larger than the limit of %s", human.Bytes(float64(limit)))
	if info.Size() > limit {
		return fail(tooLarge)
	}
	// A pipe has no size, so the read is bounded too.
	bounded := &io.LimitedReader{R: file, N: limit + 1}
	if err := read(bounded, int(info.Size())); err != nil {
		return fail(err)
	}
	if bounded.N == 0 {
		return fail(tooLarge)
	}
	return limit + 1 - bounded.N, nil
}

// Decode turns a file's bytes into text. It never guesses an encoding, since a wrong guess changes what is sent.
func Decode(path, raw string) *File {
	file := &File{Path: path, Raw: raw}
	file.Text, _ = decode(strings.NewReader(raw), len(raw)) // reading from memory cannot fail
	if file.Text == raw {
		file.Text = raw // the two then share their memory, which a run holds to its end
	}
	if utf8.ValidString(raw) {
		file.findStray("\x00") // a U+FFFD is then the file's own
	} else {
		file.findStray("\x00\ufffd")
	}
	return file
}

// decode works on a stream, so that a large file is in memory only once.
func decode(raw io.Reader, size int) (string, error) {
	decoded := bufio.NewReader(transform.NewReader(raw, transform.Chain(unicode.BOMOverride(transform.Nop), unicode.UTF8.NewDecoder())))
	var text strings.Builder
	text.Grow(size)
	for returns := 0; ; {
		c, err := decoded.ReadByte()
		if c == '\r' {
			returns++
			continue
		}
		// "\r" ends a line, and so do "\r\n" and "\r\r\n". The last comes from writing CRLF through a text-mode file on Windows.
		if c == '\n' {
			returns = max(0, returns-2)
		}
		for ; returns > 0; returns-- {
			text.WriteByte('\n')
		}
		if errors.Is(err, io.EOF) {
			// A DOS end-of-file mark, and the zeros that a power cut leaves, hold no text.
			return strings.TrimRight(strings.TrimLeft(text.String(), "\ufeff"), "\x00\x1a"), nil
		} else if err != nil {
			return "", err
		}
		text.WriteByte(c)
	}
}

// findStray sets NotText if the text has one of these characters.
func (f *File) findStray(strays string) {
	if at := strings.IndexAny(f.Text, strays); at >= 0 {
		f.NotText = fmt.Errorf(`%s:%d: this line is not UTF-8 text; save the file as plain text in UTF-8 (in a spreadsheet, as "CSV UTF-8")`,
			f.Path, LineAt(f.Text, at))
	}
}

// LineAt returns the line, counted from 1, that holds a byte offset of text.
func LineAt(text string, offset int) int {
	return 1 + strings.Count(text[:min(max(offset, 0), len(text))], "\n")
}
