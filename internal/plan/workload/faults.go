package workload

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"edgesoak/internal/format/human"
)

// faultList gathers the faults of a prompt file. One fault in many lines is one message.
type faultList struct {
	firsts []Fault
	sorts  []string // each message without what differs from line to line
	more   []int    // lines after the first
	total  int
}

var quotedOrNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'.'|\d+`)

func (l *faultList) add(line int, err error) {
	l.total++
	sort := err.Error()
	if !strings.HasPrefix(sort, "unknown key") { // each key is a fault of its own
		sort = quotedOrNumber.ReplaceAllString(sort, "")
	}
	if at := slices.Index(l.sorts, sort); at >= 0 {
		l.more[at]++
		return
	}
	l.firsts, l.sorts, l.more = append(l.firsts, Fault{line, err.Error()}), append(l.sorts, sort), append(l.more, 0)
}

// full reports whether reading on would only take time.
func (l *faultList) full() bool {
	const mostLines = 1000
	return len(l.firsts) == maxPromptFaults || l.total == mostLines
}

func (l *faultList) faults() []Fault {
	faults, atLeast := slices.Clone(l.firsts), ""
	if l.full() {
		atLeast = "at least "
	}
	for i, more := range l.more {
		if more > 0 {
			faults[i].Message += fmt.Sprintf(" (the same fault is in %s%s)", atLeast, human.Count(more, "more line"))
		}
	}
	return faults
}
