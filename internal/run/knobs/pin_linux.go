package knobs

import (
	"strings"
)

// What jetson_clocks changes besides the floors. The program itself is not
// used: its --restore reports no failure, and it moves the fan on some releases.
const (
	idleStateFiles = "sys/devices/system/cpu/cpu[0-9]*/cpuidle/state[0-9]*/disable"
	railGateFiles  = "sys/class/devfreq/*/device/railgate_enable"
	// Thor's GPU is a PCI device, which sleeps under "auto" and stays awake under "on".
	thorGPUPowerFile = "sys/bus/pci/devices/0000:01:00.0/power/control"

	memoryLockFile    = "sys/kernel/debug/bpmp/debug/clk/emc/mrq_rate_locked"
	memoryRateFile    = "sys/kernel/debug/bpmp/debug/clk/emc/rate"
	memoryHighestFile = "sys/kernel/debug/bpmp/debug/clk/emc/max_rate"
	// From JetPack 6 the firmware goes on scaling a locked clock until this holds 1,
	// although the rate reads as what was asked for.
	memoryHaltFile = "sys/kernel/debug/bpmp/debug/bwmgr/bwmgr_halt"
)

// memoryCapFiles hold the power mode's cap on the memory clock, or 0, by release.
var memoryCapFiles = []string{"sys/kernel/nvpmodel_emc_cap/emc_iso_cap", "sys/kernel/nvpmodel_clk_cap/emc"}

// sleepWrites keeps the cores and the GPU awake, or lets them sleep.
func (d *device) sleepWrites(pin, gpuWasPinned bool) []value {
	idleDisabled, railGate, pciPower := "0", "1", "auto"
	if pin {
		idleDisabled, railGate, pciPower = "1", "0", "on"
	}
	jetson := d.board.Identity().Family == "jetson"
	var writes []value
	for _, file := range d.glob(idleStateFiles) {
		// jetson_clocks disables every state. Rockchip's script leaves the first, which only halts the core.
		if jetson || !strings.Contains(file, "/state0/") {
			writes = d.appendIfOther(writes, file, idleDisabled)
		}
	}
	// A GPU that is set to stay on while its clock is free was not pinned, and is left so.
	if !pin && !gpuWasPinned {
		return writes
	}
	for _, file := range d.glob(railGateFiles) {
		writes = d.appendIfOther(writes, file, railGate)
	}
	if d.board.Module() == "thor" {
		writes = d.appendIfOther(writes, thorGPUPowerFile, pciPower)
	}
	return writes
}

// memoryLocked reports a lock that is in force. Releases before JetPack 6 have no halt file.
func (d *device) memoryLocked() bool {
	return d.text(memoryLockFile) == "1" && d.text(memoryHaltFile) != "0"
}

// memoryWrites locks a Jetson's memory clock at the top of its power mode, or frees it.
func (d *device) memoryWrites(lock bool) []value {
	rate := d.number(memoryHighestFile)
	if !lock || rate == 0 {
		return d.appendIfOther(d.appendIfOther(nil, memoryLockFile, "0"), memoryHaltFile, "0")
	}
	for _, file := range memoryCapFiles {
		if limit := d.number(file); limit > 0 {
			rate = min(rate, limit)
		}
	}
	writes := d.appendIfOther(d.appendIfOther(nil, memoryLockFile, "1"), memoryHaltFile, "1")
	return append(writes, numberValue(memoryRateFile, rate))
}

// appendIfOther leaves out a file that this board lacks, or that holds the text already.
func (d *device) appendIfOther(writes []value, file, text string) []value {
	if now := d.text(file); now == "" || now == text {
		return writes
	}
	return append(writes, value{file, text + "\n"})
}
