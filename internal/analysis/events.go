package analysis

import (
	"cmp"
	"math"
	"slices"
	"unique"

	"edgesoak/internal/analysis/frames"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/record/event"
	"edgesoak/trace"
)

// journal is what the events say, sorted for the questions that are put to it.
type journal struct {
	groups map[string]*groupLog
	idle   edges
	// workEndMS is NaN in a record that was cut off.
	workEndMS float64
	// sent holds a hash of the id of each request that was begun.
	sent       []uint64
	marks      map[string]*marks
	lastMarked string // the id of a request
	frames     map[string]*frames.Task
	// swap adds up by process; rare keeps every event of any other kind that counts.
	swap   map[string]map[string]float64
	rare   map[trace.EventKind][]trace.Event
	meters map[string]*meterLog
	// startsMS says when each engine, or the product, was started.
	startsMS map[string][]float64
	// collectors names the runtime of each product or task whose memory is a collected heap.
	collectors map[string]string
	// faulty holds the channels and meters that had a fault at any time.
	faulty map[string]bool
	// notices counts the warnings and faults that were kept.
	notices map[noticeKey]int
	// agent is the newest report of edgesoak's own cost.
	agent *trace.Event
	end   trace.Event
	// ownCPU holds its CPU time from the last report before any load, and pulses the times when edgesoak loaded the cores on purpose.
	ownCPU []cpuReading
	pulses []edges
	stalls stalls
}

type noticeKey struct {
	kind          trace.EventKind
	reason, group string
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

type marks struct {
	firstVisibleMS, firstAudioMS, speechEndMS float64
	spans                                     []metrics.Span
}

// maxNotices bounds what a flapping sensor can cost in memory.
const maxNotices = 1000

func readEvents(record Record, memory *budget) *journal {
	j := &journal{
		groups: map[string]*groupLog{}, idle: edges{math.NaN(), math.NaN()}, workEndMS: math.NaN(), marks: map[string]*marks{},
		swap: map[string]map[string]float64{}, rare: map[trace.EventKind][]trace.Event{}, meters: map[string]*meterLog{},
		frames: map[string]*frames.Task{}, startsMS: map[string][]float64{}, faulty: map[string]bool{}, notices: map[noticeKey]int{},
		collectors: map[string]string{},
	}
	for e := range record.Events() {
		if memory.take(j.bytesToKeep(e)) {
			j.add(e)
		}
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
		j.group(e.Group).drops = append(j.group(e.Group).drops, drop{e.ElapsedMS, most(0, event.Read[event.Dropped](e).LateMS)})
	case trace.EventSend:
		j.sent = append(j.sent, hashID(e.RequestID))
	case trace.EventMark:
		j.addMark(e)
	case trace.EventFrames:
		if j.frames[e.Source] == nil {
			j.frames[e.Source] = &frames.Task{}
		}
		j.frames[e.Source].Add(event.Read[event.Frames](e))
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
		j.ownCPU = append(j.ownCPU, cpuReading{e.ElapsedMS, event.Read[event.Agent](e).CPUMS})
	case trace.EventSyncPulse:
		pulse := event.Read[event.SyncPulse](e)
		j.pulses = append(j.pulses, edges{pulse.OnMS, pulse.OffMS})
	case trace.EventStall:
		stalled := event.Read[event.Stall](e)
		// Searches rely on their order, which only damage could break.
		if s, n := (stall{stalled.SinceMS, e.ElapsedMS, most(0, stalled.LateMS)}), len(j.stalls); s.fromMS < s.toMS &&
			(n == 0 || j.stalls[n-1].toMS <= s.fromMS) {
			j.stalls = append(j.stalls, s)
		}
	case trace.EventRunEnd:
		j.end = e
	case trace.EventServerStart:
		j.startsMS[e.Source] = append(j.startsMS[e.Source], e.ElapsedMS)
	case trace.EventCollector:
		j.collectors[e.Source] = e.Reason
	case trace.EventServerExit:
		if e.Reason != "planned" {
			j.rare[e.Kind] = append(j.rare[e.Kind], e)
		}
	case trace.EventOOMKill, trace.EventVoid, trace.EventFailure, trace.EventToolRun:
		j.rare[e.Kind] = append(j.rare[e.Kind], e)
	case trace.EventSensorFault, trace.EventWarning, trace.EventCooldown, trace.EventClockStep, trace.EventSuspend:
		if e.Kind == trace.EventSensorFault {
			j.faulty[e.Source] = true
			if since := event.Read[event.SensorFault](e).SinceMS; known(since) {
				j.meter(e.Source).doubt(since, e.ElapsedMS)
			}
		}
		// The limit is for each code and group, so that a flood of one warning cannot push out another that blocks a pass.
		if key := (noticeKey{e.Kind, e.Reason, e.Group}); j.notices[key] < maxNotices {
			j.notices[key]++
			j.rare[e.Kind] = append(j.rare[e.Kind], e)
		}
	}
}

// addMark keeps the earliest mark of each moment of a request, and adds up its
// spans of one name, so that each request is one sample.
func (j *journal) addMark(e trace.Event) {
	m := j.marks[e.RequestID]
	if m == nil {
		m = &marks{firstVisibleMS: math.NaN(), firstAudioMS: math.NaN(), speechEndMS: math.NaN()}
		j.marks[e.RequestID] = m
	}
	switch e.Reason {
	case "first_visible":
		m.firstVisibleMS = least(m.firstVisibleMS, event.Read[event.Moment](e).AtMS)
	case "first_audio":
		m.firstAudioMS = least(m.firstAudioMS, event.Read[event.Moment](e).AtMS)
	case "speech_end":
		m.speechEndMS = least(m.speechEndMS, event.Read[event.Moment](e).AtMS)
	case "span":
		marked := event.Read[event.Span](e)
		span := metrics.Span{Name: unique.Make(marked.Name).Value(), MS: metrics.Between(marked.StartMS, marked.EndMS)}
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
	process := cmp.Or(event.Read[event.Swap](e).Process, trace.Unknown)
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

// counterLog adds up a server's own totals between pairs of edges.
type counterLog struct {
	start *event.Counters // of the pair that is open
	pairs int
	// lost is set by a pair that lacks an edge, or that a restart fell into.
	lost bool
	sums event.Counters
}

func (c *counterLog) add(e trace.Event) {
	now, start := event.Read[event.Counters](e), c.start
	if e.Reason == "start" {
		c.lost, c.start = c.lost || start != nil, &now
		return
	}
	c.pairs, c.start = c.pairs+1, nil
	if start == nil {
		c.lost = true
		return
	}
	add := func(sum *float64, rise float64) { *sum, c.lost = *sum+rise, c.lost || rise < 0 }
	add(&c.sums.PromptTokens, now.PromptTokens-start.PromptTokens)
	add(&c.sums.PromptSeconds, now.PromptSeconds-start.PromptSeconds)
	add(&c.sums.PredictedTokens, now.PredictedTokens-start.PredictedTokens)
	add(&c.sums.PredictedSeconds, now.PredictedSeconds-start.PredictedSeconds)
}

// apply gives a request what the product reported of it, if anything.
func (m *marks) apply(r *Request) {
	if m != nil {
		r.Spans = m.spans
		if !known(r.FirstVisibleMS) {
			r.FirstVisibleMS = metrics.Between(r.SentMS, m.firstVisibleMS)
		}
		if known(m.firstAudioMS) {
			r.SetNumber(metrics.FirstAudio.Name, metrics.Between(most(r.SentMS, m.speechEndMS), m.firstAudioMS))
		}
	}
}

// measuringCost leaves out edgesoak's CPU time for hashing the model and for
// sync markers, since nothing is measured meanwhile.
func (j *journal) measuringCost() (cpuMS, overMS float64) {
	if len(j.ownCPU) == 1 && len(j.pulses) == 0 {
		return j.ownCPU[0].cpuMS, j.ownCPU[0].atMS
	}
	for i, to := range j.ownCPU[1:] {
		from := j.ownCPU[i]
		if !slices.ContainsFunc(j.pulses, func(p edges) bool { return p.startMS < to.atMS && p.endMS > from.atMS }) {
			cpuMS, overMS = cpuMS+to.cpuMS-from.cpuMS, overMS+to.atMS-from.atMS
		}
	}
	return cpuMS, overMS
}
