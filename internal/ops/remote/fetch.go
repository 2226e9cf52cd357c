package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"edgesoak/internal/sys/fileio"
	"edgesoak/trace"
)

// Outcome is what became of one run on the board.
type Outcome string

// The outcomes of a fetch.
const (
	New       Outcome = "new"
	Updated   Outcome = "updated"
	Unchanged Outcome = "unchanged"
	// Kept means that the copy here is better than the board's, and stays.
	Kept Outcome = "kept"
	// SetAside means that the board's copy has more, but also damage that the
	// one here lacks. Both are kept.
	SetAside Outcome = "set aside"
)

// Result tells of one run. With an error, the copy here is as it was.
type Result struct {
	Folder  string
	Outcome Outcome
	Err     error
}

// Fetch brings the runs that are new or have grown into the folder out, and
// calls done for every run on the board, and for a search after its runs.
func Fetch(ctx context.Context, link Link, out string, done func(Result)) error {
	runs, err := link.list(ctx)
	if err != nil {
		return err
	}
	fetchAll(ctx, link, runs, out, done)
	return nil
}

func fetchAll(ctx context.Context, link Link, runs []remoteRun, out string, done func(Result)) {
	for _, run := range runs {
		name := path.Base(run.path)
		if !filepath.IsLocal(name) || name == "." || strings.Contains(name, `\`) {
			done(Result{Folder: run.path, Err: errors.New("a folder here cannot have that name")})
			continue
		}
		result := Result{Folder: filepath.Join(out, name), Outcome: Unchanged}
		if run.search {
			folder := result.Folder
			result = fetchSearch(ctx, link, run, folder, func() { fetchAll(ctx, link, run.runs, folder, done) })
		} else if wanted(run, result.Folder) {
			result = fetchRun(ctx, link, run, result.Folder)
		}
		if done(result); ctx.Err() != nil {
			break
		}
	}
}

// wanted reports whether the board may have something that the local folder lacks.
func wanted(run remoteRun, folder string) bool {
	record, err := trace.Open(folder)
	if err != nil {
		return true
	}
	state := record.State()
	if state.Damaged() || (state.HasSeal && !state.Sealed) {
		return true
	}
	for name, size := range run.sizes {
		if !filepath.IsLocal(name) || (name == trace.ProvisionalFile && !state.Provisional) {
			continue
		}
		info, err := os.Stat(filepath.Join(folder, name))
		// A crash or a broken copy can leave zeros where the board has rows.
		if err != nil || (!state.Sealed && (info.Size() < size || cutShort(state, name))) {
			return true
		}
	}
	return false
}

func cutShort(state trace.State, name string) bool {
	for _, fault := range state.Faults {
		if fault.File == name && fault.Kind == trace.FaultMissing {
			return true
		}
	}
	return false
}

func fetchRun(ctx context.Context, link Link, run remoteRun, folder string) Result {
	failed := func(err error) Result { return Result{Folder: folder, Err: err} }
	out, err := filepath.Abs(filepath.Dir(folder))
	if err == nil {
		err = os.MkdirAll(out, 0o755)
	}
	if err != nil {
		return failed(err)
	}
	staging, err := os.MkdirTemp(out, ".fetch-")
	if err != nil {
		return failed(err)
	}
	defer os.RemoveAll(staging)

	// A run that freezes its manifest or ends during the copy leaves it
	// inconsistent. That happens once, so a second copy settles it.
	var arrived string
	for attempt := range 2 {
		arrived = filepath.Join(staging, fmt.Sprint(attempt))
		if err = link.copy(ctx, run.path, arrived); ctx.Err() != nil || (err == nil && consistent(arrived)) {
			break
		}
	}
	if err != nil {
		return failed(err)
	}
	if run.private {
		fileio.MakePrivate(arrived)
	}
	return install(arrived, folder)
}

func consistent(folder string) bool {
	record, err := trace.Open(folder)
	if err != nil {
		return false
	}
	state := record.State()
	return state.Sealed || (!state.HasSeal && !state.Damaged())
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
