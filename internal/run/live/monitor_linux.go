package live

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"edgesoak/internal/record/manifest"
	"edgesoak/internal/run/headless"
	"edgesoak/trace"
)

// Monitor holds the figures of the run in progress. A nil Monitor ignores every call.
type Monitor struct {
	// sensors is read by the sampler and the meters, which take no lock.
	sensors atomic.Pointer[sensors]

	mu  sync.Mutex
	now state
}

type state struct {
	run     runInfo
	status  headless.Status
	groups  []group
	ended   bool
	verdict string
}

type runInfo struct {
	id, name, host, version string
	began                   time.Time
}

// The values of the label "status".
var outcomes = [...]string{
	string(trace.StatusSuccess), string(trace.StatusTimeout), string(trace.StatusError), string(trace.StatusCancelled), "abandoned",
}

type group struct {
	name          string
	requests      [len(outcomes)]int
	dropped       int
	ttft, latency histogram
}

// bucketSeconds reach from an embedding to the prefill of a long prompt on a small board.
var bucketSeconds = [...]float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300}

type histogram struct {
	counts [len(bucketSeconds) + 1]int
	sum    float64
}

// observe adds the time from a request's send to a point in it, if it came to that point.
func (h *histogram) observe(sentMS float64, atMS *float64) {
	if atMS != nil {
		seconds := (*atMS - sentMS) / 1000
		bucket, _ := slices.BinarySearch(bucketSeconds[:], seconds)
		h.counts[bucket]++
		h.sum += seconds
	}
}

type sensors struct {
	clock    trace.Clock
	channels manifest.Channels
	columns  []reading
	meters   []reading
}

// reading is the latest value of a column or meter. It has one writer.
type reading struct{ value, atMS, total number }

type number struct{ bits atomic.Uint64 }

func (n *number) get() float64  { return math.Float64frombits(n.bits.Load()) }
func (n *number) set(v float64) { n.bits.Store(math.Float64bits(v)) }

func (r *reading) set(atMS, value float64) {
	r.value.set(value)
	r.atMS.set(atMS)
}

// fresh gives the value unless it is old: a sensor that has stopped must not look steady.
func (r *reading) fresh(nowMS, periodMS float64) (float64, bool) {
	value := r.value.get()
	return value, !math.IsNaN(value) && nowMS-r.atMS.get() <= max(3*periodMS, 3000)
}

func unread(n int) []reading {
	readings := make([]reading, n)
	for i := range readings {
		readings[i].value.set(math.NaN())
	}
	return readings
}

// Begin starts the counts afresh for a run, so that they end as its summary's do.
func (m *Monitor) Begin(run *manifest.Manifest, clock trace.Clock) {
	if m == nil {
		return
	}
	m.sensors.Store(&sensors{clock, run.Channels, unread(len(run.Channels.Columns)), unread(len(run.Channels.Meters))})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now.run = runInfo{run.RunID, run.Name, run.Agent.Host, run.Agent.Version, time.Now()}
	m.now.groups = nil
	// A counter that starts at 0 lets an alert see the very first failure.
	for _, planned := range run.Test.Groups {
		if planned.Role != manifest.RoleRepeat && planned.Role != manifest.RoleRange && planned.Tool == "" {
			m.group(planned.Name)
		}
	}
}

func (m *Monitor) group(name string) *group {
	at := slices.IndexFunc(m.now.groups, func(g group) bool { return g.name == name })
	if at < 0 {
		at, m.now.groups = len(m.now.groups), append(m.now.groups, group{name: name})
	}
	return &m.now.groups[at]
}

// Sample takes a row of telemetry.
func (m *Monitor) Sample(atMS float64, values []float64) {
	if m == nil {
		return
	}
	s := m.sensors.Load()
	for i, value := range values {
		if math.IsNaN(value) {
			continue
		}
		r := &s.columns[i]
		// This value is the share of the time since the last one.
		if s.channels.Columns[i].Role == trace.RoleThrottle && !math.IsNaN(r.value.get()) {
			r.total.set(r.total.get() + value*(atMS-r.atMS.get())/1000)
		}
		r.set(atMS, value)
	}
}

// Power takes a meter's reading.
func (m *Monitor) Power(power trace.PowerReading) {
	if m == nil {
		return
	}
	if power.Status != trace.PowerOK {
		power.Watts = math.NaN()
	}
	s := m.sensors.Load()
	for i, meter := range s.channels.Meters {
		if meter.Name == power.Meter {
			s.meters[i].set(power.ElapsedMS, power.Watts)
		}
	}
}

// Request counts an attempt that has ended.
func (m *Monitor) Request(request *trace.Request) {
	if m == nil || request.Group == trace.WarmupGroup {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	g := m.group(request.Group)
	status := string(request.Status)
	if request.Abandoned {
		status = "abandoned"
	}
	if outcome := slices.Index(outcomes[:], status); outcome >= 0 {
		g.requests[outcome]++
	}
	if request.Status == trace.StatusSuccess {
		g.ttft.observe(request.SentMS, request.FirstContentMS)
		g.latency.observe(request.SentMS, request.LastContentMS)
	}
}

// Event counts a dropped arrival, and passes over every other kind.
func (m *Monitor) Event(event *trace.Event) {
	if m == nil || event.Kind != trace.EventDropped {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.group(event.Group).dropped++
}

// Progress takes the run's phase, and how far its group has come.
func (m *Monitor) Progress(status headless.Status) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now.status = status
}

func (m *Monitor) end(verdict string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now.ended, m.now.verdict = true, verdict
}
