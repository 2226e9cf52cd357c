package llama

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// speedLife is how long a reading of the board's speed is used for.
const speedLife = 20 * time.Millisecond

// board couples the server to a simulated board through files: work heats the
// board, and a throttled board slows the work. Without a folder it does nothing.
type board struct {
	dir      string
	loadFile *os.File
	load     float64

	speed     float64
	speedRead time.Time
}

func openBoard(dir string) (*board, error) {
	b := &board{dir: dir, speed: 1, load: -1}
	if dir == "" {
		return b, nil
	}
	var err error
	if b.loadFile, err = os.Create(filepath.Join(dir, "load-"+strconv.Itoa(os.Getpid()))); err != nil {
		return nil, err
	}
	b.setLoad(0)
	return b, nil
}

// close takes the server's load off the board.
func (b *board) close() {
	if b.loadFile != nil {
		os.Remove(b.loadFile.Name())
	}
}

// setLoad writes in place, so that a reader may keep the file open.
func (b *board) setLoad(load float64) {
	if b.loadFile != nil && load != b.load {
		b.load = load
		_, _ = b.loadFile.WriteAt(fmt.Appendf(nil, "%.3f\n", load), 0) // the board may be gone
	}
}

// work spends what would take cost at full speed, counted from start, and
// returns when it was due to end, so that oversleeping does not add up.
func (b *board) work(start time.Time, cost time.Duration, load float64) time.Time {
	b.setLoad(load)
	for cost > 0 {
		step := min(cost, 5*speedLife)
		cost -= step
		start = start.Add(time.Duration(float64(step) / b.currentSpeed()))
		time.Sleep(time.Until(start))
	}
	return start
}

func (b *board) currentSpeed() float64 {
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
