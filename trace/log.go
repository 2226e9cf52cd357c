package trace

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"unicode/utf8"
)

const (
	maxLogLine = 8 << 10 // a longer one is broken up
	// The servers together may write logBurstBytes at once and logBytesPerSecond
	// on average. Of the rest, each flush keeps the last logTailBytes or so,
	// because a server's last words say why it died.
	logBurstBytes     = 1 << 20
	logBytesPerSecond = 16 << 10
	logTailBytes      = 8 << 10
)

// logBuffer has a lock of its own, so that a flood never delays a sample.
type logBuffer struct {
	mu         sync.Mutex
	rows       []byte
	allowance  int
	refilledMS float64
	tail       []byte // the latest lines over the allowance
	leftOut    int
	unfinished map[*logWriter]struct{}
	closed     bool
}

type logWriter struct {
	writer  *Writer
	source  string
	line    []byte
	beganMS float64
}

// Log returns a writer for one stream of a server's output. Each line is kept
// as "[elapsed_ms source] text". Writing never blocks and never fails; a flood
// is thinned, and the log says by how much.
func (w *Writer) Log(source string) io.Writer {
	return &logWriter{writer: w, source: source}
}

func (l *logWriter) Write(text []byte) (int, error) {
	now, log := l.writer.now(), &l.writer.log
	log.mu.Lock()
	defer log.mu.Unlock()
	if log.closed {
		return len(text), nil
	}
	for rest := text; len(rest) > 0; {
		if len(l.line) == 0 {
			l.beganMS = now
		}
		part, _, ended := bytes.Cut(rest[:min(len(rest), maxLogLine-len(l.line))], []byte("\n"))
		l.line = append(l.line, part...)
		rest = rest[len(part):]
		if ended {
			rest = rest[1:]
		}
		if ended || len(l.line) == maxLogLine {
			log.finishLine(l)
		}
	}
	if len(l.line) > 0 {
		if log.unfinished == nil {
			log.unfinished = map[*logWriter]struct{}{}
		}
		log.unfinished[l] = struct{}{}
	}
	return len(text), nil
}

func (b *logBuffer) finishLine(l *logWriter) {
	text := bytes.TrimSuffix(l.line, []byte("\r"))
	if hide := l.writer.hide; hide != nil {
		text = []byte(hide(string(text)))
	}
	if !utf8.Valid(text) {
		// This also keeps zstd's magic number out of the file's content.
		text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	}
	if before := len(b.rows); b.allowance > 0 {
		b.rows = appendLogLine(b.rows, l.beganMS, l.source, text)
		b.allowance -= len(b.rows) - before
	} else {
		b.tail = appendLogLine(b.tail, l.beganMS, l.source, text)
		if len(b.tail) > 2*logTailBytes {
			old := b.tail[:bytes.LastIndexByte(b.tail[:len(b.tail)-logTailBytes], '\n')+1]
			b.leftOut += bytes.Count(old, []byte("\n"))
			b.tail = b.tail[:copy(b.tail, b.tail[len(old):])]
		}
	}
	l.line = l.line[:0]
	delete(b.unfinished, l)
}

func appendLogLine(rows []byte, atMS float64, source string, text []byte) []byte {
	rows = appendFixed(append(rows, '['), atMS, 0)
	rows = append(append(append(rows, ' '), source...), "] "...)
	return append(append(rows, text...), '\n')
}

func (b *logBuffer) drainTo(s *store, atMS float64, last bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for l := range b.unfinished {
		// A line that has waited through a whole flush may never get its end.
		if last || l.beganMS < b.refilledMS {
			b.finishLine(l)
		}
	}
	if len(s.files[logStream].rows) > 0 && !last {
		return // the disk has not taken the previous lines, so no more are allowed
	}
	if b.leftOut > 0 {
		b.rows = appendLogLine(b.rows, atMS, "edgesoak", fmt.Appendf(nil, "%d lines left out: too much output", b.leftOut))
	}
	b.rows = s.take(logStream, append(b.rows, b.tail...))
	b.tail, b.leftOut, b.closed = b.tail[:0], 0, last
	b.allowance = int(min(logBurstBytes, float64(b.allowance)+(atMS-b.refilledMS)/1000*logBytesPerSecond))
	b.refilledMS = atMS
}
