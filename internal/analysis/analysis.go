// Package analysis turns the files of a run into its summary and verdict. It
// reads no clock and no device, and gives the same digits on every processor:
// a product is converted to float64 before it is added, so that none fuses the
// two, and nothing depends on the order of a map.
//
// Telemetry and power are streamed, so memory grows only with the requests.
package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"

	"edgesoak/internal/analysis/frames"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/cutnote"
	"edgesoak/internal/record/event"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// Version rises whenever the same files would give another summary.
const Version = 3

// Request is an attempt with its figures worked out.
type Request = metrics.Request

// Run is a run folder, read and analysed.
type Run struct {
	Summary  *summary.Summary
	Manifest *manifest.Manifest
	Record   Record
	// Requests are all attempts, warm-up included, in the order they were sent.
	Requests metrics.List
	// Mishaps are the events of unplanned server exits and of failures that reject a device.
	Mishaps []trace.Event
	// Frames are those that each background task marked.
	Frames map[string]*frames.Task

	scored
	// marks and open are what only the events know of requests.
	marks map[string]*marks
	open  []*trace.Request
	// meters are the run's own, and the outside logs that were aligned to it.
	meters []*meter
	// analyser is kept for [Run.Check].
	analyser *analyser
}

// Analyze returns the summary of the run folder dir, which may be unsealed or still growing.
func Analyze(dir string) (*summary.Summary, error) {
	run, err := Read(dir)
	if err != nil {
		return nil, err
	}
	return run.Summary, nil
}

// analyser holds one analysis while it is under way.
type analyser struct {
	*Run
	dir     string
	test    *manifest.Test
	journal *journal
	sensors sensors
	endMS   float64

	groups    []*group
	idle, all *window
	windows   []*window
	telemetry *telemetry
	// ended holds a hash of the id of each request that has a row.
	ended    []uint64
	backlogs stalls // found when first needed

	detectors []detector
	findings  []listed
	// unreadLogs says which aligned power logs were left out.
	unreadLogs findings
}

// A Visitor shares the analysis's passes over the telemetry and the power. It gets
// the run with its requests but no figures yet, and returns what is to see each row.
type Visitor func(*Run) Watcher

// A Watcher sees the rows of the two files, which are read at the same time. Either part may be nil.
type Watcher struct {
	Sample func(trace.Sample)
	// Power gets the readings of the run's own meters.
	Power func(trace.PowerReading)
}

// Read is [Analyze] for those who also want the requests or the telemetry.
func Read(dir string, others ...Visitor) (*Run, error) {
	return Options{}.Read(dir, others...)
}

// CriteriaSoFar judges a run that is known to be going on. Its open requests
// have not failed, so they are left out.
func CriteriaSoFar(dir string) ([]summary.Criterion, error) {
	run, err := read(dir, true, newBudget(smallBytes, freeMemory), Options{}, nil)
	if err != nil {
		return nil, err
	}
	return run.Summary.Criteria, nil
}

func read(dir string, stillGoing bool, memory *budget, options Options, others []Visitor) (*Run, error) {
	record, err := trace.Open(dir)
	if err != nil {
		return nil, err
	}
	m := new(manifest.Manifest)
	if err := record.Manifest(m); err != nil {
		return nil, err
	}
	a := &analyser{
		Run: &Run{Manifest: m, Record: Record{record, options, dir}, scored: readScores(dir, m)}, dir: dir, test: &m.Test,
		sensors: sensors{m}, endMS: record.State().UpToMS, detectors: detectorTable,
	}
	a.analyser = a
	a.Summary = &summary.Summary{
		Format: summary.Format, AnalysisVersion: Version, RunID: m.RunID, Name: m.Name, Mode: cmp.Or(m.Mode, manifest.ModeRun),
		TestID: m.TestID, ConfigID: m.ConfigID, Simulated: m.Simulated, CommandsToShip: m.CommandsToShip(),
		QuantileEstimator: "nearest_rank",
		NotCovered:        []string{}, Criteria: []summary.Criterion{}, Warnings: []summary.Warning{}, Leads: []summary.Lead{},
		Findings: []summary.Finding{}, NotMeasured: []summary.Absence{}, Groups: []summary.Group{},
		Sweeps: []summary.Sweep{}, OOMKills: []summary.OOMKill{},
	}

	var readers sync.WaitGroup
	if hasRanges(a.test) {
		a.journal = readEvents(a.Record, memory)
		m.SpellOutRanges(slices.Sorted(maps.Keys(a.journal.groups))) // the requests name its steps
	}
	var requests metrics.Builder
	readers.Go(func() { a.readRequests(&requests, memory) })
	if a.journal == nil {
		a.journal = readEvents(a.Record, memory)
	}
	a.Frames = a.journal.frames
	a.listGroups()
	a.findSteadyWindows()
	readers.Wait()
	if err := memory.check(dir); err != nil {
		return nil, err
	}

	a.completeRequests(&requests, stillGoing)
	a.layOutWindows()
	watchers := []Watcher{a.watchTrends()}
	for _, other := range others {
		watchers = append(watchers, other(a.Run))
	}
	readers.Go(func() {
		a.readPower(watchers)
		a.countRequests() // after the power, so that their needs of memory do not add up
	})
	a.readTelemetry(watchers)
	readers.Wait()

	a.describeRecord()
	a.readCutNote()
	a.describeGroups()
	if m.Mode == manifest.ModeTrial {
		a.project() // it has not applied the loads of a sweep, and so can say nothing of them
	}
	a.detect(atRun | atGroup | atStretch)
	a.showVoids()
	if m.Mode != manifest.ModeTrial {
		a.describeSweeps()
		a.decide()
	}
	a.describeScope()
	a.showFindings()
	return a.Run, nil
}

func (a *analyser) readRequests(requests *metrics.Builder, memory *budget) {
	for row := range a.Record.Record.Requests() { // with their text, which tells broken answers
		if !memory.take(bytesPerRequest) {
			continue
		}
		a.addScore(&row)
		requests.Add(metrics.FromRow(&row, a.test.Find(row.Group)))
		a.ended = append(a.ended, hashID(row.ID))
	}
}

// completeRequests adds what only the events know: marks, and requests with no outcome.
func (a *analyser) completeRequests(requests *metrics.Builder, stillGoing bool) {
	if a.marks = a.journal.marks; !stillGoing {
		a.open = a.openRequests()
	}
	for _, row := range a.open {
		requests.Add(metrics.FromRow(row, a.test.Find(row.Group)))
	}
	if len(a.marks) > 0 {
		for _, r := range requests.List().Amended(func(r *Request) { a.marks[r.ID].apply(r) }).All() {
			requests.Add(r)
		}
	}
	a.Requests = requests.List().SortedBy(func(r *Request) float64 { return r.SentMS })
}

// EachRequest streams a record's whole rows, text included, in the order in
// which they ended, each beside its figures. Marks are merged in, and requests
// that were open where the record ends come last. It stops at visit's first error.
func (run *Run) EachRequest(visit func(row *trace.Request, figures *Request) error) error {
	analysed := func(row trace.Request) error {
		run.addScore(&row)
		r := metrics.FromRow(&row, run.Manifest.Test.Find(row.Group))
		if run.marks[r.ID].apply(r); row.FirstVisibleMS == nil {
			row.FirstVisibleMS = summary.Number(r.SentMS + r.FirstVisibleMS)
		}
		if run.marks[r.ID] != nil {
			row.SetNumber(metrics.FirstAudio.Name, r.Number(metrics.FirstAudio.Name))
		}
		return visit(&row, r)
	}
	for row := range ahead(run.Record.Requests()) {
		if err := analysed(row); err != nil {
			return err
		}
	}
	for _, row := range run.open {
		if err := analysed(*row); err != nil {
			return err
		}
	}
	return nil
}

// describeRecord comes after every file is read, since a bad line is only found then.
func (a *analyser) describeRecord() {
	state, end := a.Record.State(), a.journal.end
	record := summary.Record{
		Sealed: state.Sealed, ReadToMS: a.endMS, EndReason: end.Reason, EndMessage: end.Message,
		Damage: []string{}, Last: a.telemetry.moment(),
	}
	for _, fault := range state.Faults {
		// A live or crashed record ends in a torn write as a matter of course.
		if fault.Kind != trace.FaultTornTail {
			record.Damage = append(record.Damage, fault.String())
		}
	}
	slices.Sort(record.Damage)
	// Telemetry alone has no planned end but the user's.
	finished := end.Reason == "done" || end.Reason == "stopped" && a.Manifest.Mode == manifest.ModeRecord
	a.Summary.Record, a.Summary.Complete = record, finished && state.Sealed
	a.Summary.OOMKills = a.describeKills()
	a.Mishaps = slices.Concat(a.journal.rare[trace.EventServerExit], a.journal.rare[trace.EventFailure])
	if len(a.journal.swap) > 0 {
		a.Summary.Swap = a.journal.swap
	}
	if e := a.journal.agent; e != nil {
		cost := event.Read[event.Agent](*e)
		a.Summary.Agent = &summary.Agent{
			CPUMS: summary.Number(cost.CPUMS), CPUPercent: summary.Number(100 * cost.CPUMS / e.ElapsedMS),
			WrittenBytes: metrics.Whole[int64](cost.WrittenBytes), MissedSamples: metrics.Whole[int64](cost.MissedSamples),
			TickDelayP99MS: summary.Number(cost.TickDelayP99MS), TickDelayMaxMS: summary.Number(cost.TickDelayMaxMS),
		}
		if cost.PeakRSSBytes > 0 {
			a.Summary.Agent.PeakRSSBytes = metrics.Whole[int64](cost.PeakRSSBytes)
		}
	}
}

// describeKills gives each request that the kernel killed to the kill nearest its end.
func (a *analyser) describeKills() []summary.OOMKill {
	events := a.journal.rare[trace.EventOOMKill]
	kills := make([]summary.OOMKill, len(events))
	for i, e := range events {
		kills[i] = summary.OOMKill{
			ElapsedMS: e.ElapsedMS, Group: cmp.Or(e.Group, a.groupAt(e.ElapsedMS)), PID: e.PID, Process: event.Read[event.OOMKill](e).Process,
			Requests: []summary.Casualty{}, ModelBytes: map[string]int64{}, Before: a.telemetry.beforeKills[i],
		}
		for name := range a.Manifest.Config.Engines {
			if size := a.modelBytes(name); size > 0 {
				kills[i].ModelBytes[name] = size
			}
		}
	}
	for _, r := range a.Requests.All() {
		if r.ErrorCode != trace.ErrorOOMKill || len(kills) == 0 {
			continue
		}
		nearest := &kills[0]
		for i := range kills {
			if math.Abs(kills[i].ElapsedMS-r.DoneMS) < math.Abs(nearest.ElapsedMS-r.DoneMS) {
				nearest = &kills[i]
			}
		}
		nearest.Requests = append(nearest.Requests, summary.Casualty{
			RequestID: r.ID, PromptID: r.PromptID, InputTokens: metrics.Whole[int](r.InputTokens),
		})
	}
	return kills
}

func (a *analyser) modelBytes(engine string) (size int64) {
	for _, file := range a.Manifest.Config.Engines[engine].Files {
		size += file.Bytes
	}
	return size
}

// readCutNote takes up what "edgesoak resume" found, for a record with no end.
func (a *analyser) readCutNote() {
	record := &a.Summary.Record
	if record.EndReason != "" {
		return
	}
	switch note, err := cutnote.Read(a.dir, a.Manifest.RunID); {
	case err != nil:
		record.Damage = append(record.Damage, cutnote.File+" "+err.Error())
	case note == nil:
	case note.Cause == cutnote.Killed:
		record.Killed = true
	default:
		a.Summary.Reset = note
	}
}
