package workload

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/trace"
)

const maxAttachedFiles = 5000

// attachment is a sort of file that a prompt line may name, such as a sound clip.
type attachment struct {
	noun      string
	mostBytes int64
	// ifMissing and ifTooLarge say what to do.
	ifMissing, ifTooLarge string
	// check judges a file's content, and may have a doubt that does not stop a run. Both read on from the file's name.
	check func(data []byte) (doubt string, err error)
}

// attachedFiles knows the files that a prompt file names, but holds none of them: each is read again to be sent.
type attachedFiles struct {
	dir, shownDir string
	files         map[string]trace.File // by the name in the prompt file
	firstLine     map[string]int        // that names a file, by the file's hash
	mostBytes     int64                 // of one file
	// doubts holds the first one that a check had.
	doubts []Fault
}

func newAttachedFiles(dir string) attachedFiles {
	absolute, _ := filepath.Abs(dir) // without it, dir still serves
	return attachedFiles{dir: cmp.Or(absolute, dir), shownDir: dir, files: map[string]trace.File{}, firstLine: map[string]int{}}
}

// Attached identifies the files that the prompts name, other than images, for the test's id.
func (f *PromptFile) Attached() []trace.File {
	return slices.SortedFunc(maps.Values(f.attached.files), func(a, b trace.File) int { return strings.Compare(a.Name, b.Name) })
}

// register checks and hashes a file that a line names.
func (a *attachedFiles) register(sort *attachment, name string, line int) error {
	if _, known := a.files[name]; known {
		return nil
	}
	if len(a.files) == maxAttachedFiles {
		return fmt.Errorf("a prompt file may name at most %d %ss", maxAttachedFiles, sort.noun)
	}
	var doubt string
	data, file, err := sort.readWhole(attachedPath(a.dir, name))
	if err == nil {
		doubt, err = sort.check(data)
	}
	if err != nil {
		return fmt.Errorf("the %s %.200s %w", sort.noun, attachedPath(a.shownDir, name), err)
	}
	if doubt != "" && a.doubts == nil {
		a.doubts = []Fault{{line, fmt.Sprintf("the %s %s %s", sort.noun, attachedPath(a.shownDir, name), doubt)}}
	}
	file.Name, a.firstLine[file.SHA256] = name, cmp.Or(a.firstLine[file.SHA256], line)
	a.files[name], a.mostBytes = file, max(a.mostBytes, file.Bytes)
	return nil
}

// identity is the same number for all names of one file and for its copies.
func (a *attachedFiles) identity(name string) int { return a.firstLine[a.files[name].SHA256] }

// read returns a file as it was when it was registered.
func (a *attachedFiles) read(sort *attachment, name string) ([]byte, error) {
	data, file, err := sort.readWhole(attachedPath(a.dir, name))
	if err == nil && file.SHA256 != a.files[name].SHA256 {
		err = errChanged
	}
	if err != nil {
		return nil, fmt.Errorf("the %s %s %w", sort.noun, attachedPath(a.shownDir, name), err)
	}
	return data, nil
}

var errChanged = errors.New("has changed since the plan was read")

func attachedPath(dir, name string) string {
	// A sheet made on Windows has backslashes.
	if name = strings.ReplaceAll(strings.TrimSpace(name), `\`, "/"); filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

func (sort *attachment) readWhole(path string) ([]byte, trace.File, error) {
	var data bytes.Buffer
	if info, err := os.Stat(path); err == nil && info.Size() <= sort.mostBytes {
		data.Grow(int(info.Size()))
	}
	file, err := sort.copy(&data, path)
	return data.Bytes(), file, err
}

// copy writes a file to w, and identifies it. Its errors read on from the file's name.
func (sort *attachment) copy(w io.Writer, path string) (trace.File, error) {
	// Opening a pipe would wait for ever.
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return trace.File{}, errors.New("does not exist; its path is relative to the prompt file" + sort.ifMissing)
	case err == nil && !info.Mode().IsRegular():
		return trace.File{}, errors.New("is not a file")
	case err == nil && info.Size() > sort.mostBytes:
		return trace.File{}, fmt.Errorf("is larger than the limit of %d MiB; %s", sort.mostBytes>>20, sort.ifTooLarge)
	}
	file, err := os.Open(path)
	if err != nil {
		return trace.File{}, fmt.Errorf("cannot be read: %w", err)
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(hash, w), io.LimitReader(file, sort.mostBytes))
	if err != nil {
		return trace.File{}, fmt.Errorf("cannot be read: %w", err)
	}
	return trace.File{Bytes: size, SHA256: hex.EncodeToString(hash.Sum(nil))}, nil
}
