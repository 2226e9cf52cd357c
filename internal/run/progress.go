//go:build linux

package run

import (
	"math"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"edgesoak/internal/record/manifest"
	"edgesoak/internal/run/headless"
	"edgesoak/trace"
)

// progress keeps what a watcher is told. None of it enters a result.
type progress struct {
	mu           sync.Mutex
	publish      func(headless.Status)
	status       headless.Status
	began        time.Time
	length       time.Duration
	memoryColumn int
	course       course
	trial        bool // its groups are not as long as the plan says

	watts, celsius, available, ttftMS float64
}

func (p *progress) open(dir string, columns []trace.Channel, publish func(headless.Status)) {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	p.publish, p.status.Folder = publish, dir
	p.watts, p.celsius, p.available, p.ttftMS = math.NaN(), math.NaN(), math.NaN(), math.NaN()
	p.memoryColumn = slices.IndexFunc(columns, func(c trace.Channel) bool { return c.Role == trace.RoleMemoryAvailable })
	p.begin("starting", "", 0, 0)
}

// begin starts a phase that ends after so many requests or so much time; 0 is unknown.
func (p *progress) begin(phase, group string, requests int, length time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status.Phase, p.status.Group = phase, group
	p.status.Done, p.status.Failed, p.status.Total = 0, 0, requests
	p.began, p.length = time.Now(), length
	p.tell()
}

// follow says which groups are to come, and nextTurn that one of them begins.
func (p *progress) follow(test *manifest.Test, trial bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.course, p.trial = newCourse(test), trial
}

func (p *progress) nextTurn() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.course.begun++
	p.status.GroupNumber, p.status.Groups = p.course.begun, len(p.course.turns)
}

func (p *progress) group() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status.Group
}

func (p *progress) setSimulated(simulated bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status.Simulated = simulated
	p.tell()
}

func (p *progress) setWritten(dir string, bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status.Folder, p.status.WrittenBytes = dir, bytes
	p.tell()
}

func (p *progress) sampled(values []float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watts, p.celsius = values[powerColumn], values[temperatureColumn]
	if p.memoryColumn >= 0 && !math.IsNaN(values[p.memoryColumn]) {
		p.available = values[p.memoryColumn]
	}
}

func (p *progress) finished(request *trace.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status.Done++
	p.course.requests++
	p.course.requestMS += request.DoneMS - request.SentMS
	if request.Status != trace.StatusSuccess && !request.Abandoned {
		p.status.Failed++
	} else if request.FirstContentMS != nil {
		p.ttftMS = *request.FirstContentMS - request.SentMS
	}
}

func (p *progress) tell() {
	status := p.status
	status.Watts, status.TemperatureC = known(p.watts), known(p.celsius)
	status.MemoryAvailableBytes, status.TTFTMS = known(p.available), known(p.ttftMS)

	spent, left := time.Since(p.began).Seconds(), math.Inf(1)
	if p.length > 0 {
		left = max(0, p.length.Seconds()-spent)
	}
	if status.Total > 0 && status.Done > 0 {
		left = min(left, spent/float64(status.Done)*float64(max(0, status.Total-status.Done)))
	}
	if status.LeftS = known(left); !p.trial {
		status.RunLeftS = known(p.course.leftS(status.Phase, left))
	}
	p.publish(status)
}

func known(value float64) *float64 {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return nil
	}
	return &value
}
