package series

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"
	"time"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/run"
	"edgesoak/internal/run/headless"
)

// Series is a repeat or a search, new or read from its file.
type Series struct {
	Plan *plan.Plan
	Path string // of its file
	File *seriesfile.Series
	// Grid is a search's candidates, and nil in a repeat.
	Grid *plan.Search
	// Spent gives the seconds that a search has taken, while it runs.
	Spent func() float64
}

// Host is what a series needs from the verb that runs it.
type Host struct {
	// Options go to every run. The series sets their Out.
	run.Options
	// Conclude analyses a run that has ended, and shows its report.
	Conclude func(dir string, runErr error) Outcome
}

// Outcome is how a run or a series ended.
type Outcome struct {
	Folder string
	// Verdict is empty for a trial, and for a run that could not be read.
	Verdict     summary.Verdict
	Complete    bool
	SetupFailed bool
	// Err says why the set-up failed, or why the run could not be read.
	Err error
}

// severity orders outcomes, so that a repeat can end as its worst run did.
func (o Outcome) severity() int {
	switch {
	case o.SetupFailed:
		return 3
	case o.Verdict == summary.Rejected:
		return 2
	case o.Verdict == summary.Inconclusive || o.Err != nil:
		return 1
	}
	return 0
}

// New starts the record of a series. The caller chooses its Path.
func New(kind string, p *plan.Plan, source seriesfile.Source) *Series {
	paths := []*string{&source.Plan, &source.Site, &source.Sysroot}
	if source.Model != "" && p.Engines[0].Kind == plan.KindLlamaCpp { // Ollama's is a name
		paths = append(paths, &source.Model)
	}
	for _, path := range paths {
		if absolute, err := filepath.Abs(*path); err == nil && *path != "" {
			*path = absolute
		}
	}
	source.SHA256 = hashes(p)
	start := time.Now().UTC()
	var random [4]byte
	_, _ = rand.Read(random[:]) // it never fails
	return &Series{Plan: p, File: &seriesfile.Series{
		Format:   seriesfile.Format,
		Kind:     kind,
		ID:       fmt.Sprintf("%s-%s-%s-%x", start.Format("20060102T150405Z"), p.Name, kind, random),
		Name:     p.Name,
		StartUTC: start.Format(time.RFC3339),
		Source:   source,
		Runs:     []seriesfile.Run{},
	}}
}

func hashes(p *plan.Plan) map[string]string {
	sums := map[string]string{}
	for name, content := range p.Files {
		sum := sha256.Sum256([]byte(content))
		sums[name] = hex.EncodeToString(sum[:])
	}
	return sums
}

// Dir is the folder that holds the series' runs.
func (s *Series) Dir() string { return filepath.Dir(s.Path) }

// Begin notes the agent and the temperature before the first run. A resumed series keeps those that it has.
func (s *Series) Begin(ctx context.Context, host Host) {
	if len(s.File.Runs) == 0 {
		s.File.Agent = run.Agent(host.Version)
		if celsius := run.Temperature(ctx, host.Sysroot); !math.IsNaN(celsius) {
			s.File.StartC = &celsius
		}
	}
}

// Save writes the series' file. If it cannot, the runs still go on: each has its own record.
func (s *Series) Save(host Host) {
	if s.Spent != nil {
		s.File.SpentS = s.Spent()
	}
	if err := seriesfile.Write(s.Path, s.File); err != nil {
		host.Say(fmt.Sprintf("%v; the %s goes on, but could not be resumed from here", err, s.File.Kind))
	}
}

// Test makes one run, and enters it in the file before any server starts.
func (s *Series) Test(ctx context.Context, host Host, p *plan.Plan, entry seriesfile.Run) (dir string, err error) {
	options := host.Options
	options.Out = s.Dir()
	var enter sync.Once
	options.Progress = func(status headless.Status) {
		if status.Folder != "" {
			enter.Do(func() {
				entry.ID = filepath.Base(status.Folder)
				s.File.Runs = append(s.File.Runs, entry)
				s.Save(host)
			})
		}
		host.Progress(status)
	}
	dir, err = run.Test(ctx, p, options)
	if entry.ID != "" && dir != "" {
		s.follow(dir)
		s.File.Runs[len(s.File.Runs)-1].Ended = true
		s.Save(host)
	}
	return dir, err
}

// follow finds the series' file beside a run whose --out was renamed meanwhile.
func (s *Series) follow(runDir string) {
	moved := filepath.Join(filepath.Dir(runDir), filepath.Base(s.Path))
	if _, err := os.Stat(moved); err == nil {
		s.Path = moved
	}
}

// Rest waits until the board is about as cool as before the first run.
func (s *Series) Rest(ctx context.Context, host Host, folder string, lastRun time.Duration) {
	startC := math.NaN()
	if s.File.StartC != nil {
		startC = *s.File.StartC
	}
	host.Progress(headless.Status{Folder: folder, Phase: "cooling"})
	if lastRun == 0 {
		host.Running() // it is resumed, and whoever waits for that need not sit through the rest
	}
	run.Rest(ctx, host.Options, startC, lastRun)
}
