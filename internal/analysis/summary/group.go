package summary

// How far a group got.
const (
	StateDone       = "done"
	StateCut        = "cut" // the run or its record ended first
	StateNotStarted = "not_started"
)

// Group holds everything about one reported stretch of load.
type Group struct {
	Name   string `json:"name"`
	Role   string `json:"role"` // single, step, repeat, part or companion
	Parent string `json:"parent,omitempty"`
	Kind   string `json:"kind,omitempty"` // a kind of request, or tool; empty for a repeat
	Via    string `json:"via,omitempty"`  // engine, server or product
	Engine string `json:"engine,omitempty"`
	// Loop is "closed" or "open". A closed loop hides demand when the server slows.
	Loop string `json:"loop,omitempty"`
	// Start is "warm", "process_cold", or "storage_cold" when the model was
	// also evicted from the page cache.
	Start string `json:"start,omitempty"`
	// Boundary says where the group's latencies start and stop.
	Boundary string `json:"boundary,omitempty"`
	State    string `json:"state"`
	// Voided lists the declared conditions that did not hold.
	Voided []string `json:"voided,omitempty"`
	// SharedWith names the groups that loaded the board at the same time. The
	// energy is then theirs too, so there is none per token or request.
	SharedWith []string `json:"shared_with,omitempty"`

	StartMS *float64 `json:"start_elapsed_ms" metric:"-"`
	EndMS   *float64 `json:"end_elapsed_ms" metric:"-"`

	// Capacity is the load of the highest step of a range that held. Only that step has it.
	Capacity *float64 `json:"capacity,omitempty"`

	Figures
	// Counters are the server's own totals between the group's edges.
	Counters *ServerCounters `json:"server_counters"`
	// Tool holds an engine tool's figures, by the tool's names for them.
	Tool     map[string]*Repeats `json:"tool,omitempty"`
	ToolRuns []ToolRun           `json:"tool_runs,omitempty"`

	// FailedChecks names the prompts whose answers failed their checks most often.
	FailedChecks []FailedCheck `json:"failed_checks,omitempty"`
	// FailedPrompts counts all such prompts, listed or not.
	FailedPrompts int `json:"failed_prompts,omitempty" metric:"-"`

	Steady *Steady `json:"steady"`
	// SteadyNote says why a group with a steady rule has no window.
	SteadyNote string `json:"steady_note,omitempty"`
	Drift      *Drift `json:"drift"`
	Trend      *Trend `json:"trend"`
}

// Figures are what is known of a group, or of its steady window.
type Figures struct {
	// WindowS runs from the first dispatch to the last outcome.
	WindowS *float64 `json:"window_s"`
	Requests
	Board
	Classes map[string]*Requests `json:"classes"`
	// ByTurn goes by the turn of a conversation, from "1".
	ByTurn map[string]*Requests `json:"by_turn,omitempty"`
}

// FailedCheck counts the answers to one prompt, or to one turn of it.
type FailedCheck struct {
	PromptID string `json:"prompt_id"`
	Turn     int    `json:"conversation_turn,omitempty"`
	Failed   int    `json:"failed"`
	Checked  int    `json:"checked"`
	// CutByMaxTokens counts those of the failed answers that max_tokens ended.
	CutByMaxTokens int `json:"cut_by_max_tokens"`
}

// Steady holds a group's figures inside its steady window.
type Steady struct {
	StartMS float64 `json:"steady_window_start_elapsed_ms"`
	EndMS   float64 `json:"steady_window_end_elapsed_ms"`
	Figures
}

// Drift divides steady medians by the same medians on a cooler board.
type Drift struct {
	TTFTP50    *float64 `json:"ttft_p50"`
	TPOTP50    *float64 `json:"tpot_p50"`
	LatencyP50 *float64 `json:"latency_p50"`
	// Baseline names the earlier group, or is "first five minutes".
	Baseline  string `json:"baseline"`
	BaselineN int    `json:"baseline_n" metric:"-"`
	SteadyN   int    `json:"steady_n" metric:"-"`
	// The temperatures are means.
	BaselineTemperatureC *float64 `json:"baseline_temperature_c"`
	SteadyTemperatureC   *float64 `json:"steady_temperature_c"`
	BaselineThrottled    bool     `json:"baseline_throttled"`
}

// Requests are the figures made of requests.
type Requests struct {
	Attempts  int `json:"attempts"`
	Success   int `json:"success"`
	Timeout   int `json:"timeout"`
	Error     int `json:"error"`
	Cancelled int `json:"cancelled"`
	// Abandoned were ended by the plan's cancel. They enter no share.
	Abandoned int `json:"abandoned"`
	// Errors count by error code, HTTPErrors by status. Shares are of all attempts.
	Errors          map[string]int     `json:"errors"`
	ErrorShares     map[string]float64 `json:"error_shares"`
	HTTPErrors      map[string]int     `json:"http_errors"`
	HTTPErrorShares map[string]float64 `json:"http_error_shares"`
	TimeoutShare    *float64           `json:"timeout_share"`
	// Successes that did not end of their own accord.
	CutByMaxTokens int `json:"cut_by_max_tokens"`
	CutByContext   int `json:"cut_by_context"`

	Scheduled int `json:"scheduled"`
	Started   int `json:"started"`
	Dropped   int `json:"dropped"`
	// UnsentTurns were left of conversations in which a turn failed.
	UnsentTurns int `json:"unsent_turns"`

	FailureRate        *float64 `json:"failure_rate"`
	DeadlineAttainment *float64 `json:"deadline_attainment"`
	SLOAttainment      *float64 `json:"slo_attainment"`
	AnswerPassRate     *float64 `json:"answer_pass_rate"`
	AnswersChecked     int      `json:"answers_checked"`
	PromptsChecked     int      `json:"prompts_checked"` // the distinct prompts behind those answers
	BrokenAnswers      int      `json:"broken_answers"`
	BrokenAnswerRate   *float64 `json:"broken_answer_rate"`
	LoopingAnswerRate  *float64 `json:"looping_answer_rate"`
	Qualifying         int      `json:"qualifying"` // met every SLO bound

	TTFTMS                *Distribution            `json:"ttft_ms"`
	TPOTMS                *Distribution            `json:"tpot_ms"`
	MaxGapMS              *Distribution            `json:"max_gap_ms"`
	LatencyMS             *Distribution            `json:"latency_ms"`
	BusyAfterAbandonMS    *Distribution            `json:"busy_after_abandon_ms,omitempty"`
	CompleteMS            *Distribution            `json:"complete_ms"`
	FirstVisibleMS        *Distribution            `json:"first_visible_ms"`
	LatencyFromScheduleMS *Distribution            `json:"latency_from_schedule_ms"`
	LatenessMS            *Distribution            `json:"lateness_ms"`
	StartupMS             *Distribution            `json:"startup_ms"`
	ColdWaitMS            *Distribution            `json:"cold_wait_ms"`
	InputTokens           *Distribution            `json:"input_tokens"`
	CachedTokens          *Distribution            `json:"cached_tokens"`
	OutputTokens          *Distribution            `json:"output_tokens"`
	Spans                 map[string]*Distribution `json:"spans"`
	GapUnit               *string                  `json:"gap_unit"` // token or chunk

	// Tokens are all that were received, those of failed requests too.
	Tokens              *int     `json:"tokens"`
	RequestsPerS        *float64 `json:"requests_per_s"`
	TokensPerS          *float64 `json:"tokens_per_s"`
	GoodputRequestsPerS *float64 `json:"goodput_requests_per_s"`
	GoodputTokensPerS   *float64 `json:"goodput_tokens_per_s"`

	Questions     *int     `json:"questions"`
	Rows          *int     `json:"rows"`
	QuestionsPerS *float64 `json:"questions_per_s"`
	RowsPerS      *float64 `json:"rows_per_s"`

	// Inputs are texts embedded, or documents ranked.
	Inputs     *int     `json:"inputs"`
	InputsPerS *float64 `json:"inputs_per_s"`

	Server *ServerTimings `json:"server_timings"`
	Cache  *Cache         `json:"cache"`

	// Own holds the figures of the group's kind that have no field above, by their names.
	// [Group.MarshalJSON] writes them. Decoding a summary does not bring them back.
	Own map[string]OwnFigure `json:"-"`
	// Intervals has an entry for each ratio of sums that is known.
	Intervals map[string]Interval `json:"intervals,omitempty" metric:"-"`
}

// Distribution describes samples. Its percentiles are exact, by nearest rank.
type Distribution struct {
	N    int     `json:"n"`
	Min  float64 `json:"min"`
	Mean float64 `json:"mean"`
	P50  float64 `json:"p50"`
	P95  float64 `json:"p95"`
	P99  float64 `json:"p99"`
	Max  float64 `json:"max"`
	// Upper95 holds the 95 % upper bound of "p50", "p95" and "p99", for those
	// with enough samples to have one. It is reported with the criteria.
	Upper95 map[string]float64 `json:"-"`
}

// ServerTimings are the server's own figures. They leave out queueing and transport.
type ServerTimings struct {
	PromptMS         *Distribution `json:"prompt_ms"`
	DecodeMS         *Distribution `json:"decode_ms"`
	TPOTMS           *Distribution `json:"tpot_ms"`
	PromptTokensPerS *float64      `json:"prompt_tokens_per_s"`
	DecodeTokensPerS *float64      `json:"decode_tokens_per_s"`
}

// ServerCounters are differences of the server's own totals.
type ServerCounters struct {
	PromptTokens    *float64 `json:"prompt_tokens"`
	PromptS         *float64 `json:"prompt_s"`
	PredictedTokens *float64 `json:"predicted_tokens"`
	PredictedS      *float64 `json:"predicted_s"`
}

// Cache sets the state of the prompt cache that the plan declared against the
// one that the server reported.
type Cache struct {
	Declared string `json:"declared"` // miss, hit or observe
	Observed string `json:"observed"` // miss, hit, mixed or unknown
	Hits     int    `json:"hits"`
	Misses   int    `json:"misses"`
	// CachedShare is the share of all prompt tokens that came from the cache.
	CachedShare *float64 `json:"cached_share"`
}

// Repeats are one figure of an engine tool.
type Repeats struct {
	N      int       `json:"n"`
	Mean   float64   `json:"mean"`
	StdDev *float64  `json:"stddev"` // of the sample; nil for one repeat
	Min    float64   `json:"min"`
	Max    float64   `json:"max"`
	Values []float64 `json:"values"`
}

// ToolRun is one run of an engine tool. Its raw output is in the record's events.
type ToolRun struct {
	Command string `json:"command"`
	Failed  bool   `json:"failed"`
	Message string `json:"message,omitempty"`
}
