package capacity

import (
	"math"
	"slices"
	"testing"

	"edgesoak/internal/record/manifest"
)

func rates(from, to float64) *manifest.Group {
	return &manifest.Group{Rate: from, Requests: 20, Range: &manifest.Range{From: from, To: to, Attainment: 0.95}}
}

func clients(from, to float64) *manifest.Group {
	group := rates(from, to)
	group.Rate, group.Concurrency = 0, int(from)
	return group
}

// find searches for a sharp limit, and returns the loads that it tried.
func find(t *testing.T, group *manifest.Group, limit float64, wanted ...float64) (*Bracket, []float64) {
	t.Helper()
	b := NewBracket(group)
	var tried []float64
	for load := b.Next(wanted...); load > 0; load = b.Next(wanted...) {
		if load == b.Failed && b.TriesAt(load).Failed == 1 {
			b.Add(load, false) // the deciding step, once more
			continue
		}
		if slices.Contains(tried, load) || load < group.Range.From || load > group.Range.To {
			t.Fatalf("limit %v: %v after %v", limit, load, tried)
		}
		tried = append(tried, load)
		b.Add(load, load <= limit)
	}
	return b, tried
}

func TestAnyLimitIsFoundWithinATenthInNineLoads(t *testing.T) {
	for _, group := range []*manifest.Group{
		rates(0.1, 10), rates(0.013, 1.3), rates(3, 300), rates(1, 1.05), clients(1, 100), clients(4, 400), clients(1, 2),
	} {
		from, to := group.Range.From, group.Range.To
		for limit := from / 2; limit < 2*to; limit *= 1.003 {
			b, tried := find(t, group, limit, limit*0.999)
			good := limit-b.Held < 0.1*limit || group.Rate == 0 && limit-b.Held < 1
			switch {
			case limit < from:
				good = b.Held == 0 && b.Failed == from
			case limit >= to:
				good = b.Held == to && b.Failed == 0 && len(tried) <= 3
			}
			if !good || len(tried) > 9 || !b.Finished() {
				t.Fatalf("limit %v in %v to %v: %+v after %v", limit, from, to, b, tried)
			}
		}
	}
}

func TestALoadThatACriterionAsksForIsNotLeftInDoubt(t *testing.T) {
	plain, _ := find(t, rates(0.1, 10), 0.5)
	asked, _ := find(t, rates(0.1, 10), 0.5, 0.5)
	if plain.Held >= 0.5 || asked.Held != 0.5 {
		t.Errorf("%v, and %v when 0.5 is asked for", plain.Held, asked.Held)
	}
}

func TestOnePauseDoesNotLowerTheCapacity(t *testing.T) {
	const limit = 19.5
	clean, loads := find(t, rates(1, 100), limit)
	for paused := range len(loads) + 1 {
		b, steps := NewBracket(rates(1, 100)), 0
		for load := b.Next(); load > 0; load = b.Next() {
			b.Add(load, load <= limit && steps != paused)
			steps++
		}
		if b.Held > limit || b.Held < limit/closeEnough || b.TriesAt(b.Failed).Failed != 2 || steps > 18 {
			t.Errorf("a pause in step %d gives %v after %d steps, and none gives %v", paused+1, b.Held, steps, clean.Held)
		}
	}
}

func TestOneLuckyTryDoesNotRaiseTheCapacity(t *testing.T) {
	b := NewBracket(clients(1, 2))
	for _, step := range []struct {
		load float64
		held bool
	}{{2, false}, {1, true}, {2, true}, {2, false}} {
		if load := b.Next(); load != step.load {
			t.Fatalf("%v is tried, want %v", load, step.load)
		}
		b.Add(step.load, step.held)
	}
	if b.Next() != 0 || b.Held != 1 {
		t.Errorf("%+v", b)
	}
}

// queue plays a step of even arrivals against one server that takes 100 ms, with an SLO of 1 s.
func queue(group manifest.Group, rate float64) (*Step, State) {
	group.Rate = rate
	step, freeMS := NewStep(&group), 0.0
	for n := 0.0; ; n++ {
		dueMS := n * 1000 / rate
		freeMS = max(freeMS, dueMS) + 100
		if step.Offered++; freeMS-dueMS > 1000 {
			step.Missed++
		}
		step.AddWait(freeMS - dueMS)
		if state := step.State(freeMS); state != GoesOn {
			return step, state
		}
	}
}

func TestAStepRunsOnOrEndsEarlyAsItsEvidenceNeeds(t *testing.T) {
	short, long := *rates(1, 100), *rates(1, 100)
	long.Requests, long.DurationMS = 0, 600e3
	for name, c := range map[string]struct {
		group   manifest.Group
		rate    float64
		state   State
		offered int
	}{
		"20 requests are too few for 0.95":     {short, 5, Over, 60},
		"a long step has its length":           {long, 5, Over, 3001},
		"the fourth miss of 60 loses":          {short, 100, Lost, 15},
		"a long step is lost after a 20th":     {long, 20, Lost, 620},
		"a growing queue outlasts a short one": {short, 11, Lost, 107},
	} {
		if step, state := queue(c.group, c.rate); state != c.state || step.Offered != c.offered || len(step.waits) > 512 {
			t.Errorf("%s: state %v after %d requests, want %v after %d", name, state, step.Offered, c.state, c.offered)
		}
	}
}

func TestTheExpectedTimeCountsTheRequestsThatSlowStepsNeed(t *testing.T) {
	group := rates(0.1, 10)
	group.Requests, group.DurationMS = 0, 1000
	b, tried := find(t, group, 5)
	var want float64
	for _, rate := range append(tried, b.Failed) {
		want += 60 / rate * 1000
	}
	if ms, requests := ExpectedMS(group, 100); math.Abs(ms-want) > 1 || requests != 60 {
		t.Errorf("%v ms and %v requests for %v, want %v ms", ms, requests, tried, want)
	}
}
