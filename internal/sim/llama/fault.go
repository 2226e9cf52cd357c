package llama

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// fault is a scripted failure; help describes its fields.
type fault struct {
	kind                  string
	after                 int
	request, from, every  int
	longer                int
	exit, by, mib, status int
}

func parseFault(script string) (fault, error) {
	fields := strings.Split(script, ",")
	f := fault{kind: fields[0], after: 3, every: 1, exit: -1, by: 4, mib: 64, status: 503}
	if !slices.Contains(strings.Fields("die hang error cut slow alloc keep evict refuse empty garbage salad"), f.kind) {
		return f, fmt.Errorf("no fault is called %q", f.kind)
	}
	if f.kind == "garbage" || f.kind == "salad" {
		f.after = 0
	}
	keys := map[string]*int{
		"after": &f.after, "request": &f.request, "from": &f.from, "every": &f.every, "longer": &f.longer,
		"exit": &f.exit, "by": &f.by, "mib": &f.mib, "status": &f.status,
	}
	for _, field := range fields[1:] {
		key, text, _ := strings.Cut(strings.TrimSpace(field), "=")
		value, err := strconv.Atoi(text)
		if keys[key] == nil || err != nil || value < 0 {
			return f, fmt.Errorf("a fault has no setting %q", field)
		}
		*keys[key] = value
	}
	if f.every == 0 || f.status < 200 || f.status > 599 {
		return f, fmt.Errorf("every or status is out of range in %q", script)
	}
	if f.kind == "refuse" || f.kind == "empty" {
		f.after = 0
	}
	return f, nil
}

// faultsFor returns the faults of the flags and of the prompt's markers that apply to the nth request.
func faultsFor(scripted []fault, prompt string, nth int) ([]fault, error) {
	faults := slices.Clone(scripted)
	for _, marked := range strings.Split(prompt, "[[sim:")[1:] {
		script, _, _ := strings.Cut(marked, "]]")
		f, err := parseFault(script)
		if err != nil {
			return nil, err
		}
		faults = append(faults, f)
	}
	return slices.DeleteFunc(faults, func(f fault) bool {
		return f.request != 0 && nth != f.request || nth < f.from || nth%f.every != 0 || f.longer > 0 && len(tokenize(prompt, true)) <= f.longer
	}), nil
}

func (f fault) die() {
	if f.exit >= 0 {
		logf("CUDA error: out of memory (simulated)")
		os.Exit(f.exit)
	}
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Kill() // the exit below stands in if it fails
	}
	os.Exit(137)
}

// fillMemory returns memory that neither zram nor the zero page can make smaller.
// It comes in pieces, since the kernel refuses outright one that cannot fit.
func fillMemory(mebibytes int) [][]byte {
	pieces := make([][]byte, 0, min(mebibytes, 1<<16))
	random := rand.NewPCG(1, 1)
	for range mebibytes {
		piece := make([]byte, 1<<20)
		for at := 0; at < len(piece); at += 8 {
			binary.LittleEndian.PutUint64(piece[at:], random.Uint64()|1)
		}
		pieces = append(pieces, piece)
	}
	return pieces
}

// promptCache only grows, as the real server's does until it has reached --cache-ram.
type promptCache struct {
	mu     sync.Mutex
	pieces [][]byte
}

func (c *promptCache) keep(mebibytes, bound int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if bound < 0 || len(c.pieces)+mebibytes <= bound {
		c.pieces = append(c.pieces, fillMemory(mebibytes)...)
	}
}

// revisit touches every page again, so that what was swapped out is swapped in.
func revisit(pieces [][]byte) {
	for _, piece := range pieces {
		for at := 0; at < len(piece); at += 4096 {
			piece[at]++
		}
	}
}
