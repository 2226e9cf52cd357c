package plan

import "edgesoak/internal/record/manifest"

// BoardKeys are the keys of [board].
var BoardKeys = []string{"power_mode", "cpu_governor", "cpu_max_mhz", "gpu_max_mhz", "npu_max_mhz", "pin_clocks"}

// readBoard comes after [require], since a setting replaces a requirement on the same thing.
func (l *loader) readBoard(t *table) {
	mhz := func(key string) float64 {
		// The upper bound catches a value in kHz or Hz, as the kernel's files have it.
		if value := t.optionalNumber(key, 10, 10000); value != nil {
			return *value
		}
		return 0
	}
	settings := manifest.BoardSettings{
		CPUGovernor: t.text("cpu_governor", ""),
		CPUMaxMHz:   mhz("cpu_max_mhz"),
		GPUMaxMHz:   mhz("gpu_max_mhz"),
		NPUMaxMHz:   mhz("npu_max_mhz"),
	}
	if n := t.get("power_mode"); n != nil {
		if _, isID := n.value.(int64); isID {
			t.fault("power_mode", `give power_mode by its name, such as "15W": the ids differ from module to module`)
		} else {
			settings.PowerMode = t.text("power_mode", "")
		}
	}
	if pin := t.flag("pin_clocks", false); t.has("pin_clocks") {
		settings.PinClocks = &pin
	}
	t.finish()

	if settings.PowerMode != "" {
		l.plan.Require.PowerMode = ""
	}
	if settings.CPUGovernor != "" {
		l.plan.Require.Governor = ""
	}
	l.plan.Board = settings
}
