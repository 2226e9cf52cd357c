package search

import (
	"cmp"
	"slices"
	"strings"

	"edgesoak/internal/analysis/capacity"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/manifest"
)

// sustained reports whether a group is there to warm the board up.
func sustained(group *manifest.Group) bool {
	const longMS = 20 * 60_000
	return group.Steady != nil || group.Role == manifest.RoleRepeat || group.DurationMS >= longMS
}

// shorten returns the plan of a short run. It has the objective's group and those
// with criteria, each at a fraction of its length. Fidelity does not depend on noise,
// so it is measured only when withFidelity is set, which is in a candidate's first run.
func shorten(s *plan.Search, whole *plan.Plan, withFidelity bool) *plan.Plan {
	p, test := *whole, &whole.Test
	p.Name, p.Test.SyncMarkers = whole.Name+"-screen", false
	p.Test.IdleMS = fraction(test.IdleMS, 10, 3000, 10_000)
	objective, kept := map[string]bool{}, map[string]bool{}
	for _, group := range test.Named(s.Group) {
		name := test.Outermost(&group).Name
		objective[name], kept[name] = true, true
	}
	var later []manifest.Criterion
	p.Test.Criteria = nil
	for _, criterion := range test.Criteria {
		short, ok := shortCriterion(test, criterion, objective)
		if !ok || !withFidelity && isFidelity(test, short.Group) && !objective[short.Group] {
			later = append(later, criterion)
			continue
		}
		p.Test.Criteria = append(p.Test.Criteria, short)
		for _, group := range test.Named(short.Group) {
			kept[test.Outermost(&group).Name] = true
		}
	}
	p.Test.Groups = nil
	for _, group := range test.Groups {
		if kept[test.Outermost(&group).Name] {
			p.Test.Groups = append(p.Test.Groups, asSample(whole, group, shortGroup(group, objective[group.Name])))
		}
	}
	// Fidelity comes last, so that the other groups meet the same board in every round.
	last := func(g manifest.Group) int {
		if isFidelity(test, test.Outermost(&g).Name) && !objective[test.Outermost(&g).Name] {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(p.Test.Groups, func(a, b manifest.Group) int { return last(a) - last(b) })
	// Criteria of groups that are left out stay, undecided, so that a short run does not read as accepted.
	for _, criterion := range later {
		if len(p.Test.Named(criterion.Group)) == 0 && criterion.Group != "idle" {
			p.Test.Criteria = append(p.Test.Criteria, criterion)
		}
	}
	return &p
}

func isFidelity(test *manifest.Test, name string) bool {
	named := test.Named(name)
	return len(named) > 0 && named[0].Kind == manifest.KindFidelity
}

// fraction is a part of whole, kept between least and most, and never more than whole.
func fraction[T int | float64](whole, parts, least, most T) T {
	return min(whole, max(least, min(whole/parts, most)))
}

func shortGroup(group manifest.Group, objective bool) manifest.Group {
	group.Cooldown, group.Steady = nil, nil
	slow := group.Cold || group.Kind == manifest.KindTool
	switch clients := group.Concurrency; {
	case group.Kind == manifest.KindFidelity:
		group.Requests = fraction(group.Requests, 4, 24, 100)
	case objective && slow:
		group.Requests = min(group.Requests, 2)
	case slow:
		group.Requests = min(group.Requests, 1)
	case objective:
		group.Requests = fraction(group.Requests, 8, max(5, 2*clients, group.Turns), max(100, group.Turns))
	default:
		group.Requests = fraction(group.Requests, 15, max(3, clients), 30)
	}
	var fewArrivalsMS float64
	if group.Rate > 0 && group.Role != manifest.RoleRange {
		fewArrivalsMS = 6000 / group.Rate
	}
	if objective {
		group.DurationMS = fraction(group.DurationMS, 20, max(fewArrivalsMS, min(group.DurationMS/4, 60_000)), 180_000)
	} else {
		group.DurationMS = fraction(group.DurationMS, 30, max(fewArrivalsMS/2, min(group.DurationMS/8, 30_000)), 60_000)
	}
	return group
}

// asSample makes a shortened group a fair sample of the prompts that the whole one
// sends: of their lengths, and of their classes. With several classes it is
// counted and not timed, so that slow and quick candidates get the same prompts.
func asSample(p *plan.Plan, whole, short manifest.Group) manifest.Group {
	const fewest, most = 5, 500
	reaches := func(group manifest.Group, requests int) bool {
		return len(p.Inputs.UnsentClasses(group, requests)) == 0
	}
	if whole.Role == manifest.RoleRepeat || whole.Cache == manifest.CacheHit || whole.Arrival == manifest.ArrivalReplay ||
		!p.Inputs.Select(whole).FromFile || whole.Requests > 0 && short.Requests == whole.Requests && short.DurationMS == whole.DurationMS {
		return short
	}
	if whole.Range == nil { // its steps need as many requests as those of the whole plan
		short.SampleOf = &manifest.Sampled{Order: whole.Order, Requests: whole.Requests}
	}
	if reaches(whole, 1) || !reaches(whole, cmp.Or(whole.Requests, most)) {
		return short
	}
	if len(short.Mix) == 0 {
		short.Order = manifest.OrderSpread
	}
	if whole.Cold || whole.Role == manifest.RoleRange || p.Test.Host(&whole) != nil {
		return short
	}
	short.Requests, short.DurationMS = cmp.Or(short.Requests, max(fewest, 2*short.Concurrency)), whole.DurationMS
	for short.Requests < cmp.Or(whole.Requests, most) && !reaches(short, short.Requests) {
		short.Requests++
	}
	return short
}

// shortCriterion gives the criterion that a short run can be held to, if a
// breach there foretells one in the whole plan.
func shortCriterion(test *manifest.Test, c manifest.Criterion, objective map[string]bool) (manifest.Criterion, bool) {
	metric, err := metrics.Parse(c.Metric)
	if err != nil || metric.ComparesTimes() || metric.Accumulates() && c.Min != nil {
		return c, false
	}
	named := test.Named(c.Group)
	if len(named) == 0 {
		return c, true // the idle baseline
	}
	group, outer := &named[0], test.Outermost(&named[0])
	if outer.Role == manifest.RoleRange {
		return c, objective[outer.Name] // finding a capacity is never short
	}
	// A few requests have one pause too few between them, which raises every mean over the group's time.
	if group.ThinkMS > 0 && (metric.Needs(metrics.SensorMeter) && metric.Statistic() != "max_w" || metric.Row.Rate != nil) {
		return c, false
	}
	if !sustained(outer) {
		return c, true
	}
	// Heat only makes requests slower and extremes worse. It can lower a mean, such as that of the watts.
	unit := metric.Unit()
	switch {
	case metric.OfRequests() && metric.Better() == metrics.Lower && c.Min == nil:
	case metric.OfRequests() && metric.Better() == metrics.Higher && c.Max == nil:
	case objective[outer.Name] && (unit == metrics.Bytes || unit == metrics.Celsius && c.Min == nil && metric.Statistic() == "max"):
	case metric.Unit() == metrics.Count && objective[outer.Name] && c.Min == nil:
	default:
		return c, false
	}
	c.Metric = strings.TrimPrefix(c.Metric, "steady.")
	if objective[outer.Name] || outer.Role != manifest.RoleRepeat {
		return c, true
	}
	// A part of a repeat sends the same requests as the group that it copies.
	c.Group = group.Source
	return c, group.Role == manifest.RolePart && test.Find(group.Source) != nil
}

// length estimates a test's seconds, without loading the model. pace gives the
// seconds that one request of a group takes. least is the part that no speed shortens.
func length(test *manifest.Test, pace func(manifest.Group) float64) (expected, least float64) {
	expected, least = test.IdleMS/1000, test.IdleMS/1000
	for _, group := range slices.DeleteFunc(slices.Clone(test.Groups), func(g manifest.Group) bool { return test.Host(&g) != nil }) {
		if group.Role == manifest.RoleRange {
			ms, _ := capacity.ExpectedMS(&group, 1000*pace(group))
			expected += ms / 1000
			continue
		}
		each := (pace(group) + group.ThinkMS/1000) / float64(max(1, group.Concurrency))
		if group.Rate > 0 {
			each = 1 / group.Rate
		}
		counted, timed := each*float64(group.Requests), group.DurationMS/1000
		if group.Range != nil {
			ms, _ := capacity.ExpectedMS(&group, 1000*pace(group))
			expected += ms / 1000
			continue // its steps can end early, so none of it is certain
		}
		expected += float64(group.Warmup)*pace(group) + min(cmp.Or(counted, timed), cmp.Or(timed, counted))
		switch {
		case group.Requests > 0:
		case group.Steady != nil && group.Steady.HoldMS > 0:
			least += min(timed, group.Steady.HoldMS/1000)
		default:
			least += timed
		}
	}
	return expected, least
}
