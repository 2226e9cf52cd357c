package selftest

import (
	"context"
	"math"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"edgesoak/internal/sys/sysfs"
)

// Burn keeps every core that this process may use busy until ctx ends.
func Burn(ctx context.Context) {
	cores := runtime.NumCPU()
	// The spare threads are for the sensors and meters.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores + 2))
	var burning sync.WaitGroup
	for range cores {
		burning.Go(func() {
			for ctx.Err() == nil {
				burnt.Store(work())
			}
		})
	}
	burning.Wait()
}

// burnt keeps the compiler from dropping the work.
var burnt atomic.Uint64

// work takes well under a millisecond. Its sums do not wait for each other, so
// they fill more of a core, and draw more, than an empty loop would.
func work() uint64 {
	var row [256]float64
	a, b, c, d, bits := 0.1, 0.2, 0.3, 0.4, uint64(1)
	for range 400 {
		for i := 0; i < len(row); i += 4 {
			bits = bits*6364136223846793005 + 1
			row[bits>>56] = float64(bits >> 40)
			a, b, c, d = a*0.99+row[i], b*0.98+row[i+1], c*0.97+row[i+2], d*0.96+row[i+3]
		}
	}
	return math.Float64bits(a + b + c + d)
}

// ownCPU is the time that this process has spent on all cores together.
func ownCPU() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // it cannot fail for this process
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// onlineCores counts those that cpu_load_pct is a share of.
func onlineCores() int { return max(strings.Count(sysfs.Text("/proc/stat"), "\ncpu"), 1) }
