package remote

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"

	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/sys/fileio"
)

// fetchSearch brings a search's own files, and then calls fetchRuns for its runs.
// In that order no run here is older than the series.json that names it.
func fetchSearch(ctx context.Context, link Link, search remoteRun, folder string, fetchRuns func()) Result {
	failed := func(err error) Result { return Result{Folder: folder, Err: err} }
	arrived, err := os.MkdirTemp("", "edgesoak-fetch-")
	if err != nil {
		return failed(err)
	}
	defer os.RemoveAll(arrived)
	if err := link.receive(ctx, "flat=yes ", search.path, arrived); err != nil {
		return failed(err)
	}
	theirs, theirErr := seriesfile.Read(filepath.Join(arrived, seriesfile.Name))
	ours, ourErr := seriesfile.Read(filepath.Join(folder, seriesfile.Name))
	if theirErr == nil && ourErr == nil && theirs.ID != ours.ID {
		return failed(errors.New("it holds another search of the same name; move it away, or choose another --out"))
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return failed(err)
	}
	if search.private && ourErr != nil { // one that is here already keeps the mode that its owner gave it
		fileio.MakePrivate(folder)
	}
	outcome := Unchanged
	if fetchRuns(); ctx.Err() != nil {
		return failed(errors.New("interrupted"))
	}
	if ourErr == nil && (theirErr != nil || len(theirs.Runs) < len(ours.Runs) || theirs.SpentS < ours.SpentS) {
		return Result{Folder: folder, Outcome: Kept}
	}
	for _, name := range []string{seriesfile.BestFile, seriesfile.ReportFile, "report" + fileio.SumsSuffix, seriesfile.Name} {
		content, err := os.ReadFile(filepath.Join(arrived, name))
		if have, _ := os.ReadFile(filepath.Join(folder, name)); err != nil || bytes.Equal(have, content) {
			continue // a search that is still going has only series.json
		}
		if err := fileio.Write(filepath.Join(folder, name), content); err != nil {
			return failed(err)
		}
		if outcome = Updated; ourErr != nil {
			outcome = New
		}
	}
	return Result{Folder: folder, Outcome: outcome}
}
