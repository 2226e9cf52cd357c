package product

import (
	"bytes"
	"io"

	"edgesoak/internal/sys/child"
)

const maxLogLine = 8 << 10

// printout takes what one process prints. It passes on whole lines, since
// several processes share the log, and keeps the end to explain a failure.
type printout struct {
	log     io.Writer
	tail    child.Tail
	partial []byte
}

func (p *printout) Write(data []byte) (int, error) {
	_, _ = p.tail.Write(data) // cannot fail
	p.partial = append(p.partial, data...)
	if whole := bytes.LastIndexByte(p.partial, '\n') + 1; whole > 0 {
		p.pass(p.partial[:whole])
		p.partial = p.partial[:copy(p.partial, p.partial[whole:])]
	}
	if len(p.partial) >= maxLogLine {
		p.flush()
	}
	return len(data), nil
}

// flush passes on a line that has no end.
func (p *printout) flush() {
	if len(p.partial) > 0 {
		p.pass(append(p.partial, '\n'))
		p.partial = p.partial[:0]
	}
}

func (p *printout) pass(lines []byte) {
	if p.log != nil {
		_, _ = p.log.Write(lines) // the record thins a flood, and reports its own failures
	}
}

// explain says how a process ended, and what it printed last.
func (p *printout) explain(exit child.Exit) string {
	text := exit.String()
	if exit.Leftovers > 0 && exit.Success() {
		text += ", leaving other processes running, which were killed: it must stay in the foreground"
	}
	if last := p.tail.String(); last != "" {
		text += ": " + last
	}
	return text
}
