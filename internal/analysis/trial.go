package analysis

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/internal/analysis/capacity"
	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/syncmark"
	"edgesoak/trace"
)

// forecast is what a group of the full plan is expected to do. NaN is unknown.
type forecast struct{ durationMS, requests float64 }

// project scales a trial's two requests a group up to the plan. It errs on the
// slow side: one of the two had the longest prompt, and further clients are
// taken to share the server without any gain from batching.
func (a *analyser) project() {
	trial := &summary.Trial{Groups: []summary.TrialGroup{}, Criteria: []summary.TrialNeed{}, Timeouts: []summary.TrialTimeout{}}
	a.Summary.Trial = trial
	forecasts := map[string]forecast{}
	var requests, loadMS, trialLoadMS float64
	for _, g := range a.groups {
		f := a.forecast(g, forecasts)
		forecasts[g.plan.Name] = f
		trial.Groups = append(trial.Groups, summary.TrialGroup{
			Name: g.plan.Name, DurationS: summary.Number(f.durationMS / 1000), ExpectedN: expected(f.requests),
		})
		if a.test.Host(g.plan) == nil {
			loadMS, trialLoadMS = loadMS+f.durationMS, trialLoadMS+g.whole.board.DurationMS()
		}
		if g.plan.Role != manifest.RoleRepeat {
			requests += f.requests
			trial.Timeouts = append(trial.Timeouts, timeouts(g)...)
		}
	}
	// Start-up and warm-up take as long as they did; the idle baseline, as long as planned.
	durationMS := a.endMS - trialLoadMS + loadMS + a.test.IdleMS
	if a.idle != nil {
		durationMS -= a.idle.work.DurationMS()
	}
	if a.test.SyncMarkers {
		durationMS += trace.Millis(2 * syncmark.Duration)
	}
	trial.DurationS = summary.Number(durationMS / 1000)
	trial.DiskBytes = a.projectDisk(durationMS, requests)

	for _, criterion := range a.test.Criteria {
		metric, err := metrics.Parse(criterion.Metric)
		if err != nil || !metric.OfRequests() {
			continue
		}
		for _, plan := range a.test.Named(criterion.Group) {
			n := expected(forecasts[plan.Name].requests * a.sampledShare(&plan, metric, forecasts))
			need := samplesNeeded(metric, criterion)
			why := whyNoSample(criterion.Metric, a.targetOf(plan.Name).figures)
			if why != "" {
				n = new(0)
			}
			trial.Criteria = append(trial.Criteria, summary.TrialNeed{
				Group: plan.Name, Metric: criterion.Metric, Need: need, ExpectedN: n, Enough: why == "" && n != nil && *n >= need, Reason: why,
			})
		}
	}
	for _, g := range a.groups {
		a.projectClasses(g, math.Floor(summary.Round(forecasts[g.plan.Name].requests)))
	}
}

// whyNoSample is empty unless the trial shows that more requests would not give a metric either.
func whyNoSample(path string, g *summary.Group) string {
	metric, err := metrics.Parse(strings.TrimPrefix(path, "steady."))
	if err != nil || g.Attempts == g.Cancelled || metric.Lookup(g).Value != nil {
		return ""
	}
	if g.Success == 0 {
		return "no request succeeded"
	}
	if metric.Class() != "" && g.Classes[metric.Class()] == nil || metric.Turn() > 0 {
		return "" // two requests cannot meet every class and turn
	}
	return whyUnmarked(metric, g)
}

func expected(requests float64) *int { return metrics.Whole[int](math.Floor(summary.Round(requests))) }

// busyMS is the server's time for one request, launch included; NaN if the trial shows none.
func busyMS(g *group) float64 {
	var windows []energy.Window
	for _, r := range g.whole.requests.All() {
		// A refusal comes at once, and says nothing of how long an answer takes.
		if r.Succeeded() || r.Status == trace.StatusTimeout {
			windows = append(windows, energy.Window{FromMS: least(r.LaunchMS, r.SentMS), ToMS: r.DoneMS})
		}
	}
	n := float64(len(windows))
	return float64(energy.Union(windows...).DurationMS() / n * mixCorrection(g))
}

// mixCorrection scales the trial's mean request to the mean of the plan's mix,
// in which the longest prompt is usually far rarer than one in two. It is 1
// unless the trial met every class.
func mixCorrection(g *group) float64 {
	successes := g.whole.requests.Filter((*Request).Succeeded)
	paces := metrics.Distribute(successes, tpot)
	if len(g.plan.Mix) < 2 || paces == nil {
		return 1
	}
	// One prompt's prefill stalls the other's stream, so only the quickest pace is a request's own.
	meanCost := func(requests metrics.List) float64 {
		cost := func(r *Request) float64 { return r.TTFTMS + float64(most(0, r.PacedTokens)*paces.Min) }
		return total(requests, (*Request).Succeeded, cost) / float64(requests.Len())
	}
	var mixed float64
	for _, class := range slices.Sorted(maps.Keys(g.plan.Mix)) {
		mixed += float64(mixShare(g.plan, class) * meanCost(successes.Filter(func(r *Request) bool { return r.Class == class })))
	}
	if correction := mixed / meanCost(successes); known(correction) {
		return correction
	}
	return 1
}

func mixShare(plan *manifest.Group, class string) float64 {
	var weights float64
	for _, name := range slices.Sorted(maps.Keys(plan.Mix)) {
		weights += plan.Mix[name]
	}
	return plan.Mix[class] / weights
}

// intervalMS is the time from one finished request of a group to the next.
func intervalMS(g *group) float64 {
	if g.plan.Rate > 0 {
		return max(1000/g.plan.Rate/float64(max(g.plan.Turns, 1)), busyMS(g))
	}
	return max(busyMS(g), (busyMS(g)+g.plan.ThinkMS)/clients(g.plan))
}

func clients(plan *manifest.Group) float64 { return float64(max(1, plan.Concurrency)) }

// turnMS is how long a part's turn takes.
func (a *analyser) turnMS(part *manifest.Group) float64 {
	busy := busyMS(a.find(part.Name))
	if source := a.find(part.Source); !known(busy) && source != nil {
		busy = busyMS(source)
	}
	return float64(clients(part)*busy) + part.ThinkMS
}

// forecast may use those of the groups before it, which include its host.
func (a *analyser) forecast(g *group, earlier map[string]forecast) forecast {
	plan := g.plan
	cycle := func(repeat string) (ms, requests float64) {
		for _, part := range a.test.Inside(repeat, manifest.RolePart) {
			ms, requests = ms+a.turnMS(&part), requests+clients(&part)
		}
		return ms, requests
	}
	hostMS, interval := earlier[plan.Parent].durationMS, intervalMS(g)
	switch {
	case plan.Range != nil:
		ms, requests := capacity.ExpectedMS(plan, busyMS(g))
		return forecast{ms, requests}
	case plan.Role == manifest.RolePart:
		cycleMS, _ := cycle(plan.Parent)
		cycles := hostMS / cycleMS
		if a.test.Inside(plan.Parent, manifest.RolePart)[0].Name == plan.Name {
			cycles = max(1, cycles) // the first turn is always taken
		}
		return forecast{hostMS * a.turnMS(plan) / cycleMS, cycles * clients(plan)}
	case plan.Role == manifest.RoleCompanion:
		return forecast{hostMS, hostMS / interval}
	case plan.Role == manifest.RoleRepeat:
		cycleMS, requests := cycle(plan.Name)
		interval = cycleMS / requests
	case plan.Kind == manifest.KindTool:
		var repeats int
		for _, values := range g.log.tool {
			repeats = max(repeats, len(values))
		}
		return forecast{orNaN(metrics.Ratio(g.whole.work.DurationMS()*float64(max(1, plan.Requests)), float64(repeats))), float64(plan.Requests)}
	}
	if counted := float64(float64(plan.Requests) * interval); plan.Requests > 0 && (plan.DurationMS == 0 || counted <= plan.DurationMS) {
		return forecast{counted, float64(plan.Requests)}
	}
	// Each client sends once, however short the time, and the group waits for those replies.
	return forecast{most(plan.DurationMS, float64(plan.Concurrency)*busyMS(g)), max(float64(plan.Concurrency), plan.DurationMS/interval)}
}

// sampledShare is the share of a group's requests that a metric is taken from.
func (a *analyser) sampledShare(plan *manifest.Group, metric metrics.Metric, forecasts map[string]forecast) float64 {
	share := 1.0
	if outer := a.test.Outermost(plan); metric.Steady() && outer.Steady != nil {
		// A slope rule promises no more than its shortest window.
		rule, wholeMS := outer.Steady, forecasts[outer.Name].durationMS
		windowMS := max(rule.HoldMS, rule.OverMS)
		if rule.AfterMS != nil && rule.HoldMS == 0 {
			windowMS = wholeMS
		}
		share = max(0, min(windowMS, wholeMS-most(rule.OverMS, orNaN(rule.AfterMS)))) / wholeMS
	}
	switch class := metric.Class(); {
	case metric.Turn() > 0:
		return math.NaN() // the manifest does not say how long each conversation is
	case class == "":
	case len(plan.Mix) > 0:
		share *= mixShare(plan, class)
	case len(plan.Classes) != 1:
		// The manifest does not say how many prompts each class has.
		return math.NaN()
	}
	return share
}

func timeouts(g *group) []summary.TrialTimeout {
	var found []summary.TrialTimeout
	add := func(r *Request, format string, args ...any) {
		if !slices.ContainsFunc(found, func(t summary.TrialTimeout) bool { return t.PromptID == r.PromptID }) {
			found = append(found, summary.TrialTimeout{Group: g.plan.Name, PromptID: r.PromptID, Message: fmt.Sprintf(format, args...)})
		}
	}
	// Requests in flight together wait for each other.
	together := clients(g.plan)
	if g.plan.Rate*busyMS(g) > 1000 {
		together = float64(max(1, g.plan.MaxInFlight))
	}
	for _, r := range g.whole.requests.All() {
		tookMS := r.DoneMS - r.SentMS
		switch loadedMS := tookMS + float64((together-1)*busyMS(g)); {
		case r.Status == trace.StatusTimeout:
			add(r, "timed out after %s", human.Duration(tookMS))
		case r.Succeeded() && g.plan.TimeoutMS > 0 && loadedMS > g.plan.TimeoutMS:
			add(r, "took %s; with %s requests in flight that may become %s, and the timeout is %s",
				human.Duration(tookMS), human.Short(together), human.Duration(loadedMS), human.Duration(g.plan.TimeoutMS))
		}
	}
	return found
}

// projectDisk scales each file by what makes it grow: time, or requests.
func (a *analyser) projectDisk(durationMS, requests float64) *int64 {
	byTime, byRequests := durationMS/a.endMS, max(1, requests/float64(max(1, a.Requests.Len())))
	var bytes float64
	for _, name := range []string{
		trace.TelemetryFile, trace.PowerFile, trace.RequestsFile, trace.LogFile, trace.EventsFile, trace.ManifestFile,
	} {
		info, err := os.Stat(filepath.Join(a.dir, name))
		if err != nil {
			continue
		}
		switch size := float64(info.Size()); name {
		case trace.TelemetryFile, trace.PowerFile:
			bytes += float64(size * byTime)
		case trace.RequestsFile, trace.LogFile:
			bytes += float64(size * byRequests)
		case trace.EventsFile:
			bytes += float64(size * max(byTime, byRequests))
		case trace.ManifestFile:
			bytes += size
		}
	}
	return metrics.Whole[int64](bytes)
}
