package remote

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/internal/sys/fileio"
	"edgesoak/trace"
)

// asideSuffix names the folder of a copy that has more than the one in place, but is damaged.
const asideSuffix = ".damaged"

// install moves a copy that has arrived into place, unless that would lose something.
func install(arrived, folder string) Result {
	outcome, err := choose(arrived, folder)
	if err != nil {
		return Result{Folder: folder, Err: err}
	}
	switch outcome {
	case SetAside:
		result := install(arrived, folder+asideSuffix)
		result.Outcome = SetAside
		return result
	case New:
		if err = syncFiles(arrived); err == nil {
			err = os.Rename(arrived, folder)
		}
		fileio.SyncDir(filepath.Dir(folder))
	case Updated:
		err = merge(arrived, folder)
	}
	return Result{folder, outcome, err}
}

func choose(arrived, folder string) (Outcome, error) {
	if !exists(folder) {
		return New, nil
	}
	theirs, theirErr := trace.Open(arrived)
	ours, ourErr := trace.Open(folder)
	if _, lost := errors.AsType[*trace.ManifestError](ourErr); ourErr != nil && !lost && !empty(folder) {
		return "", fmt.Errorf("%w; move it away, or choose another --out", ourErr)
	}
	switch {
	case theirErr != nil:
		return Kept, nil
	case ourErr != nil:
		return Updated, nil
	case identity(ours) != identity(theirs) && !ours.State().Damaged() && !theirs.State().Damaged():
		return "", errors.New("it holds another run of the same name; move it away, or choose another --out")
	}
	have, got := ours.State(), theirs.State()
	switch {
	case got.Sealed:
		return Updated, nil
	case have.Sealed || got.UpToMS < have.UpToMS:
		return Kept, nil
	case !losesMore(got, have, shorter(arrived, folder)):
		return Updated, nil
	case got.UpToMS > have.UpToMS:
		return SetAside, nil
	}
	return Kept, nil
}

func empty(folder string) bool {
	entries, err := os.ReadDir(folder)
	return err == nil && len(entries) == 0
}

type runIdentity struct {
	RunID    string `json:"run_id"`
	BootID   string `json:"boot_id"`
	OriginNS int64  `json:"monotonic_origin_ns"`
}

func identity(record *trace.Record) (id runIdentity) {
	_ = record.Manifest(&id) // what is not there is equally absent from a copy of the same run
	return id
}

// losesMore reports whether got has damage that have lacks, or is cut short
// in a file of which have holds more.
func losesMore(got, have trace.State, shorter func(name string) bool) bool {
	return slices.ContainsFunc(got.Faults, func(fault trace.Fault) bool {
		return (fault.Kind == trace.FaultDamaged && !slices.Contains(have.Faults, fault)) ||
			(fault.Kind == trace.FaultMissing && shorter(fault.File))
	})
}

func shorter(arrived, folder string) func(name string) bool {
	size := func(dir, name string) int64 {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return info.Size()
		}
		return 0
	}
	return func(name string) bool { return size(arrived, name) < size(folder, name) }
}

// merge replaces file by file, so that what the user added to the folder
// stays. Files only grow and the seal goes last, so the folder can be read at
// every step. A folder that is already whole only gains what it lacks.
func merge(arrived, folder string) error {
	if err := syncFiles(arrived); err != nil {
		return err
	}
	names, err := regularFiles(arrived)
	if err != nil {
		return err
	}
	order := []string{trace.EventsFile, trace.SealFile}
	slices.SortStableFunc(names, func(a, b string) int { return slices.Index(order, a) - slices.Index(order, b) })
	ours, err := trace.Open(folder)
	whole := err == nil && ours.State().Sealed
	for _, name := range names {
		target := filepath.Join(folder, name)
		if exists(target) && (whole || filepath.Dir(name) != ".") {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(target), fileio.FolderMode(fileio.IsPrivate(folder))); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(arrived, name), target); err != nil {
			return err
		}
	}
	if slices.Contains(names, trace.ManifestFile) {
		_ = os.Remove(filepath.Join(folder, trace.ProvisionalFile)) // usually there is none
	}
	fileio.SyncDir(folder)
	return nil
}

// regularFiles leaves out hidden files, which are writes that the board had not finished.
func regularFiles(folder string) (names []string, err error) {
	err = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, filepath.FromSlash(name))
		}
		return err
	})
	return names, err
}

// syncFiles comes before a copy replaces another: a crash here must not cost both.
func syncFiles(folder string) error {
	names, err := regularFiles(folder)
	for _, name := range names {
		// Windows syncs only what is open for writing; a read-only file is left to the system.
		if file, openErr := os.OpenFile(filepath.Join(folder, name), os.O_WRONLY, 0); openErr == nil {
			err = errors.Join(err, file.Sync(), file.Close())
		}
	}
	return err
}
