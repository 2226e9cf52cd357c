package power

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"edgesoak/board"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/internal/sys/nvsmi"
)

func TestAGPUsPowerIsAPartialRail(t *testing.T) {
	oldDriver := boardtest.BusyGPU()
	delete(oldDriver, "power.draw.instant")
	delete(oldDriver, "clocks_event_reasons.active")
	oldDriver["clocks_throttle_reasons.active"] = "0x0000000000000000"
	for watts, fields := range map[float64]map[string]string{91.25: boardtest.BusyGPU(), 88.4: oldDriver} {
		root := boardtest.Tree(t, "generic-arm64")
		boardtest.NVIDIAGPU(t, root, fields)
		m := mustOpen(t, Config{Driver: "nvidia"}, Options{Board: board.Detect(root)})
		if got := m.Describe(); !got.Partial || got.Point != "board_rail" || m.first.Watts != watts ||
			got.PeriodMS != map[float64]float64{91.25: 100, 88.4: 1000}[watts] {
			t.Errorf("got %+v and %v W, want %v W", got, m.first.Watts, watts)
		}

		sampler, err := nvsmi.Open(root, time.Second)
		if err != nil {
			t.Fatal(err)
		}
		sampler.Close()
		if loops, _ := os.ReadFile(filepath.Join(root, "gpu/loops")); string(loops) != "started\n" || sampler.Period == time.Second {
			t.Errorf("the meter and the sampler do not share one nvidia-smi: %q", loops)
		}
	}
}

func TestAGPUWithNoPowerReadingIsRefused(t *testing.T) {
	fields := boardtest.BusyGPU()
	fields["power.draw"], fields["power.draw.instant"] = "[N/A]", "[Not Supported]"
	root := boardtest.Tree(t, "orin-nx-jp7")
	boardtest.NVIDIAGPU(t, root, fields)
	_, err := Open(t.Context(), Config{Driver: "nvidia"}, Options{Board: board.Detect(root)})
	wantError(t, err, `use driver = "hwmon"`)
}
