package trace

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
)

const maxSealBytes = 1 << 20

// sealedFile is a line of the seal, held against the folder.
type sealedFile struct {
	name    string
	size    int64
	absent  bool
	matches bool
}

// checkSeal returns the files that the seal names, and notes the faults of the seal itself.
func (r *Record) checkSeal() ([]sealedFile, error) {
	text, err := readRegular(r.path(SealFile), maxSealBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	r.state.HasSeal = true

	var files []sealedFile
	buffer := make([]byte, 32<<10)
	for line := range strings.Lines(strings.TrimRight(string(text), "\x00")) {
		line, ended := strings.CutSuffix(line, "\n")
		sum, name, ok := parseSealLine(strings.TrimSuffix(line, "\r"))
		if !ended {
			break
		}
		if !ok {
			r.note(Fault{File: SealFile, Kind: FaultDamaged, Detail: "has a line that is not a checksum and a name"})
			continue
		}
		file, err := r.checkFile(name, sum, buffer)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	for _, name := range append(streamFiles[:], ManifestFile) {
		if !slices.ContainsFunc(files, func(f sealedFile) bool { return f.name == name }) {
			r.note(Fault{File: SealFile, Kind: FaultMissing, Offset: int64(len(text)), Detail: "does not list " + name})
			break
		}
	}
	return files, nil
}

// parseSealLine reads sha256sum's form: the sum, a space, a mode and the name.
func parseSealLine(line string) (sum, name string, ok bool) {
	sum, name, _ = strings.Cut(line, " ")
	if len(sum) != 2*sha256.Size || name == "" || (name[0] != ' ' && name[0] != '*') {
		return "", "", false
	}
	return sum, name[1:], plainName(name[1:])
}

func (r *Record) checkFile(name, sum string, buffer []byte) (sealedFile, error) {
	file, _, err := openRegular(r.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return sealedFile{name: name, absent: true}, nil
	}
	if err != nil {
		return sealedFile{}, err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.CopyBuffer(hash, struct{ io.Reader }{file}, buffer) // a file's own WriteTo would make another buffer
	return sealedFile{name: name, size: size, matches: hex.EncodeToString(hash.Sum(nil)) == sum}, err
}
