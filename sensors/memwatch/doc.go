// Package memwatch watches the kernel for OOM kills, swapping and reclaim
// stalls. It uses eBPF where the kernel allows, with no BTF and no compiler,
// and otherwise the kernel log and /proc/vmstat. It exists on Linux only.
package memwatch
