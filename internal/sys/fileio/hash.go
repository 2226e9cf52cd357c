package fileio

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Digest identifies a file.
type Digest struct {
	Name   string // without its folder
	Bytes  int64
	SHA256 string
}

// Hash reads a whole file, which may be gigabytes long, unless ctx ends first.
func Hash(ctx context.Context, path string) (Digest, error) {
	source, err := os.Open(path)
	if err != nil {
		return Digest{}, err
	}
	defer source.Close()
	file, hash, buffer := Digest{Name: filepath.Base(path)}, sha256.New(), make([]byte, 256<<10)
	for ctx.Err() == nil {
		n, err := source.Read(buffer)
		hash.Write(buffer[:n])
		file.Bytes += int64(n)
		if errors.Is(err, io.EOF) {
			file.SHA256 = hex.EncodeToString(hash.Sum(nil))
			return file, nil
		} else if err != nil {
			return Digest{}, err
		}
	}
	return Digest{}, ctx.Err()
}

// SumsSuffix ends the name of a file that [WriteSums] writes. "edgesoak verify" checks each one that it finds.
const SumsSuffix = ".sha256"

// WriteSums stores the checksums of files in dir, in sha256sum's form, as name with [SumsSuffix].
func WriteSums(dir, name string, files ...string) error {
	var sums []byte
	for _, file := range files {
		digest, err := Hash(context.Background(), filepath.Join(dir, file))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%s  %s\n", digest.SHA256, file)
	}
	return Write(filepath.Join(dir, name+SumsSuffix), sums)
}

// WriteWithSum is [Write], and then stores the file's checksum beside it: report.sha256 for report.html.
func WriteWithSum(path string, data []byte) error {
	stem := strings.TrimSuffix(path, filepath.Ext(path))
	// The old sum goes first, so that a power cut never leaves it beside the new file.
	if err := os.Remove(stem + SumsSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := Write(path, data); err != nil {
		return err
	}
	return WriteSums(filepath.Dir(path), filepath.Base(stem), filepath.Base(path))
}
