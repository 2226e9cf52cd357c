package manifest

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// RoleRange is a group whose capacity is to be found. It stands for steps that
// are chosen during the run, so the manifest cannot list them: see [Test.AddStep].
const RoleRange Role = "range"

// Range bounds the search for the highest rate or concurrency at which a share
// of the requests, Attainment, still meets the SLO.
type Range struct {
	From       float64 `json:"from"`
	To         float64 `json:"to"`
	Attainment float64 `json:"attainment"`
	// AnyInFlight is set when the plan leaves max_in_flight out. Each step then allows as many open
	// requests as its rate needs. That asks for no other work, and so is no part of the test_id.
	AnyInFlight bool `json:"-"`
}

// Load is a group's rate, or else its concurrency.
func (g *Group) Load() float64 {
	if g.Rate > 0 {
		return g.Rate
	}
	return float64(g.Concurrency)
}

// StepName names the step of a sweep or range at one load.
func StepName(parent string, load float64) string {
	return parent + "/" + strconv.FormatFloat(load, 'f', -1, 64)
}

// TryName names a step of a range. Its first try has the plain name, and later ones are "load/0.7#2" and so on.
func TryName(parent string, load float64, try int) string {
	if try == 1 {
		return StepName(parent, load)
	}
	return StepName(parent, load) + "#" + strconv.Itoa(try)
}

// inFlightNeeded is so many open requests that an arrival is dropped only when earlier ones are already too late.
func (g *Group) inFlightNeeded() int {
	const most, burst = 4096, 2
	longestMS := g.TimeoutMS
	if g.SLO.DeadlineMS != nil {
		longestMS = min(longestMS, *g.SLO.DeadlineMS)
	}
	longestMS = (longestMS + g.ThinkMS) * float64(max(g.Turns, 1))
	return int(min(float64(g.MaxInFlight)+burst*g.Rate*longestMS/1000, most))
}

// AddStep spells out the step of a range that has this name, such as "load/0.7",
// with its companions, and reports whether it did. Steps stand before their
// range, in order of load. Copies of the Test that were made before stay as they were.
func (t *Test) AddStep(name string) bool {
	parent, number, _ := strings.Cut(name, "/")
	number, _, _ = strings.Cut(number, "#")
	load, err := strconv.ParseFloat(number, 64)
	pattern := t.Find(parent)
	if err != nil || !(load > 0) || math.IsInf(load, 0) || pattern == nil || pattern.Role != RoleRange || t.Find(name) != nil ||
		strings.Count(name, "/") != 1 {
		return false
	}
	step := *pattern
	step.Name, step.Role, step.Parent = name, RoleStep, parent
	if step.Rate > 0 {
		if step.Rate = load; step.Range != nil && step.Range.AnyInFlight {
			step.MaxInFlight = step.inFlightNeeded()
		}
	} else {
		step.Concurrency = int(load)
	}
	added := []Group{step}
	for _, companion := range t.Inside(parent, RoleCompanion) {
		companion.Name, companion.Parent = name+"/"+companion.Source, name
		added = append(added, companion)
	}
	at := slices.IndexFunc(t.Groups, func(g Group) bool {
		return g.Name == parent || g.Role == RoleStep && g.Parent == parent && g.Load() > load
	})
	t.Groups = slices.Concat(t.Groups[:at], added, t.Groups[at:])
	return true
}

// SpellOutRanges puts in the place of each range those of the named groups that are its steps,
// so that it reads as a sweep. A range that got to no step gets its lowest, which shows as not started.
func (m *Manifest) SpellOutRanges(names []string) {
	t := &m.Test
	m.PlannedGroups = t.Groups
	for _, name := range names {
		t.AddStep(name)
	}
	for _, group := range t.Groups {
		if group.Role != RoleRange {
			continue
		}
		if group.Range != nil && len(t.Inside(group.Name, RoleStep)) == 0 {
			t.AddStep(StepName(group.Name, group.Range.From))
		}
		t.Groups = slices.DeleteFunc(slices.Clone(t.Groups), func(g Group) bool {
			return g.Name == group.Name || g.Role == RoleCompanion && g.Parent == group.Name
		})
	}
}

// FrozenTest returns the test that TestID stands for. Two runs of it may have had other steps.
func (m *Manifest) FrozenTest() Test {
	test := m.Test
	if m.PlannedGroups != nil {
		test.Groups = m.PlannedGroups
	}
	return test
}
