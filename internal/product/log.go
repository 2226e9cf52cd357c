package product

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"

	"edgesoak/internal/child"
)

const (
	maxLogLine        = 4 << 10
	logBytesPerMinute = 256 << 10
)

// logbook passes on what a program prints, within a budget, so that a flood
// cannot fill the card.
type logbook struct {
	name string
	to   io.Writer

	mu     sync.Mutex
	minute time.Time
	spent  int
}

// allow reports whether a line fits the budget, and says so in the log when the first does not.
func (l *logbook) allow(size int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.minute) > time.Minute {
		l.minute, l.spent = time.Now(), 0
	}
	if l.to == nil || l.spent > logBytesPerMinute {
		return false
	}
	if l.spent += size; l.spent > logBytesPerMinute {
		fmt.Fprintf(l.to, "[%s] (more than %d KiB in a minute; the rest of that minute is left out)\n", l.name, logBytesPerMinute>>10)
	}
	return l.spent <= logBytesPerMinute
}

// line reports whether there was room for it.
func (l *logbook) line(text []byte) bool {
	text = bytes.TrimRight(text[:min(len(text), maxLogLine)], "\r\n")
	allowed := l.allow(len(l.name) + len(text) + len("[] \n"))
	if allowed {
		fmt.Fprintf(l.to, "[%s] %s\n", l.name, text)
	}
	return allowed
}

// printout is one process's stream into a logbook. It passes on whole lines,
// since several processes share the log.
type printout struct {
	book    *logbook
	tail    child.Tail
	partial []byte
}

func (p *printout) Write(data []byte) (int, error) {
	_, _ = p.tail.Write(data) // cannot fail
	for piece := range bytes.Lines(data) {
		p.partial = append(p.partial, piece...)
		if (piece[len(piece)-1] == '\n' || len(p.partial) >= maxLogLine) && !p.flush() {
			break
		}
	}
	return len(data), nil
}

// flush passes on the line so far, and reports whether there was room for it.
func (p *printout) flush() bool {
	line := p.partial
	p.partial = line[:0]
	return len(line) == 0 || p.book.line(line)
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
