package verify

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/search/standings"
	"edgesoak/trace"
)

// SearchResult is what was found in a search's folder.
type SearchResult struct {
	Folder    string    `json:"folder"`
	Kind      string    `json:"kind"`
	Condition Condition `json:"condition"`
	// Ended is false for a search that is still going, or was cut off.
	Ended    bool     `json:"ended"`
	Problems []string `json:"problems"`
	Runs     []Result `json:"runs"`
}

// Search checks each run that a search lists, and that best.site.toml is the
// file with which the winner passed. A run that series.json knows to have been
// cut off has no seal, and the search is whole all the same.
func Search(dir string) SearchResult {
	r := SearchResult{Folder: dir, Kind: seriesfile.KindSearch, Condition: Whole, Problems: []string{}, Runs: []Result{}}
	found, err := standings.Read(dir, report.Options{})
	if err != nil {
		r.add(Damaged, "%v", err)
		return r
	}
	for _, entry := range found.File.Runs {
		folder := filepath.Join(dir, entry.ID)
		run, err := Folder(folder)
		if err != nil {
			r.add(Incomplete, "%s: %v", entry.ID, err)
			continue
		}
		if r.Runs = append(r.Runs, run); run.Condition == Damaged || run.Condition == Incomplete && entry.Ended {
			r.add(run.Condition, "%s: %s\n%s", entry.ID, run.Headline(), run.Details())
		}
		// A candidate's site file is under its run's seal, and opens with its name.
		site, err := os.ReadFile(filepath.Join(folder, "site.toml"))
		label := usertext.SafeLine(found.Label(*entry.Candidate))
		if err == nil && run.Sealed && *entry.Candidate < found.Size() && !bytes.HasPrefix(site, []byte("# "+label+"\n")) {
			r.add(Damaged, "%s: %s has it as a run of %s, which it is not", entry.ID, seriesfile.Name, label)
		}
	}
	if r.Ended = found.File.End != ""; !r.Ended {
		r.add(Incomplete, "the search has no end: it is still going, or was cut off")
	} else if r.Condition == Whole {
		ranking := found.Report()
		r.checkBest(found, ranking)
		write := func(_ string, page io.Writer) error {
			return ranking.Write(page, "html", false, layout.Screen{Dir: dir})
		}
		for _, fault := range changedPage(dir, write) {
			r.add(map[trace.FaultKind]Condition{trace.FaultMissing: Incomplete, trace.FaultDamaged: Damaged}[fault.Kind], "%s", fault)
		}
	}
	return r
}

func (r *SearchResult) checkBest(found *standings.Search, ranking *standings.Report) {
	have, missing := os.ReadFile(filepath.Join(r.Folder, seriesfile.BestFile))
	// An earlier release may have chosen another winner from the same runs. Its folder is not damaged for that.
	if found.Rules < seriesfile.Rules && slices.ContainsFunc(found.File.Runs, func(run seriesfile.Run) bool {
		site, err := os.ReadFile(filepath.Join(r.Folder, run.ID, "site.toml"))
		return run.Stage == seriesfile.StageConfirm && err == nil && bytes.Equal(site, have)
	}) {
		return
	}
	if ranking.Winner == nil {
		if missing == nil {
			r.add(Damaged, "there is a %s, but the runs show no winner", seriesfile.BestFile)
		}
		return
	}
	switch want, err := ranking.BestSite(); {
	case err != nil:
		r.add(Incomplete, "%v", err)
	case missing != nil:
		r.add(Incomplete, "%s is missing; %s/site.toml is the same file", seriesfile.BestFile, ranking.Winner.Runs[0])
	case !bytes.Equal(have, want):
		r.add(Damaged, "%s is not the file with which the winner passed; that is %s/site.toml", seriesfile.BestFile, ranking.Winner.Runs[0])
	}
}

func (r *SearchResult) add(condition Condition, format string, args ...any) {
	if r.Condition != Damaged {
		r.Condition = condition
	}
	r.Problems = append(r.Problems, strings.TrimSpace(fmt.Sprintf(format, args...)))
}

// Text is the condition in a few words, and then each problem, indented.
func (r SearchResult) Text() string {
	text := fmt.Sprintf("%s: a search of %d runs\n", r.Condition, len(r.Runs))
	for _, problem := range r.Problems {
		text += "  " + strings.ReplaceAll(usertext.SafeLines(problem), "\n", "\n  ") + "\n"
	}
	return text
}
