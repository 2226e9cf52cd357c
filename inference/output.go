package inference

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"sync"

	"edgesoak/inference/internal/driver"
	"edgesoak/inference/internal/wire"
)

const (
	maxLogLine = 8 << 10
	// recentLines is enough to reach back over a stack trace.
	recentLines  = 64
	tellingLines = 6
)

// output takes what one server process prints. It passes on whole lines, so that
// several servers can share a log, and keeps those that would explain a failure.
type output struct {
	log    io.Writer
	reader driver.LogReader
	// printed is signalled after each line.
	printed chan struct{}

	mu      sync.Mutex
	partial []byte
	recent  [recentLines]string
	lines   int
}

func newOutput(log io.Writer, reader driver.LogReader) *output {
	if log == nil {
		log = io.Discard
	}
	return &output{log: log, reader: reader, printed: make(chan struct{}, 1)}
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for piece := range bytes.Lines(data) {
		o.partial = append(o.partial, piece...)
		if piece[len(piece)-1] == '\n' || len(o.partial) >= maxLogLine {
			o.endLine()
		}
	}
	return len(data), nil
}

// flush passes on a last line that has no end.
func (o *output) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.partial) > 0 {
		o.endLine()
	}
}

func (o *output) endLine() {
	line := append(bytes.TrimRight(o.partial, "\r\n"), '\n')
	o.partial = line[:0]
	_, _ = o.log.Write(line) // the record reports its own failures
	text := string(line)
	o.recent[o.lines%recentLines] = text
	o.lines++
	if o.reader != nil {
		o.reader.LogLine(text)
	}
	select {
	case o.printed <- struct{}{}:
	default:
	}
}

// isComplaint goes by the level in lines such as "0.00.006.915 E llama_model_load: …", and otherwise by the words.
func isComplaint(line string) bool {
	if fields := strings.Fields(line); len(fields) > 2 && slices.Contains([]string{"D", "I", "W", "E"}, fields[1]) {
		return fields[1] == "E"
	}
	line = strings.ToLower(line)
	return slices.ContainsFunc([]string{
		"error", "failed", "couldn't", "out of memory", "assert", "not found", "requires",
	}, func(word string) bool {
		return strings.Contains(line, word)
	})
}

// last returns the recent lines, and those of them that report a failure.
func (o *output) last() (lines, complaints []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for i := max(0, o.lines-recentLines); i < o.lines; i++ {
		line := wire.Brief(o.recent[i%recentLines])
		if line != "" {
			lines = append(lines, line)
		}
		if isComplaint(line) {
			complaints = append(complaints, line)
		}
	}
	return lines, complaints
}

// telling returns the lines most likely to say why the server did not start:
// the first complaints, since later ones only follow from them.
func (o *output) telling() []string {
	lines, complaints := o.last()
	if len(complaints) > 0 {
		return complaints[:min(len(complaints), tellingLines)]
	}
	return lines[max(0, len(lines)-tellingLines):]
}
