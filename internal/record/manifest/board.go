package manifest

// BoardSettings is a plan's [board]: what edgesoak sets before a run and
// restores after it. An empty field leaves that setting alone.
type BoardSettings struct {
	PowerMode   string  `json:"power_mode,omitempty"`
	CPUGovernor string  `json:"cpu_governor,omitempty"`
	CPUMaxMHz   float64 `json:"cpu_max_mhz,omitempty"`
	GPUMaxMHz   float64 `json:"gpu_max_mhz,omitempty"`
	NPUMaxMHz   float64 `json:"npu_max_mhz,omitempty"`
	// PinClocks set to false frees clocks that were found pinned.
	PinClocks *bool `json:"pin_clocks,omitempty"`
}
