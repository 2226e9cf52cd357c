package summary

// MinCoverage is the share of a window that readings must cover for its energy
// to be given, and for a criterion on power, temperature or memory to pass.
const MinCoverage = 0.95

// Stretch is a time with no requests of its own: the idle baseline, or the whole run.
type Stretch struct {
	StartMS float64 `json:"start_elapsed_ms" metric:"-"`
	EndMS   float64 `json:"end_elapsed_ms" metric:"-"`
	WindowS float64 `json:"window_s"`
	Board
}

// AsGroup lets a metric be looked up in the idle baseline or the whole run.
func (s *Stretch) AsGroup(name string) *Group {
	group := &Group{Name: name, State: StateNotStarted}
	if s != nil {
		group.State, group.WindowS, group.Board = StateDone, &s.WindowS, s.Board
	}
	return group
}

// Board holds what the sensors and meters saw in a window.
type Board struct {
	// Power is the system meter's; Meters holds every meter, that one too.
	Power  *Power            `json:"power"`
	Meters map[string]*Power `json:"meters"`

	TemperatureC   *Level            `json:"temperature_c"`
	Probes         map[string]*Level `json:"probes"`
	FrequencyMHz   *Level            `json:"frequency_mhz"`
	CPULoadPercent *Level            `json:"cpu_load_percent"`

	ThrottledS *float64  `json:"throttled_s"`
	Throttle   *Throttle `json:"throttle"`
	// HeadroomC is the least distance of any zone below the trip point at which it throttles.
	HeadroomC *float64 `json:"headroom_c"`

	// TemperatureRiseC is the hottest zone less the room.
	TemperatureRiseC *Level `json:"temperature_rise_c"`
	// MaxAmbientC is reckoned from a steady window: the room in which throttling would begin.
	MaxAmbientC *float64 `json:"max_ambient_c"`

	// Background holds the tasks that marked frames.
	Background map[string]*Frames `json:"background,omitempty"`

	// PeakProcessRSSBytes is that of the group's server, or of its tool or of a
	// product with no server. Where groups with several such share the window, it is that of all processes together.
	PeakProcessRSSBytes     *int64              `json:"peak_process_rss_bytes"`
	SystemAvailableMinBytes *int64              `json:"system_available_min_bytes"`
	PeakGPUMemoryBytes      *int64              `json:"peak_gpu_memory_bytes"`
	PeakSwapUsedBytes       *int64              `json:"peak_swap_used_bytes"`
	Processes               map[string]*Process `json:"processes"`

	OOMKills       *int64 `json:"oom_kills"`
	UnplannedExits *int64 `json:"engine_exits"` // unplanned; nil where edgesoak did not start the server
	EngineExits    int    `json:"-"`            // UnplannedExits, or 0
	SwapOutPages   *int64 `json:"swap_out_pages"`
	SwapInPages    *int64 `json:"swap_in_pages"`
	MajorFaults    *int64 `json:"major_faults"`
	DiskReadBytes  *int64 `json:"disk_read_bytes"`

	// Coverage is the share of the window that each of the figures above rests
	// on, by its name; powers, levels and processes carry their own.
	Coverage map[string]float64 `json:"coverage" metric:"-"`
}

// Level follows one reading through a window.
type Level struct {
	Start    float64 `json:"start"`
	End      float64 `json:"end"`
	Min      float64 `json:"min"`
	Mean     float64 `json:"mean"`
	Max      float64 `json:"max"`
	Coverage float64 `json:"coverage"`
}

// Frames is how a background task kept up.
type Frames struct {
	FramesPerS    float64 `json:"frames_per_s"`
	MaxFrameGapMS float64 `json:"max_frame_gap_ms"`
	// Coverage leaves out the time before the task's first frame.
	Coverage float64 `json:"coverage"`
}

// Throttle is what the kernel or firmware said about throttling.
type Throttle struct {
	// CausesS holds seconds by cause: heat, over_current, under_voltage or cap.
	CausesS map[string]float64 `json:"causes_s"`
	// FirstAfterS counts from the window's start; it is nil if there was none.
	FirstAfterS *float64 `json:"first_after_s"`
}

// Process describes one process tree: "engine:NAME", "product",
// "background:NAME", "tool" or "command".
type Process struct {
	PeakRSSBytes  *int64   `json:"peak_rss_bytes"`
	PeakPSSBytes  *int64   `json:"peak_pss_bytes"`
	CPUPercent    *float64 `json:"cpu_percent"` // of one core
	MajorFaults   *int64   `json:"major_faults"`
	DiskReadBytes *int64   `json:"disk_read_bytes"`
	Coverage      float64  `json:"coverage"`
}

// Power is what one meter saw in a window.
type Power struct {
	Meter    string `json:"meter,omitempty"`
	Point    string `json:"point"`
	Partial  bool   `json:"partial,omitempty"` // a rail that feeds only part of the board
	Accuracy string `json:"accuracy,omitempty"`

	MeanW *float64 `json:"mean_w"`
	// MaxW is only a lower bound when Clipped is set.
	MaxW                 *float64 `json:"max_w"`
	EnergyJ              *float64 `json:"energy_j"`
	EnergyAboveIdleJ     *float64 `json:"energy_above_idle_j"`
	JPerToken            *float64 `json:"j_per_token"`
	JPerRequest          *float64 `json:"j_per_request"`
	JPerTokenAboveIdle   *float64 `json:"j_per_token_above_idle"`
	JPerRequestAboveIdle *float64 `json:"j_per_request_above_idle"`
	Coverage             float64  `json:"coverage"`
	Clipped              bool     `json:"clipped"`
	// GapsS holds the uncovered seconds by cause; "missing" means no reading came.
	GapsS map[string]float64 `json:"gaps_s,omitempty" metric:"-"`

	// BatteryHours is battery_wh over MeanW. BatteryHoursAtDuty is reckoned for requests_per_hour.
	BatteryHours       *float64 `json:"battery_hours"`
	BatteryHoursAtDuty *float64 `json:"battery_hours_at_duty"`

	// Prefill and Decode are given when requests did not overlap and the meter resolves both.
	Prefill *Phase `json:"prefill,omitempty"`
	Decode  *Phase `json:"decode,omitempty"`
	// ColdStart runs from each launch of a cold group to the end of its request.
	ColdStart *Phase `json:"cold_start,omitempty"`
}

// Phase is the energy of one part of every successful request.
type Phase struct {
	MeanW       float64 `json:"mean_w"`
	EnergyJ     float64 `json:"energy_j"`
	JPerRequest float64 `json:"j_per_request"`
	// JPerToken divides by computed prompt tokens for prefill, and by the
	// tokens after the first delivery for decode.
	JPerToken *float64 `json:"j_per_token"`
}
