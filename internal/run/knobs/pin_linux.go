package knobs

import (
	"strconv"
	"strings"
)

// What jetson_clocks changes besides the floors. The program itself is not
// used: its --restore reports no failure, and it moves the fan on some releases.
const (
	idleStateFiles = "sys/devices/system/cpu/cpu[0-9]*/cpuidle/state[0-9]*/disable"
	railGateFiles  = "sys/class/devfreq/*/device/railgate_enable"

	memoryLockFile    = "sys/kernel/debug/bpmp/debug/clk/emc/mrq_rate_locked"
	memoryRateFile    = "sys/kernel/debug/bpmp/debug/clk/emc/rate"
	memoryHighestFile = "sys/kernel/debug/bpmp/debug/clk/emc/max_rate"
)

// memoryCapFiles hold the power mode's cap on the memory clock, or 0, by release.
var memoryCapFiles = []string{"sys/kernel/nvpmodel_emc_cap/emc_iso_cap", "sys/kernel/nvpmodel_clk_cap/emc"}

// sleepWrites keeps the cores and the GPU awake, or lets them sleep.
func (d *device) sleepWrites(pin, gpuWasPinned bool) []value {
	var disabled int64
	if pin {
		disabled = 1
	}
	jetson := d.board.Identity().Family == "jetson"
	var writes []value
	for _, file := range d.glob(idleStateFiles) {
		// jetson_clocks disables every state. Rockchip's script leaves the first, which only halts the core.
		if jetson || !strings.Contains(file, "/state0/") {
			writes = d.appendIfOther(writes, file, disabled)
		}
	}
	for _, file := range d.glob(railGateFiles) {
		// A GPU that is set to stay on while its clock is free was not pinned, and is left so.
		if pin || gpuWasPinned {
			writes = d.appendIfOther(writes, file, 1-disabled)
		}
	}
	return writes
}

// memoryWrites locks a Jetson's memory clock at the top of its power mode, or frees it.
func (d *device) memoryWrites(lock bool) []value {
	rate := d.number(memoryHighestFile)
	if !lock || rate == 0 {
		return d.appendIfOther(nil, memoryLockFile, 0)
	}
	for _, file := range memoryCapFiles {
		if limit := d.number(file); limit > 0 {
			rate = min(rate, limit)
		}
	}
	return append(d.appendIfOther(nil, memoryLockFile, 1), numberValue(memoryRateFile, rate))
}

func (d *device) appendIfOther(writes []value, file string, n int64) []value {
	if now := d.text(file); now == "" || now == strconv.FormatInt(n, 10) {
		return writes
	}
	return append(writes, numberValue(file, n))
}
