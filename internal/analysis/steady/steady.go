// Package steady finds a group's steady window from the plan's rule and the
// board's temperature. The run follows it live and the analysis replays it, so
// the result depends on the readings alone, not on when they are handed in.
package steady

import (
	"math"

	"edgesoak/internal/record/manifest"
)

const (
	blocksPerOver = 15
	minBlocks     = 3
	// A cycle's end may be announced after this many later readings.
	lookBack = 256
)

type reading struct{ ms, tempC float64 }

type block struct {
	startMS     float64
	n           int
	sumMS, sumC float64 // times count from startMS
	// The means are set when it closes, and minutes is its place in the newest fit.
	meanMS, meanC, minutes float64
}

func (b *block) add(r reading) {
	b.n++
	b.sumMS += r.ms - b.startMS
	b.sumC += r.tempC
}

// Tracker follows one group. It is not safe for concurrent use.
type Tracker struct {
	rule    manifest.SteadyRule
	startMS float64
	cycles  bool

	recent    []reading // not yet counted into current
	cycleEnds []float64 // announced, with no later reading yet
	current   block
	closed    int
	blocks    []block // the newest that cover the rule's span

	open    bool
	openMS  float64
	latched bool // the hold was met, so the drain that follows cannot close the window
	slope   float64
}

// NewTracker starts at the time of the group's start event. With cycles, the
// blocks are the rounds of a repeat, each closed by [Tracker.EndCycle].
func NewTracker(rule manifest.SteadyRule, startMS float64, cycles bool) *Tracker {
	t := &Tracker{rule: rule, startMS: startMS, cycles: cycles, current: block{startMS: startMS}, slope: math.NaN()}
	if rule.AfterMS != nil {
		t.open, t.openMS = true, startMS+*rule.AfterMS
	}
	return t
}

// Add takes the temperature of a telemetry row, as it is written to the record:
// rounded to the column's decimals, and NaN for an empty cell. Rows come in order.
func (t *Tracker) Add(ms, tempC float64) {
	if t.rule.AfterMS != nil || !(t.rule.OverMS > 0) || !(ms >= t.startMS) {
		return
	}
	if len(t.recent) == 2*lookBack {
		t.count(t.recent[lookBack].ms)
	}
	t.recent = append(t.recent, reading{ms, tempC})
	t.closeDue()
}

// EndCycle ends a round of a repeat at the time of its cycle_end event.
func (t *Tracker) EndCycle(ms float64) {
	if t.cycles && t.rule.AfterMS == nil {
		t.cycleEnds = append(t.cycleEnds, ms)
		t.closeDue()
	}
}

// count moves the readings before ms into the current block.
func (t *Tracker) count(ms float64) {
	taken := 0
	for taken < len(t.recent) && (t.recent[taken].ms < ms || len(t.recent)-taken == 2*lookBack) {
		if r := t.recent[taken]; !math.IsNaN(r.tempC) {
			t.current.add(r)
		}
		taken++
	}
	t.recent = t.recent[:copy(t.recent, t.recent[taken:])]
}

func (t *Tracker) nextEnd() float64 {
	switch {
	case !t.cycles:
		return t.startMS + t.rule.OverMS*float64(t.closed+1)/blocksPerOver
	case len(t.cycleEnds) > 0:
		return t.cycleEnds[0]
	}
	return math.Inf(1)
}

// closeDue closes each block that a later reading has shown to be complete.
func (t *Tracker) closeDue() {
	if len(t.recent) == 0 {
		return
	}
	newest := t.recent[len(t.recent)-1].ms
	for end := t.nextEnd(); end <= newest; end = t.nextEnd() {
		t.count(end)
		t.closeBlock(end)
		if t.cycles {
			t.cycleEnds = t.cycleEnds[1:]
		} else if len(t.blocks) == 0 {
			// Nothing was read for a whole block: skip the other empty ones at once.
			t.closed = max(t.closed, int(min((newest-t.startMS)/t.rule.OverMS*blocksPerOver, math.MaxInt32-1))-1)
			t.current.startMS = t.startMS + t.rule.OverMS*float64(t.closed)/blocksPerOver
			if t.closed >= math.MaxInt32-2 {
				return
			}
		}
	}
}

// slackMS absorbs the rounding of times that are equal on paper.
const slackMS = 1e-4

func (t *Tracker) closeBlock(endMS float64) {
	if t.open && t.rule.HoldMS > 0 && endMS > t.heldAtMS()+slackMS {
		t.latched = true
	}
	if t.current.n == 0 {
		// An unseen block may hide any slope.
		t.blocks = t.blocks[:0]
	} else {
		t.current.meanMS, t.current.meanC = t.current.sumMS/float64(t.current.n), t.current.sumC/float64(t.current.n)
		t.blocks = append(t.blocks, t.current)
	}
	t.current = block{startMS: endMS}
	t.closed++

	covers := func(from int) bool {
		return len(t.blocks)-from >= minBlocks && endMS-t.blocks[from].startMS >= t.rule.OverMS-slackMS
	}
	for covers(1) {
		t.blocks = t.blocks[1:]
	}
	if t.latched {
		return
	}
	t.slope = math.NaN()
	if covers(0) {
		t.slope = slopePerMinute(t.blocks)
	}
	within := math.Abs(t.slope) <= t.rule.SlopeCPerMin+1e-9
	if within && !t.open {
		t.openMS = endMS
	}
	t.open = within
}

// slopePerMinute fits a line by least squares. Products are converted so that
// no processor fuses them into the sums, which would change the last digits.
func slopePerMinute(blocks []block) float64 {
	var sumX, sumY float64
	for i := range blocks {
		b := &blocks[i]
		b.minutes = (b.startMS - blocks[0].startMS + b.meanMS) / 60e3
		sumX, sumY = sumX+b.minutes, sumY+b.meanC
	}
	meanX, meanY := sumX/float64(len(blocks)), sumY/float64(len(blocks))
	var xy, xx float64
	for i := range blocks {
		dx, dy := blocks[i].minutes-meanX, blocks[i].meanC-meanY
		xy += float64(dx * dy)
		xx += float64(dx * dx)
	}
	return xy / xx
}

// Open returns since when the rule has been met without a break. The window
// may still be too short to count, or close again.
func (t *Tracker) Open() (sinceMS float64, ok bool) { return t.openMS, t.open }

// Slope returns the newest fitted slope in °C a minute, or NaN while there is none.
func (t *Tracker) Slope() float64 { return t.slope }

// Window returns the start of the steady window of a group that ended at endMS.
func (t *Tracker) Window(endMS float64) (startMS float64, ok bool) {
	if t.rule.AfterMS != nil {
		return t.openMS, endMS > t.openMS
	}
	return t.openMS, t.open && endMS-t.openMS >= t.rule.OverMS-slackMS
}

// heldAtMS returns when the window that is open will have lasted long enough
// to end the group: its hold, and no less than the rule's span.
func (t *Tracker) heldAtMS() float64 { return t.openMS + max(t.rule.HoldMS, t.rule.OverMS) }

// Held reports whether the group should end now. Once true it stays true, and
// later readings leave the window as it is.
func (t *Tracker) Held(nowMS float64) bool {
	if !t.open || !(t.rule.HoldMS > 0) || nowMS < t.heldAtMS() {
		return false
	}
	// A block that ends inside the hold has its say first.
	return t.rule.AfterMS != nil || t.latched || t.nextEnd() > t.heldAtMS()+slackMS
}
