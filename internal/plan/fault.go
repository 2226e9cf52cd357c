package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"edgesoak/internal/format/usertext"
)

// Fault is one thing wrong with a plan or a file that it names.
type Fault struct {
	File    string
	Line    int // 0 for the file as a whole
	Message string
}

func (f Fault) String() string {
	const longest = 600 // a message quotes the file, whose lines have no limit
	if len(f.Message) > longest {
		f.Message = strings.ToValidUTF8(f.Message[:longest/2]+" … "+f.Message[len(f.Message)-longest/2:], "")
	}
	if f.Line == 0 {
		return usertext.SafeLine(f.File + ": " + f.Message)
	}
	return usertext.SafeLine(fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Message))
}

// Faults is everything wrong with a plan, in file order.
type Faults []Fault

func (f Faults) Error() string {
	const shown = 40
	if len(f) == 1 {
		return f[0].String()
	}
	lines := []string{fmt.Sprintf("the plan has %d faults:", len(f))}
	for _, fault := range f[:min(len(f), shown)] {
		lines = append(lines, fault.String())
	}
	if len(f) > shown {
		lines = append(lines, fmt.Sprintf("and %d more", len(f)-shown))
	}
	return strings.Join(lines, "\n")
}

func (f Faults) sorted() Faults {
	slices.SortStableFunc(f, func(a, b Fault) int {
		return cmp.Or(strings.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return slices.Compact(f)
}

// place is where something was written.
type place struct {
	file   string
	line   int
	offset int    // in the file; it orders the keys of one line
	dir    string // absolute; paths written here are relative to it
}

func (l *loader) fault(at place, format string, args ...any) {
	l.faults = append(l.faults, Fault{at.file, at.line, fmt.Sprintf(format, args...)})
}
