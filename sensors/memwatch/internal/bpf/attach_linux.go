package bpf

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"edgesoak/internal/sys/sysfs"
)

// openTracefs returns the root of tracefs. Where nobody has mounted it, it
// makes a mount that is attached nowhere, and so leaves the board as it was.
func openTracefs() (*os.File, error) {
	for _, path := range []string{"/sys/kernel/tracing", "/sys/kernel/debug/tracing"} {
		if _, err := os.Stat(path + "/events"); err == nil {
			return os.Open(path)
		}
	}
	root, err := mountDetached("tracefs")
	if errors.Is(err, unix.ENODEV) {
		return nil, errors.New("this kernel has no tracepoints (CONFIG_FTRACE)")
	}
	if err != nil {
		return nil, fmt.Errorf("tracefs cannot be read (%w): as root, mount -t tracefs none /sys/kernel/tracing", err)
	}
	return root, nil
}

func mountDetached(filesystem string) (*os.File, error) {
	context, err := unix.Fsopen(filesystem, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer unix.Close(context)
	if err := unix.FsconfigCreate(context); err != nil {
		return nil, err
	}
	root, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_RDONLY)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(root), filesystem), nil
}

func readFormat(tracefs *os.File, tracepoint string) (format, error) {
	fd, err := unix.Openat(int(tracefs.Fd()), "events/"+tracepoint+"/format", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return format{}, err
	}
	file := os.NewFile(uintptr(fd), tracepoint)
	defer file.Close()
	text, err := io.ReadAll(file)
	if err != nil {
		return format{}, err
	}
	return parseFormat(string(text))
}

// onTracepoint attaches the program that build makes for the tracepoint's layout.
func (h *Hooks) onTracepoint(tracefs *os.File, tracepoint string, build func(format) (asm.Instructions, error)) error {
	layout, err := readFormat(tracefs, tracepoint)
	if err != nil {
		return fmt.Errorf("tracepoint %s: %w", tracepoint, err)
	}
	program, err := build(layout)
	if err != nil {
		return fmt.Errorf("tracepoint %s: %w", tracepoint, err)
	}
	return h.attach(ebpf.TracePoint, program, &unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: layout.id})
}

// onKprobe attaches a program to the start of a kernel function.
func (h *Hooks) onKprobe(function string, program asm.Instructions) error {
	text, err := os.ReadFile("/sys/bus/event_source/devices/kprobe/type")
	if err != nil {
		return err
	}
	source, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32)
	if err != nil {
		return err
	}
	// The kernel is given the name's address as a number, so the name must not move.
	name := append([]byte(function), 0)
	var pinner runtime.Pinner
	pinner.Pin(&name[0])
	defer pinner.Unpin()
	event := &unix.PerfEventAttr{Type: uint32(source), Ext1: uint64(uintptr(unsafe.Pointer(&name[0])))}
	return h.attach(ebpf.Kprobe, program, event)
}

func (h *Hooks) attach(kind ebpf.ProgramType, instructions asm.Instructions, event *unix.PerfEventAttr) error {
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Name: "edgesoak", Type: kind, Instructions: instructions,
		License: "GPL", // the kernel keeps its tracing helpers for such programs
	})
	if errors.Is(err, unix.EINVAL) || errors.Is(err, ebpf.ErrNotSupported) {
		return fmt.Errorf("this kernel cannot run eBPF on tracepoints (CONFIG_BPF_EVENTS): %w", err)
	}
	if err != nil {
		return fmt.Errorf("load the eBPF program: %w", err)
	}
	defer program.Close() // the event holds on to it

	// The event is opened on one processor, but its program runs on all of them.
	event.Size = unix.PERF_ATTR_SIZE_VER1
	fd, err := unix.PerfEventOpen(event, -1, onlineCPU(), -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("open the perf event: %w", err)
	}
	if err := unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_BPF, program.FD()); err != nil {
		unix.Close(fd)
		return fmt.Errorf("attach the eBPF program: %w", err)
	}
	h.events = append(h.events, fd)
	return nil
}

// onlineCPU returns a processor that is online, which the first need not be.
func onlineCPU() int {
	first, _, _ := sysfs.CutInt([]byte(sysfs.Text("/sys/devices/system/cpu/online")))
	return int(first)
}
