package sensors

import (
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

const gpuDevice = "sys/class/devfreq/17000000.gpu/device/"

// ticksThatRead runs the rig, and asks the kernel in which ticks a file was read.
func (r *rig) ticksThatRead(name string, samples int, steps map[int]func()) (ticks []int) {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		r.t.Fatal(err)
	}
	defer unix.Close(fd)
	if _, err := unix.InotifyAddWatch(fd, filepath.Join(r.root, name), unix.IN_ACCESS); err != nil {
		r.t.Fatal(err)
	}
	watching := map[int]func(){}
	for tick := range samples {
		watching[tick+1] = func() {
			if n, _ := unix.Read(fd, make([]byte, onePage)); n > 0 {
				ticks = append(ticks, tick)
			}
			if step := steps[tick+1]; step != nil {
				step()
			}
		}
	}
	r.run(samples, watching)
	return ticks
}

// nvgpu powers a GPU off once nothing, a read of its load included, has used it for 500 ms.
func TestAnIdleGPUsLoadIsLeftAloneForLongerThanItsGatingDelay(t *testing.T) {
	for delay, want := range map[string][]int{"500": {0, 1, 2, 12, 22, 32}, "1500": {0, 1, 2, 32}, "": {0, 1, 2, 12, 22, 32}} {
		r := newRig(t, "orin-nano-jp6")
		r.set(gpuDevice+"railgate_delay", delay)
		got := r.ticksThatRead(gpuDevice+"load", 35, map[int]func(){2: func() { r.set(gpuDevice+"load", "3") }})
		if !slices.Equal(got, want) {
			t.Errorf("with a delay of %q ms it was read in ticks %v, want %v", delay, got, want)
		}
		r.expectEvents()
	}
}

func TestASuspendedGPUIsIdleUntilItWakes(t *testing.T) {
	r := newRig(t, "orin-nano-jp6")
	r.set(gpuDevice+"load", "0")
	got := r.ticksThatRead(gpuDevice+"load", 10, map[int]func(){
		5: func() { r.set(gpuDevice+"power/runtime_status", "suspended") },
		8: func() { r.set(gpuDevice+"power/runtime_status", "active"); r.set(gpuDevice+"load", "990") },
	})
	if want := []int{0, 8, 9}; !slices.Equal(got, want) {
		t.Errorf("it was read in ticks %v, want %v", got, want)
	}
	r.expect("gpu_load_pct", "0 -*4 0*3 99*2")
}

func TestAGPULoadThatCannotBeTrueIsAFault(t *testing.T) {
	r := newRig(t, "orin-nano-jp6")
	r.set(gpuDevice+"load", "1001")
	r.run(3, nil).expect("gpu_load_pct", "-*3")
	r.expectEvents("0 sensor_fault invalid gpu_load_pct")
}
