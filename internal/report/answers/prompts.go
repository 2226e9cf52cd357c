package answers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
)

// largestCopy is the size limit of the largest input that a run copies.
const largestCopy = 32 << 20

// readPrompts finds what these requests asked, in the copies of the inputs that
// the run's folder holds. A copy that is missing or damaged costs only its texts.
func readPrompts(run *analysis.Run, requests []*metrics.Request) map[question]string {
	asked := map[question]string{}
	for _, r := range requests {
		switch group := run.Manifest.Test.Find(r.Group); {
		case group == nil:
		case group.InputTokens > 0:
			asked[questionOf(r)] = fmt.Sprintf("(a made-up text of %d tokens)", group.InputTokens)
		case group.Kind == manifest.KindDecision:
			if file := readCopy(run.Record.Dir, "decision-"+usertext.SafeName(r.PromptID, "file")); file != nil {
				asked[questionOf(r)] = strings.Clone(file.Text)
			}
		}
	}
	return asked
}

// readCopy returns the folder's file that has a name, with any ending, or nil.
func readCopy(dir, name string) *usertext.File {
	entries, _ := os.ReadDir(dir) // the run was read from it
	for _, entry := range entries {
		if entry.Type().IsRegular() && strings.TrimSuffix(entry.Name(), filepath.Ext(entry.Name())) == name {
			file, _ := usertext.Read(filepath.Join(dir, entry.Name()), largestCopy)
			return file
		}
	}
	return nil
}
