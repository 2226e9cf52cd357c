package analysis

import (
	"math"
	"slices"
	"sync"

	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// window is a set of requests and times over which figures are taken: a group,
// its steady window, the idle baseline. All are laid out before telemetry and
// power are read, so that one pass serves them all.
type window struct {
	plan     *manifest.Group // nil for the idle baseline and the whole run
	requests metrics.List
	// ownDrops are those of the dropped arrivals that a stall of edgesoak may have caused.
	dropped, ownDrops int
	// work runs from first dispatch to last outcome, turn by turn. Rates and
	// energy both divide by it.
	work energy.Windows
	// board is where the sensors are read. It adds a cold group's launches.
	board energy.Windows
	// events also takes in the time after each turn, in which the exit of a
	// server that failed a request may be stamped. Most runs have no such
	// event to place, so the windows are laid out when first needed.
	events func() energy.Windows

	// counted is set for a group and its steady window.
	counted *summary.Figures
	// thirds is set too, if the group is timed or runs inside one that is.
	thirds       *thirds
	sensorTotals *sensorTotals
	energy       map[string]*tallies
}

func fixed(windows energy.Windows) func() energy.Windows {
	return func() energy.Windows { return windows }
}

func (s *window) windowS() float64 {
	if len(s.work) == 0 {
		return math.NaN()
	}
	return metrics.Between(0, s.work.DurationMS()) / 1000
}

// group is a group of the plan with what the record holds of it.
type group struct {
	plan *manifest.Group
	log  *groupLog
	// steadyWindow is that of the group, or of the one that it runs inside.
	steadyWindow *steadyWindow

	whole, steady *window
	// baseline is the cooler time that drift compares with; baselineOf names it.
	baseline   *window
	baselineOf string
	// early and late show whether the pace changed, for the leads.
	early, late *window
	// trend is set if it is timed or runs inside a timed group, and watch only for the outermost.
	trend *summary.Trend
	watch *trendWatch
	// quarters show whether a group with a steady window had stopped warming up.
	quarters []*window
	// willMiss words the classes that a trial expects the full group not to reach.
	willMiss string
}

func (g *group) isRepeat() bool { return g.plan.Role == manifest.RoleRepeat }

func (g *group) sendsRequests() bool { return metrics.KindOf(g.plan.Kind).Requests }

func (a *analyser) listGroups() {
	for i := range a.test.Groups {
		plan := &a.test.Groups[i]
		a.groups = append(a.groups, &group{plan: plan, log: a.journal.group(plan.Name)})
	}
}

func (a *analyser) find(name string) *group {
	for _, g := range a.groups {
		if g.plan.Name == name {
			return g
		}
	}
	return nil
}

// groupAt names the innermost group, companions aside, that was running at a moment.
func (a *analyser) groupAt(ms float64) string {
	for _, g := range slices.Backward(a.groups) {
		if g.plan.Role != manifest.RoleCompanion && g.whole.events().Contains(ms) {
			return g.plan.Name
		}
	}
	return ""
}

// endOf is where an open stretch ends: with the record.
func (a *analyser) endOf(e edges) float64 {
	if known(e.endMS) {
		return e.endMS
	}
	return a.endMS
}

func (a *analyser) stretch(fromMS, toMS float64) *window {
	windows := energy.Union(energy.Window{FromMS: fromMS, ToMS: toMS})
	s := &window{work: windows, board: windows, events: fixed(windows)}
	a.windows = append(a.windows, s)
	return s
}

func (a *analyser) layOutWindows() {
	firstMS := 0.0
	for sample := range a.Record.Telemetry() {
		firstMS = min(sample.ElapsedMS, a.endMS)
		break
	}
	a.all = a.stretch(firstMS, a.endMS)
	// A meter's last reading is up to a period old, which in a short record would pass for a gap.
	for _, m := range a.Manifest.Channels.Meters {
		if trimmed := a.all.work.Clip(firstMS, most(a.endMS-m.PeriodMS, a.journal.workEndMS)); trimmed != nil {
			a.all.work = trimmed
		}
	}
	a.all.events = fixed(energy.Windows{{FromMS: math.Inf(-1), ToMS: math.Inf(1)}})
	if idle := a.journal.idle; a.endOf(idle) > idle.startMS {
		a.idle = a.stretch(idle.startMS, a.endOf(idle))
	}

	requests := metrics.GroupBy(a.Requests, func(r *Request) string { return r.Group })
	for _, g := range a.groups {
		if g.plan.Role == manifest.RoleRepeat {
			requests[g.plan.Name] = a.Requests.Filter(func(r *Request) bool {
				own := a.find(r.Group)
				return own == g || own != nil && own.plan.Role == manifest.RolePart && own.plan.Parent == g.plan.Name
			})
		}
		g.whole = a.windowOf(g.plan, requests[g.plan.Name])
		g.whole.countDrops(g.log.drops)
		if host := a.pacedInside(g); host != nil {
			g.whole.widen(host.whole)
		}
		if timed := a.timeOf(g); timed != nil {
			g.whole.widen(&window{work: timed})
		}
		if g.plan.Kind == manifest.KindTool {
			g.whole.work = energy.Union(energy.Window{FromMS: g.log.startMS, ToMS: a.endOf(g.log.edges)})
			g.whole.board = g.whole.work
		}
	}
	for _, g := range a.groups {
		g.whole.events = sync.OnceValue(func() energy.Windows { return a.eventWindows(g) })
	}
	for _, g := range a.groups {
		a.layOutSteady(g)
		a.layOutQuarters(g)
		a.layOutEarlyAndLate(g)
	}
}

// windowOf takes requests in the order they were sent.
func (a *analyser) windowOf(plan *manifest.Group, requests metrics.List) *window {
	s := &window{plan: plan, requests: requests, work: turns(plan, requests)}
	if whole := a.find(plan.Name).whole; whole != nil {
		s.work = s.work.SharedWith(whole.work)
	}
	s.board = s.work
	if plan.Cold && requests.Len() > 0 && requests.At(0).LaunchMS < requests.At(0).SentMS {
		s.board = energy.Union(append(slices.Clone(s.work), energy.Window{FromMS: requests.At(0).LaunchMS, ToMS: requests.At(0).SentMS})...)
	}
	s.events = fixed(s.board)
	a.windows = append(a.windows, s)
	return s
}

// pacedInside returns the part that an open-loop companion runs beside, or nil.
// Its waits for an arrival are its time too, and in short turns they are most of it.
func (a *analyser) pacedInside(g *group) *group {
	if host := a.test.Host(g.plan); host != nil && host.Role == manifest.RolePart && g.plan.Rate > 0 {
		return a.find(host.Name)
	}
	return nil
}

func (s *window) widen(host *window) {
	if host != nil {
		s.work = energy.Union(slices.Concat(s.work, host.work)...)
		s.board = energy.Union(slices.Concat(s.board, host.work)...)
	}
}

// timeOf returns the time for which a timed group, or its companion, was to load the board. Its pauses are a part of that load.
func (a *analyser) timeOf(g *group) energy.Windows {
	outer := a.find(a.test.Outermost(g.plan).Name)
	inTurns := g != outer && (g.plan.Role != manifest.RoleCompanion || g.plan.Parent != outer.plan.Name)
	counted := outer.plan.Requests > 0 && outer.whole.requests.Len()+outer.whole.dropped >= outer.plan.Requests
	if outer.plan.DurationMS == 0 || inTurns || counted || g.whole.requests.Len() == 0 || a.Manifest.Mode == manifest.ModeTrial {
		return nil
	}
	fromMS := outer.log.startMS
	if g.plan.Cold { // its window leaves out the first launch
		fromMS = g.whole.requests.At(0).SentMS
	}
	return energy.Union(energy.Window{FromMS: fromMS, ToMS: min(a.endOf(outer.log.edges), outer.log.startMS+outer.plan.DurationMS)})
}

// turns returns a window for each turn of a part; any other group has one turn.
func turns(plan *manifest.Group, requests metrics.List) energy.Windows {
	var turn int
	begins := func(r *Request) bool {
		last := turn
		turn = r.Turn
		return turn != last && plan.Role != manifest.RoleRepeat
	}
	// They are counted first, since there may be one for each request.
	windows := make([]energy.Window, 0, 1+requests.Count(begins))
	for i, r := range requests.All() {
		if begins(r) || i == 0 {
			windows = append(windows, energy.Window{FromMS: r.SentMS})
		}
		last := &windows[len(windows)-1]
		last.ToMS = max(last.ToMS, r.DoneMS)
	}
	return energy.Union(windows...)
}

func (a *analyser) eventWindows(g *group) energy.Windows {
	windows := slices.Clone(g.whole.board)
	host := a.test.Host(g.plan)
	switch {
	case host == nil:
		windows = append(windows, energy.Window{FromMS: g.log.startMS, ToMS: a.endOf(g.log.edges)})
	case g.plan.Role == manifest.RoleCompanion:
		windows = append(windows, a.eventWindows(a.find(host.Name))...)
	default:
		// A part's turn lasts until the next request of the repeat.
		repeat := a.find(host.Name)
		next, requests := 0, repeat.whole.requests
		at := requests.Cursor()
		for i, turn := range windows {
			for next < requests.Len() && at(next).SentMS < turn.ToMS {
				next++
			}
			untilMS := a.endOf(repeat.log.edges)
			if next < requests.Len() {
				untilMS = math.Nextafter(at(next).SentMS, 0)
			}
			windows[i].ToMS = max(turn.ToMS, untilMS)
		}
	}
	return energy.Union(windows...)
}

const baselineMS = 5 * 60e3

func (a *analyser) layOutSteady(g *group) {
	if g.steadyWindow == nil || !g.steadyWindow.met {
		return
	}
	startMS, endMS := g.steadyWindow.startMS, g.steadyWindow.endMS
	g.steady = a.windowOf(g.plan, g.whole.requests.Filter(func(r *Request) bool { return r.SentMS >= startMS }))
	if host := a.pacedInside(g); host != nil {
		g.steady.widen(host.steady)
	}
	if len(g.steady.work) > 0 {
		g.steady.widen(&window{work: a.timeOf(g).Clip(g.steady.work[0].FromMS, math.Inf(1))})
	}
	g.steady.board = g.whole.board.Clip(startMS, endMS).SharedWith(g.whole.board)
	g.steady.events = sync.OnceValue(func() energy.Windows { return g.whole.events().Clip(startMS, math.Inf(1)) })
	g.steady.countDrops(filter(g.log.drops, func(d drop) bool { return d.dueMS >= startMS }))
	if g.plan.Role == manifest.RoleRepeat {
		return
	}
	if earlier := a.earlierRun(g); earlier != nil {
		g.baseline, g.baselineOf = earlier.whole, earlier.plan.Name
		return
	}
	untilMS := min(startMS, g.steadyWindow.groupStartMS+baselineMS)
	g.baseline = a.windowOf(g.plan, g.whole.requests.Filter(func(r *Request) bool { return r.SentMS < untilMS }))
	g.baselineOf = "first five minutes"
}

// earlierRun returns the group that sent the same load before this part or companion did.
func (a *analyser) earlierRun(g *group) *group {
	host := a.test.Host(g.plan)
	if host == nil || g.whole.requests.Len() == 0 {
		return nil
	}
	name := g.plan.Source
	if g.plan.Role == manifest.RoleCompanion {
		// Alone it had the board to itself, so it is compared with its own earlier pairing.
		name = host.Source + "/" + name
	}
	earlier := a.find(name)
	if earlier == nil || !earlier.whole.requests.Any((*Request).Succeeded) ||
		earlier.whole.requests.At(0).SentMS > g.whole.requests.At(0).SentMS {
		return nil
	}
	return earlier
}

// layOutEarlyAndLate sets a group's last fifth against its first, or against its earlier run.
func (a *analyser) layOutEarlyAndLate(g *group) {
	const fewest = 3
	successes := g.whole.requests.Filter((*Request).Succeeded)
	n := max(fewest, successes.Len()/5)
	if g.plan.Role == manifest.RoleRepeat || g.plan.Cold || successes.Len() < n {
		return
	}
	if earlier := a.earlierRun(g); earlier != nil {
		g.early = earlier.whole
	} else if successes.Len() >= 2*n {
		g.early = a.windowOf(g.plan, successes.Slice(0, n))
	} else {
		return
	}
	g.late = a.windowOf(g.plan, successes.Slice(successes.Len()-n, successes.Len()))
}

// eventsIn counts the events of a kind that fall in the window.
func (a *analyser) eventsIn(s *window, kind trace.EventKind, reason string) (n int64) {
	for _, e := range a.journal.rare[kind] {
		if s.events().Contains(e.ElapsedMS) && (reason == "" || e.Reason == reason) {
			n++
		}
	}
	return n
}
