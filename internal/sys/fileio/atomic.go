// Package fileio writes files that appear whole or not at all and survive a
// power cut, and hashes files of any size.
package fileio

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path. Written by root, it goes to the owner of
// its folder, so that a run made under sudo stays its user's.
func Write(path string, data []byte) error { return WriteAs(path, data, IsPrivate(filepath.Dir(path))) }

// WriteAs is [Write] for a file that is private or not, whatever its folder is.
func WriteAs(path string, data []byte, private bool) error {
	dir := filepath.Dir(path)
	temporary := filepath.Join(dir, "."+filepath.Base(path)+"."+rand.Text()[:8]+".tmp")
	file, err := CreateWithMode(temporary, FolderMode(private)&^0o111)
	if err != nil {
		return fmt.Errorf("write %s: %w", path, cause(err))
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary) // the first error is the one to tell
		return fmt.Errorf("write %s: %w", path, cause(err))
	}
	SyncDir(dir)
	return nil
}

// Create makes a new file, owned as [Write] would leave it. It never follows
// a link or opens what is already there. In a private folder the file is private
// too, so that it stays so when it is copied out.
func Create(path string) (*os.File, error) {
	return CreateWithMode(path, FolderMode(IsPrivate(filepath.Dir(path)))&^0o111)
}

// CreateWithMode is [Create] for a file whose mode does not follow its folder's.
func CreateWithMode(path string, mode fs.FileMode) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err == nil {
		giveToFolderOwner(file)
	}
	return file, err
}

// SyncDir makes the names in dir durable. Windows and some network file
// systems cannot, and there is nothing else to try, so it reports no error.
func SyncDir(dir string) {
	if folder, err := os.Open(dir); err == nil {
		_ = folder.Sync()
		folder.Close()
	}
}

// cause leaves out the temporary name, which means nothing to a user.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return linkErr.Err
	}
	return err
}
