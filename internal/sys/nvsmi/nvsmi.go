// Package nvsmi reads an NVIDIA GPU through nvidia-smi. NVML itself is a C library, which a static
// binary cannot load. Starting nvidia-smi is dear, so one stays running for all who read it.
package nvsmi

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"edgesoak/internal/sys/child"
)

// ErrNoProgram is the error of [Open] on a machine without nvidia-smi.
var ErrNoProgram = errors.New("there is no nvidia-smi on the PATH; it comes with NVIDIA's driver")

const (
	// firstAnswerWithin allows for a driver that has to wake the GPU.
	firstAnswerWithin = 15 * time.Second
	restartAfter      = 5 * time.Second
	maxLineBytes      = 4096
)

// GPU is a running nvidia-smi.
type GPU struct {
	// Period is the time between two readings.
	Period time.Duration
	// First is the reading that [Open] took. It shows which values this GPU gives.
	First Reading

	program, query string
	users          int // guarded by running's lock
	stop           context.CancelFunc
	stopped        chan struct{}

	mu     sync.Mutex
	latest Reading
	fault  error
	pid    int
	next   chan struct{} // closed when latest is replaced
}

// running holds each GPU that is open, by its program.
var running = struct {
	sync.Mutex
	gpus map[string]*GPU
}{gpus: map[string]*GPU{}}

// Open starts reading the GPU of the board under root. If it is open already, the caller shares it, with its period.
func Open(root string, period time.Duration) (*GPU, error) {
	program := find(root)
	if program == "" {
		return nil, ErrNoProgram
	}
	running.Lock()
	defer running.Unlock()
	g := running.gpus[program]
	if g == nil {
		g = &GPU{Period: period, program: program, stopped: make(chan struct{}), next: make(chan struct{})}
		if err := g.askOnce(); err != nil {
			return nil, err
		}
		ctx, stop := context.WithCancel(context.Background())
		g.latest, g.stop, running.gpus[program] = g.First, stop, g
		go g.follow(ctx)
	}
	g.users++
	return g, nil
}

// find never gives a simulated board this machine's real GPU.
func find(root string) string {
	for _, dir := range []string{"usr/bin", "usr/sbin"} {
		if program, err := exec.LookPath(filepath.Join(root, dir, "nvidia-smi")); err == nil && root != "/" {
			return program
		}
	}
	if _, err := os.Stat("/proc/driver/nvidia"); err == nil && root != "/" {
		return ""
	}
	program, _ := exec.LookPath("nvidia-smi")
	return program
}

func (g *GPU) command(more ...string) []string {
	return append([]string{g.program, "--query-gpu=" + g.query, "--format=csv,noheader,nounits"}, more...)
}

// askOnce finds the query that this driver takes.
func (g *GPU) askOnce() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), firstAnswerWithin)
	defer cancel()
	for _, g.query = range queries {
		var result child.Result
		result, err = child.Run(ctx, child.Spec{Command: g.command()}, maxLineBytes)
		text := strings.TrimSpace(string(result.Stdout))
		if err != nil {
			err = fmt.Errorf("%w: %.200s", err, cmp.Or(text, strings.TrimSpace(string(result.Stderr))))
			continue
		}
		lines := strings.Split(text, "\n")
		if g.First, err = parse(lines[0], g.query); err == nil && len(lines) > 1 {
			err = errors.New("nvidia-smi lists several GPUs, and edgesoak cannot tell which one the server uses")
		}
		return err
	}
	return err
}

// follow starts nvidia-smi again whenever it ends, as it does when the driver resets.
func (g *GPU) follow(ctx context.Context) {
	defer close(g.stopped)
	for {
		g.publish(Reading{}, g.readUntilExit(ctx))
		select {
		case <-ctx.Done():
			return
		case <-time.After(restartAfter):
		}
	}
}

func (g *GPU) readUntilExit(ctx context.Context) error {
	output, input := io.Pipe()
	loop := "--loop-ms=" + strconv.FormatInt(g.Period.Milliseconds(), 10)
	process, err := child.Start(child.Spec{Command: g.command(loop), Stdout: input})
	if err != nil {
		return err
	}
	g.mu.Lock()
	g.pid = process.PID()
	g.mu.Unlock()
	go func() {
		select {
		case <-ctx.Done():
			process.Stop(time.Second)
		case <-process.Done():
		}
		input.Close()
	}()
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		g.publish(parse(lines.Text(), g.query))
	}
	output.Close()
	process.Stop(time.Second) // after a line that was too long, it still runs
	return fmt.Errorf("nvidia-smi ended with %s", process.Exit())
}

func (g *GPU) publish(reading Reading, fault error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.latest, g.fault = reading, fault
	close(g.next)
	g.next = make(chan struct{})
}

var errSilent = errors.New("nvidia-smi has stopped printing")

// Latest returns the newest reading, unless it is too old to stand for now. It never blocks.
func (g *GPU) Latest() (Reading, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.fault == nil && time.Since(g.latest.At) > max(time.Second, g.Period*5/2) {
		return Reading{}, errSilent
	}
	return g.latest, g.fault
}

// Next waits for a new reading.
func (g *GPU) Next(ctx context.Context) (Reading, error) {
	g.mu.Lock()
	next := g.next
	g.mu.Unlock()
	select {
	case <-next:
		return g.Latest()
	case <-ctx.Done():
		return Reading{}, ctx.Err()
	case <-time.After(2*g.Period + time.Second):
		return Reading{}, errSilent
	}
}

// PID is that of the nvidia-smi that was started last, or 0.
func (g *GPU) PID() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.pid
}

// Close ends nvidia-smi once its last user has closed it.
func (g *GPU) Close() {
	running.Lock()
	defer running.Unlock()
	if g.users--; g.users == 0 {
		delete(running.gpus, g.program)
		g.stop()
		<-g.stopped
	}
}
