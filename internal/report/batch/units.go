package batch

// This file works out which unit each run belongs to.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"edgesoak/internal/analysis/summary"
)

func sameName(a, b string) bool { return strings.EqualFold(a, b) }

// ownNames are those that the run itself gives its unit, wherever its folder is put.
func (u *Unit) ownNames() []string {
	short, _, _ := strings.Cut(u.ownHost, ".")
	return []string{u.Serial, u.ownHost, short, u.Site}
}

func (u *Unit) callsItself(name string) bool {
	return slices.ContainsFunc(u.ownNames(), func(own string) bool { return sameName(own, name) })
}

// matchHosts gives each run to one expected host at most, and returns a unit for each host that is left.
func matchHosts(runs []*Unit, expected []string) (missing []*Unit, err error) {
	hosts, sent := map[string]string{}, map[string]bool{}
	for _, host := range expected {
		if host = strings.TrimSpace(host); host == "" {
			return nil, errors.New("--expect has an empty host name")
		}
		hosts[strings.ToLower(host)] = host
	}
	for _, u := range runs {
		// The folder comes before the host's name, since boards that were flashed from one image share that.
		for _, name := range append([]string{u.Serial, u.folder()}, u.ownNames()...) {
			if host, ok := hosts[strings.ToLower(name)]; ok {
				u.Host, u.expected, sent[host] = host, true, true
				break
			}
		}
	}
	for _, host := range hosts {
		if !sent[host] {
			missing = append(missing, &Unit{
				Host: host, Verdict: Missing, expected: true,
				Reason: "It sent no run.", Next: "Check that it is on and can be reached, then fetch its run or test it again.",
			})
		}
	}
	return missing, nil
}

// unitsOf gathers each unit's runs under the one that decides its verdict. It leaves out copies, and counts them.
// At a production line there is only one right plan and set-up, so a unit that was flashed again is the same unit.
func unitsOf(runs []*Unit, atTheLine bool) (units []*Unit, copies int) {
	hostsDiffer := len(groupBy(where(runs, (*Unit).hasRun), func(u *Unit) string { return u.ownHost })) > 1
	unitOf := func(u *Unit) string {
		hasOwnName := hostsDiffer || sameName(u.ownHost, u.folder())
		switch {
		case u.expected:
			return "expected " + u.Host
		case u.Serial != "":
			return "serial " + u.Serial
		case !u.hasRun():
			return "folder " + u.Dir
		case hasOwnName && atTheLine:
			return strings.Join([]string{"host", u.ownHost, u.Site}, "\x00")
		case hasOwnName:
			return strings.Join([]string{"host", u.ownHost, u.Site, u.testID, u.setupID}, "\x00")
		}
		// One host name may be that of many boards, so nothing shows that two runs are of the same unit.
		return "run " + *u.RunID
	}
	for _, own := range groupBy(runs, unitOf) {
		seen := map[string]bool{}
		own = slices.DeleteFunc(own, func(u *Unit) bool {
			id := *cmp.Or(u.RunID, &u.Dir)
			isCopy := seen[id]
			if seen[id] = true; isCopy {
				copies++
			}
			return isCopy
		})
		units = append(units, decidingRun(own))
	}
	// Those with no run come last.
	slices.SortFunc(units, func(x, y *Unit) int {
		return cmp.Or(min(len(y.Dir), 1)-min(len(x.Dir), 1), cmp.Compare(x.Dir, y.Dir), cmp.Compare(x.Host, y.Host))
	})
	return units, copies
}

// decidingRun is the worst of a unit's tests, since testing until it passes must not make a unit good.
// Of equal ones it is the latest. A run that is no test decides only if there is no other, or if it rejects the unit.
func decidingRun(runs []*Unit) *Unit {
	weight := func(u *Unit) int {
		if u.isTest() || u.Verdict == Unreadable || u.Verdict == summary.Rejected {
			return severity(u.outcome())
		}
		return -1
	}
	id := func(u *Unit) string { return *cmp.Or(u.RunID, new("")) }
	slices.SortStableFunc(runs, func(x, y *Unit) int { return cmp.Or(weight(y)-weight(x), cmp.Compare(id(y), id(x))) })
	u := runs[0]
	u.OtherRuns = runs[1:]
	accepted := where(u.OtherRuns, func(other *Unit) bool { return other.Verdict == summary.Accepted })
	if u.Reason == "" || len(accepted) == 0 {
		return u
	}
	u.Reason += fmt.Sprintf(" Of its %d runs the worst counts, though another was accepted.", len(runs))
	if id(accepted[0]) > id(u) { // it has been tested again, and one more test would change nothing
		u.Next = "If the cause was not found, the fault may come back, so do not pass the unit."
	}
	u.Next += " If it has been mended since, move this run out of the folder: " + u.Dir
	return u
}
