package sensors

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"edgesoak/board"
	"edgesoak/internal/sys/alarm"
	"edgesoak/internal/sys/nvsmi"
	"edgesoak/trace"
)

// Options say what a [Sampler] measures.
type Options struct {
	Board    *board.Board
	Clock    trace.Clock
	Interval time.Duration
	Probes   []Probe
	// Processes are the subjects that [Sampler.Track] will be told about.
	Processes []string
	// SystemPower gives the system meter's newest reading; nil without a meter.
	SystemPower func(nowMS float64) (watts float64, fresh bool)
	// PassiveCooling makes a spinning fan worth a warning.
	PassiveCooling bool
	// OnEvent is called from [Sampler.Run], and must not block.
	OnEvent func(trace.Event)
}

// Sampler reads every channel once a tick, or as often as its period says.
type Sampler struct {
	options  Options
	channels []trace.Channel
	sources  []*source
	trees    map[string]*tree
	throttle throttle
	delays   delays
	nvidia   *nvsmi.GPU // nil unless nvidia-smi is read

	// finished wakes Run when a reader ends.
	finished chan struct{}
	// readQueued is a value, so that starting it allocates nothing.
	readQueued func()

	// These belong to Run.
	tick  int64
	nowMS float64
	row   []float64
	limit *alarm.Alarm
}

// The columns that every record begins with.
const (
	powerColumn = iota
	temperatureColumn
	frequencyColumn
)

// New finds what the board can tell and opens its files. Whatever is missing
// is only marked as such, except for a probe, which the user has asked for.
func New(options Options) (*Sampler, error) {
	if options.Board == nil || options.Interval <= 0 {
		return nil, errors.New("a sampler needs a board and an interval above 0")
	}
	if options.OnEvent == nil {
		options.OnEvent = func(trace.Event) {}
	}
	s := &Sampler{options: options, trees: map[string]*tree{}, finished: make(chan struct{}, 1)}
	s.readQueued = func() {
		now := sinceStart()
		for _, src := range s.sources {
			now = src.read(queued, now)
		}
		s.wake()
	}
	s.limit = alarm.New()
	s.addHeadlines()
	s.addZones()
	for _, probe := range options.Probes {
		if err := s.addProbe(probe); err != nil {
			s.Close()
			return nil, fmt.Errorf("probe %q: %w", probe.Name, err)
		}
	}
	s.addBoardSensors()
	s.addNVIDIA()
	s.addThrottleColumns()
	s.addSystem()
	s.addProcesses()
	// What is read every tick comes first, and so nearest to the row's stamp.
	slices.SortStableFunc(s.sources, func(a, b *source) int { return int(min(a.every, 2) - min(b.every, 2)) })
	s.row = make([]float64, len(s.channels))
	return s, nil
}

func (s *Sampler) addHeadlines() {
	period := trace.Millis(s.options.Interval)
	s.channels = []trace.Channel{
		{Name: "system_power_w", Unit: "W", Role: trace.RoleSystemPower, PeriodMS: period, Decimals: 3,
			Source: "the system meter's newest reading"},
		{Name: "temperature_c", Unit: "°C", Role: trace.RoleTemperature, PeriodMS: period, Decimals: 1,
			Source: "the hottest SoC zone", Unavailable: "this machine shows no thermal zone of its processor"},
		{Name: "frequency_mhz", Unit: "MHz", Role: trace.RoleFrequency, PeriodMS: period,
			Source: "the fastest CPU cluster", Unavailable: "this machine shows no cpufreq policy"},
	}
	if s.options.SystemPower == nil {
		s.channels[powerColumn].Unavailable = "there is no power meter"
	}
}

// Channels describes the values that Run hands over, in their order.
func (s *Sampler) Channels() []trace.Channel { return slices.Clone(s.channels) }

// Run samples until ctx ends, beginning at once. It hands each row to emit,
// with NaN for what was not measured, and then uses the slice again. A tick
// that has passed is counted as missed, not made up.
func (s *Sampler) Run(ctx context.Context, emit func(elapsedMS float64, values []float64)) {
	interval := s.options.Interval
	defer s.endThrottling()
	start, next := alarm.Align(time.Now(), interval), alarm.NewPeriodic(interval)
	defer next.Stop()
	for s.tick = 0; ctx.Err() == nil; s.tick++ {
		// At a fast rate the next tick is also the watchdog, which saves setting one.
		due, watchdog := start.Add(time.Duration(s.tick+1)*interval), s.limit
		if next.Set(due); interval > 2*patience {
			s.limit.Set(time.Now().Add(patience))
		} else {
			watchdog = next
		}
		s.sample(watchdog.C)
		s.limit.Stop()
		emit(s.nowMS, s.row)
		if next.Wait(ctx, due) {
			late := time.Since(due)
			missed := int64(late / interval)
			s.delays.add(late, missed)
			s.tick += missed
		}
	}
}

// patience is about how long one file may hold up the others, the first time that it hangs.
const patience = 100 * time.Millisecond

// sample fills the row. The files are read by another goroutine, so that this
// one can leave it behind in a driver when the watchdog rings.
func (s *Sampler) sample(watchdog <-chan time.Time) {
	s.nowMS = s.options.Clock.Now()
	for i := range s.row {
		s.row[i] = math.NaN()
	}
	if s.options.SystemPower != nil {
		if watts, fresh := s.options.SystemPower(s.nowMS); fresh {
			s.row[powerColumn] = watts
		}
	}
	for _, src := range s.sources {
		s.collect(src) // what was too slow for its own row
		s.queue(src)
	}
	go s.readQueued()
	if !s.await(inTurn, watchdog) {
		for _, src := range s.sources {
			if src.state.CompareAndSwap(queued, queuedAlone) {
				src.alone = true
				go src.readAlone()
			}
		}
	}
	if s.outstanding(eachAlone) {
		s.limit.Set(time.Now().Add(s.options.Interval / 2))
		s.await(eachAlone, s.limit.C)
	}
	for _, src := range s.sources {
		s.collect(src)
	}
	s.judgeThrottling()
}

const inTurn, eachAlone = false, true

// await reports whether this tick's readings came before the limit: those
// made in turn, or those that are each made alone.
func (s *Sampler) await(alone bool, limit <-chan time.Time) bool {
	for s.outstanding(alone) {
		select {
		case <-s.finished:
		case <-limit:
			return false
		}
	}
	return true
}

func (s *Sampler) outstanding(alone bool) bool {
	for _, src := range s.sources {
		if state := src.state.Load(); src.alone == alone && src.queuedTick == s.tick && state != idle && state != ready {
			return true
		}
	}
	return false
}

func (s *Sampler) wake() {
	select {
	case s.finished <- struct{}{}:
	default:
	}
}

// raise lifts a cell to value if it is empty or lower.
func (s *Sampler) raise(column int, value float64) {
	if old := s.row[column]; math.IsNaN(old) || value > old {
		s.row[column] = value
	}
}

func (s *Sampler) warn(code, message string) {
	s.options.OnEvent(trace.Event{ElapsedMS: s.nowMS, Kind: trace.EventWarning, Reason: code, Message: message})
}

// Close releases the files, once Run has returned. It does not wait for one that hangs.
func (s *Sampler) Close() {
	for _, src := range s.sources {
		src.close()
	}
	if s.nvidia != nil {
		s.nvidia.Close()
		s.nvidia = nil
	}
}
