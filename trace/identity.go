package trace

// Unknown stands for a fact about the set-up that could not be found.
const Unknown = "unknown"

// File identifies a file by its content.
type File struct {
	Name   string `json:"name"` // without its folder
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// Engine identifies a server and its model. It holds no port, path, time or
// measured value, so that two runs of one set-up give equal values.
type Engine struct {
	Kind         string `json:"kind"`
	Attached     bool   `json:"attached"` // reached by URL, not started
	Simulated    bool   `json:"simulated,omitempty"`
	Build        string `json:"build"`
	Backend      string `json:"backend"`
	Model        string `json:"model"`
	Quantization string `json:"quantization"`
	Files        []File `json:"files"` // weights and tokenizer
	// ContextPerSlot and Slots are nil where the server does not say.
	ContextPerSlot *int `json:"context_per_slot"`
	Slots          *int `json:"slots"`
	// Settings hold KV types, offload, batching, threads and the like.
	Settings map[string]string `json:"settings"`
}

// Board identifies the device and its system, by the same rule as [Engine].
type Board struct {
	Family    string `json:"family"` // jetson, rk3588, raspberrypi or generic
	Module    string `json:"module"`
	Model     string `json:"model"`
	Arch      string `json:"arch"`
	OSImage   string `json:"os_image"`
	Kernel    string `json:"kernel"`
	Governor  string `json:"governor"`
	PowerMode string `json:"power_mode"`
	// Details hold what only some boards have: L4T, JetPack, GPU and NPU drivers.
	Details map[string]string `json:"details,omitempty"`
	// CeilingsMHz are the clock limits in force, by unit.
	CeilingsMHz map[string]float64 `json:"ceilings_mhz,omitempty"`
}
