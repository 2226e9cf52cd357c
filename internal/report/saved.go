package report

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/sys/fileio"
	"edgesoak/trace"
)

const (
	summaryFile = "summary.json"
	// checksumFile ties summary.json to the seal of the files that it was made from.
	checksumFile  = "summary.sha256"
	maxSavedBytes = 64 << 20
)

// Save puts summary.json and report.html into the run's folder. Each appears
// whole or not at all, and trouble with one does not cost the other.
func (r *Report) Save() error {
	save := func(name, format string, write func(string, []byte) error) error {
		var content bytes.Buffer
		if err := r.Write(&content, format, layout.Screen{}); err != nil {
			return err
		}
		return write(filepath.Join(r.dir, name), content.Bytes())
	}
	err := save(summaryFile, "json", fileio.Write)
	if sums, _ := checksums(r.dir); err == nil && sums != nil && r.Complete && onlySealedSources(r.dir) {
		err = fileio.Write(filepath.Join(r.dir, checksumFile), sums)
	}
	return errors.Join(err, save("report.html", "html", fileio.WriteWithSum))
}

// checksums returns what the checksum file should hold, in sha256sum's form,
// and the saved summary. Both are nil if it or the seal cannot be read.
func checksums(dir string) (sums, saved []byte) {
	saved, seal := readSaved(dir, summaryFile), readSaved(dir, trace.SealFile)
	if saved == nil || seal == nil {
		return nil, nil
	}
	return fmt.Appendf(nil, "%x  %s\n%x  %s\n", sha256.Sum256(saved), summaryFile, sha256.Sum256(seal), trace.SealFile), saved
}

func readSaved(dir, name string) []byte {
	path := filepath.Join(dir, name)
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= maxSavedBytes {
		if text, err := os.ReadFile(path); err == nil {
			return text
		}
	}
	return nil
}

// onlySealedSources is false once derived/ can add to the figures, since the seal does not cover it.
func onlySealedSources(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "derived"))
	return errors.Is(err, os.ErrNotExist)
}

// Summarize returns a run's summary and manifest. It takes the saved summary
// only where an analysis would give the same: the raw files match their seal,
// the summary is unchanged and was made from that seal by this version of the
// analysis, and nothing was added to the run since.
func Summarize(dir string) (*summary.Summary, *manifest.Manifest, error) {
	if sums, saved := checksums(dir); sums != nil && bytes.Equal(sums, readSaved(dir, checksumFile)) && onlySealedSources(dir) {
		s, m := new(summary.Summary), new(manifest.Manifest)
		record, err := trace.Open(dir)
		if err == nil && record.State().Sealed && record.Manifest(m) == nil && json.Unmarshal(saved, s) == nil &&
			s.AnalysisVersion == analysis.Version {
			return s, m, nil
		}
	}
	run, err := analysis.Read(dir)
	if err != nil {
		return nil, nil, err
	}
	return run.Summary, run.Manifest, nil
}
