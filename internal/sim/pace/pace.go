// Package pace couples a simulated server to a simulated board through files:
// work heats the board, and a throttled board slows the work.
package pace

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

// speedLife is how long a reading of the board's speed is used for.
const speedLife = 20 * time.Millisecond

// Board writes this process's load to DIR/load-PID, and divides its pace by the
// number in DIR/speed. It is safe for concurrent use.
type Board struct {
	dir      string
	loadFile *os.File

	mu        sync.Mutex
	load      float64
	speed     float64
	speedRead time.Time
}

// Open joins the board in dir. With no folder, work only takes its time.
func Open(dir string) (*Board, error) {
	b := &Board{dir: dir, speed: 1, load: -1}
	if dir == "" {
		return b, nil
	}
	var err error
	if b.loadFile, err = os.Create(filepath.Join(dir, "load-"+strconv.Itoa(os.Getpid()))); err != nil {
		return nil, err
	}
	b.SetLoad(0)
	return b, nil
}

// Close takes the load off the board.
func (b *Board) Close() {
	if b.loadFile != nil {
		b.loadFile.Close()
		os.Remove(b.loadFile.Name())
	}
}

// SetLoad writes a load from 0 to 1 in place, so that a reader may keep the file open.
func (b *Board) SetLoad(load float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.loadFile != nil && load != b.load {
		b.load = load
		_, _ = b.loadFile.WriteAt(fmt.Appendf(nil, "%.3f\n", load), 0) // the board may be gone
	}
}

// Work spends what would take cost at full speed, counted from start, and
// returns when it was due to end, so that oversleeping does not add up.
func (b *Board) Work(start time.Time, cost time.Duration, load float64) time.Time {
	b.SetLoad(load)
	for cost > 0 {
		step := min(cost, 5*speedLife)
		cost -= step
		start = start.Add(time.Duration(float64(step) / b.currentSpeed()))
		time.Sleep(time.Until(start))
	}
	return start
}

func (b *Board) currentSpeed() float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.dir == "" || time.Since(b.speedRead) < speedLife {
		return b.speed
	}
	b.speedRead = time.Now()
	text, _ := os.ReadFile(filepath.Join(b.dir, "speed")) // missing or half written: the last one stands
	if speed, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64); err == nil && speed >= 0.01 {
		b.speed = speed
	}
	return b.speed
}
