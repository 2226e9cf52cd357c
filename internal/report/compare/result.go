package compare

import (
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/analysis/versus"
)

// Comparison is what compare --format json prints.
type Comparison struct {
	Format    int  `json:"format"`
	Simulated bool `json:"simulated"`
	// Confidence holds for all the intervals together. Pairs holds FiguresTested of them.
	Confidence    float64      `json:"confidence"`
	FiguresTested int          `json:"figures_tested"`
	Setups        []*Setup     `json:"setups"`
	Criteria      []Criterion  `json:"criteria"`
	Differences   []Difference `json:"differences"`
	// Pairs hold each later set-up against the first.
	Pairs []Pair `json:"pairs"`
	// Ranking is given with --rank, and for more than two set-ups.
	Ranking *Ranking `json:"ranking,omitempty"`

	options Options
	// questions counts the figures that share the risk of a false difference.
	questions int
}

// Setup is the runs that are repeats of each other.
type Setup struct {
	Number int `json:"setup"`
	// Name is the site file's, or else says what differs.
	Name string `json:"name"`
	// Verdict is the worst of the runs'.
	Verdict  summary.Verdict `json:"verdict"`
	TestID   string          `json:"test_id"`
	ConfigID string          `json:"config_id"`
	Device   string          `json:"device"`
	Models   string          `json:"models"`
	Runs     []*Run          `json:"runs"`
	// Spreads are given when there are repeats.
	Spreads []Spread `json:"spreads,omitempty"`

	// load is equal for set-ups whose tests differ at most in their criteria.
	load string
}

// Subject says which figure is meant.
type Subject struct {
	Group  string `json:"group"`
	Metric string `json:"metric"`
	// Point is where a figure of power was measured.
	Point string `json:"point,omitempty"`
}

// Spread is how one figure varies over a set-up's repeats.
type Spread struct {
	Subject
	Values []float64 `json:"values"`
	// Relative is the standard deviation of the values' logarithms.
	Relative *float64 `json:"relative"`
}

// Criterion is one bound against every set-up. An outcome is nil where the test has no such bound.
type Criterion struct {
	Group    string     `json:"group"`
	Metric   string     `json:"metric"`
	Min      *float64   `json:"min,omitempty"`
	Max      *float64   `json:"max,omitempty"`
	Implicit bool       `json:"implicit"`
	Outcomes []*Outcome `json:"outcomes"`
}

// Outcome is a criterion in the worst of a set-up's runs.
type Outcome struct {
	RunID string   `json:"run_id"`
	Value *float64 `json:"value"`
	N     *int     `json:"n"`
	// Margin is the distance to the nearest bound, negative beyond it; MarginShare divides it by that bound.
	Margin      *float64       `json:"margin"`
	MarginShare *float64       `json:"margin_share"`
	Result      summary.Result `json:"result"`
}

// Difference is a key of config or test, with its value in each set-up.
type Difference struct {
	Key    string    `json:"key"`
	Values []*string `json:"values"`
}

// Pair holds one set-up against the baseline.
type Pair struct {
	Baseline int `json:"baseline"`
	Setup    int `json:"setup"`
	// Winner is the number of the set-up that is confirmed better in some figure and worse in none.
	Winner *int `json:"winner"`
	// NoWinner says why none may be named, whatever the figures.
	NoWinner string   `json:"no_winner,omitempty"`
	Notes    []string `json:"notes"`
	Figures  []Figure `json:"figures"`
	// ChangedPrompts pass their checks on one side, and fail them on the other.
	ChangedPrompts []ChangedPrompt `json:"changed_prompts"`

	base, other *Setup
	// unlike says why the two cannot be held against each other at all.
	unlike string
	// leader is ahead in some figure and behind in none, confirmed or not.
	leader *Setup
}

// Figure is one figure in both set-ups of a pair. Over repeats, a value is the
// geometric mean, or the plain mean of a figure that has no ratio.
type Figure struct {
	Subject
	Baseline *float64 `json:"baseline"`
	Value    *float64 `json:"value"`
	// Ratio is Value ÷ Baseline; Low and High bound it.
	Ratio  *float64  `json:"ratio"`
	Low    *float64  `json:"low"`
	High   *float64  `json:"high"`
	Result Judgement `json:"result"`
	// Tie is set when any difference is shown to be too small to matter. The result is then [NoClearDifference].
	Tie    bool   `json:"tie"`
	Reason string `json:"reason,omitempty"`
	// Leader is the number of the set-up that is ahead beyond the noise, confirmed or not.
	Leader *int `json:"leader"`

	better metrics.Direction
	// gap is that of the later set-up against the baseline, on the scale.
	gap   versus.Gap
	scale versus.Scale
	// prompts counts the distinct prompts behind a figure on answers.
	prompts int
	// confirmed is false when the noise is only that inside single runs.
	confirmed bool
	// favours is 1 if the later set-up is ahead, and -1 if the baseline is.
	favours int
}

// Judgement is what a figure says of a set-up against the baseline.
type Judgement string

// The judgements. Higher and Lower stand for Better and Worse where neither way
// is better, no winner may be named, or the one ahead was rejected.
const (
	NoClearDifference Judgement = "no clear difference"
	Unconfirmed       Judgement = "unconfirmed: repeat"
	Better            Judgement = "better"
	Worse             Judgement = "worse"
	Higher            Judgement = "higher"
	Lower             Judgement = "lower"
	NotTested         Judgement = "not tested"
	Withheld          Judgement = "withheld"
)
