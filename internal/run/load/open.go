package load

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"edgesoak/internal/sys/alarm"
)

// Schedule gives the wait from one arrival to the next, in seconds. An infinite one ends it.
type Schedule func() float64

// MeanWait uses up n arrivals, and returns the mean of their waits.
func (s Schedule) MeanWait(n int) (seconds float64) {
	n = min(n, 100_000) // more are as good as exact
	for range n {
		seconds += s()
	}
	return seconds / float64(n)
}

// Replay has an arrival at each of the times, which are in order, and then ends.
// They count from elapsed before the schedule's start. One that has passed is due at once.
func Replay(times []time.Duration, elapsed time.Duration) Schedule {
	return func() float64 {
		if len(times) == 0 {
			return math.Inf(1)
		}
		wait := max(0, times[0]-elapsed)
		times, elapsed = times[1:], elapsed+wait
		return wait.Seconds()
	}
}

// Constant spaces arrivals evenly, from one that is due at once. A schedule
// that has already run for a while goes on from there.
func Constant(perSecond float64, elapsed time.Duration) Schedule {
	arrivals := elapsed.Seconds() * perSecond
	wait := (math.Ceil(arrivals) - arrivals) / perSecond
	return func() float64 {
		next := wait
		wait = 1 / perSecond
		return next
	}
}

// Poisson spaces arrivals at random. The seed alone decides them, so two
// devices meet the same bursts. Each stream of a seed is independent of the others.
func Poisson(perSecond float64, seed int64, stream uint64) Schedule {
	random := rand.New(rand.NewPCG(uint64(seed), stream))
	return func() float64 { return random.ExpFloat64() / perSecond }
}

// Open is a loop whose arrivals follow a schedule, whatever the replies do.
type Open struct {
	Schedule    Schedule
	MaxInFlight int
	Arrivals    int           // 0 is no limit
	Duration    time.Duration // arrivals fall before it; 0 is no limit
	// Lead is how early an arrival may be handed over, for the sender to hold until it is due.
	Lead time.Duration
}

// Run calls send, in a goroutine of its own, for each arrival that finds a
// free slot, and drop for each that does not. Both are told when it is due, and
// send its number, from 0. Run returns how many there were, when every open request has ended.
func (o Open) Run(sending context.Context, send func(n int, due time.Time), drop func(due time.Time)) (arrivals int) {
	var open sync.WaitGroup
	defer open.Wait()
	slots := make(chan struct{}, o.MaxInFlight)
	full := func() bool { return len(slots) == cap(slots) }

	// Times are offsets from one start, so that a late wake-up moves no later arrival.
	start, seconds, arrival := time.Now(), 0.0, alarm.New()
	for n := 0; o.Arrivals == 0 || n < o.Arrivals; n++ {
		if seconds += o.Schedule(); math.IsInf(seconds, 0) {
			return n
		}
		offset := time.Duration(seconds * float64(time.Second)).Round(time.Microsecond)
		if o.Duration > 0 && offset >= o.Duration {
			return n
		}
		// A slot that is free early stays free, but only the time itself can decide on a drop.
		due := start.Add(offset)
		if !arrival.Wait(sending, due.Add(-o.Lead)) || full() && !arrival.Wait(sending, due) {
			return n
		}
		if full() {
			drop(due)
			continue
		}
		slots <- struct{}{}
		open.Go(func() {
			send(n, due)
			<-slots
		})
	}
	return o.Arrivals
}
