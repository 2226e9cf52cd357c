package analysis

import (
	"cmp"
	"math"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// journal is what the events say, sorted for the questions that are put to it.
type journal struct {
	groups map[string]*groupLog
	idle   edges
	// workEndMS is NaN in a record that was cut off.
	workEndMS float64
	// sends holds the requests that were begun, until their outcome is found.
	sends []send
	marks map[string]*marks
	// swap adds up by process; rare keeps every event of any other kind that counts.
	swap   map[string]map[string]float64
	rare   map[trace.EventKind][]trace.Event
	meters map[string]*meterLog
	// faulty holds the channels and meters that had a fault at any time.
	faulty map[string]bool
	// agent is the newest report of edgesoak's own cost.
	agent *trace.Event
	end   trace.Event
	// ownCPU holds its CPU time from the last report before any load, and pulses the times when edgesoak loaded the cores on purpose.
	ownCPU []cpuReading
	pulses []edges
	stalls stalls
}

type cpuReading struct{ atMS, cpuMS float64 }

type edges struct{ startMS, endMS float64 }

type groupLog struct {
	edges
	endReason   string
	cycleEndsMS []float64
	drops       []drop
	counters    counterLog
	tool        map[string][]float64
}

type send struct {
	id, group, promptID, class                string
	ms, scheduledMS, promptBytes, inputTokens float64
	turn                                      int
}

type marks struct {
	firstVisibleMS float64
	spans          []metrics.Span
}

// maxNotices bounds what a flapping sensor can cost in memory.
const maxNotices = 1000

func readEvents(record *trace.Record) *journal {
	j := &journal{
		groups: map[string]*groupLog{}, idle: edges{math.NaN(), math.NaN()}, workEndMS: math.NaN(), marks: map[string]*marks{},
		swap: map[string]map[string]float64{}, rare: map[trace.EventKind][]trace.Event{}, meters: map[string]*meterLog{},
		faulty: map[string]bool{},
	}
	for event := range record.Events() {
		j.add(event)
	}
	for _, events := range j.rare {
		slices.SortStableFunc(events, func(a, b trace.Event) int { return cmp.Compare(a.ElapsedMS, b.ElapsedMS) })
	}
	return j
}

func (j *journal) group(name string) *groupLog {
	if j.groups[name] == nil {
		j.groups[name] = &groupLog{edges: edges{math.NaN(), math.NaN()}}
	}
	return j.groups[name]
}

func (j *journal) meter(name string) *meterLog {
	if j.meters[name] == nil {
		j.meters[name] = &meterLog{}
	}
	return j.meters[name]
}

func (j *journal) add(e trace.Event) {
	switch e.Kind {
	case trace.EventIdleStart:
		j.idle.startMS = e.ElapsedMS
	case trace.EventIdleEnd:
		j.idle.endMS = e.ElapsedMS
	case trace.EventWorkEnd:
		j.workEndMS = e.ElapsedMS
	case trace.EventGroupStart:
		if log := j.group(e.Group); !known(log.startMS) {
			log.startMS = e.ElapsedMS
		}
	case trace.EventGroupEnd:
		j.group(e.Group).endMS, j.group(e.Group).endReason = e.ElapsedMS, e.Reason
	case trace.EventCycleEnd:
		j.group(e.Group).cycleEndsMS = append(j.group(e.Group).cycleEndsMS, e.ElapsedMS)
	case trace.EventDropped:
		j.group(e.Group).drops = append(j.group(e.Group).drops, drop{e.ElapsedMS, e.Values["late_ms"]})
	case trace.EventSend:
		j.sends = append(j.sends, send{
			id: e.RequestID, group: metrics.Intern(e.Group), promptID: metrics.Intern(e.Labels["prompt_id"]), class: metrics.Intern(e.Labels["class"]),
			ms: e.ElapsedMS, scheduledMS: value(e, "scheduled_ms"), promptBytes: e.Values["prompt_bytes"],
			inputTokens: value(e, "input_tokens"), turn: int(e.Values["turn"]),
		})
	case trace.EventMark:
		j.addMark(e)
	case trace.EventCounters:
		j.group(e.Group).counters.add(e)
	case trace.EventToolSample:
		log := j.group(e.Group)
		if log.tool == nil {
			log.tool = map[string][]float64{}
		}
		for name, v := range e.Values {
			log.tool[name] = append(log.tool[name], v)
		}
	case trace.EventSwap:
		j.addSwap(e)
	case trace.EventMeterCounter:
		j.meter(e.Source).count(e)
	case trace.EventAgent:
		if j.agent = &e; len(j.groups) == 0 {
			j.ownCPU = nil
		}
		j.ownCPU = append(j.ownCPU, cpuReading{e.ElapsedMS, value(e, "cpu_ms")})
	case trace.EventSyncPulse:
		j.pulses = append(j.pulses, edges{value(e, "on_ms"), value(e, "off_ms")})
	case trace.EventStall:
		// Searches rely on their order, which only damage could break.
		if s, n := (stall{value(e, "since_ms"), e.ElapsedMS, e.Values["late_ms"]}), len(j.stalls); s.fromMS < s.toMS && (n == 0 || j.stalls[n-1].toMS <= s.fromMS) {
			j.stalls = append(j.stalls, s)
		}
	case trace.EventRunEnd:
		j.end = e
	case trace.EventServerExit:
		if e.Reason != "planned" {
			j.rare[e.Kind] = append(j.rare[e.Kind], e)
		}
	case trace.EventOOMKill, trace.EventVoid, trace.EventFailure, trace.EventToolRun:
		j.rare[e.Kind] = append(j.rare[e.Kind], e)
	case trace.EventSensorFault, trace.EventWarning, trace.EventCooldown, trace.EventClockStep, trace.EventSuspend:
		if since := value(e, "since_ms"); e.Kind == trace.EventSensorFault && known(since) {
			j.meter(e.Source).doubt(since, e.ElapsedMS)
		}
		if e.Kind == trace.EventSensorFault {
			j.faulty[e.Source] = true
		}
		if len(j.rare[e.Kind]) < maxNotices {
			j.rare[e.Kind] = append(j.rare[e.Kind], e)
		}
	}
}

func value(e trace.Event, key string) float64 {
	if v, ok := e.Values[key]; ok {
		return v
	}
	return math.NaN()
}

// addMark keeps the earliest first-visible mark of a request, and adds up its
// spans of one name, so that each request is one sample.
func (j *journal) addMark(e trace.Event) {
	m := j.marks[e.RequestID]
	if m == nil {
		m = &marks{firstVisibleMS: math.NaN()}
		j.marks[e.RequestID] = m
	}
	switch e.Reason {
	case "first_visible":
		if at := value(e, "at_ms"); !known(m.firstVisibleMS) || at < m.firstVisibleMS {
			m.firstVisibleMS = at
		}
	case "span":
		span := metrics.Span{Name: metrics.Intern(e.Labels["name"]), MS: metrics.Between(value(e, "start_ms"), value(e, "end_ms"))}
		if !known(span.MS) {
			return
		}
		if i := slices.IndexFunc(m.spans, func(s metrics.Span) bool { return s.Name == span.Name }); i >= 0 {
			m.spans[i].MS = metrics.Between(0, m.spans[i].MS+span.MS)
		} else {
			m.spans = append(m.spans, span)
		}
	}
}

func (j *journal) addSwap(e trace.Event) {
	process := cmp.Or(e.Labels["process"], trace.Unknown)
	if j.swap[process] == nil && len(j.swap) >= maxNotices {
		process = trace.Unknown
	}
	if j.swap[process] == nil {
		j.swap[process] = map[string]float64{}
	}
	for key, v := range e.Values {
		j.swap[process][key] += v
	}
}

var counterKeys = [...]string{"prompt_tokens", "prompt_seconds", "predicted_tokens", "predicted_seconds"}

// counterLog adds up a server's own totals between pairs of edges.
type counterLog struct {
	start map[string]float64 // of the pair that is open
	pairs int
	// lost is set by a pair that lacks an edge, or that a restart fell into.
	lost bool
	sums [len(counterKeys)]float64
}

func (c *counterLog) add(e trace.Event) {
	if e.Reason == "start" {
		c.lost = c.lost || c.start != nil
		c.start = e.Values
		return
	}
	c.pairs++
	for i, key := range counterKeys {
		rise := value(e, key) - value(trace.Event{Values: c.start}, key)
		c.sums[i] += rise
		c.lost = c.lost || rise < 0
	}
	c.lost = c.lost || c.start == nil
	c.start = nil
}

// apply gives a request what the product reported of it, if anything.
func (m *marks) apply(r *Request) {
	if m != nil {
		r.Spans = m.spans
		if !known(r.FirstVisibleMS) {
			r.FirstVisibleMS = metrics.Between(r.SentMS, m.firstVisibleMS)
		}
	}
}

// openRequests rebuilds the rows of the requests that have a send and no outcome.
func (j *journal) openRequests(ended map[string]bool, test *manifest.Test, recordEndMS float64) []*trace.Request {
	var rows []*trace.Request
	for _, s := range j.sends {
		if ended[s.id] {
			continue
		}
		// An outcome that was lost with a damaged frame must not stretch its group to the record's end.
		plan, endMS := test.Find(s.group), recordEndMS
		if known(j.group(s.group).endMS) {
			endMS = s.ms
		} else if plan != nil && plan.TimeoutMS > 0 {
			endMS = min(endMS, s.ms+plan.TimeoutMS)
		}
		rows = append(rows, s.interrupted(endMS))
	}
	return rows
}

func (s send) interrupted(endMS float64) *trace.Request {
	row := &trace.Request{
		ID: s.id, Group: s.group, Turn: s.turn, PromptID: s.promptID, Class: s.class, PromptBytes: int(s.promptBytes),
		Status: trace.StatusError, ErrorCode: trace.ErrorInterrupted, Error: "the record holds no outcome",
		InputTokens: metrics.Whole[int](s.inputTokens), SentMS: s.ms, DoneMS: max(s.ms, endMS),
	}
	if known(s.scheduledMS) {
		row.ScheduledMS = &s.scheduledMS
	}
	return row
}
