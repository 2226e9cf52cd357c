package compare

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/derived"
	"edgesoak/trace"
)

// evidence is what lies behind the figures of one window, in order of time.
type evidence struct {
	requests []*analysis.Request
	steps    []step
	meters   map[string]*energyCurve
}

// step is a piece of a window, with the request that ended it, if one did.
type step struct {
	fromMS, toMS float64
	request      *analysis.Request
}

// completions cuts the window of requests at each outcome. With turns, the time between two turns is left out.
func completions(requests []*analysis.Request, turns bool) (steps []step) {
	for len(requests) > 0 {
		n := slices.IndexFunc(requests, func(r *analysis.Request) bool { return turns && r.Turn != requests[0].Turn })
		if n < 0 {
			n = len(requests)
		}
		from := requests[0].SentMS
		for _, r := range slices.SortedStableFunc(slices.Values(requests[:n]), func(a, b *analysis.Request) int { return cmp.Compare(a.DoneMS, b.DoneMS) }) {
			steps, from = append(steps, step{from, r.DoneMS, r}), r.DoneMS
		}
		requests = requests[n:]
	}
	return steps
}

func evenSteps(fromMS, toMS float64) []step {
	steps := make([]step, 20)
	length := (toMS - fromMS) / float64(len(steps))
	for i := range steps {
		steps[i] = step{fromMS: fromMS + float64(i)*length, toMS: fromMS + float64(i+1)*length}
	}
	return steps
}

// noise estimates a figure's noise from this run alone, where its samples allow.
func (e evidence) noise(metric summary.Metric, g *summary.Group) noise {
	path := strings.Split(metric.String(), ".")
	last := path[len(path)-1]
	if metric.Figure() == "tool" && last == "mean" {
		return meanNoise(g.Tool[path[1]].Values)
	}
	if samples := e.samples(metric); len(samples) > 0 {
		if p, ok := map[string]float64{"p50": 0.5, "p95": 0.95, "p99": 0.99}[last]; ok {
			return quantileNoise(samples, p)
		} else if last == "mean" {
			return meanNoise(samples)
		}
		return noise{}
	}

	time := func(s step) float64 { return s.toMS - s.fromMS }
	work := func(counts func(*analysis.Request) bool, tokens bool) func(step) float64 {
		return func(s step) float64 {
			switch r := s.request; {
			case r == nil || !counts(r) || metric.Class() != "" && r.Class != metric.Class() || tokens && math.IsNaN(r.OutputTokens):
				return 0
			case tokens:
				return r.OutputTokens
			}
			return 1
		}
	}
	succeeded, qualifies := (*analysis.Request).Succeeded, (*analysis.Request).Qualifies
	var joules func(step) float64
	if metric.Figure() == "meters" {
		if curve := e.meters[path[len(path)-2]]; curve != nil && curve.resolves(e.steps) {
			joules = func(s step) float64 { return curve.at(s.toMS) - curve.at(s.fromMS) }
		}
	}
	quotient := map[string][2]func(step) float64{
		"tokens_per_s":           {work(func(*analysis.Request) bool { return true }, true), time},
		"requests_per_s":         {work(succeeded, false), time},
		"goodput_tokens_per_s":   {work(qualifies, true), time},
		"goodput_requests_per_s": {work(qualifies, false), time},
		"mean_w":                 {joules, time},
		"j_per_token":            {joules, work(succeeded, true)},
		"j_per_request":          {joules, work(succeeded, false)},
	}[last]
	if quotient[0] == nil {
		return noise{}
	}
	top, bottom := make([]float64, len(e.steps)), make([]float64, len(e.steps))
	for i, s := range e.steps {
		top[i], bottom[i] = quotient[0](s), quotient[1](s)
	}
	return quotientNoise(top, bottom)
}

// samples returns those of a distribution, in the order in which they were sent.
func (e evidence) samples(metric summary.Metric) (samples []float64) {
	for _, r := range e.requests {
		value := math.NaN()
		switch metric.Figure() {
		case "ttft_ms":
			value = r.TTFTMS
		case "tpot_ms":
			value = r.TPOTMS
		case "max_gap_ms":
			value = r.MaxGapMS
		case "latency_ms":
			value = r.LatencyMS
		case "first_visible_ms":
			value = r.FirstVisibleMS
		case "latency_from_schedule_ms":
			value = r.LatencyMS + r.LatenessMS()
		case "startup_ms":
			value = r.StartupMS
		case "cold_wait_ms":
			value = r.ColdWaitMS()
		}
		if r.Succeeded() && !math.IsNaN(value) && (metric.Class() == "" || r.Class == metric.Class()) {
			samples = append(samples, value)
		}
	}
	return samples
}

// energyCurve is a meter's running total. It bridges gaps, so it serves only to
// see how power varies; every figure of energy is the summary's.
type energyCurve struct{ atMS, milliJ []float64 }

func readMeters(dir string, analysed *analysis.Run) map[string]*energyCurve {
	curves := map[string]*energyCurve{}
	add := func(reading trace.PowerReading) {
		c := curves[reading.Meter]
		switch {
		case reading.Status != trace.PowerOK || math.IsNaN(reading.Watts):
		case c == nil:
			curves[reading.Meter] = &energyCurve{[]float64{reading.ElapsedMS}, []float64{0}}
		case reading.ElapsedMS > c.atMS[len(c.atMS)-1]:
			last := len(c.atMS) - 1
			c.atMS, c.milliJ = append(c.atMS, reading.ElapsedMS), append(c.milliJ, c.milliJ[last]+reading.Watts*(reading.ElapsedMS-c.atMS[last]))
		}
	}
	for reading := range analysed.Record.Power() {
		add(reading)
	}
	aligned, _ := derived.Meters(dir) // one that cannot be read has no figures either
	for _, series := range aligned {
		for _, reading := range series.Readings {
			add(reading)
		}
	}
	return curves
}

// resolves reports whether enough readings fall in the steps for their variation to show.
func (c *energyCurve) resolves(steps []step) bool {
	const enough = 20
	readings := 0
	for _, s := range steps {
		from, _ := slices.BinarySearch(c.atMS, s.fromMS)
		to, _ := slices.BinarySearch(c.atMS, s.toMS)
		readings += to - from
	}
	return readings >= enough
}

func (c *energyCurve) at(ms float64) float64 {
	i, _ := slices.BinarySearch(c.atMS, ms)
	i = min(max(i, 1), len(c.atMS)-1)
	return c.milliJ[i-1] + (c.milliJ[i]-c.milliJ[i-1])*(ms-c.atMS[i-1])/(c.atMS[i]-c.atMS[i-1])
}
