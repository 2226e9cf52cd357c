// Package summary holds the types of summary.json and the metric paths by
// which criteria name its figures. A figure with no source is nil, never zero.
package summary

import (
	"encoding/json"

	"edgesoak/internal/record/cutnote"
)

// Format is the version of the layout of summary.json.
const Format = 1

// Verdict is the answer for a whole run. A trial has none, which is null in JSON.
type Verdict string

// The verdicts.
const (
	Accepted     Verdict = "accepted"
	Rejected     Verdict = "rejected"
	Inconclusive Verdict = "inconclusive"
	Measured     Verdict = "measured"
)

// MarshalJSON writes the absence of a verdict as null.
func (v Verdict) MarshalJSON() ([]byte, error) {
	if v == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(v))
}

// EngineOnly is how a verdict reads when its scope is the engine.
const EngineOnly = "engine measured; product experience unverified"

// What a verdict can leave uncovered.
const (
	NotCoveredProductPath    = "product_path"
	NotCoveredSteadyState    = "steady_state"
	NotCoveredColdStart      = "cold_start"
	NotCoveredPower          = "power"
	NotCoveredAnswerQuality  = "answer_quality"
	NotCoveredProductPrompts = "product_prompts" // the starter prompts stood in for them
	NotCoveredEnclosure      = "enclosure"
)

// Summary is summary.json.
type Summary struct {
	Format          int    `json:"format"`
	AnalysisVersion int    `json:"analysis_version"`
	RunID           string `json:"run_id"`
	Name            string `json:"name"`
	Mode            string `json:"mode"` // run, trial or record
	TestID          string `json:"test_id"`
	ConfigID        string `json:"config_id"`
	// Complete is true when the run reached its planned end and its record is sealed and whole.
	Complete          bool   `json:"complete"`
	Simulated         bool   `json:"simulated"`
	QuantileEstimator string `json:"quantile_estimator"`

	Verdict Verdict `json:"verdict"`
	// VerdictNote is EngineOnly, or what else a reader must know beside the
	// verdict, such as why the run is unfinished.
	VerdictNote string      `json:"verdict_note,omitempty"`
	Scope       string      `json:"scope"` // engine, server or product; "board" for telemetry alone
	NotCovered  []string    `json:"not_covered"`
	Criteria    []Criterion `json:"criteria"`
	// Findings is the one list that decides the verdict. The three lists after it are views of it.
	Findings    []Finding `json:"findings"`
	Warnings    []Warning `json:"warnings"`
	Leads       []Lead    `json:"leads"`
	NotMeasured []Absence `json:"not_measured"`

	// CommandsToShip are shell commands that start the engines as the run did, by the engines' names.
	CommandsToShip map[string]string `json:"commands_to_ship,omitempty"`

	Idle   *Stretch `json:"idle"`
	Run    Stretch  `json:"run"` // the whole record
	Groups []Group  `json:"groups"`
	Sweeps []Sweep  `json:"sweeps"`

	OOMKills []OOMKill `json:"oom_events"`
	// Swap holds the kernel's swap and reclaim counts by process, where a hook gives them.
	Swap map[string]map[string]float64 `json:"swap_by_process,omitempty"`
	// Reset is set once "edgesoak resume" has found that a reset cut the run off.
	Reset  *cutnote.Note `json:"reset"`
	Record Record        `json:"record"`
	Agent  *Agent        `json:"agent"`
	Trial  *Trial        `json:"trial,omitempty"`
}

// Group returns the named group, or nil. A range stands for its step at capacity.
func (s *Summary) Group(name string) *Group {
	for i := range s.Groups {
		if s.Groups[i].Name == name {
			return &s.Groups[i]
		}
	}
	if sweep := s.Range(name); sweep != nil && sweep.Finished && sweep.HighestPassing != nil && *sweep.HighestPassing != name {
		return s.Group(*sweep.HighestPassing)
	}
	return nil
}

// Result is how one criterion came out.
type Result string

// The results.
const (
	Pass      Result = "pass"
	Fail      Result = "fail"
	Undecided Result = "inconclusive"
)

// Two stretches that a criterion can name although they are no groups.
const (
	IdleGroup = "idle"
	WholeRun  = ""
)

// Criterion is one bound with the figure that it was held against. An
// implicit one may bound something that is no metric path: "warmup_failures",
// "cold_launch_failures", "restart_failures", "tool_failures", "max_temperature_c", "resets", "conditions".
type Criterion struct {
	Group   string   `json:"group"` // WholeRun is the empty string
	Metric  string   `json:"metric"`
	Min     *float64 `json:"min,omitempty"`
	Max     *float64 `json:"max,omitempty"`
	Value   *float64 `json:"value"`
	Upper95 *float64 `json:"upper_95"` // of a percentile, given enough samples
	N       *int     `json:"n"`        // nil for a figure that is not made of requests
	// MinSamples is the n that a pass needs.
	MinSamples int    `json:"min_samples,omitempty"`
	Implicit   bool   `json:"implicit"`
	Result     Result `json:"result"`
	// Reason says why the result is not a pass, where the value alone does not.
	Reason string `json:"reason,omitempty"`
	// Findings are all that keep it from passing, each with its remedy.
	Findings []Finding `json:"findings,omitempty"`
}

// Record is the state of the files that the summary was made from.
type Record struct {
	Sealed bool `json:"sealed"`
	// ReadToMS is the time up to which the record was read.
	ReadToMS float64 `json:"read_to_elapsed_ms"`
	// EndReason is that of the run_end event; it is empty without one.
	EndReason  string   `json:"end_reason"`
	EndMessage string   `json:"end_message,omitempty"`
	Damage     []string `json:"damage"`
	// Killed is true where edgesoak is known to have died while the board stayed up.
	Killed bool `json:"killed,omitempty"`
	// Last holds the newest readings in the record.
	Last Moment `json:"last"`
}

// Moment is the state of the board at one time.
type Moment struct {
	ElapsedMS            float64  `json:"elapsed_ms"`
	PowerW               *float64 `json:"power_w"`
	TemperatureC         *float64 `json:"temperature_c"`
	SystemAvailableBytes *int64   `json:"system_available_bytes"`
	GPUMemoryBytes       *int64   `json:"gpu_memory_bytes"`
	SwapUsedBytes        *int64   `json:"swap_used_bytes"`
	// RSSBytes is by process tree: "engine:NAME", "product", "background:NAME".
	RSSBytes map[string]int64 `json:"rss_bytes"`
}

// OOMKill is one victim of the kernel, with the memory inventory just before.
type OOMKill struct {
	ElapsedMS float64 `json:"elapsed_ms"`
	Group     string  `json:"group,omitempty"`
	PID       int     `json:"pid,omitempty"`
	Process   string  `json:"process,omitempty"`
	// Requests are those that died with it.
	Requests []Casualty `json:"requests"`
	// ModelBytes is the size of each engine's files.
	ModelBytes map[string]int64 `json:"model_bytes"`
	Before     Moment           `json:"before"`
}

// Casualty is a request that an OOM kill ended.
type Casualty struct {
	RequestID   string `json:"request_id"`
	PromptID    string `json:"prompt_id"`
	InputTokens *int   `json:"input_tokens"`
}

// Agent is what edgesoak itself cost the board.
type Agent struct {
	CPUMS          *float64 `json:"cpu_ms"`
	CPUPercent     *float64 `json:"cpu_percent"` // of one core
	PeakRSSBytes   *int64   `json:"peak_rss_bytes"`
	WrittenBytes   *int64   `json:"written_bytes"`
	MissedSamples  *int64   `json:"missed_samples"`
	TickDelayP99MS *float64 `json:"tick_delay_p99_ms"`
	TickDelayMaxMS *float64 `json:"tick_delay_max_ms"`
}

// Sweep is one group run at several loads.
type Sweep struct {
	Name  string `json:"name"`
	Over  string `json:"over"` // concurrency or rate
	Steps []Step `json:"steps"`
	// HighestPassing names the step with the highest load that met the criteria.
	HighestPassing *string `json:"highest_passing"`
	// QueueGrowsAt names the lowest step at which more load only adds waiting.
	QueueGrowsAt *string `json:"queue_grows_at"`
	// Capacity is set if the steps were chosen from a range.
	*Capacity
}

// Step is one load of a sweep; its figures are those of its Group.
type Step struct {
	Group string  `json:"group"`
	Load  float64 `json:"load"`
	// Result holds the step against every criterion on the sweep or on any of
	// its steps, and against no failures and no drops. It enters no verdict.
	Result     Result `json:"result"`
	Reason     string `json:"reason,omitempty"`
	QueueGrows bool   `json:"queue_grows"`
}

// Trial projects the full plan from two requests a group.
type Trial struct {
	// DurationS is nil when a group gave nothing to project from.
	DurationS *float64       `json:"projected_duration_s"`
	DiskBytes *int64         `json:"projected_disk_bytes"`
	Groups    []TrialGroup   `json:"groups"`
	Criteria  []TrialNeed    `json:"criteria"`
	Timeouts  []TrialTimeout `json:"timeouts"`
}

// TrialGroup is what one group is expected to take and give.
type TrialGroup struct {
	Name      string   `json:"name"`
	DurationS *float64 `json:"projected_duration_s"` // of a steady group, its cap
	ExpectedN *int     `json:"expected_n"`
}

// TrialNeed sets the samples that a criterion needs against those expected.
type TrialNeed struct {
	Group     string `json:"group"`
	Metric    string `json:"metric"`
	Need      int    `json:"need"`
	ExpectedN *int   `json:"expected_n"`
	Enough    bool   `json:"enough"`
	// Reason says why none is expected, where the trial's own requests gave none.
	Reason string `json:"reason,omitempty"`
}

// TrialTimeout is a prompt that timed out, or will under the group's full load.
type TrialTimeout struct {
	Group    string `json:"group"`
	PromptID string `json:"prompt_id"`
	Message  string `json:"message"`
}
