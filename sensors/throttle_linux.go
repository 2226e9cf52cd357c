package sensors

import (
	"math"
	"slices"
	"strings"

	"edgesoak/internal/record/event"
	"edgesoak/trace"
)

// The causes of throttling, as Subjects of trace.RoleThrottle.
const (
	heat = iota
	overCurrent
	underVoltage
	capped
	causeCount
)

var causeNames = [causeCount]string{"heat", "over_current", "under_voltage", "cap"}

// throttle merges what the kernel and the firmware say into a column for each cause.
type throttle struct {
	causes [causeCount]cause
	// explainedTick is the last one in which a cause other than a bare cap held.
	explainedTick int64
	modeChanges   int
	// blind says why the board's own throttling cannot be seen, until that has been reported.
	blind string
}

type cause struct {
	signals []*signal
	column  int

	open        bool
	lastMS      float64 // of the latest throttled tick
	throttledMS float64
}

// signal is one source's word on a cause. It holds until that source is next due.
type signal struct {
	source *source
	share  float64
	tick   int64
	// exact takes this signal's place whenever it has a reading.
	exact *signal
}

func (s *Sampler) addSignal(cause int, src *source) *signal {
	sig := &signal{source: src, share: math.NaN()}
	if src.unavailable == "" {
		s.throttle.causes[cause].signals = append(s.throttle.causes[cause].signals, sig)
	}
	return sig
}

func (s *Sampler) report(sig *signal, share float64) {
	// A late reading and a fresh one can fall in the same tick.
	if sig.tick != s.tick || !(sig.share > share) {
		sig.share, sig.tick = share, s.tick
	}
}

func (s *Sampler) reportIf(sig *signal, throttled bool) {
	if throttled {
		s.report(sig, 1)
	} else {
		s.report(sig, 0)
	}
}

func (sig *signal) at(tick int64) float64 {
	if sig.exact != nil {
		if share := sig.exact.at(tick); !math.IsNaN(share) {
			return share
		}
	}
	if age := tick - sig.tick; age == 0 || sig.source.every > 1 && age <= sig.source.every {
		return sig.share
	}
	return math.NaN()
}

func (s *Sampler) addThrottleColumns() {
	t := &s.throttle
	t.explainedTick = -2
	if t.blind != "" {
		// Ceilings that firmware ignores would pass for a board that never throttled.
		t.causes[capped].signals = nil
	}
	for i := range t.causes {
		c := &t.causes[i]
		channel := trace.Channel{
			Name: "throttle_" + causeNames[i] + "_share", Unit: "share", Role: trace.RoleThrottle, Subject: causeNames[i],
			PeriodMS: trace.Millis(s.options.Interval), Averages: true, Decimals: 2,
		}
		var origins []string
		for _, sig := range c.signals {
			origins = append(origins, sig.source.origin)
		}
		channel.Source = strings.Join(slices.Compact(origins), ", ")
		switch {
		case len(c.signals) > 0:
		case i != heat:
			continue
		case t.blind != "":
			channel.Unavailable = t.blind
		default:
			channel.Unavailable = "this machine shows no cooling device that cuts a clock"
		}
		c.column = s.addChannel(channel)
	}
}

func (s *Sampler) judgeThrottling() {
	t := &s.throttle
	if t.blind != "" {
		s.warn("throttling_unseen", "throttling by the firmware is not measured: "+t.blind)
		t.blind = ""
	}
	for i := range t.causes {
		c := &t.causes[i]
		if len(c.signals) == 0 {
			continue
		}
		for _, sig := range c.signals {
			if share := sig.at(s.tick); !math.IsNaN(share) {
				s.raise(c.column, share)
			}
		}
		if s.row[c.column] > 0 {
			if i == heat || i == underVoltage {
				t.explainedTick = s.tick
			}
			// A ceiling and its cooling device are not read in the same instant.
			if i == capped && s.tick-t.explainedTick <= 1 {
				s.row[c.column] = 0
			}
		}
		s.followEpisode(i)
	}
}

// followEpisode joins bursts less than a second apart into one pair of events.
func (s *Sampler) followEpisode(i int) {
	c := &s.throttle.causes[i]
	share := s.row[c.column]
	if share > 0 {
		if !c.open {
			c.open, c.throttledMS = true, 0
			s.options.OnEvent(trace.Event{
				ElapsedMS: s.nowMS, Kind: trace.EventThrottleStart, Reason: causeNames[i], Source: s.channels[c.column].Name,
			})
		}
		c.lastMS = s.nowMS
		c.throttledMS += share * trace.Millis(s.options.Interval)
	} else if share == 0 && s.nowMS-c.lastMS >= settledMS {
		s.endEpisode(i)
	}
}

func (s *Sampler) endEpisode(i int) {
	c := &s.throttle.causes[i]
	if !c.open {
		return
	}
	c.open = false
	s.options.OnEvent(event.With(trace.Event{
		ElapsedMS: min(c.lastMS+trace.Millis(s.options.Interval), s.nowMS), Reason: causeNames[i],
		Source: s.channels[c.column].Name,
	}, event.ThrottleEnd{ThrottledMS: math.Round(c.throttledMS)}))
}

// endThrottling closes the episodes that were over before the last sample.
func (s *Sampler) endThrottling() {
	for i, c := range s.throttle.causes {
		if c.open && s.row[c.column] == 0 {
			s.endEpisode(i)
		}
	}
}
