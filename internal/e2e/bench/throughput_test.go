//go:build bench && linux

package bench

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/tinymodel"
	"edgesoak/trace"
)

// A machine's speed wanders by a tenth within seconds. Only many short turns,
// close together, can show a difference of a hundredth.
const (
	replyLength = 150 * time.Millisecond
	// pause lets one side finish with its reply before the other begins.
	pause = 10 * time.Millisecond
	// student95 is the two-sided 95 % point of Student's t for fewestPairs, and errs wide for more.
	fewestPairs, student95 = 100, 1.984
)

// TestThroughput gives llama-server every core, so that whatever edgesoak uses is taken from it.
// One long run of edgesoak alternates, reply by reply, with the bare reader, and is frozen for the other's turn.
func TestThroughput(t *testing.T) {
	if *pairs < fewestPairs {
		t.Fatalf("PAIRS must be at least %d", fewestPairs)
	}
	board := newBoard(t)
	released := make(chan struct{}, 8)
	address := startLlama(t, func(line string) {
		if strings.Contains(line, endOfReply) {
			released <- struct{}{}
		}
	})
	askBare(t, address, 32) // the first reply is slow
	tokens := min(max(int(askBare(t, address, 32).speed*replyLength.Seconds()), 8), 64)
	<-released
	<-released

	p := startPlan(t, board, fmt.Sprintf(`engine = { kind = "llamacpp", url = "http://%s" }
group = [{ name = "B", classes = ["short"], max_tokens = %d, sampling = { temperature = 0 }, think = %q, cache = "hit", requests = %d }]`,
		address, tokens, replyLength, *pairs))
	awaitReply := func() {
		select {
		case <-released:
			time.Sleep(pause)
		case <-p.ended:
			t.Fatalf("edgesoak ended early: %v\n%s", p.err, &p.output)
		}
	}
	awaitReply() // its probe
	awaitReply() // its warm-up
	bare := make([]bareTurn, *pairs)
	for i := range bare {
		awaitReply()
		rig.Must(t, syscall.Kill(p.pid, syscall.SIGSTOP))
		bare[i] = askBare(t, address, tokens)
		awaitReply()
		rig.Must(t, syscall.Kill(p.pid, syscall.SIGCONT))
	}

	// edgesoak sees that it was frozen, and rightly calls its run inconclusive. Only the server's own timings are used here.
	<-p.ended
	if exit, failed := errors.AsType[*exec.ExitError](p.err); failed && exit.ExitCode() == 3 &&
		strings.Contains(p.output.String(), "itself was stalled") {
		p.err = nil
	}
	record, m := p.record()
	var logRatios, logBare []float64
	for i, request := range measured(t, record) {
		origin := time.Duration(m.MonotonicOriginNS)
		if origin+trace.Duration(request.DoneMS) > bare[i].from || i > 0 && origin+trace.Duration(request.SentMS) < bare[i-1].to {
			t.Fatalf("the turns of pair %d overlap", i)
		}
		logRatios = append(logRatios, math.Log(speedOf(t, request.Server, tokens)/bare[i].speed))
		logBare = append(logBare, math.Log(bare[i].speed))
	}
	ratio, margin := meanAndMargin(logRatios)
	speed, _ := meanAndMargin(logBare)
	low, high := math.Exp(ratio-margin), math.Exp(ratio+margin)
	what := fmt.Sprintf("llama-server's speed (95 %% interval of the ratio: %.3f to %.3f)", low, high)
	figure{what, "tokens/s", math.Exp(speed + ratio)}.beside("bare socket read", math.Exp(speed),
		target{"whole interval ≥ 0.99×", func(_, _ float64) bool { return low >= 0.99 }})
	if low < 0.99 && high >= 0.99 {
		note("The interval of llama-server's speed spans 0.99: the target is neither shown nor ruled out. More PAIRS narrow it.")
	}
}

func meanAndMargin(values []float64) (mean, margin float64) {
	n, variance := float64(len(values)), 0.0
	for _, v := range values {
		mean += v / n
	}
	for _, v := range values {
		variance += (v - mean) * (v - mean) / (n - 1)
	}
	return mean, student95 * math.Sqrt(variance/n)
}

// endOfReply is in the last line that llama-server logs for a reply.
const endOfReply = "stop processing"

// startLlama hands over each line of the server's log, since asking it would disturb it.
func startLlama(t *testing.T, logged func(line string), args ...string) (address string) {
	file, log := *model, filepath.Join(t.TempDir(), "log")
	if file == "" {
		file = filepath.Join(t.TempDir(), "tiny.gguf")
		rig.Must(t, tinymodel.Write(file))
	}
	rig.Must(t, unix.Mkfifo(log, 0o600))
	pipe, err := os.OpenFile(log, os.O_RDWR, 0)
	rig.Must(t, err)
	t.Cleanup(func() { pipe.Close() })
	go func() {
		for lines := bufio.NewScanner(pipe); lines.Scan(); {
			logged(lines.Text())
		}
	}()
	address = freeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	llama := start(t, t.TempDir(), nil, append([]string{"llama-server", "-m", file, "--host", host, "--port", port,
		"-t", strconv.Itoa(runtime.NumCPU()), "-c", "4096", "-np", "1", "--log-file", log}, args...)...)
	llama.await("it is ready", func() bool { _, err := get(address, "/health"); return err == nil })
	return address
}

// speedOf is by the server's own timings, so that both sides have one clock.
func speedOf(t *testing.T, timings *trace.ServerTimings, tokens int) float64 {
	if timings == nil || timings.PredictedTokens != tokens {
		t.Fatalf("the server's timings are %+v, want %d tokens", timings, tokens)
	}
	return 1000 * float64(tokens) / timings.PredictedMS
}

type bareTurn struct {
	from, to time.Duration
	speed    float64
}

// askBare looks at nothing until the reply has ended.
func askBare(t *testing.T, address string, tokens int) bareTurn {
	from := now()
	conn, err := net.Dial("tcp", address)
	rig.Must(t, err)
	defer conn.Close()
	raw, err := conn.(*net.TCPConn).SyscallConn()
	rig.Must(t, err)
	_, err = conn.Write(chatRequest(address, tokens))
	rig.Must(t, err)
	text := make([]byte, 0, 64<<10)
	// An ordinary read would wake Go's monitor thread for every token, and flatter edgesoak.
	rig.Must(t, raw.Read(func(fd uintptr) (done bool) {
		for {
			text = slices.Grow(text, 4096)
			free := text[len(text):cap(text)]
			n, _, errno := unix.RawSyscall(unix.SYS_READ, fd, uintptr(unsafe.Pointer(&free[0])), uintptr(len(free)))
			if errno != 0 || n == 0 {
				return errno != unix.EAGAIN
			}
			text = text[:len(text)+int(n)]
		}
	}))
	_, rest, found := bytes.Cut(text, []byte(`"timings":`))
	if !found {
		t.Fatalf("the reply has no timings; it ends: %s", text[max(0, len(text)-500):])
	}
	var timings trace.ServerTimings
	rig.Must(t, json.NewDecoder(bytes.NewReader(rest)).Decode(&timings))
	return bareTurn{from, now(), speedOf(t, &timings, tokens)}
}
