package powerlog

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"edgesoak/internal/record/derived"
	"edgesoak/internal/record/event"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/syncmark"
	"edgesoak/trace"
)

const (
	// maxDrift is twenty times what a cheap crystal is off by.
	maxDrift = 1000e-6
	// slowestPeriod is the longest time between readings that still resolves the markers.
	slowestPeriod = 1.5
	// A value that holds is repeated every heldPeriod seconds, and a search takes mostHeld of those.
	heldPeriod, mostHeld = 0.5, 1e7
)

// Run is what alignment needs of a run.
type Run struct {
	dir        string
	began      time.Time // by its wall clock
	seconds    float64
	meters     []trace.Meter
	start, end marker
}

// OpenRun reads a run's markers.
func OpenRun(dir string) (*Run, error) {
	record, err := trace.Open(dir)
	if err != nil {
		return nil, err
	}
	var m manifest.Manifest
	if err := record.Manifest(&m); err != nil {
		return nil, err
	}
	run := &Run{dir: dir, meters: m.Channels.Meters}
	if run.began, err = time.Parse(time.RFC3339, m.TestStartUTC); err != nil {
		return nil, fmt.Errorf("%s: test_start_utc: %w", dir, err)
	}
	for event := range record.Events() {
		run.add(event)
	}
	switch {
	case len(run.start)+len(run.end) == 0:
		return nil, fmt.Errorf("%s has no sync markers, so no log can be aligned to it; "+
			"set sync_markers = true under [telemetry] in the plan, and run it again", dir)
	case len(run.start) != len(syncmark.Pattern(syncmark.Start)) || len(run.end) != len(syncmark.Pattern(syncmark.End)):
		return nil, fmt.Errorf("%s did not play its sync markers at both ends, so the drift of a log's clock cannot be found; "+
			"a run must reach its end for that", dir)
	}
	return run, nil
}

func (r *Run) add(e trace.Event) {
	r.seconds = max(r.seconds, e.ElapsedMS/1000)
	edges := event.Read[event.SyncPulse](e)
	pulse := Window{edges.OnMS / 1000, edges.OffMS / 1000}
	switch {
	case e.Kind != trace.EventSyncPulse || !(pulse.Seconds() > 0) || pulse.Seconds() > syncmark.Duration.Seconds():
	case e.Reason == syncmark.Start:
		r.start = append(r.start, pulse)
	case e.Reason == syncmark.End:
		r.end = append(r.end, pulse)
	}
}

// Align finds the run's markers within a window of the log. It returns the
// log's readings on the run's clock, under name or else the file's, and the
// window that the run took.
func (l *Log) Align(run *Run, within Window, name string) (derived.Series, Window, error) {
	series := derived.Series{Meter: l.Meter, Source: l.Source}
	series.Meter.Name = cmp.Or(name, asName(strings.TrimSuffix(l.Source.Name, filepath.Ext(l.Source.Name))), "log")
	series.Meter.Settings = map[string]string{"column": l.Meter.Name}
	if name != asName(name) {
		return series, within, fmt.Errorf("--name %q may hold only letters, digits, _ and -", name)
	}
	if slices.ContainsFunc(run.meters, func(m trace.Meter) bool { return m.Name == series.Meter.Name }) {
		return series, within, fmt.Errorf("%s has a meter %q of its own; give the log another name with --name", run.dir, series.Meter.Name)
	}
	start, end, err := l.findMarkers(run, within)
	if err != nil {
		return series, within, err
	}
	between := run.end.middle() - run.start.middle()
	drift, driftDoubt := (end.shift-start.shift)/between, (start.plusMinus+end.plusMinus)/between
	doubt := max(start.plusMinus, end.plusMinus)
	if driftDoubt > maxDrift {
		// Between markers this close, the drift that they show is only their own error.
		doubt += math.Abs(end.shift-start.shift) / 2
		start.shift, drift, driftDoubt = (start.shift+end.shift)/2, 0, maxDrift
	}
	doubt += driftDoubt * run.start.middle()         // the run began before its first marker
	origin := start.shift - drift*run.start.middle() // the log's time at the run's 0
	offset := origin
	if l.scale.kind == dated {
		offset += float64(l.scale.origin-run.began.Unix()) - float64(run.began.Nanosecond())/1e9
	}
	round := func(value, per float64) float64 { return math.Round(value*per) / per }
	series.Alignment = derived.Alignment{
		OffsetS: round(offset, 1e3), UncertaintyS: round(doubt, 1e3),
		DriftPPM: round(drift*1e6, 10), DriftUncertaintyPPM: round(driftDoubt*1e6, 10),
	}
	// The readings just outside the run carry its edges.
	edge := l.maxGapS
	if l.holds {
		edge, series.Meter.PeriodMS = 3*l.readingPeriod(), 1000*l.readingPeriod()
	}
	series.Readings = func(yield func(trace.PowerReading) bool) {
		for s := range l.steadySamples(Window{origin - edge, origin + run.seconds*(1+drift) + edge}) {
			at := (s.s - origin) / (1 + drift)
			reading := trace.PowerReading{
				ElapsedMS: at * 1000, Meter: series.Meter.Name, Watts: s.watts, Volts: math.NaN(), Amps: math.NaN(), Status: s.status,
			}
			if at >= -edge && at <= run.seconds+edge && !yield(reading) {
				return
			}
		}
	}
	return series, Window{origin, origin + run.seconds*(1+drift)}, nil
}

func (l *Log) findMarkers(run *Run, within Window) (start, end match, err error) {
	period := l.readingPeriod()
	between := run.end.middle() - run.start.middle()
	if period > slowestPeriod {
		return start, end, l.errorf(0, "has a reading every %g s, too few to show the sync markers; log one a second or more", period)
	}
	if l.holds && within.Seconds()/period > mostHeld {
		return start, end, l.errorf(0, "runs from %s, which is too long to search; narrow it with --from and --to", l.Describe(within))
	}
	if !(between >= run.start.span().Seconds()/2) {
		return start, end, fmt.Errorf("%s: its sync markers overlap", run.dir)
	}
	var starts, ends []match
	var coarse track
	for coarse = range l.tracks(within, 0.5) {
		starts, ends = coarse.search(run.start, starts), coarse.search(run.end, ends)
	}
	var pairs [][2]match
	for _, s := range starts {
		for _, e := range ends {
			if math.Abs(e.shift-s.shift) <= maxDrift*between+coarse.period+searchStep {
				pairs = append(pairs, [2]match{s, e})
			}
		}
	}
	misfit := func(pair [2]match) float64 { return 2 - pair[0].likeness - pair[1].likeness }
	slices.SortFunc(pairs, func(a, b [2]match) int { return cmp.Compare(misfit(a), misfit(b)) })
	switch {
	case len(pairs) == 0:
		return start, end, l.errorf(0, "the sync markers of %s cannot be found, so nothing was added: %s",
			run.dir, whyNoMarkers(len(starts), len(ends), between))
	case len(pairs) > 1 && misfit(pairs[1]) < misfit(pairs[0])+0.1:
		where := func(pair [2]match) string { return l.Describe(Window{pair[0].shift, pair[1].shift + run.seconds}) }
		return start, end, l.errorf(0,
			"the sync markers fit both from %s and from %s, so nothing was added; narrow the search with --from and --to",
			where(pairs[0]), where(pairs[1]))
	}
	return l.refine(run.start, pairs[0][0], within), l.refine(run.end, pairs[0][1], within), nil
}

func (l *Log) refine(m marker, rough match, within Window) match {
	const margin = 5
	near := Window{max(within.from, m.span().from+rough.shift-margin), min(within.to, m.span().to+rough.shift+margin)}
	for fine := range l.tracks(near, 0.01) {
		rough = fine.refine(m, rough)
	}
	return rough
}

// readingPeriod is the time between the readings that alignment uses.
func (l *Log) readingPeriod() float64 {
	if l.holds {
		return min(l.Meter.PeriodMS/1000, heldPeriod)
	}
	return l.Meter.PeriodMS / 1000
}

// steadySamples are the samples, with values that hold repeated within a window.
func (l *Log) steadySamples(within Window) iter.Seq[sample] {
	if l.holds {
		return l.held(within, l.readingPeriod())
	}
	return l.samples()
}

func whyNoMarkers(starts, ends int, between float64) string {
	switch {
	case starts == 0 && ends == 0:
		return "neither shows; check that this is the log of that run and device, and the column"
	case starts == 0:
		return "the one at the start does not show; the logger must be running before the run starts"
	case ends == 0:
		return "the one at the end does not show; the logger must go on until the run has ended"
	}
	return fmt.Sprintf("no two are %.0f s apart, as the run's were; the log is another run's, or its clock was set meanwhile", between)
}

// asName replaces whatever a meter's name cannot hold.
func asName(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
			return r
		}
		return '_'
	}, text)
}
