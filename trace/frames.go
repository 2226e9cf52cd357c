package trace

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"
)

const (
	frameMagic = "\x28\xb5\x2f\xfd"
	// maxLineBytes and maxWindowBytes bound what a file can make a reader allocate.
	maxLineBytes   = 16 << 20
	maxWindowBytes = 32 << 20
)

var errNoFrame = errors.New("no frame starts here")

// span is a range of a file's bytes.
type span struct{ from, to int64 }

// layout is what a file holds: runs of good frames, and between them whatever else.
type layout struct {
	size int64
	good []span
	// arrived is size without the zeros that a power cut or a broken copy can leave at the end.
	arrived int64
	// unfinished is set when the file ends inside a frame or in such zeros.
	unfinished bool
}

func newDecoder() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
}

// scanFrames checks every frame of a file. After a bad one it looks for the
// next that checks out, so that damage costs only the frames it touches.
func scanFrames(path string) (layout, error) {
	file, size, err := openRegular(path)
	if err != nil {
		return layout{}, err
	}
	defer file.Close()
	decoder, err := newDecoder()
	if err != nil {
		return layout{}, err
	}
	defer decoder.Close()

	l := layout{size: size, arrived: size}
	source := &window{file: file, size: size}
	goodTo := int64(0)
	for at := int64(0); at < size; {
		end, err := frameEnd(source, at)
		if at == goodTo {
			l.unfinished = errors.Is(err, io.EOF)
		}
		if err != nil || !frameIsGood(decoder, io.NewSectionReader(source, at, end-at)) {
			at = source.find(frameMagic, at+1)
			continue
		}
		if at == goodTo && len(l.good) > 0 {
			l.good[len(l.good)-1].to = end
		} else {
			l.good = append(l.good, span{at, end})
		}
		at, goodTo, l.unfinished = end, end, false
	}
	// A checksum may well end in a zero or two, but hardly be all zeros.
	if zeros := source.trailingZeros(goodTo); zeros >= 4 || zeros == size-goodTo {
		l.arrived -= zeros
		l.unfinished = l.unfinished || zeros > 0
	}
	return l, source.err
}

// frameEnd follows the block headers of the frame at an offset. It returns
// io.EOF if the file ends first.
func frameEnd(source *window, at int64) (int64, error) {
	head := source.peek(at, zstd.HeaderMaxSize)
	if !bytes.HasPrefix([]byte(frameMagic), head[:min(len(head), len(frameMagic))]) {
		return 0, errNoFrame
	}
	var header zstd.Header
	switch err := header.Decode(head); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return 0, io.EOF
	case err != nil || !header.HasCheckSum:
		return 0, errNoFrame
	}
	at += int64(header.HeaderSize)
	for last := false; !last; {
		b := source.peek(at, 3)
		if len(b) < 3 {
			return 0, io.EOF
		}
		const runLengthBlock, maxBlock = 1, 128 << 10
		block := int64(b[0]) | int64(b[1])<<8 | int64(b[2])<<16
		length := block >> 3
		// Zeros would read as empty blocks, one after another to the end of the file.
		if block == 0 || length > maxBlock || (header.HasFCS && uint64(length) > header.FrameContentSize) {
			return 0, errNoFrame
		}
		if block>>1&3 == runLengthBlock {
			length = 1
		}
		at, last = at+3+length, block&1 == 1
	}
	const checksumBytes = 4
	if at+checksumBytes > source.size {
		return 0, io.EOF
	}
	return at + checksumBytes, nil
}

func frameIsGood(decoder *zstd.Decoder, frame io.Reader) bool {
	last := lastByte('\n')
	if decoder.Reset(frame) != nil {
		return false
	}
	_, err := decoder.WriteTo(&last)
	return err == nil && last == '\n'
}

type lastByte byte

func (b *lastByte) Write(p []byte) (int, error) {
	if len(p) > 0 {
		*b = lastByte(p[len(p)-1])
	}
	return len(p), nil
}

// window buffers the many small reads of a scan. It keeps the first read error.
type window struct {
	file   *os.File
	size   int64
	from   int64
	buffer []byte
	err    error
}

const windowBytes = 256 << 10

// peek returns up to n bytes, at most windowBytes, valid until the next call.
func (w *window) peek(at int64, n int) []byte {
	to := min(at+int64(n), w.size)
	if at >= to {
		return nil
	}
	if at < w.from || to > w.from+int64(len(w.buffer)) {
		if w.buffer == nil {
			w.buffer = make([]byte, min(windowBytes, w.size))
		}
		read, err := w.file.ReadAt(w.buffer[:cap(w.buffer)], at)
		if err != nil && !errors.Is(err, io.EOF) && w.err == nil {
			w.err = err
		}
		w.from, w.buffer = at, w.buffer[:read]
	}
	return w.buffer[at-w.from : min(to-w.from, int64(len(w.buffer)))]
}

func (w *window) ReadAt(p []byte, at int64) (n int, err error) {
	for n < len(p) {
		part := w.peek(at+int64(n), min(len(p)-n, windowBytes))
		if len(part) == 0 {
			return n, io.EOF
		}
		n += copy(p[n:], part)
	}
	return n, nil
}

// find returns the next offset of text, or the file's size.
func (w *window) find(text string, at int64) int64 {
	for {
		part := w.peek(at, 4096)
		if len(part) < len(text) {
			return w.size
		}
		if i := bytes.Index(part, []byte(text)); i >= 0 {
			return at + int64(i)
		}
		at += int64(len(part) - len(text) + 1)
	}
}

func (w *window) trailingZeros(notBefore int64) int64 {
	for end := w.size; end > notBefore; {
		from := max(notBefore, end-windowBytes)
		if data := bytes.TrimRight(w.peek(from, int(end-from)), "\x00"); len(data) > 0 {
			return w.size - from - int64(len(data))
		}
		end = from
	}
	return w.size - notBefore
}

// lineReader is the memory that reading a file takes. For a short run, making
// it anew at each pass costs more than the reading.
type lineReader struct {
	decoder    *zstd.Decoder
	compressed *bufio.Reader
	text       []byte
}

func (r *Record) takeLineReader() (*lineReader, error) {
	if spare, ok := r.lineReaders.Get().(*lineReader); ok {
		return spare, nil
	}
	const bufferBytes = 32 << 10
	decoder, err := newDecoder()
	return &lineReader{decoder, bufio.NewReaderSize(nil, bufferBytes), make([]byte, bufferBytes)}, err
}

// readLines calls yield for each line in the spans of a file, until it returns
// false. A line has no line end, and is valid only during the call.
func (r *Record) readLines(name string, spans []span, yield func(line []byte) bool) error {
	if len(spans) == 0 {
		return nil
	}
	file, _, err := openRegular(r.path(name))
	if err != nil {
		return err
	}
	defer file.Close()
	in, err := r.takeLineReader()
	if err != nil {
		return err
	}
	defer r.lineReaders.Put(in) // its decoder has no goroutine, so it needs no closing

	parts := make([]io.Reader, len(spans))
	for i, s := range spans {
		parts[i] = io.NewSectionReader(file, s.from, s.to-s.from)
	}
	in.compressed.Reset(io.MultiReader(parts...))
	if err := in.decoder.Reset(in.compressed); err != nil {
		return err
	}
	lines := bufio.NewScanner(in.decoder)
	lines.Buffer(in.text, maxLineBytes)
	// A read error may come in the middle of a line, which must not pass for a row.
	unfinished := false
	lines.Split(func(data []byte, atEnd bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, false)
		unfinished = atEnd && advance == 0 && len(data) > 0
		return advance, line, err
	})
	for lines.Scan() {
		if !yield(lines.Bytes()) {
			return nil
		}
	}
	if lines.Err() == nil && unfinished {
		return errors.New("the last line has no end")
	}
	return lines.Err()
}
