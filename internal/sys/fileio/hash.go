package fileio

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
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
