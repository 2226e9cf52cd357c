package batch

// This file finds the runs that do not show what --expect asks for: that this unit passed this plan.

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report"
)

const testAgain = "Run the batch's plan on this unit, and fetch that run."

// notATest takes away a run's pass. A rejection stands, since the unit failed all the same.
func (u *Unit) notATest(reason, next string) {
	if u.Verdict != summary.Rejected && !u.Untested {
		u.Verdict, u.Untested, u.Reason, u.Next = summary.Inconclusive, true, reason, next
	}
}

func (u *Unit) checkMode() {
	switch u.mode {
	case manifest.ModeTrial:
		u.notATest("It sent only a trial.", "Run the plan on it without --trial.")
	case manifest.ModeRecord:
		u.notATest("It sent only a recording of its sensors, with no load.", testAgain)
	}
}

// markUntested marks each run that is no test of the expected unit which it stands for.
func markUntested(runs []*Unit, golden *Golden) {
	runs = where(runs, func(u *Unit) bool { return u.hasRun() && u.expected })
	anyReal := slices.ContainsFunc(runs, func(u *Unit) bool { return !u.simulated })
	for _, u := range runs {
		if u.checkMode(); u.simulated && anyReal {
			u.notATest("Its run is simulated.", testAgain)
		}
	}
	markCopies(runs, golden)
	if golden == nil { // otherwise the golden runs say what the plan is
		markOtherPlans(where(runs, (*Unit).isTest))
	}
}

// markCopies marks the runs that lie in one unit's folder, and were made by another.
func markCopies(runs []*Unit, golden *Golden) {
	sameRun := groupBy(runs, func(u *Unit) string { return *u.RunID })
	sentItsOwn := where(runs, func(u *Unit) bool { return u.callsItself(u.Host) })
	for _, u := range runs {
		if u.callsItself(u.Host) {
			continue
		}
		maker := slices.IndexFunc(sentItsOwn, func(other *Unit) bool { return u.callsItself(other.Host) })
		twin := slices.IndexFunc(sameRun[*u.RunID], func(other *Unit) bool { return other.Host != u.Host })
		var reason string
		switch {
		case maker >= 0:
			reason = madeBy(sentItsOwn[maker].Host)
		case twin >= 0:
			reason = fmt.Sprintf("%s has a copy of the same run, and nothing shows which of them made it.", sameRun[*u.RunID][twin].Host)
		case golden != nil && golden.isCopied(u):
			reason = "Its folder holds a copy of a golden run."
		case u.nameInSeriesOf(u.Host) != "":
			reason = madeBy(u.nameInSeriesOf(u.Host))
		default:
			continue
		}
		// Even a rejection is not this unit's.
		u.Verdict, u.Untested, u.Reason, u.Next = summary.Inconclusive, true, reason, testAgain
	}
}

func madeBy(maker string) string { return "Its folder holds a copy of a run that " + maker + " made." }

// nameInSeriesOf returns the run's own name if only its number differs from this one, as SN1041 does from SN1042.
// The run is then another unit's. Any other name, such as "jetson", may be that of every board.
func (u *Unit) nameInSeriesOf(name string) string {
	series := func(name string) string {
		return strings.Join(strings.FieldsFunc(strings.ToLower(name), unicode.IsDigit), "")
	}
	if u.callsItself(name) || !strings.ContainsFunc(name, unicode.IsLetter) || !strings.ContainsFunc(name, unicode.IsDigit) {
		return ""
	}
	short, _, _ := strings.Cut(u.ownHost, ".")
	for _, own := range []string{u.Serial, short} {
		// The numbers may be written with and without leading zeros.
		if series(own) == series(name) && numberIn(own) != "" && numberIn(own) != numberIn(name) {
			return own
		}
	}
	return ""
}

func numberIn(name string) string {
	return strings.TrimLeft(strings.Join(strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsDigit(r) }), ""), "0")
}

// markMisfiled keeps a run in one unit's folder at the line from passing that unit, if another made it.
func markMisfiled(runs []*Unit) {
	for _, u := range where(runs, (*Unit).hasRun) {
		if maker := u.nameInSeriesOf(u.folder()); maker != "" {
			u.Host, u.Serial = u.folder(), ""
			u.Verdict, u.Untested, u.Reason = summary.Inconclusive, true, madeBy(maker)
			u.Next = "Do not pass this unit yet. Check its serial number, and test it again."
			u.ownHost = u.Host
		}
	}
}

// markOtherPlans keeps the passes of one plan: the strictest, or else the one that most units ran.
func markOtherPlans(runs []*Unit) {
	tests := groupBy(runs, func(u *Unit) string { return u.testID })
	ids := slices.Sorted(maps.Keys(tests))
	for _, id := range ids {
		for _, other := range ids {
			own, strict := tests[id][0], tests[other][0]
			if lacking := unmetBy(strict, own); own.loadID == strict.loadID && lacking != "" && unmetBy(own, strict) == "" {
				for _, u := range tests[id] {
					u.notATest(fmt.Sprintf("It ran a looser plan than %s, without the limit %s.", strict.Host, lacking), testAgain)
				}
			}
		}
	}

	tests = groupBy(where(runs, (*Unit).isTest), func(u *Unit) string { return u.testID })
	hosts := func(id string) int { return len(groupBy(tests[id], func(u *Unit) string { return u.Host })) }
	for id, own := range tests {
		for _, other := range ids {
			if other != id && hosts(other) >= hosts(id) {
				for _, u := range own {
					u.notATest(fmt.Sprintf("It ran another plan than %s, so their verdicts do not mean the same.", tests[other][0].Host), testAgain)
				}
			}
		}
	}
}

// unmetBy names a limit of one run's plan that the other's plan does not ask for, and is empty if it asks for all.
func unmetBy(strict, other *Unit) string {
	for _, want := range strict.criteria {
		asksAsMuch := func(c manifest.Criterion) bool {
			return c.Group == want.Group && c.Metric == want.Metric &&
				(want.Max == nil || c.Max != nil && *c.Max <= *want.Max) && (want.Min == nil || c.Min != nil && *c.Min >= *want.Min)
		}
		if !slices.ContainsFunc(other.criteria, asksAsMuch) {
			return subject{want.Group, want.Metric}.String() + " " + report.CriterionLimit(summary.Criterion{Min: want.Min, Max: want.Max})
		}
	}
	return ""
}
