// Package sysfs reads the kernel's small text files.
//
// It goes round package os, which hands such a file to the runtime's poller:
// when a driver answers EAGAIN, as a powered-off sensor does, os.ReadFile waits
// for ever for a readiness event. Here the error comes back at once.
package sysfs

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	maxBytes = 1 << 20
	// Patience is how long a read may take before it counts as hung. It leaves
	// room for several 1-Wire conversions of 750 ms queued on one bus.
	Patience = 4 * time.Second
)

// What can be wrong with a file besides the system's own errors.
var (
	ErrNoAnswer  = errors.New("no answer within 4 s")
	ErrNotNumber = errors.New("not a whole number")
	errTooLarge  = errors.New("larger than 1 MiB")
)

// Ordinary reports whether path is outside the kernel's own file systems. An open
// file there goes on giving its old content after it has been deleted or replaced.
func Ordinary(path string) bool {
	return !strings.HasPrefix(path, "/sys/") && !strings.HasPrefix(path, "/proc/")
}

// Read returns a whole file, or [ErrNoAnswer] if its driver hangs.
func Read(path string) ([]byte, error) {
	type result struct {
		data []byte
		err  error
	}
	done := make(chan result, 1)
	go func() {
		data, err := readAll(path)
		done <- result{data, err}
	}()
	select {
	case r := <-done:
		return r.data, r.err
	case <-time.After(Patience):
		return nil, &fs.PathError{Op: "read", Path: path, Err: ErrNoAnswer}
	}
}

func readAll(path string) ([]byte, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var data []byte
	chunk := make([]byte, 4096)
	for len(data) <= maxBytes {
		n, err := file.pread(chunk, int64(len(data)))
		if err != nil {
			return nil, &fs.PathError{Op: "read", Path: path, Err: err}
		}
		if n == 0 {
			return data, nil
		}
		data = append(data, chunk[:n]...)
	}
	return nil, &fs.PathError{Op: "read", Path: path, Err: errTooLarge}
}

// Text returns a file without the white space and NULs around it, or "" if it
// cannot be read.
func Text(path string) string {
	data, _ := Read(path)
	return string(trim(data))
}

// Int returns the number that a file holds.
func Int(path string) (int64, error) {
	data, err := Read(path)
	if err != nil {
		return 0, err
	}
	n, err := ParseInt(data)
	if err != nil {
		return 0, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return n, nil
}

// Read returns the start of the file as it is now, in buf. It makes one system
// call and does not allocate, so its error is the bare errno. It blocks for as
// long as the driver does.
func (f *File) Read(buf []byte) ([]byte, error) {
	n, err := f.pread(buf, 0)
	if err != nil {
		return nil, err
	}
	return buf[:n], nil
}

// Int returns the number that the file holds now, in the manner of [File.Read].
func (f *File) Int() (int64, error) {
	var buf [32]byte
	data, err := f.Read(buf[:])
	if err != nil {
		return 0, err
	}
	return ParseInt(data)
}

// ParseInt reads a signed decimal number with nothing but white space around it.
func ParseInt(text []byte) (int64, error) {
	n, rest, ok := CutInt(text)
	if !ok || len(trim(rest)) > 0 {
		return 0, ErrNotNumber
	}
	return n, nil
}

// CutInt reads the signed decimal number that follows any white space, and
// returns what comes after it.
func CutInt(text []byte) (n int64, rest []byte, ok bool) {
	i := 0
	for i < len(text) && isSpace(text[i]) {
		i++
	}
	negative := i < len(text) && text[i] == '-'
	if negative {
		i++
	}
	first := i
	for ; i < len(text) && '0' <= text[i] && text[i] <= '9'; i++ {
		if n > (1<<63-10)/10 {
			return 0, text, false
		}
		n = n*10 + int64(text[i]-'0')
	}
	if negative {
		n = -n
	}
	return n, text[i:], i > first
}

// IntAfter reads the number that follows the first key in text.
func IntAfter(text []byte, key string) (int64, bool) {
	_, rest, found := bytes.Cut(text, []byte(key))
	if !found {
		return 0, false
	}
	n, _, ok := CutInt(rest)
	return n, ok
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' || c == 0 }

func trim(text []byte) []byte {
	for len(text) > 0 && isSpace(text[0]) {
		text = text[1:]
	}
	for len(text) > 0 && isSpace(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

// Glob returns the paths under dir that match a slash-separated pattern, with
// thermal_zone2 before thermal_zone10. Nothing in dir is taken for a pattern.
func Glob(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern)
	slices.SortFunc(names, compareNumbered)
	for i, name := range names {
		names[i] = filepath.Join(dir, name)
	}
	return names
}

func compareNumbered(a, b string) int {
	const digits = "0123456789"
	for a != "" && b != "" {
		na, nb := len(a)-len(strings.TrimLeft(a, digits)), len(b)-len(strings.TrimLeft(b, digits))
		if na == 0 || nb == 0 {
			na, nb = 1, 1
		}
		if order := cmp.Or(cmp.Compare(na, nb), cmp.Compare(a[:na], b[:nb])); order != 0 {
			return order
		}
		a, b = a[na:], b[nb:]
	}
	return cmp.Compare(a, b)
}
