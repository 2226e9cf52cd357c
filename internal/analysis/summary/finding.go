package summary

// Effect is what a finding does to the criteria that it touches.
type Effect string

// The effects. A finding that can make a judged figure look better than it is, is never a Note.
const (
	Note           Effect = "note"
	BlocksPass     Effect = "blocks_pass"
	ExcusesFailure Effect = "excuses_failure"
	Rejects        Effect = "rejects"
)

// Finding is one thing that was seen in the record. Programs go by its code and effect; the message and the remedy are for people.
type Finding struct {
	Code    string `json:"code"`
	Group   string `json:"group"` // empty for the whole run
	Effect  Effect `json:"effect"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
	// Weakens names the evidence that can no longer be trusted.
	Weakens []string `json:"weakens,omitempty"`
	// Metric is set if the finding is about one figure, and About if it is about one meter or other thing.
	Metric string   `json:"metric,omitempty"`
	Value  *float64 `json:"value,omitempty"`
	About  string   `json:"about,omitempty"`
	// TouchedVerdict is set if it rejected the run, or kept it from being accepted.
	TouchedVerdict bool `json:"touched_verdict"`
}

// The codes that code outside the analysis asks for.
const (
	CodeUnfinished         = "unfinished"
	CodeLimitBreached      = "limit_breached"
	CodeAnswersCut         = "answers_cut"
	CodeAnswersNotChecked  = "answers_not_checked"
	CodeMostlyFailed       = "mostly_failed"
	CodeSlowedByThrottling = "slowed_by_throttling"
	CodeWithheld           = "withheld"
	CodeThrottled          = "throttled"
)

// Warning is the view of a finding about the run itself.
type Warning struct {
	Code    string `json:"code"`
	Group   string `json:"group"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// Lead is the view of a finding that names a pattern and the one thing to change next. It is never a diagnosis.
type Lead struct {
	Code     string `json:"code"`
	Group    string `json:"group"`
	Pattern  string `json:"pattern"`
	Evidence string `json:"evidence"`
	Next     string `json:"next"`
}

// Absence is the view of a finding that something was not measured.
type Absence struct {
	What string `json:"what"`
	Why  string `json:"why"`
	// Subject is What without the groups in which it is missing.
	Subject string `json:"-"`
}
