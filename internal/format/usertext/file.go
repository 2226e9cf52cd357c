// Package usertext reads text files as people really save them: with a byte
// order mark, in UTF-16 or Windows-1252, with any line ending, and tables with
// the separators and number formats of spreadsheets. It also
// makes text from users and servers safe to print on a terminal.
package usertext

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"
)

// File is a text file in memory.
type File struct {
	Path string
	Raw  []byte // as stored, for hashing and copying
	Text string // UTF-8 with "\n" line ends and no byte order mark
}

// Read reads and decodes a file of at most limit bytes. Its errors name the file.
func Read(path string, limit int64) (*File, error) { return read(path, limit, false) }

// ReadLarge is like [Read], but a line of Text may end in "\r\n". A file in UTF-8
// then takes no memory for Text, which shares it with Raw: do not change Raw.
func ReadLarge(path string, limit int64) (*File, error) { return read(path, limit, true) }

func read(path string, limit int64, inPlace bool) (*File, error) {
	raw, err := readAtMost(path, limit)
	if err != nil {
		return nil, named(path, err)
	}
	text, err := decode(raw, inPlace)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &File{Path: path, Raw: raw, Text: text}, nil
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
	tooLarge := overLimit(limit)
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

// Decode turns UTF-8, UTF-16 or Windows-1252 into UTF-8 with "\n" line ends and
// no byte order mark. It refuses what is not text, and mixed encodings.
func Decode(raw []byte) (string, error) { return decode(raw, false) }

func decode(raw []byte, inPlace bool) (string, error) {
	text, err := toUTF8(raw, inPlace)
	if err != nil {
		return "", err
	}
	// A DOS end-of-file mark, and the zeros that a power cut leaves, hold no text.
	text = strings.TrimRight(strings.TrimLeft(text, "\ufeff"), "\x00\x1a")
	if returns := strings.Count(text, "\r"); returns > 0 && (!inPlace || returns != strings.Count(text, "\r\n")) {
		// "\r\r\n" comes from writing CRLF through a text-mode file on Windows.
		text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
	}
	if at := strings.IndexByte(text, 0); at >= 0 {
		return "", fmt.Errorf("line %d holds a NUL byte, so this is not a text file; save it as UTF-8 text", LineAt(text, at))
	}
	return unfence(text), nil
}

// unfence drops the Markdown fence around text that was copied from a page or a
// chat. The lines keep their numbers.
func unfence(text string) string {
	const fence = "```"
	trimmed := strings.TrimSpace(text)
	opening, body, _ := strings.Cut(trimmed, "\n")
	if body, closed := strings.CutSuffix(body, "\n"+fence); closed && strings.HasPrefix(opening, fence) {
		return strings.Repeat("\n", LineAt(text, strings.Index(text, fence))) + body + "\n"
	}
	return text
}

// LineAt returns the line, counted from 1, that holds a byte offset of text.
func LineAt(text string, offset int) int {
	return 1 + strings.Count(text[:min(max(offset, 0), len(text))], "\n")
}

// containers are the binary files that get handed over in place of a text file.
var containers = [...]struct{ magic, advice string }{
	{"PK\x03\x04", "is a zip archive or a workbook (.xlsx, .ods); export it as CSV or plain text"},
	{"\xd0\xcf\x11\xe0", "is an Office document (.xls, .doc); export it as CSV or plain text"},
	{"\x1f\x8b", "is compressed with gzip; unpack it first"},
	{"\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it first"},
	{"GGUF", "is a GGUF model, not a text file"},
	{"%PDF-", "is a PDF document, not a text file"},
	{`{\rtf`, "is rich text (RTF); save it as plain text"},
	{"\xff\xfe\x00\x00", "is in UTF-32; save it as UTF-8"},
	{"\x00\x00\xfe\xff", "is in UTF-32; save it as UTF-8"},
}

func toUTF8(raw []byte, inPlace bool) (string, error) {
	for _, container := range containers {
		if bytes.HasPrefix(raw, []byte(container.magic)) {
			return "", errors.New(container.advice)
		}
	}
	if order := utf16Order(raw); order != nil {
		return fromUTF16(raw, order)
	}
	switch {
	case !utf8.Valid(raw):
		return fromWindows1252(raw)
	case inPlace:
		return unsafe.String(unsafe.SliceData(raw), len(raw)), nil
	}
	return string(raw), nil
}

// utf16Order knows UTF-16 by its mark, or by the zero halves of ASCII characters.
func utf16Order(raw []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(raw, []byte{0xff, 0xfe}):
		return binary.LittleEndian
	case bytes.HasPrefix(raw, []byte{0xfe, 0xff}):
		return binary.BigEndian
	}
	head := raw[:min(len(raw), 512)&^1]
	var first, second int
	for i := 0; i < len(head); i += 2 {
		switch {
		case head[i] == 0 && head[i+1] != 0:
			first++
		case head[i] != 0 && head[i+1] == 0:
			second++
		}
	}
	switch most := max(len(head)/4, 1); {
	case second > most:
		return binary.LittleEndian
	case first > most:
		return binary.BigEndian
	}
	return nil
}

func fromUTF16(raw []byte, order binary.ByteOrder) (string, error) {
	if len(raw)%2 != 0 {
		return "", errors.New("is UTF-16 that ends in half a character; it was cut short, or added to in another encoding")
	}
	var text strings.Builder
	text.Grow(len(raw) / 2)
	for i := 0; i < len(raw); i += 2 {
		r := rune(order.Uint16(raw[i:]))
		if utf16.IsSurrogate(r) {
			var low rune
			if i += 2; i < len(raw) {
				low = rune(order.Uint16(raw[i:]))
			}
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return "", fmt.Errorf("line %d holds a broken UTF-16 character; save the file as UTF-8", LineAt(text.String(), text.Len()))
			}
		}
		text.WriteRune(r)
	}
	return text.String(), nil
}

// windows1252 holds bytes 0x80 to 0x9f, the only ones that differ from Latin-1.
var windows1252 = [32]rune{
	'€', 0, '‚', 'ƒ', '„', '…', '†', '‡', 'ˆ', '‰', 'Š', '‹', 'Œ', 0, 'Ž', 0,
	0, '‘', '’', '“', '”', '•', '–', '—', '˜', '™', 'š', '›', 'œ', 0, 'ž', 'Ÿ',
}

// maxAccentRun is the longest run of non-ASCII bytes taken for Western text.
// Cyrillic and East Asian code pages give longer ones, and would read as nonsense.
const maxAccentRun = 4

func fromWindows1252(raw []byte) (string, error) {
	var text strings.Builder
	text.Grow(len(raw))
	run := 0
	for i, b := range raw {
		r := rune(b)
		if run++; b < utf8.RuneSelf {
			run = 0
		} else if b < 0xa0 {
			r = windows1252[b-0x80]
		}
		if _, size := utf8.DecodeRune(raw[i:]); size > 1 || run > maxAccentRun || r == 0 && b != 0 {
			return "", fmt.Errorf("line %d is not valid UTF-8, and the file is not Windows-1252 either; save it as UTF-8", firstInvalidLine(raw))
		}
		text.WriteRune(r)
	}
	return text.String(), nil
}

func firstInvalidLine(raw []byte) int {
	number := 0
	for line := range bytes.Lines(raw) {
		if number++; !utf8.Valid(line) {
			break
		}
	}
	return number
}
