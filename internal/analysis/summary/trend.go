package summary

// Trend says what changed with time in a timed group. A group that runs inside one has only the figures of speed.
type Trend struct {
	// Growth is taken over this window: the steady one, or else all after the group's first third.
	StartMS float64 `json:"start_elapsed_ms" metric:"-"`
	EndMS   float64 `json:"end_elapsed_ms" metric:"-"`

	MemoryBytesPerH       *float64 `json:"memory_bytes_per_h"`
	MemoryBytesPerRequest *float64 `json:"memory_bytes_per_request"`
	// AvailableBytesPerH is below 0 when the system is losing memory.
	AvailableBytesPerH *float64 `json:"available_bytes_per_h"`
	OpenFilesPerH      *float64 `json:"open_files_per_h"`
	// HoursToFull is nil when no growth is shown.
	HoursToFull *float64 `json:"hours_to_full"`
	// HoursToFullAtLeast is the same for the fastest growth that the window cannot rule out.
	HoursToFullAtLeast *float64 `json:"hours_to_full_at_least"`
	// Intervals are the 95 % intervals of the rates above, by their names.
	Intervals map[string]Bounds `json:"intervals,omitempty" metric:"-"`
	Growth    []Growth          `json:"growth,omitempty" metric:"-"`

	// These divide a median of the group's last third by that of its first.
	TTFTP50    *float64 `json:"ttft_p50"`
	TPOTP50    *float64 `json:"tpot_p50"`
	LatencyP50 *float64 `json:"latency_p50"`
	FirstN     int      `json:"first_n" metric:"-"`
	LastN      int      `json:"last_n" metric:"-"`
	// Slower is set when like requests were clearly slower in the last third.
	Slower bool `json:"slower" metric:"-"`
}

// Bounds are the ends of an interval.
type Bounds struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// CodeTrendTooShort is the finding of a group that cannot rule out a slow leak.
const CodeTrendTooShort = "trend_too_short"

// The findings of a leak, and of what may be one.
const (
	CodeMemoryLeak   = "memory_leak"
	CodeFileLeak     = "file_leak"
	CodeMayBeGarbage = "may_be_garbage"
)

// The holders of memory that are no process.
const (
	HolderGPU  = "gpu"
	HolderRest = "rest_of_system"
)

// What can grow.
const (
	OfMemory = "memory" // in bytes
	OfFiles  = "open_files"
)

// The shapes of growth.
const (
	ShapeLevel     = "level"
	ShapeStepped   = "stepped"
	ShapeLevelling = "levelling"
	ShapeEarly     = "too_early" // it grows, but by no more than a program that is warming up may
	ShapeGrowing   = "growing"
)

// Growth follows the memory, or the open files, of one holder.
type Growth struct {
	// Holder is a process tree, as in [Process], or [HolderGPU] or [HolderRest].
	Holder string `json:"holder"`
	Of     string `json:"of"`
	Shape  string `json:"shape"`
	// StartMS and EndMS differ from the trend's for a process that was started anew.
	StartMS float64 `json:"start_elapsed_ms"`
	EndMS   float64 `json:"end_elapsed_ms"`
	// PerH leaves out steps, and a rise that is dying away.
	PerH       float64  `json:"per_h"`
	Interval   Bounds   `json:"interval"`
	PerRequest *float64 `json:"per_request"`
	// Left is how much more could be taken at the end, and HoursToFull how long that lasts if it is growing.
	Left        *float64 `json:"left"`
	HoursToFull *float64 `json:"hours_to_full"`
	// ContainerLeft is what was left under the memory limit of an engine's container. The smaller room gives the hours.
	ContainerLeft *float64 `json:"container_left,omitempty"`
	// Collector names the runtime, if the shape is [ShapeEarly] only because the rise may be garbage.
	Collector string `json:"collector,omitempty"`

	// Floors are the lowest readings of slices of the window, and Line is the shape that was fitted to them.
	Floors, Line []Reading `json:"-"`
}

// Reading is a value at a moment of the run.
type Reading struct{ MS, Value float64 }

// UnjudgedLeak returns the fastest leak that is a note only because the plan has no criteria, or nil.
// Its Value is the hours that are left. Whatever passes such a run by limits of its own must not overlook it.
func (s *Summary) UnjudgedLeak() (fastest *Finding) {
	for i, f := range s.Findings {
		isLeak := f.Code == CodeMemoryLeak || f.Code == CodeFileLeak
		if isLeak && f.Effect == Note && f.Value != nil && (fastest == nil || *f.Value < *fastest.Value) {
			fastest = &s.Findings[i]
		}
	}
	return fastest
}
