package trace

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"

	"edgesoak/internal/sys/fileio"
)

// frameBytes of rows, and the rest of the last line, make one frame: the most
// that one damaged byte can cost.
const frameBytes = 64 << 10

// emptyFrame makes a file with no rows valid zstd.
const emptyFrame = "\x28\xb5\x2f\xfd\x24\x00\x01\x00\x00\x99\xe9\xd8\x51"

// store is the disk side of a [Writer]. One goroutine uses it.
type store struct {
	dir         string
	files       [streamCount]growingFile
	fixed       map[string]fixedFile
	provisional []byte // nil once the manifest is frozen
	unsummed    []byte // the frozen manifest, until a checkpoint has its checksum
	encoder     *zstd.Encoder
	frames      []byte
	reserve     *os.File
	sync        func(*os.File) error
	written     atomic.Int64
	located     atomic.Pointer[string] // dir, for other goroutines
}

type growingFile struct {
	file   *os.File
	length int64     // synced
	sum    hash.Hash // of those bytes
	rows   []byte    // taken from the writer, and not synced yet
}

type fixedFile struct {
	length int
	sum    [sha256.Size]byte
}

func createStore(dir string, o WriterOptions) (*store, error) {
	// The folder must be found again after a change of directory.
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if _, err := os.Lstat(dir); err == nil {
		return nil, fs.ErrExist
	}
	s := &store{
		dir:   filepath.Join(filepath.Dir(dir), ".new-"+rand.Text()[:8]),
		fixed: map[string]fixedFile{},
		sync:  syncData,
	}
	if s.provisional, err = manifestText(o.Manifest); err != nil {
		return nil, err
	}
	s.encoder, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(frameBytes),
		zstd.WithLowerEncoderMem(true), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true))
	if err != nil {
		return nil, err
	}
	if err := makeFolder(s.dir, fileio.FolderMode(o.Private), o.Owner); err != nil {
		return nil, withoutPath(err)
	}
	if err = s.begin(o); err == nil {
		err = os.Rename(s.dir, dir)
	}
	if err != nil {
		s.close()
		_ = os.RemoveAll(s.dir) // the first error is the one to tell
		return nil, withoutPath(err)
	}
	s.dir = dir
	s.located.Store(&dir)
	fileio.SyncDir(filepath.Dir(dir))
	return s, nil
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func (s *store) begin(o WriterOptions) (err error) {
	s.reserve = reserveSpace(s.dir)
	for i, name := range streamFiles {
		s.files[i].sum = sha256.New()
		if s.files[i].file, err = fileio.Create(filepath.Join(s.dir, name)); err != nil {
			return err
		}
	}
	for name, data := range o.Copies {
		if !plainName(name) || slices.Contains(streamFiles[:], name) || name == ManifestFile || name == ProvisionalFile || name == SealFile {
			return fmt.Errorf("a copy cannot be named %q", name)
		}
		if err := s.writeFixed(name, data); err != nil {
			return err
		}
	}
	s.files[telemetryStream].rows = telemetryHeader(o.Columns)
	s.files[powerStream].rows = []byte(powerHeader)
	if err := s.commit(0, nil); err != nil {
		return err
	}
	// Last, because it also syncs the folder with every name in it.
	return fileio.Write(filepath.Join(s.dir, ProvisionalFile), s.provisional)
}

func (s *store) writeFixed(name string, data []byte) error {
	if err := fileio.Write(filepath.Join(s.dir, name), data); err != nil {
		return err
	}
	s.fixed[name] = fixedFile{len(data), sha256.Sum256(data)}
	s.written.Add(int64(len(data)))
	return nil
}

func (s *store) freeze(manifest []byte) error {
	if s.provisional == nil {
		return errors.New("the manifest is already frozen")
	}
	if err := s.writeFixed(ManifestFile, manifest); err != nil {
		return err
	}
	s.provisional, s.unsummed = nil, manifest
	_ = os.Remove(filepath.Join(s.dir, ProvisionalFile)) // readers prefer the frozen one
	return nil
}

// freezeProvisional gives a run that never got to its first request a manifest.
func (s *store) freezeProvisional() error {
	if s.provisional == nil {
		return nil
	}
	return s.freeze(s.provisional)
}

// take accepts rows for the next commit, and returns an empty buffer to fill.
func (s *store) take(to stream, rows []byte) []byte {
	file := &s.files[to]
	if len(file.rows) > 0 { // left by a commit that failed
		file.rows = append(file.rows, rows...)
		return rows[:0]
	}
	file.rows, rows = rows, file.rows
	return rows
}

// commit syncs the files that grew, and only then the checkpoint that vouches
// for them. After an error it can be called again.
func (s *store) commit(atMS float64, end *Event) error {
	lengths := make(map[string]float64, len(streamKeys))
	for i, key := range streamKeys {
		file := &s.files[i]
		if len(file.rows) > 0 || (end != nil && file.length == 0) {
			if err := s.append(stream(i), file.rows); err != nil {
				return err
			}
		}
		lengths[key] = float64(file.length)
	}
	if end != nil {
		for name, file := range s.fixed {
			lengths[fileKeyPrefix+name] = float64(file.length)
		}
	}
	if s.unsummed != nil {
		lengths[manifestKey] = manifestSum(s.unsummed)
	}
	rows := s.files[eventStream].rows
	rows = append(rows, eventLine(Event{ElapsedMS: atMS, Kind: EventCheckpoint, Values: lengths})...)
	if end != nil {
		rows = append(rows, eventLine(*end)...)
	}
	err := s.append(eventStream, rows)
	if err == nil {
		s.unsummed = nil
	}
	return err
}

func (s *store) append(to stream, rows []byte) error {
	file := &s.files[to]
	s.frames = s.frames[:0]
	if len(rows) == 0 {
		s.frames = append(s.frames, emptyFrame...)
	}
	for rest := rows; len(rest) > 0; {
		n := len(rest)
		if n > frameBytes {
			n = frameBytes + bytes.IndexByte(rest[frameBytes:], '\n') + 1
		}
		s.frames = s.encoder.EncodeAll(rest[:n], s.frames)
		rest = rest[n:]
	}
	// After a failed sync the kernel may have dropped the pages, so every try writes them anew.
	_, err := file.file.WriteAt(s.frames, file.length)
	if err == nil {
		err = s.sync(file.file)
	}
	if err != nil {
		_ = file.file.Truncate(file.length) // else readers find a torn tail, which they allow for
		return fmt.Errorf("write %s: %w", streamFiles[to], withoutPath(err))
	}
	file.sum.Write(s.frames)
	file.length += int64(len(s.frames))
	file.rows = rows[:0]
	s.written.Add(int64(len(s.frames)))
	return nil
}

// seal uses sums taken as the bytes were written, so a card that changed them
// since is found out, and a long run is not read again.
func (s *store) seal() error {
	var seal []byte
	for _, name := range slices.Sorted(maps.Keys(s.fixed)) {
		seal = fmt.Appendf(seal, "%x  %s\n", s.fixed[name].sum, name)
	}
	// These come last: a seal that was cut short always lacks one of them.
	for i, name := range streamFiles {
		seal = fmt.Appendf(seal, "%x  %s\n", s.files[i].sum.Sum(nil), name)
	}
	return s.writeFixed(SealFile, seal)
}

// releaseReserve reports whether there was room to give back.
func (s *store) releaseReserve() bool {
	if s.reserve == nil {
		return false
	}
	// A journal hands out freed blocks only once it has recorded that they are free.
	_ = s.reserve.Truncate(0)
	_ = s.reserve.Sync()
	s.reserve.Close()
	s.reserve = nil
	return true
}

func (s *store) close() {
	s.releaseReserve()
	for _, growing := range s.files {
		if growing.file != nil {
			growing.file.Close() // what matters was synced
		}
	}
}
