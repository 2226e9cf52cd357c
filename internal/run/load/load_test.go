package load

import (
	"context"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const service = 100 * time.Millisecond

// worker serves one request at a time, in order, and keeps what it saw.
type worker struct {
	mu        sync.Mutex
	free      time.Time
	latencies []time.Duration
	due       []time.Time
	dropped   int
}

func (w *worker) serve(due time.Time) {
	w.mu.Lock()
	if now := time.Now(); w.free.Before(now) {
		w.free = now
	}
	w.free = w.free.Add(service)
	done := w.free
	w.latencies = append(w.latencies, done.Sub(due))
	w.due = append(w.due, due)
	w.mu.Unlock()
	time.Sleep(time.Until(done))
}

func (w *worker) send(int) { w.serve(time.Now()) }

func (w *worker) arrive(_ int, due time.Time) { w.serve(due) }

func (w *worker) drop(due time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dropped++
	w.due = append(w.due, due)
}

func TestFourClientsShareOneWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w worker
		start := time.Now()
		Closed{Clients: 4, Requests: 100}.Run(t.Context(), w.send)
		if took := time.Since(start); len(w.latencies) != 100 || took != 10*time.Second {
			t.Fatalf("%d requests in %v, want 100 in 10s", len(w.latencies), took)
		}
		for i, latency := range w.latencies[4:] {
			if latency != 4*service {
				t.Fatalf("request %d took %v, want %v", i+4, latency, 4*service)
			}
		}
	})
}

func TestNobodyThinksAfterTheLastRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w worker
		start := time.Now()
		Closed{Clients: 2, Think: time.Minute, Requests: 3}.Run(t.Context(), w.send)
		if took, want := time.Since(start), time.Minute+2*service; took != want || len(w.latencies) != 3 {
			t.Errorf("%d requests in %v, want 3 in %v", len(w.latencies), took, want)
		}
	})
}

func TestAnOpenRequestOutlivesTheSendingTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w worker
		start := time.Now()
		sending, cancel := context.WithTimeout(t.Context(), 250*time.Millisecond)
		defer cancel()
		Closed{Clients: 1}.Run(sending, w.send)
		if took := time.Since(start); took != 3*service || len(w.latencies) != 3 {
			t.Errorf("%d requests in %v, want 3 in %v", len(w.latencies), took, 3*service)
		}
	})
}

func TestOverloadGrowsTheQueueThenDrops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w worker
		Open{Schedule: Constant(15, 0), MaxInFlight: 16, Duration: 20 * time.Second}.Run(t.Context(), w.arrive, w.drop)
		if scheduled := len(w.latencies) + w.dropped; scheduled != 300 {
			t.Errorf("started + dropped = %d, want 300", scheduled)
		}
		// The worker ends 200 requests in 20 s, and about 16 more are then waiting.
		if w.dropped < 84 || w.dropped > 86 {
			t.Errorf("dropped %d, want about 85", w.dropped)
		}
		if first := w.latencies[:40]; !slices.IsSorted(first) || first[39] < 13*service {
			t.Errorf("latency did not keep growing: %v", first)
		}
	})
}

// M/D/1 at a utilisation of a half: 100 ms of service and 50 ms of waiting.
func TestPoissonArrivalsAgreeWithQueueingTheory(t *testing.T) {
	for seed := range int64(5) {
		synctest.Test(t, func(t *testing.T) {
			var w worker
			Open{Schedule: Poisson(5, seed, 0), MaxInFlight: 16, Arrivals: 1500}.Run(t.Context(), w.arrive, w.drop)
			var sum time.Duration
			for _, latency := range w.latencies {
				sum += latency
			}
			if mean := sum.Seconds() * 1000 / 1500; len(w.latencies) != 1500 || math.Abs(mean-150) > 15 {
				t.Errorf("seed %d: mean %.1f ms over %d, want 150 ± 15 over 1500", seed, mean, len(w.latencies))
			}
		})
	}
}

func TestRepliesDoNotMoveArrivals(t *testing.T) {
	arrivals := func(seed int64, slots int) (due []time.Time) {
		synctest.Test(t, func(t *testing.T) {
			var w worker
			Open{Schedule: Poisson(30, seed, 0), MaxInFlight: slots, Arrivals: 200}.Run(t.Context(), w.arrive, w.drop)
			due = w.due
		})
		return due
	}
	if !slices.EqualFunc(arrivals(7, 1), arrivals(7, 200), time.Time.Equal) {
		t.Error("one seed gave two schedules")
	}
	if slices.EqualFunc(arrivals(7, 1), arrivals(8, 1), time.Time.Equal) {
		t.Error("two seeds gave one schedule")
	}
}

func TestAConstantScheduleGoesOnWhereItWas(t *testing.T) {
	for elapsed, want := range map[time.Duration]float64{0: 0, time.Second: 3, 4 * time.Second: 0, 7 * time.Second: 1} {
		schedule := Constant(0.25, elapsed)
		if first, second := schedule(), schedule(); first != want || second != 4 {
			t.Errorf("after %v the waits are %v and %v s, want %v and 4", elapsed, first, second, want)
		}
	}
}

// With one slot, a reply that ends inside the next arrival's lead must not cost that arrival.
func TestOnlyTheDueTimeDecidesADrop(t *testing.T) {
	const lead = 2 * time.Millisecond
	for took, wantDropped := range map[time.Duration]int{service - lead/2: 0, service + lead/2: 5} {
		synctest.Test(t, func(t *testing.T) {
			var w worker
			Open{Schedule: Constant(10, 0), MaxInFlight: 1, Arrivals: 10, Lead: lead}.Run(t.Context(), func(_ int, due time.Time) {
				if time.Sleep(time.Until(due)); !time.Now().Equal(due) {
					t.Errorf("an arrival left %v after its time", time.Since(due))
				}
				time.Sleep(took)
			}, w.drop)
			if w.dropped != wantDropped {
				t.Errorf("replies of %v: %d dropped, want %d", took, w.dropped, wantDropped)
			}
		})
	}
}
