package analysis

import (
	"cmp"
	"math"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/event"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func (a *analyser) describeGroups() {
	a.Summary.Run = *a.describeStretch(a.all)
	if a.idle != nil {
		a.Summary.Idle = a.describeStretch(a.idle)
	}
	for _, g := range a.groups {
		a.Summary.Groups = append(a.Summary.Groups, a.describeGroup(g))
	}
}

func (a *analyser) describeStretch(s *window) *summary.Stretch {
	stretch := &summary.Stretch{Board: a.describeBoard(s)}
	if len(s.board) > 0 {
		stretch.StartMS, stretch.EndMS, stretch.WindowS = s.board[0].FromMS, s.board[0].ToMS, summary.Round(s.board.DurationMS()/1000)
	}
	return stretch
}

func (a *analyser) describeGroup(g *group) summary.Group {
	plan := g.plan
	out := summary.Group{
		Name: plan.Name, Role: string(plan.Role), Parent: plan.Parent, Kind: plan.Kind, Via: plan.Via, Engine: plan.Engine,
		Boundary: a.boundary(plan), State: g.state(), SharedWith: a.test.SharedWith(plan),
	}
	if metrics.KindOf(plan.Kind).Requests {
		out.Loop, out.Start = "closed", a.startOf(plan)
		if plan.Rate > 0 {
			out.Loop = "open"
		}
	}
	if work := g.whole.work; len(work) > 0 {
		out.StartMS, out.EndMS = &work[0].FromMS, &work[len(work)-1].ToMS
	}
	out.Figures = a.describeFigures(g.whole)
	a.addServerCounters(&out, g)
	a.divideEnergy(&out.Figures, g.whole)
	a.addTool(&out, g)
	out.Trend = a.describeTrend(g)
	if out.AnswersChecked > 0 {
		out.FailedChecks, out.FailedPrompts = failedChecks(g.whole.requests)
	}

	switch {
	case g.steady != nil:
		out.Steady = &summary.Steady{StartMS: g.steadyWindow.startMS, EndMS: g.steadyWindow.endMS, Figures: a.describeFigures(g.steady)}
		a.divideEnergy(&out.Steady.Figures, g.steady)
		out.Drift = describeDrift(g, out.Steady)
	case g.steadyWindow != nil:
		out.SteadyNote = g.steadyWindow.whyNot()
	}
	a.addMaxAmbient(&out, g)
	return out
}

func (g *group) state() string {
	switch {
	case known(g.log.endMS) && g.log.endReason != "cut":
		return summary.StateDone
	case known(g.log.startMS) || g.whole.requests.Len() > 0:
		return summary.StateCut
	}
	return summary.StateNotStarted
}

func (a *analyser) boundary(plan *manifest.Group) string {
	if plan.Role == manifest.RoleRepeat {
		return ""
	}
	if text := cmp.Or(a.Manifest.TimingBoundaries[plan.Kind], a.Manifest.TimingBoundaries[plan.Via]); text != "" {
		return text
	}
	switch {
	case plan.Kind == manifest.KindTool:
		return "inside the engine, by its own clock: no queue or transport"
	case !metrics.KindOf(plan.Kind).Streams:
		return "from dispatch to the last byte of the reply"
	case plan.Via == manifest.ViaProduct:
		return "from handing the prompt to the product to text received from it"
	}
	return "from before connecting to the server to text received from it"
}

func (a *analyser) startOf(plan *manifest.Group) string {
	evictionFailed := slices.ContainsFunc(a.journal.rare[trace.EventWarning], func(e trace.Event) bool {
		return e.Reason == "drop_caches" && (e.Group == plan.Name || e.Group == "")
	})
	switch {
	case plan.Cold && plan.DropCaches && !evictionFailed:
		return "storage_cold"
	case plan.Cold:
		return "process_cold"
	}
	return "warm"
}

// countRequests works out the groups' figures that need no sensor, so it can run while the sensors are read.
func (a *analyser) countRequests() {
	for _, g := range a.groups {
		for _, s := range []*window{g.whole, g.steady} {
			if s == nil {
				continue
			}
			divisorS := s.windowS()
			if a.lostOutcomes(s) {
				divisorS = math.NaN()
			}
			s.counted = new(describeRequests(s.plan, s.requests, s.dropped, divisorS))
		}
		a.compareThirds(g)
	}
}

func (a *analyser) describeFigures(s *window) summary.Figures {
	f := *s.counted
	f.WindowS, f.Board = summary.Number(s.windowS()), a.describeBoard(s)
	return f
}

// lostOutcomes is true where damage took rows of the window. Their time and
// energy remain, so any rate of the rest would be wrong.
func (a *analyser) lostOutcomes(s *window) bool {
	gone := slices.ContainsFunc(a.Record.State().Faults, func(f trace.Fault) bool {
		return f.File == trace.RequestsFile && f.Kind == trace.FaultMissing && f.Bytes == 0
	})
	return (gone || a.damaged(trace.RequestsFile)) && s.requests.Any(func(r *Request) bool { return r.ErrorCode == trace.ErrorInterrupted })
}

func (a *analyser) damaged(file string) bool {
	return slices.ContainsFunc(a.Record.State().Faults, func(f trace.Fault) bool { return f.File == file && f.Kind == trace.FaultDamaged })
}

// describeRequests gives the figures that need no sensor. A class's rates
// divide by the whole window, so that the classes add up to the group.
func describeRequests(plan *manifest.Group, requests metrics.List, dropped int, windowS float64) summary.Figures {
	f := summary.Figures{WindowS: summary.Number(windowS), Classes: map[string]*summary.Requests{}}
	pool := metrics.Pool{Requests: requests, WindowS: windowS}
	switch {
	case plan.Role == manifest.RoleRepeat:
		f.Requests = pool.Counts()
		return f
	case plan.Kind == manifest.KindTool:
		// It sends no requests, which is not a rate of 0.
		f.Requests = metrics.Pool{WindowS: math.NaN()}.Counts()
		return f
	case metrics.KindOf(plan.Kind).Streams:
		pool.Cache = cmp.Or(plan.Cache, manifest.CacheObserve)
	}
	pool.Dropped = dropped
	f.Requests, f.ByTurn = pool.Figures(), byTurn(pool)
	classes := metrics.GroupBy(requests, func(r *Request) string { return r.Class })
	delete(classes, "")
	for name, members := range classes {
		if members.Len() == requests.Len() && dropped == 0 {
			f.Classes[name] = new(f.Requests)
		} else {
			f.Classes[name] = new(metrics.Pool{Requests: members, WindowS: windowS, Cache: pool.Cache}.Figures())
		}
		if dropped > 0 {
			f.Classes[name].SLOAttainment = nil // a dropped arrival has no class, so what the class was offered is not known
		}
	}
	return f
}

// addServerCounters also stands in for token counts that a product does not pass on.
func (a *analyser) addServerCounters(out *summary.Group, g *group) {
	c := g.log.counters
	sameServer := slices.ContainsFunc(out.SharedWith, func(name string) bool { return a.test.Find(name).Engine == g.plan.Engine })
	if c.pairs == 0 || c.lost || c.start != nil || sameServer || orNaN(out.UnplannedExits) > 0 {
		return
	}
	out.Counters = &summary.ServerCounters{
		PromptTokens: summary.Number(c.sums.PromptTokens), PromptS: summary.Number(c.sums.PromptSeconds),
		PredictedTokens: summary.Number(c.sums.PredictedTokens), PredictedS: summary.Number(c.sums.PredictedSeconds),
	}
	// A product that answered without the server left its counters as they were.
	if tokens := c.sums.PredictedTokens; out.Tokens == nil && metrics.KindOf(g.plan.Kind).
		Streams && tokens > 0 && !a.lostOutcomes(g.whole) && falseCounts(g.whole.requests) == nil {
		out.Tokens, out.TokensPerS = metrics.Whole[int](tokens), metrics.Rate(tokens, g.whole.windowS())
		switch out.Qualifying {
		case 0:
			out.GoodputTokensPerS = metrics.Rate(0, g.whole.windowS())
		case out.Attempts:
			out.GoodputTokensPerS = out.TokensPerS
		}
	}
}

func (a *analyser) addTool(out *summary.Group, g *group) {
	if g.plan.Kind != manifest.KindTool {
		return
	}
	out.Tool = map[string]*summary.Repeats{}
	for name, values := range g.log.tool {
		out.Tool[name] = metrics.Repeats(values)
	}
	for _, e := range a.journal.rare[trace.EventToolRun] {
		if e.Group == g.plan.Name {
			out.ToolRuns = append(out.ToolRuns, summary.ToolRun{
				Command: event.Read[event.ToolRun](e).Command, Failed: e.Reason == "failed", Message: e.Message,
			})
		}
	}
}

func describeDrift(g *group, steady *summary.Steady) *summary.Drift {
	if g.baseline == nil {
		return nil
	}
	before := g.baseline.requests
	drift := &summary.Drift{
		TTFTP50:    metrics.Rate(metrics.Median(steady.TTFTMS), metrics.Median(metrics.Distribute(before, ttft))),
		TPOTP50:    metrics.Rate(metrics.Median(steady.TPOTMS), metrics.Median(metrics.Distribute(before, tpot))),
		LatencyP50: metrics.Rate(metrics.Median(steady.LatencyMS), metrics.Median(metrics.Distribute(before, latency))),
		Baseline:   g.baselineOf, BaselineN: before.Count((*Request).Succeeded), SteadyN: steady.Success,
		BaselineThrottled: g.baseline.sensorTotals.amount(trace.RoleThrottle, anySubject) > 0,
	}
	if level := g.baseline.sensorTotals.level(trace.RoleTemperature, anySubject); level != nil {
		drift.BaselineTemperatureC = &level.Mean
	}
	if steady.TemperatureC != nil {
		drift.SteadyTemperatureC = &steady.TemperatureC.Mean
	}
	return drift
}
