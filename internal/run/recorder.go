//go:build linux

package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"edgesoak/board"
	"edgesoak/internal/format/secret"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sys/child"
	"edgesoak/power"
	"edgesoak/sensors"
	"edgesoak/sensors/memwatch"
	"edgesoak/trace"
)

// recording is what differs between a test and a record of telemetry alone.
type recording struct {
	mode     string
	subjects []string
	length   time.Duration // a guess, for the disk check
	// body runs while the instruments do. Its error means that the set-up failed.
	body func(context.Context, *recorder) error
}

// recorder owns the instruments and the folder.
type recorder struct {
	Options
	plan     *plan.Plan
	clock    trace.Clock
	board    *board.Board
	meters   []*power.Meter
	sampler  *sensors.Sampler
	memory   *memwatch.Watcher
	writer   *trace.Writer
	manifest manifest.Manifest
	frozen   bool
	heat     heatWatch
	guard    *heatGuard // nil with no temperature limit
	progress progress
	abort    context.CancelCauseFunc
	journal  *journal
	hider    *secret.Hider
	// boardSettings are the plan's, as the board spells them.
	boardSettings manifest.BoardSettings
	// loadDone is set after the last group: a stop that comes later spoils nothing.
	loadDone bool
	// cpuBefore is what this process had used before this run.
	cpuBefore time.Duration
}

func record(ctx context.Context, p *plan.Plan, o Options, what recording) (dir string, err error) {
	child.ProtectSelf()
	child.Prepare()
	debug.FreeOSMemory() // what it took to read the plan is the model's to use
	r := &recorder{Options: o, plan: p, clock: trace.NewClock(), board: board.Detect(o.Sysroot), cpuBefore: ownCPU()}
	r.hider = p.Hider()
	r.Say = func(message string) { o.Say(r.hider.Hide(message)) }
	defer func() { err = hideInError(r.hider, err) }()
	ctx, r.abort = context.WithCancelCause(ctx)
	defer r.abort(nil)

	restoreBoard, boardErr := r.setBoard(ctx)
	defer restoreBoard()
	// A missing instrument is recorded like any other failed start, so the
	// folder is made with those that there are.
	meterErr := r.openMeters(ctx)
	defer r.closeMeters()
	probeErr := r.openSampler(what.subjects)
	if r.sampler == nil {
		return "", SetupError{probeErr}
	}
	defer r.sampler.Close()
	if dir, err = r.createFolder(what); err != nil {
		return "", SetupError{errors.Join(boardErr, meterErr, probeErr, err)}
	}

	stopInstruments := r.startInstruments(ctx)
	rigErr := errors.Join(meterErr, probeErr)
	if err = errors.Join(boardErr, rigErr); err == nil {
		if err = what.body(ctx, r); errors.As(err, new(RigError)) {
			rigErr = err
		}
	}
	end := r.endOf(ctx, err)
	stopInstruments()
	restoreBoard()

	if dir, err = r.seal(dir, end); err != nil {
		return "", err
	}
	switch {
	case end.reason != endSetupFailed:
		return dir, nil
	case boardErr != nil:
		return dir, SetupError{boardErr} // a search asks what kind it is
	case rigErr != nil:
		return dir, SetupError{RigError{rigErr}}
	}
	return dir, SetupError{&end}
}

// seal closes the record, and returns where its folder is now. The error is for a folder that is gone.
func (r *recorder) seal(dir string, end ending) (string, error) {
	err := errors.Join(r.freeze(), r.writer.Close(end.reason, end.message))
	now, gone := os.Stat(r.writer.Dir())
	if errors.Is(gone, fs.ErrNotExist) {
		return "", fmt.Errorf("the run folder %s was removed during the run, or moved to another disk, so there is no result; run it again", dir)
	}
	if err != nil {
		r.Say(fmt.Sprintf("the folder could not be sealed, and is read up to its last checkpoint: %v", err))
	}
	if before, _ := os.Stat(dir); gone == nil && !os.SameFile(before, now) {
		dir = r.writer.Dir()
		r.Say("the run folder was moved during the run, and is now " + dir)
		r.progress.setWritten(dir, r.writer.WrittenBytes())
	}
	return dir, nil
}

func (r *recorder) openMeters(ctx context.Context) error {
	configs, declared := r.plan.Meters, true
	if len(configs) == 0 {
		configs, declared = power.OnBoard(r.board), false
	}
	var faults []error
	for _, config := range configs {
		meter, err := power.Open(ctx, config, power.Options{Clock: r.clock, Board: r.board, Interval: r.plan.Interval, OpenI2C: r.OpenI2C})
		switch {
		case err == nil:
			r.meters = append(r.meters, meter)
			for _, note := range meter.Notes() {
				r.Say("meter " + config.Name + ": " + note)
			}
		case declared:
			faults = append(faults, err)
		default:
			r.Say(fmt.Sprintf("not measured: %v", err))
		}
	}
	return errors.Join(faults...)
}

func (r *recorder) closeMeters() {
	for _, meter := range r.meters {
		meter.Close()
	}
}

// systemMeter is the first meter, unless the board offered only a part of itself.
func (r *recorder) systemMeter() *power.Meter {
	if len(r.meters) == 0 || len(r.plan.Meters) == 0 && r.meters[0].Describe().Partial {
		return nil
	}
	return r.meters[0]
}

// openSampler leaves a sampler without the plan's probes if one of them is at fault.
func (r *recorder) openSampler(subjects []string) (err error) {
	options := sensors.Options{
		Board: r.board, Clock: r.clock, Interval: r.plan.Interval, Processes: subjects,
		PassiveCooling: r.plan.PassiveCooling(),
		OnEvent:        func(event trace.Event) { r.writer.Event(event) },
	}
	if meter := r.systemMeter(); meter != nil {
		options.SystemPower = meter.Latest
	}
	for _, probe := range r.plan.Probes {
		options.Probes = append(options.Probes, sensors.Probe(probe))
	}
	if r.sampler, err = sensors.New(options); err != nil {
		options.Probes = nil
		r.sampler, _ = sensors.New(options) // the first error is the one to report
	}
	return err
}

func (r *recorder) createFolder(what recording) (string, error) {
	r.manifest = r.draftManifest(what.mode)
	if err := checkDisk(r.Out, expectedBytes(&r.manifest, what.length), what.length); err != nil {
		return "", err
	}
	if err := r.manifest.Stamp(); err != nil {
		return "", err
	}
	options := trace.WriterOptions{
		Clock: r.clock, Columns: r.manifest.Channels.Columns, Flush: r.plan.Flush,
		Manifest: &r.manifest, Copies: map[string][]byte{}, Private: r.plan.Private, Hide: r.hider.Hide,
	}
	for name, content := range r.plan.Copies() {
		options.Copies[name] = []byte(content)
	}
	if r.User.IsOther() {
		options.Owner = &trace.Owner{UID: r.User.UID, GID: r.User.GID}
	}
	dir := filepath.Join(r.Out, r.manifest.RunID)
	var err error
	if r.writer, err = trace.Create(dir, options); err != nil {
		return "", fmt.Errorf("%w; choose a folder that can be written with --out", err)
	}
	r.Live.Begin(&r.manifest, r.clock)
	r.journal = &journal{
		clock: r.clock, say: r.Say,
		event:   func(event trace.Event) { r.writer.Event(event); r.Live.Event(&event) },
		request: func(request trace.Request) { r.writer.Request(request); r.Live.Request(&request) },
	}
	r.progress.open(dir, r.manifest.Channels.Columns, r.Progress)
	return dir, nil
}

// freeze writes the manifest with what is known by now, unless that has been done.
func (r *recorder) freeze() error {
	if r.frozen {
		return nil
	}
	r.frozen = true
	if err := r.manifest.Stamp(); err != nil {
		return err
	}
	r.progress.setSimulated(r.manifest.Simulated)
	return r.writer.Freeze(&r.manifest)
}
