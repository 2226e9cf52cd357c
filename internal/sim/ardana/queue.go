package ardana

import (
	"context"
	"slices"
	"sync"
	"time"

	"edgesoak/internal/sim/pace"
)

// What a board feels, from 0 to 1.
const (
	loadingLoad   = 0.4
	answeringLoad = 0.75
)

// queue admits rows and runs them, one request at a time for each model.
type queue struct {
	options
	board *pace.Board
	jobs  sync.WaitGroup

	mu      sync.Mutex
	rows    int      // waiting, loading and running
	loaded  []string // most recently used first
	workers map[string]*worker
}

type worker struct {
	waiting []*job
	busy    bool
	unload  *time.Timer
}

type job struct {
	client  context.Context
	rows    int
	arrived time.Time
	// cold is set when it came before the model was loaded.
	cold bool
	done chan struct{}
}

// admit queues a job and returns a channel that closes when it has run, or nil when there is no room.
func (q *queue) admit(client context.Context, model string, rows int) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.rows+rows > q.maxRows {
		return nil
	}
	q.rows += rows
	if q.workers[model] == nil {
		q.workers[model] = &worker{}
	}
	w := q.workers[model]
	j := &job{client: client, rows: rows, arrived: time.Now(), cold: !slices.Contains(q.loaded, model), done: make(chan struct{})}
	if w.waiting = append(w.waiting, j); !w.busy {
		w.busy = true
		q.jobs.Go(func() { q.work(model, w) })
	}
	return j.done
}

// work runs jobs in order whether or not their clients still wait. Only one that
// gave up during a load is dropped, and a load that it began is thrown away.
func (q *queue) work(model string, w *worker) {
	var free time.Time
	for j := q.next(model, w); j != nil; j = q.next(model, w) {
		if j.arrived.After(free) {
			free = j.arrived
		}
		dropped := func() bool { return j.cold && j.client.Err() != nil }
		if !dropped() && !slices.Contains(q.loadedNow(), model) {
			free = q.board.Work(free, q.load, loadingLoad)
		}
		if !dropped() {
			q.use(model)
			free = q.board.Work(free, time.Duration(j.rows)*q.row, answeringLoad)
		}
		q.mu.Lock()
		q.rows -= j.rows
		q.mu.Unlock()
		close(j.done)
	}
}

// next takes the oldest job. With none left, the model's keep-alive starts to run.
func (q *queue) next(model string, w *worker) *job {
	q.mu.Lock()
	defer q.mu.Unlock()
	if w.unload != nil {
		w.unload.Stop()
	}
	if len(w.waiting) > 0 {
		j := w.waiting[0]
		w.waiting = w.waiting[1:]
		return j
	}
	if w.busy = false; q.rows == 0 {
		q.board.SetLoad(0)
	}
	w.unload = time.AfterFunc(q.keepAlive, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if !w.busy {
			q.loaded = without(q.loaded, model)
		}
	})
	return nil
}

func (q *queue) use(model string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.loaded = append([]string{model}, without(q.loaded, model)...)
	q.loaded = q.loaded[:min(len(q.loaded), q.maxLoaded)]
}

func (q *queue) loadedNow() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return append([]string{}, q.loaded...)
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(names, func(other string) bool { return other == name })
}
