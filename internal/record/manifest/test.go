package manifest

import "edgesoak/trace"

// Test is what is asked of the device, with every default filled in.
type Test struct {
	Seed           int64        `json:"seed"`
	Prompts        *trace.File  `json:"prompts"`
	StarterPrompts bool         `json:"starter_prompts"`
	Decisions      []trace.File `json:"decisions,omitempty"`
	Reference      *Reference   `json:"reference,omitempty"`
	// PromptColumns is the plan's [workload] columns. PromptReading holds the other names in the
	// prompt file that change the work, since the file's hash does not show how it was read.
	PromptColumns map[string]string `json:"prompt_columns,omitempty"`
	PromptReading map[string]string `json:"prompt_reading,omitempty"`
	// Attached are the files other than images that the prompts name, such as sound clips.
	Attached []trace.File `json:"attached,omitempty"`
	// Images are those that the prompts name, and System is the plan's system message.
	Images      []trace.File `json:"images,omitempty"`
	System      string       `json:"system,omitempty"`
	IdleMS      float64      `json:"idle_ms"`
	SyncMarkers bool         `json:"sync_markers,omitempty"`
	// IdleBackground names the tasks that are started for the idle baseline too.
	IdleBackground []string `json:"idle_background,omitempty"`
	// Groups are flat and in report order: sweeps are spelled out as steps, and
	// parts and companions follow the group that they run in.
	Groups   []Group     `json:"groups"`
	Criteria []Criterion `json:"criteria"`
}

// DefaultEngine is the name of the plan's [engine].
const DefaultEngine = "main"

// Role says how a group comes to run.
type Role string

// A single group, a step and a repeat take their turn in plan order. Parts
// and companions run inside their Parent.
const (
	RoleSingle    Role = "single"
	RoleStep      Role = "step"      // D/2: Parent "D" names the sweep, and is no group itself
	RoleRepeat    Role = "repeat"    // E: sends nothing of its own
	RolePart      Role = "part"      // E/B: Parent "E", Source "B"
	RoleCompanion Role = "companion" // D/decisions, E/D/decisions: runs as long as Parent does
)

// What a group sends. The package traits knows every kind of request.
const (
	KindChat     = "chat"
	KindDecision = "decision"
	KindTool     = "tool"
)

// The layers, from the inside out.
const (
	ViaEngine  = "engine"
	ViaServer  = "server"
	ViaProduct = "product"
)

// The declared state of the prompt cache.
const (
	CacheMiss    = "miss"
	CacheHit     = "hit"
	CacheObserve = "observe"
)

// OrderSpread sends a group's classes in proportion from the first request on.
const OrderSpread = "spread"

// SweepLength is the sweep over the length of made-up prompts, and
// LengthTolerance is the share by which they may miss it.
const (
	SweepLength     = "input_tokens"
	LengthTolerance = 0.02
)

// Group is one reported stretch of load. Durations are in milliseconds.
type Group struct {
	Name   string `json:"name"`
	Role   Role   `json:"role"`
	Parent string `json:"parent,omitempty"`
	Source string `json:"source,omitempty"` // the group that a part or companion copies
	Sweep  string `json:"sweep,omitempty"`  // of a step: "concurrency", "rate" or "input_tokens"
	Range  *Range `json:"range,omitempty"`  // of a range and its steps

	Kind   string `json:"kind,omitempty"` // empty for a repeat
	Via    string `json:"via,omitempty"`
	Engine string `json:"engine,omitempty"` // empty for a product with none behind it
	Tool   string `json:"tool,omitempty"`   // "llama-bench" or "ardana-run"
	// Listen and Speak are the engines that hear and speak for a voice turn, which Engine answers.
	Listen string `json:"listen,omitempty"`
	Speak  string `json:"speak,omitempty"`
	// ToolArgs follow the settings that the tool takes from its engine.
	ToolArgs []string `json:"tool_args,omitempty"`

	Cold       bool   `json:"cold,omitempty"`
	DropCaches bool   `json:"drop_caches,omitempty"`
	Cache      string `json:"cache,omitempty"`
	Warmup     int    `json:"warmup,omitempty"` // requests

	// Classes limits the prompts; Mix weighs them. With neither, all are used.
	Classes     []string           `json:"classes,omitempty"`
	Mix         map[string]float64 `json:"mix,omitempty"`
	Order       string             `json:"order,omitempty"`        // empty for the file's
	SampleOf    *Sampled           `json:"sample_of,omitempty"`    // in a search's short run
	InputTokens int                `json:"input_tokens,omitempty"` // of made-up prompts, in place of the file's
	Turns       int                `json:"turns,omitempty"`        // of its longest conversation
	MaxTokens   int                `json:"max_tokens,omitempty"`
	FixedLength bool               `json:"fixed_length,omitempty"`
	Sampling    map[string]any     `json:"sampling,omitempty"`
	TimeoutMS   float64            `json:"timeout_ms,omitempty"`
	// AnswerChecks says that some of its prompts have them. It is never set with FixedLength, since that would change the id of stored tests.
	AnswerChecks bool `json:"answer_checks,omitempty"`

	// The group ends at whichever of these is set and comes first. For a tool,
	// Requests is the number of repeats. Parts and companions have neither.
	Requests   int     `json:"requests,omitempty"`
	DurationMS float64 `json:"duration_ms,omitempty"`

	// A closed loop has Concurrency; an open loop has Rate.
	Concurrency int     `json:"concurrency,omitempty"`
	ThinkMS     float64 `json:"think_ms,omitempty"`
	Rate        float64 `json:"rate,omitempty"`
	Arrival     string  `json:"arrival,omitempty"` // "poisson", "constant", or "replay", whose Rate is its mean
	MaxInFlight int     `json:"max_in_flight,omitempty"`

	Cancel *Cancel `json:"cancel,omitempty"`

	Background []string    `json:"background,omitempty"`
	Cooldown   *Cooldown   `json:"cooldown,omitempty"`
	Steady     *SteadyRule `json:"steady_window_rule"`
	SLO        SLO         `json:"slo"`
}

// MayCheckAnswers is false for a group that is known to have no prompt with checks.
func (g *Group) MayCheckAnswers() bool { return g.AnswerChecks || g.FixedLength }

// Sampled describes the whole group for which a search's short one stands. The short
// one draws from the prompts that the whole one sends, and takes all lengths of them.
type Sampled struct {
	Order    string `json:"order,omitempty"`
	Requests int    `json:"requests,omitempty"` // 0 for a timed group, which may reach them all
}

// ArrivalReplay is an open loop that sends each prompt once, at its own time.
const ArrivalReplay = "replay"

// Cancel has a share of the requests abandoned, if they are still open after a time.
type Cancel struct {
	Share   float64 `json:"share"`
	AfterMS float64 `json:"after_ms"`
}

// Cooldown makes a group wait until the board is at or below a temperature.
type Cooldown struct {
	ToC       float64 `json:"to_c"`
	TimeoutMS float64 `json:"timeout_ms"`
}

// SteadyRule is a fixed time (After) or a bound on the temperature's slope.
type SteadyRule struct {
	AfterMS      *float64 `json:"after_ms,omitempty"`
	SlopeCPerMin float64  `json:"slope_c_per_min,omitempty"`
	OverMS       float64  `json:"over_ms,omitempty"`
	HoldMS       float64  `json:"hold_ms,omitempty"`
}

// SLO bounds one request; nil is no bound.
type SLO struct {
	TTFTMS     *float64 `json:"ttft_ms"`
	MaxGapMS   *float64 `json:"max_gap_ms"`
	DeadlineMS *float64 `json:"deadline_ms"`
}

// Criterion bounds one figure. Group may name a sweep, for all its steps, or "idle".
type Criterion struct {
	Group      string   `json:"group"`
	Metric     string   `json:"metric"`
	Min        *float64 `json:"min,omitempty"`
	Max        *float64 `json:"max,omitempty"`
	MinSamples *int     `json:"min_samples,omitempty"`
}

// Inside returns the groups of one role that run inside the named group.
func (t *Test) Inside(parent string, role Role) []Group {
	var groups []Group
	for _, group := range t.Groups {
		if group.Parent == parent && group.Role == role {
			groups = append(groups, group)
		}
	}
	return groups
}
