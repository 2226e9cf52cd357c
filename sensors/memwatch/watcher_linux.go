package memwatch

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"edgesoak/internal/record/event"
	"edgesoak/internal/sys/alarm"
	"edgesoak/sensors/memwatch/internal/bpf"
	"edgesoak/sensors/memwatch/internal/kmsg"
	"edgesoak/trace"
)

const (
	// A kill's time is known only to within lookInterval, unless the hooks stamp it.
	lookInterval       = 2 * alarm.Beat
	hookedLookInterval = 5 * alarm.Beat
	reportIntervalMS   = 2000
)

// Watcher reports what the kernel does about memory, for the whole system.
// It is safe for concurrent use.
type Watcher struct {
	clock   trace.Clock
	onEvent func(trace.Event)
	reason  string
	stop    chan struct{}

	mu       sync.Mutex
	closed   bool
	hooks    *bpf.Hooks // each source is nil where it is not to be had
	log      *kmsg.Log
	vmstat   *vmstat
	totals   counters
	ledger   ledger
	swap     swapMeter
	reportMS float64
}

// Start begins to watch with the best method that this kernel and user allow,
// and so cannot fail. onEvent gets [trace.EventOOMKill], [trace.EventSwap] and,
// if the kernel dropped records, a [trace.EventWarning]. An event may come
// up to a second after its stamp. onEvent must not call the Watcher.
func Start(clock trace.Clock, onEvent func(trace.Event)) *Watcher {
	w := &Watcher{clock: clock, onEvent: onEvent, stop: make(chan struct{})}
	hooks, hooksErr := bpf.Attach()
	log, logErr := kmsg.Open()
	w.hooks, w.log = hooks, log
	if file, err := openVmstat(); err == nil {
		w.vmstat = file
		w.totals, _ = file.read()
	}

	nested := inPIDNamespace()
	has := witnesses{hooks: hooks != nil, log: log != nil, counter: w.totals.hasOOMKills}
	w.reportMS = clock.Now()
	w.ledger = ledger{has: has, clock: clock, emit: onEvent, nested: nested, lastMS: w.reportMS}
	w.swap = swapMeter{nested: nested, system: w.totals.activity, processes: map[int]*process{}}
	if hooks != nil {
		w.swap.forget = hooks.Forget
		w.swap.stallsHooked = hooks.Stalls
	}
	w.reason = w.explain(hooksErr, logErr)
	go w.watch()
	return w
}

// inPIDNamespace goes by the fixed inode number of the initial namespace.
func inPIDNamespace() bool {
	namespace, err := os.Readlink("/proc/self/ns/pid")
	return err == nil && namespace != "pid:[4026531836]"
}

func (w *Watcher) explain(hooksErr, logErr error) string {
	var reasons []string
	switch {
	case hooksErr != nil:
		first, _, _ := strings.Cut(hooksErr.Error(), "\n")
		reasons = append(reasons, first)
		if logErr != nil {
			reasons = append(reasons, logErr.Error())
		}
		if logErr != nil && !w.ledger.has.counter {
			reasons = append(reasons, "/proc/vmstat does not count OOM kills")
		}
	case !w.hooks.SwapOut:
		reasons = append(reasons, "this kernel has no hook for swap-out, so it is not counted by process")
	case !w.hooks.SwapIn:
		reasons = append(reasons, "this kernel has no kprobe for swap-in, so it is not counted by process")
	}
	if w.ledger.nested && (w.ledger.has.hooks || w.ledger.has.log) {
		reasons = append(reasons, "inside a container a victim is matched by its time of death")
	}
	return strings.Join(reasons, "; ")
}

// Probe tries what Start would, and returns what [Watcher.Method] would say.
func Probe() (method, reason string) {
	w := Start(trace.NewClock(), func(trace.Event) {})
	defer w.Close()
	return w.Method()
}

// Method says how OOM kills are watched: "ebpf", "kmsg", "vmstat" or "none".
// The reason, if any, says what stands in the way of more.
func (w *Watcher) Method() (method, reason string) { return w.ledger.has.method(), w.reason }

// Killed reports whether the kernel's OOM killer ended a process that has just
// died of SIGKILL; if so, its event has been delivered. Where the victim's id
// is not to be had, a kill in the last five seconds that no other death
// accounts for is taken to be this one. Pass 0 to ask that of a process whose
// id you do not know, such as the program under a wrapper script.
func (w *Watcher) Killed(pid int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The kernel counts, marks and logs a victim before it lets it finish dying.
	if !w.closed {
		w.look()
	}
	killed := w.ledger.claim(pid)
	w.ledger.settle(false)
	return killed
}

// Close delivers the last events and detaches from the kernel.
func (w *Watcher) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	w.closed = true
	close(w.stop)
	w.look()
	w.ledger.settle(true)
	w.report()
	if w.hooks != nil {
		w.hooks.Close()
	}
	if w.log != nil {
		w.log.Close()
	}
	if w.vmstat != nil {
		w.vmstat.file.Close()
	}
}

func (w *Watcher) watch() {
	interval := lookInterval
	if w.hooks != nil {
		interval = hookedLookInterval
	}
	ticks, stop := alarm.Every(interval)
	defer stop()
	for {
		select {
		case <-w.stop:
			return
		case <-ticks:
			w.tick()
		}
	}
}

func (w *Watcher) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	w.look()
	w.ledger.settle(false)
	if w.ledger.lastMS-w.reportMS >= reportIntervalMS {
		w.report()
	}
}

// look asks each witness. The counter comes last, so that it covers whatever the others saw.
func (w *Watcher) look() {
	var seen sighting
	var dropped int
	if w.log != nil {
		seen.logged, dropped = w.log.Read()
	}
	if w.hooks != nil {
		seen.marked = w.hooks.Victims()
	}
	if !w.ledger.has.counter {
		w.ledger.missed += dropped // with a counter, the ledger knows exactly how many kills it missed
	}
	if w.vmstat != nil {
		if totals, ok := w.vmstat.read(); ok {
			seen.counted = int(rise(w.totals.oomKills, totals.oomKills))
			totals.oomKills = max(totals.oomKills, w.totals.oomKills)
			w.totals = totals
		}
	}
	seen.nowMS = w.clock.Now()
	w.ledger.add(seen)
}

func (w *Watcher) report() {
	w.reportMS = w.ledger.lastMS
	var usage map[int]bpf.Usage
	if w.hooks != nil {
		usage = w.hooks.Usage()
	}
	for _, event := range w.swap.report(w.reportMS, w.totals.activity, usage) {
		w.onEvent(event)
	}
	if w.ledger.missed == 0 {
		return
	}
	consequence := "the kills are counted, but their victims or times may be unknown"
	if !w.ledger.has.counter {
		consequence = "OOM kills may be missing"
	}
	w.onEvent(event.With(trace.Event{
		ElapsedMS: w.reportMS, Reason: "memory_events_lost",
		Message: fmt.Sprintf("%d of the kernel's %s records were lost: %s", w.ledger.missed, w.ledger.has.method(), consequence),
	}, event.Warning{Lost: float64(w.ledger.missed)}))
	w.ledger.missed = 0
}
