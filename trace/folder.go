package trace

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"edgesoak/internal/sys/fileio"
)

// Format is the newest version of the run folder that this package reads.
const Format = 1

// The files of a run folder.
const (
	ManifestFile = "manifest.json"
	// ProvisionalFile stands in for the manifest while the servers start.
	ProvisionalFile = "manifest.provisional.json"
	RequestsFile    = "requests.jsonl.zst"
	TelemetryFile   = "telemetry.csv.zst"
	PowerFile       = "power.csv.zst"
	EventsFile      = "events.jsonl.zst"
	LogFile         = "engine.log.zst"
	SealFile        = "SHA256SUMS"
)

// stream is one of the files that grow during a run. Events come last, because
// their checkpoints vouch for the others.
type stream int

const (
	requestStream stream = iota
	telemetryStream
	powerStream
	logStream
	eventStream
	streamCount
)

var (
	streamFiles = [streamCount]string{RequestsFile, TelemetryFile, PowerFile, LogFile, EventsFile}
	// streamKeys name the lengths in a checkpoint.
	streamKeys = [eventStream]string{"requests", "telemetry", "power", "log"}
)

// fileKeyPrefix marks the lengths of the files that do not grow, which only the
// last checkpoint holds.
const fileKeyPrefix = "file:"

// manifestKey is the manifest's CRC-32 in the first checkpoint after it is
// frozen. Until the seal, nothing else vouches for the criteria.
const manifestKey = "manifest_crc32"

// manifestSum leaves out the last line end, without which a copy still reads.
func manifestSum(text []byte) float64 { return float64(crc32.ChecksumIEEE(bytes.TrimSpace(text))) }

const powerHeader = "elapsed_ms,meter,watts,volts,amps,status\n"

// Owner is the user who gets a run folder that root makes.
type Owner struct{ UID, GID int }

// makeFolder makes dir and its missing parents, each given to owner. The mode is that of dir alone.
func makeFolder(dir string, mode fs.FileMode, owner *Owner) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := makeFolder(parent, fileio.FolderMode(false), owner); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if err := os.Mkdir(dir, mode); err != nil {
		return err
	}
	if owner != nil {
		_ = os.Lchown(dir, owner.UID, owner.GID) // FAT has no owners
	}
	return nil
}

// plainName reports whether name stays inside a folder on every system, and
// needs no escape in the seal.
func plainName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\\\n\r\x00")
}

// openRegular refuses what could block a reader or never end: pipes and devices.
func openRegular(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}

func readRegular(path string, limit int64) ([]byte, error) {
	file, size, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size > limit {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, limit>>20)
	}
	data := make([]byte, size)
	_, err = file.ReadAt(data, 0)
	return data, err
}
