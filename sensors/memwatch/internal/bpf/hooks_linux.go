package bpf

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

// Hooks are the attached programs. OOM victims are always watched; the fields
// say which of the counters this kernel had a hook for.
type Hooks struct {
	SwapOut, SwapIn, Stalls bool

	events []int
	maps   []*ebpf.Map
	usage  *ebpf.Map
	// victims holds a process id by its stamp. A perf buffer would need a ring for
	// each core, and power modes take cores offline and bring them back.
	victims *ebpf.Map
}

// Victim is a task that the OOM killer marked. The kernel also marks tasks
// that are dying already, so a victim alone does not prove a kill.
type Victim struct {
	PID     int   // in the initial PID namespace
	StampNS int64 // CLOCK_MONOTONIC
}

const (
	maxVictims   = 256 // between two looks
	maxProcesses = 512
	maxStalled   = 512 // threads in reclaim at once
)

// Attach attaches what this kernel allows. Its error says why not even OOM
// kills can be watched, and what would help.
func Attach() (*Hooks, error) {
	defer liftMemoryLock()()
	h := &Hooks{}
	var err error
	h.victims, err = h.newMap(&ebpf.MapSpec{Type: ebpf.Hash, KeySize: 8, ValueSize: 4, MaxEntries: maxVictims})
	switch {
	case errors.Is(err, unix.EPERM) && os.Geteuid() != 0:
		return nil, errors.New("eBPF needs root")
	case errors.Is(err, unix.EPERM):
		return nil,
			errors.New("eBPF is not permitted, even to root: this is a container without CAP_BPF and CAP_PERFMON, or a locked-down kernel")
	case errors.Is(err, unix.ENOSYS) || errors.Is(err, ebpf.ErrNotSupported):
		return nil, errors.New("this kernel has no eBPF (CONFIG_BPF_SYSCALL)")
	case err != nil:
		return nil, fmt.Errorf("make an eBPF map: %w", err)
	}
	if err := h.attachAll(); err != nil {
		h.Close()
		if errors.Is(err, os.ErrPermission) && os.Geteuid() != 0 {
			return nil, errors.New("eBPF needs root")
		}
		return nil, err
	}
	return h, nil
}

// liftMemoryLock makes room for the maps, which kernels before 5.11 charge to
// that limit. It is put back so that children run under the usual one.
func liftMemoryLock() (restore func()) {
	var usual unix.Rlimit
	lifted := unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}
	if unix.Prlimit(0, unix.RLIMIT_MEMLOCK, &lifted, &usual) != nil {
		return func() {}
	}
	return func() { _ = unix.Prlimit(0, unix.RLIMIT_MEMLOCK, &usual, nil) } // lowering cannot be refused
}

func (h *Hooks) newMap(spec *ebpf.MapSpec) (*ebpf.Map, error) {
	spec.Name = "edgesoak"
	table, err := ebpf.NewMap(spec)
	if err == nil {
		h.maps = append(h.maps, table)
	}
	return table, err
}

func (h *Hooks) attachAll() error {
	tracefs, err := openTracefs()
	if err != nil {
		return err
	}
	defer tracefs.Close()
	err = h.onTracepoint(tracefs, "oom/mark_victim", func(layout format) (asm.Instructions, error) {
		return reportVictim(layout, h.victims)
	})
	if err == nil {
		h.attachCounters(tracefs)
	}
	return err
}

// attachCounters tries each hook by name, since vendors backport renames.
func (h *Hooks) attachCounters(tracefs *os.File) {
	usage, err := h.newMap(&ebpf.MapSpec{Type: ebpf.Hash, KeySize: 4, ValueSize: usageSize, MaxEntries: maxProcesses})
	if err != nil || usage.Put(uint32(0), Usage{}) != nil {
		return
	}
	h.usage = usage
	for _, name := range []string{"vmscan/mm_vmscan_write_folio", "vmscan/mm_vmscan_writepage"} {
		h.SwapOut = h.SwapOut || h.onTracepoint(tracefs, name, func(layout format) (asm.Instructions, error) {
			return countSwapOut(layout, usage)
		}) == nil
	}
	// No tracepoint follows swap-in, so a kernel without kprobes has no hook for it.
	for _, name := range []string{"swap_read_folio", "swap_readpage"} {
		h.SwapIn = h.SwapIn || h.onKprobe(name, count(usage, swapInOffset)) == nil
	}

	begun, err := h.newMap(&ebpf.MapSpec{Type: ebpf.Hash, KeySize: 4, ValueSize: 8, MaxEntries: maxStalled})
	if err != nil {
		return
	}
	timeStalls := func(prefix string) bool {
		end := func(format) (asm.Instructions, error) { return endStall(begun, usage), nil }
		begin := func(format) (asm.Instructions, error) { return beginStall(begun), nil }
		return h.onTracepoint(tracefs, prefix+"_end", end) == nil && h.onTracepoint(tracefs, prefix+"_begin", begin) == nil
	}
	if h.Stalls = timeStalls("vmscan/mm_vmscan_direct_reclaim"); h.Stalls {
		timeStalls("vmscan/mm_vmscan_memcg_reclaim") // absent where there is no memory controller
	}
}

// Victims returns those marked since the last call, in that order. It does not wait.
func (h *Hooks) Victims() (victims []Victim) {
	var stampNS int64
	var pid uint32
	for entries := h.victims.Iterate(); entries.Next(&stampNS, &pid); {
		victims = append(victims, Victim{PID: int(pid), StampNS: stampNS})
	}
	for _, victim := range victims {
		_ = h.victims.Delete(victim.StampNS) // it was just seen, and nothing else deletes
	}
	slices.SortFunc(victims, func(a, b Victim) int { return cmp.Compare(a.StampNS, b.StampNS) })
	return victims
}

// Usage returns each process's totals, by its id in the initial PID namespace.
func (h *Hooks) Usage() map[int]Usage {
	totals := map[int]Usage{}
	if h.usage == nil {
		return totals
	}
	var pid uint32
	var usage Usage
	for entries := h.usage.Iterate(); entries.Next(&pid, &usage); {
		totals[int(pid)] = usage
	}
	return totals
}

// Forget frees a process's place; its totals start again from nothing.
func (h *Hooks) Forget(pid int) error { return h.usage.Delete(uint32(pid)) }

// Close detaches the programs.
func (h *Hooks) Close() {
	for _, fd := range h.events {
		unix.Close(fd)
	}
	for _, table := range h.maps {
		table.Close()
	}
}
