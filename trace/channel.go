package trace

// Channel describes one column of telemetry.csv.zst after elapsed_ms.
type Channel struct {
	Name string `json:"name"`
	Unit string `json:"unit"`
	Role Role   `json:"role,omitempty"`
	// Subject tells channels of one role apart: a zone, a probe, a process, a cause.
	Subject  string  `json:"subject,omitempty"`
	Source   string  `json:"source,omitempty"` // where it is read
	PeriodMS float64 `json:"period_ms"`        // cells between two readings are empty
	Averages bool    `json:"averages"`
	// Decimals is how many digits follow the point in the file.
	Decimals int `json:"decimals"`
	// Unavailable says why this column has no source here; it is then always empty.
	Unavailable string `json:"unavailable,omitempty"`
	// ThrottleC is the trip point at which a zone really throttles.
	ThrottleC *float64 `json:"throttle_c,omitempty"`
}

// Role is what a channel means to the analysis, whatever the board calls it.
type Role string

// Every record begins with these three columns, in this order.
const (
	RoleSystemPower Role = "system_power" // system_power_w
	RoleTemperature Role = "temperature"  // temperature_c
	RoleFrequency   Role = "frequency"    // frequency_mhz
)

// Levels.
const (
	RoleZone            Role = "zone"  // °C, a real SoC zone
	RoleProbe           Role = "probe" // °C; Subject is the plan's name for it
	RoleClock           Role = "clock" // MHz
	RoleLoad            Role = "load"  // percent; Subject "cpu" is all cores
	RoleFan             Role = "fan"
	RoleMemoryAvailable Role = "memory_available" // bytes
	RoleGPUMemory       Role = "gpu_memory"       // bytes
	RoleSwapUsed        Role = "swap_used"        // bytes
	// RoleThrottle is the share, 0 to 1, of the time since the channel's last
	// reading that was throttled. Subject: "heat", "over_current",
	// "under_voltage" or "cap" (a ceiling fell and the kernel gave no cause).
	RoleThrottle Role = "throttle"
)

// Counters of the whole system. Each starts at 0 with the run and never falls.
const (
	RoleSwapOut  Role = "swap_out" // pages
	RoleSwapIn   Role = "swap_in"  // pages
	RoleOOMKills Role = "oom_kills"
)

// Figures of a process tree. Subject is "engine:NAME", "product",
// "background:NAME", "tool" or "command". The counters go on rising across restarts.
const (
	RoleProcessRSS         Role = "process_rss" // bytes
	RoleProcessPSS         Role = "process_pss" // bytes
	RoleProcessCPU         Role = "process_cpu" // counter, ms
	RoleProcessMajorFaults Role = "process_major_faults"
	RoleProcessDiskRead    Role = "process_disk_read" // counter, bytes
	// RoleProcessHeld is the bytes that the tree cannot give back: anonymous memory, in RAM or in swap, and shared memory.
	RoleProcessHeld  Role = "process_held"
	RoleProcessFiles Role = "process_files" // open files and sockets
	// RoleProcessFilesLeft is how many more files may be opened by the process that is nearest its limit.
	RoleProcessFilesLeft Role = "process_files_left"
)

// Meter describes one source of power.csv.zst.
type Meter struct {
	Name   string `json:"name"`
	Driver string `json:"driver"`
	Point  string `json:"point"` // wall, dc_input, battery or board_rail
	// PeriodMS is how often a new reading is due.
	PeriodMS float64 `json:"period_ms"`
	// Averages is true when a reading is the mean of the period that ends at
	// it, and false when it is an instant.
	Averages bool `json:"averages"`
	// FilterMS is the time constant of a meter whose readings trail the power
	// through a first-order filter, as an INA3221's do. Others have 0.
	FilterMS float64 `json:"filter_ms,omitempty"`
	Accuracy string  `json:"accuracy,omitempty"` // as its maker states it
	// Partial marks a rail that feeds only a part of the board.
	Partial bool `json:"partial,omitempty"`
	// Settings hold what decides the readings, such as the shunt: no ports or paths.
	Settings map[string]string `json:"settings,omitempty"`
}

// PowerOK is the status of a reading that can be used. Any other names a gap.
const PowerOK = "ok"

// PowerClipped is the status of a reading whose Watts is only a lower bound.
const PowerClipped = "clipped"

// PowerCharging is the status of a battery's reading while a charger feeds the board.
const PowerCharging = "charging"

// PowerReading is a row of power.csv.zst. What was not measured is NaN.
type PowerReading struct {
	ElapsedMS float64
	Meter     string
	Watts     float64
	Volts     float64
	Amps      float64
	Status    string
}
