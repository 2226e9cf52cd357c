package workload

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"edgesoak/internal/format/promptfile"
	"edgesoak/internal/format/usertext"
)

// Clip is a file of speech that a prompt line names, and what it says.
type Clip struct{ Path, Transcript string }

// MissingClips lists the clips of a prompt file that are not there yet, and have a transcript to be made from.
// It passes over faults, which [ReadPrompts] reports.
func MissingClips(file *usertext.File, columns map[string]string) (clips []Clip) {
	source, fault := promptfile.Open(file, promptfile.Options{Columns: columns, Keys: lineKeys()})
	if fault != nil {
		return nil
	}
	for prompt, err := range source.Prompts() {
		name, nameErr := text("audio", prompt.Keys["audio"])
		said, saidErr := text("transcript", prompt.Keys["transcript"])
		if errors.Join(err, nameErr, saidErr) != nil {
			continue
		}
		path := attachedPath(filepath.Dir(file.Path), name)
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			clips = append(clips, Clip{path, said})
		}
	}
	return clips
}
