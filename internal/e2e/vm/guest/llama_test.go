//go:build vm

package guest

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sim/chip"
	"edgesoak/internal/sim/tinymodel"
	"edgesoak/trace"
)

// A whole prompt is one batch. Its attention mask then grows with the square of
// its length, so the long one needs 64 MiB that the short one never touches.
// Each start takes the emulator seconds, so --help is not passed on.
const realServer = `[ "$1" = --help ] || exec /llama/bin/llama-server "$@" -lv 4 -t 1 -np 1 -c 4096 -b 4096 -ub 4096 -fa off --no-warmup`

const meteredPlan = `power = [{ name = "dc", driver = "ina226", bus = 0, address = 0x40, shunt_ohms = 0.01, ` +
	`point = "dc_input", interval = "1s" }]
telemetry = { interval = "1s" }
group = [{ name = "B", classes = ["short"], length = "fixed", warmup = 1, think = "500ms", duration = "4s" }]
criterion = [
  { group = "B", metric = "ttft_ms.p50", max = 60000, min_samples = 1 },
  { group = "B", metric = "power.j_per_token", max = 1000, min_samples = 1 },
]
`

const killedPlan = `group = [
  { name = "before", classes = ["short"], warmup = 1, requests = 1 },
  { name = "greedy", classes = ["long"], warmup = 1, requests = 1 },
]
criterion = [{ group = "before", metric = "ttft_ms.p50", max = 60000, min_samples = 1 }]
`

func TestTheRealServerOnARM(t *testing.T) {
	load(t, "virtio_pci", "virtio_blk", "crc32c_generic", "ext4")
	shell(t, "mkdir /llama; until disk=$(findfs LABEL=llama); do sleep 0.1; done; mount -t ext4 -o ro $disk /llama")
	t.Cleanup(func() { shell(t, "umount /llama") })
	defer func(usual string) { prompts = usual }(prompts)
	prompts = fmt.Sprintf(`{"class": "short", "prompt": %q}`+"\n"+`{"class": "long", "prompt": %q}`+"\n",
		tinymodel.Words(8, 0), tinymodel.Words(4000, 1))

	t.Run("to a verdict with joules", func(t *testing.T) {
		// The next test's adapter must not be taken for this one.
		t.Cleanup(func() { shell(t, "while [ -e /dev/i2c-0 ]; do sleep 0.1; done") })
		plugAdapter(t, chip.Bus{0x40: chip.INA226(t.Context(), 0.01, func() (volts, amps float64) { return 12, 2 })})
		o := edgesoak(t, nil, "run plan.toml", realServer, meteredPlan, anyExit)
		// A busy host can hold up the whole machine, and edgesoak then rightly gives no verdict.
		for try := 1; try < 3 && o.exit == 3 && strings.Contains(o.printed, "stalled"); try++ {
			o = edgesoak(t, nil, "run plan.toml", realServer, meteredPlan, anyExit)
		}
		if o.exit != 0 {
			t.Fatalf("exit %d\n%s", o.exit, o.printed)
		}
		engine, group := o.manifest.Config.Engines[manifest.DefaultEngine], o.summary.Group("B")
		if o.summary.Verdict != summary.Accepted || o.manifest.Simulated || o.manifest.Config.Board.Arch != "arm64" || engine.Backend != "CPU" ||
			!strings.HasSuffix(engine.Build, "-Debian") || !is(o.requestOf(t, "B").OutputTokens, 8) {
			t.Fatalf("%+v\n%s", engine, o.printed)
		}
		// The chip reads 24 W throughout.
		power, first := group.Power, o.requestOf(t, "B")
		leastS := (first.DoneMS - first.SentMS) / 1000
		mostS := (eventsOf(o.events, trace.EventGroupEnd)[0].ElapsedMS - eventsOf(o.events, trace.EventGroupStart)[0].ElapsedMS) / 1000
		if joules := *power.EnergyJ; math.Abs(*power.MeanW-24) > 0.24 || joules < 23.5*leastS || joules > 24.5*mostS ||
			math.Abs(*power.JPerToken*8*float64(group.Success)/joules-1) > 0.01 {
			t.Errorf("%v W, %v J and %v J a token in %v to %v s", *power.MeanW, joules, *power.JPerToken, leastS, mostS)
		}
		t.Logf("%s: %d requests, %.1f J, %.2f J a token", engine.Build, group.Success, *group.Power.EnergyJ, *group.Power.JPerToken)
	})

	t.Run("killed for memory", func(t *testing.T) {
		o := edgesoak(t, nil, "run plan.toml", cage(t, "56M")+"; "+realServer, killedPlan, 1)
		before, greedy := o.requestOf(t, "before"), o.requestOf(t, "greedy")
		if o.manifest.MemoryWatch.Method != "ebpf" || before.Status != trace.StatusSuccess ||
			greedy.ErrorCode != trace.ErrorOOMKill || len(o.summary.OOMKills) != 1 {
			t.Fatalf("%+v\n%+v\n%s", before, greedy, o.printed)
		}
		kill := o.summary.OOMKills[0]
		if kill.PID != eventsOf(o.events, trace.EventServerStart)[0].PID || len(kill.Requests) != 1 || kill.Requests[0].RequestID != greedy.ID ||
			kill.ElapsedMS < greedy.SentMS || kill.ElapsedMS > greedy.DoneMS || *greedy.InputTokens < 4000 {
			t.Errorf("%+v does not fit %+v", kill, greedy)
		}
	})
}
