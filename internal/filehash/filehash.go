// Package filehash identifies files that may be gigabytes long.
package filehash

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"

	"edgesoak/trace"
)

// Of reads a whole file, unless ctx ends first.
func Of(ctx context.Context, path string) (trace.File, error) {
	source, err := os.Open(path)
	if err != nil {
		return trace.File{}, err
	}
	defer source.Close()
	file, hash, buffer := trace.File{Name: filepath.Base(path)}, sha256.New(), make([]byte, 256<<10)
	for ctx.Err() == nil {
		n, err := source.Read(buffer)
		hash.Write(buffer[:n])
		file.Bytes += int64(n)
		if errors.Is(err, io.EOF) {
			file.SHA256 = hex.EncodeToString(hash.Sum(nil))
			return file, nil
		} else if err != nil {
			return trace.File{}, err
		}
	}
	return trace.File{}, ctx.Err()
}
