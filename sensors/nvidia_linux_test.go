package sensors

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"edgesoak/board"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/trace"
)

// gpuRig runs on the real clock, since nvidia-smi is a real process.
func gpuRig(t *testing.T, tree string, fields map[string]string) *rig {
	r := newRig(t, tree)
	boardtest.NVIDIAGPU(t, r.root, fields)
	var err error
	if r.sampler, err = New(Options{Board: board.Detect(r.root), Clock: trace.NewClock(), Interval: 20 * time.Millisecond}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.sampler.Close)
	return r
}

// awaitCells samples until one row has all these values. NaN stands for an empty cell.
func (r *rig) awaitCells(want map[string]float64) {
	r.t.Helper()
	ctx, stop := context.WithTimeout(r.t.Context(), time.Minute)
	defer stop()
	got, seen := map[string]float64{}, false
	for _, src := range r.sampler.sources {
		src.dueTick = 0 // Run counts its ticks anew
	}
	r.sampler.Run(ctx, func(_ float64, row []float64) {
		for name, value := range want {
			if got[name] = row[r.column(name)]; got[name] != value && (!math.IsNaN(value) || !math.IsNaN(got[name])) {
				return
			}
		}
		seen = true
		stop()
	})
	if !seen {
		r.t.Fatalf("got %v, want %v", got, want)
	}
}

func TestAGPUIsReadThroughNVIDIASMI(t *testing.T) {
	t.Parallel()
	r := gpuRig(t, "generic-arm64", boardtest.BusyGPU())
	// The ordinary power limit, 0x4, is not throttling.
	r.awaitCells(map[string]float64{
		"gpu_load_pct": 97, "gpu_memory_bytes": 5 << 30, "gpu_clock_mhz": 1575, "zone_gpu_c": 71, "temperature_c": 71,
		"throttle_heat_share": 0, "throttle_over_current_share": 0, "throttle_cap_share": 0,
	})
	r.set("gpu/clocks_event_reasons.active", "0x0000000000000048")
	r.set("gpu/memory.used", "[N/A]")
	r.awaitCells(map[string]float64{"throttle_heat_share": 1, "throttle_cap_share": 0, "gpu_memory_bytes": math.NaN(), "gpu_load_pct": 97})
	r.set("gpu/clocks_event_reasons.active", "0x0000000000000088")
	r.awaitCells(map[string]float64{"throttle_heat_share": 0, "throttle_over_current_share": 1})
	r.set("gpu/hung", "")
	r.awaitCells(map[string]float64{"gpu_load_pct": math.NaN(), "zone_gpu_c": math.NaN()})
}

func TestOnThorItFillsOnlyWhatSysfsLacks(t *testing.T) {
	t.Parallel()
	r := gpuRig(t, "thor-jp7", boardtest.BusyGPU())
	r.awaitCells(map[string]float64{"gpu_load_pct": 97, "gpu_memory_bytes": 5 << 30})
	if clock := r.channel("gpu_clock_mhz"); clock.Source == nvidiaSMI || r.channel("gpu_memory_bytes").Unavailable != "" {
		t.Errorf("the channels are %+v and %+v", clock, r.channel("gpu_memory_bytes"))
	}

	fields := boardtest.BusyGPU()
	fields["memory.used"] = "[Not Supported]"
	if memory := gpuRig(t, "thor-jp7", fields).channel("gpu_memory_bytes"); memory.Unavailable == "" {
		t.Errorf("memory that is not given passes for measured: %+v", memory)
	}
}

func TestOnOrinSysfsWinsAndNoChildRuns(t *testing.T) {
	r := gpuRig(t, "orin-nx-jp7", boardtest.BusyGPU())
	_, err := os.Stat(filepath.Join(r.root, "gpu/loops"))
	if err == nil || slices.ContainsFunc(r.sampler.Channels(), func(c trace.Channel) bool { return c.Source == nvidiaSMI }) {
		t.Error("nvidia-smi is read")
	}
}

func TestOneOfSeveralGPUsIsNotGuessedAt(t *testing.T) {
	fields := boardtest.BusyGPU()
	fields["second"] = ""
	if load := gpuRig(t, "generic-arm64", fields).channel("gpu_load_pct"); !strings.Contains(load.Unavailable, "several GPUs") {
		t.Errorf("got %+v", load)
	}
}
