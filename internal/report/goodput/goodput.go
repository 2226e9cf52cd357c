// Package goodput works out the goodput of a run or of another tool's file,
// under its own bounds or others.
package goodput

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"slices"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
)

// Rule says what goodput counts, since tools disagree.
const Rule = "whole-request rule: a request that succeeded and met every bound earns all its tokens, and any other none; " +
	"equal meets a bound, and the divisor is the whole window"

// Options change what a source says of itself.
type Options struct {
	// SLO holds the bounds that replace the source's own.
	SLO      manifest.SLO
	WindowMS *float64
	// Group limits a run to one group, with all that runs inside it, or to one sweep.
	Group string
}

// Result is what goodput --json prints.
type Result struct {
	Source    string `json:"source"`
	Format    string `json:"source_format"`
	Rule      string `json:"rule"`
	Simulated bool   `json:"simulated"`
	// WhatIf is set when a bound or the window is not the source's own.
	WhatIf bool `json:"what_if"`
	// Unfinished is set for a run that is not complete.
	Unfinished bool `json:"unfinished"`
	// Pool holds all requests. Over several groups it has no distributions and no SLO.
	Pool
	Groups []Pool `json:"groups,omitempty"`
	// lines yields each request, for the field "requests".
	lines iter.Seq[Line]
}

// Pool is the goodput of requests that share a window.
type Pool struct {
	Name    string        `json:"name,omitempty"`
	Via     string        `json:"via,omitempty"`
	SLO     *manifest.SLO `json:"slo"`
	WindowS *float64      `json:"window_s"`
	// IDs takes the JSON name of the count in Requests.
	IDs IDs `json:"qualifying"`
	summary.Requests
	kind *metrics.Kind
}

// IDs yields the ids of the requests that qualify. They are not kept, since there may be millions.
type IDs iter.Seq[string]

// MarshalJSON writes them as a list.
func (ids IDs) MarshalJSON() ([]byte, error) {
	return json.Marshal(slices.AppendSeq([]string{}, iter.Seq[string](ids)))
}

// Line is one request with why it did or did not qualify.
type Line struct {
	ID        string   `json:"id"`
	Group     string   `json:"group,omitempty"`
	TTFTMS    *float64 `json:"ttft_ms"`
	MaxGapMS  *float64 `json:"max_gap_ms"`
	LatencyMS *float64 `json:"latency_ms"`
	Tokens    *float64 `json:"tokens"`
	Qualifies bool     `json:"qualifies"`
	Misses    []string `json:"misses"`
	// firstMS and pauseMS are what the bounds are held against, which for speech is its audio.
	firstMS, pauseMS *float64
}

// Read works out the goodput of a run's folder or of a file.
func Read(path string, o Options) (*Result, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return readRun(path, o)
	}
	file, err := usertext.Read(path, MaxFileBytes)
	if err != nil {
		return nil, err
	}
	file.Raw = "" // only the text is needed
	return readFile(file, o)
}

// apply returns own with the options' bounds in place, and notes a difference.
func (r *Result) apply(own manifest.SLO, o Options) *manifest.SLO {
	pick := func(asked, own *float64) *float64 {
		r.WhatIf = r.WhatIf || asked != nil && (own == nil || *own != *asked)
		return cmp.Or(asked, own)
	}
	return &manifest.SLO{
		TTFTMS: pick(o.SLO.TTFTMS, own.TTFTMS), MaxGapMS: pick(o.SLO.MaxGapMS, own.MaxGapMS), DeadlineMS: pick(o.SLO.DeadlineMS, own.DeadlineMS),
	}
}

func pool(requests metrics.List, slo *manifest.SLO, windowS float64) Pool {
	p := Pool{SLO: slo, WindowS: summary.Number(windowS), Requests: metrics.Pool{Requests: requests, WindowS: windowS}.Figures()}
	p.IDs = qualifying(requests.Values())
	if requests.Len() > 0 {
		p.kind = requests.At(0).Traits
	}
	return p
}

func qualifying(requests iter.Seq[*metrics.Request]) IDs {
	return func(yield func(string) bool) {
		for request := range requests {
			if request.Qualifies() && !yield(request.ID) {
				return
			}
		}
	}
}

func line(r *analysis.Request) Line {
	firstMS, pauseMS := r.TTFTMS, r.MaxGapMS
	if r.Traits.IsHeard() {
		firstMS, pauseMS = r.Traits.FirstOutput.Sample(r), r.Traits.LongestPause.Sample(r)
	}
	return Line{
		r.ID, r.Group, summary.Number(r.TTFTMS), summary.Number(r.MaxGapMS), summary.Number(r.LatencyMS), summary.Number(r.OutputTokens),
		r.Qualifies(), append([]string{}, r.Misses()...), summary.Number(firstMS), summary.Number(pauseMS),
	}
}

func readFile(file *usertext.File, o Options) (*Result, error) {
	path := file.Path // so that the text can be freed once it is read
	f, err := parse(file)
	if err != nil {
		return nil, err
	}
	r := &Result{Source: path, Format: f.format, Rule: Rule}
	slo := r.apply(f.slo, o)
	if o.WindowMS != nil {
		r.WhatIf = r.WhatIf || !math.IsNaN(f.windowS) && f.windowS != *o.WindowMS/1000
		f.windowS = *o.WindowMS / 1000
	}
	if err := f.check(slo, o); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r.lines = func(yield func(Line) bool) {
		for i, request := range f.requests(slo) {
			l := line(request)
			if f.extras != nil && f.extras[i].message != "" {
				l.Misses[0] += ": " + f.extras[i].message
			}
			if !yield(l) {
				return
			}
		}
	}
	all := func(yield func(*metrics.Request) bool) {
		f.requests(slo)(func(_ int, request *metrics.Request) bool { return yield(request) })
	}
	r.Pool = Pool{SLO: slo, WindowS: summary.Number(f.windowS), Requests: metrics.StreamFigures(all, f.windowS)}
	if r.IDs = qualifying(all); !f.chunked {
		r.GapUnit = nil // a worksheet does not say
	}
	return r, nil
}

// check refuses a file that cannot answer the question, rather than answer with too low a figure.
func (f *foreign) check(slo *manifest.SLO, o Options) error {
	switch {
	case o.Group != "":
		return errors.New("has no groups; --group applies to a run's folder")
	case len(f.attempts) == 0:
		return errors.New("holds no requests")
	case !(f.windowS > 0):
		return errors.New("does not say how long the test took; " +
			"give --window, such as --window 20s, or a windowSeconds (for vLLM, duration) above 0")
	}
	if first, again := f.repeatedID(); again != nil {
		return fmt.Errorf("%s: the id %.40q is also that of %s; give each request its own", f.place(again), again.id, f.place(first))
	}
	for _, a := range f.attempts {
		missing := ""
		switch {
		case a.outcome != succeeded:
		case slo.TTFTMS != nil && math.IsNaN(a.ttftMS):
			missing = ttftField[0]
		case slo.MaxGapMS != nil && a.gapUnknown:
			missing = gapField[0]
		case slo.DeadlineMS != nil && math.IsNaN(a.latencyMS):
			missing = latencyField[0]
		}
		if missing != "" {
			return fmt.Errorf("%s: the request succeeded but has no %s to hold against the bound; add it, in milliseconds", f.place(&a), missing)
		}
	}
	return nil
}

// repeatedID finds the first attempt whose id an earlier one has. Sorting takes far less memory than a map.
func (f *foreign) repeatedID() (first, again *attempt) {
	order := make([]int32, len(f.attempts))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int {
		return cmp.Or(cmp.Compare(f.attempts[a].id, f.attempts[b].id), cmp.Compare(a, b))
	})
	for i := 1; i < len(order); i++ {
		if a, b := &f.attempts[order[i-1]], &f.attempts[order[i]]; a.id == b.id && (again == nil || b.place < again.place) {
			first, again = a, b
		}
	}
	return first, again
}

func readRun(dir string, o Options) (*Result, error) {
	if o.WindowMS != nil {
		return nil, fmt.Errorf("%s: a run knows its own windows, so --window does not apply", dir)
	}
	run, err := analysis.Read(dir)
	if err != nil {
		return nil, err
	}
	r := &Result{Source: dir, Format: "run", Rule: Rule, Simulated: run.Summary.Simulated, Unfinished: !run.Summary.Complete}
	test := &run.Manifest.Test
	var all metrics.Builder
	byGroup := metrics.GroupBy(run.Requests, func(request *analysis.Request) string { return request.Group })
	var names []string
	var demand float64              // of all chosen groups
	windows := map[string]float64{} // of the chosen groups that run inside no other chosen one
	for i := range test.Groups {
		plan := &test.Groups[i]
		names = append(names, plan.Name)
		requests := byGroup[plan.Name]
		outer := chosenHost(test, plan, o.Group)
		if outer == nil || requests.Len() == 0 {
			continue
		}
		slo := r.apply(plan.SLO, o)
		requests = requests.Amended(func(request *analysis.Request) { request.SLO = slo })
		r.Groups = append(r.Groups, groupPool(run.Summary.Group(plan.Name), requests, slo))
		demand += offered(requests, run.Summary.Group(plan.Name).Dropped)
		for _, request := range requests.All() {
			all.Add(request)
		}
		windows[outer.Name] = windowOf(run.Summary.Group(outer.Name))
	}
	chosen := all.List()
	r.lines = func(yield func(Line) bool) {
		chosen.Values()(func(request *metrics.Request) bool { return yield(line(request)) })
	}
	switch {
	case o.Group != "" && len(test.Named(o.Group)) == 0:
		return nil, fmt.Errorf("%s: there is no group %q; %s", dir, o.Group, usertext.Suggest(o.Group, names))
	case len(r.Groups) == 0:
		return nil, fmt.Errorf("%s: holds no measured requests", dir)
	case len(r.Groups) == 1:
		r.Pool = r.Groups[0]
		return r, nil
	}
	var windowS float64
	for _, name := range names {
		windowS += windows[name]
	}
	r.Pool = pool(chosen, nil, windowS)
	// No distributions: they would pool cold and warm samples, or layers.
	r.Requests = metrics.Pool{Requests: chosen, WindowS: windowS}.Counts()
	for _, g := range r.Groups {
		r.Scheduled, r.Dropped = r.Scheduled+g.Dropped, r.Dropped+g.Dropped
	}
	r.SLOAttainment = metrics.Ratio(float64(r.Qualifying), demand)
	return r, nil
}

// offered is what a group's slo_attainment divides by.
func offered(requests metrics.List, dropped int) float64 {
	demand := metrics.Demand{Dropped: dropped}
	for request := range requests.Values() {
		demand.Add(request)
	}
	return float64(demand.Offered())
}

func windowOf(g *summary.Group) float64 { return *cmp.Or(g.WindowS, new(math.NaN())) }

// chosenHost returns the outermost group that has plan inside it and is among
// those named; with no name, all are. It is nil if plan is not chosen.
func chosenHost(test *manifest.Test, plan *manifest.Group, name string) *manifest.Group {
	if name == "" {
		return test.Outermost(plan)
	}
	for ; plan != nil; plan = test.Host(plan) {
		if plan.Name == name || plan.Role == manifest.RoleStep && plan.Parent == name {
			return plan
		}
	}
	return nil
}

func groupPool(g *summary.Group, requests metrics.List, slo *manifest.SLO) Pool {
	p := pool(requests, slo, windowOf(g))
	p.Name, p.Via, p.Scheduled, p.Dropped = g.Name, g.Via, g.Scheduled, g.Dropped
	p.SLOAttainment = metrics.Ratio(float64(p.Qualifying), offered(requests, g.Dropped))
	// A product may give no counts of its own, and the group's total is then the server's.
	if p.Tokens == nil {
		p.Tokens, p.TokensPerS = g.Tokens, g.TokensPerS
		if p.Qualifying == g.Qualifying {
			p.GoodputTokensPerS = g.GoodputTokensPerS
		}
	}
	return p
}
