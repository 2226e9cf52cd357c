package plan

import (
	"cmp"
	"slices"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
)

const maxFlatGroups = 2000

// flattener spells out sweeps, repeats and companions.
type flattener struct {
	l        *loader
	declared []*declared
}

func (l *loader) readGroups(root *table) {
	f := flattener{l: l}
	l.unsound = map[string]bool{}
	taken := map[string]place{}
	for _, t := range root.tables("group", maxGroups) {
		before := len(l.faults)
		d := l.readGroup(t, taken)
		l.unsound[d.Name] = len(l.faults) > before || d.Kind == "" && d.Role != manifest.RoleRepeat
		f.declared = append(f.declared, d)
	}
	for _, d := range f.declared {
		before := len(l.faults)
		d.repeat = slices.DeleteFunc(d.repeat, func(name string) bool { return !f.canRepeat(d, name) })
		d.with = slices.DeleteFunc(d.with, func(name string) bool { return !f.canAccompany(d, name) })
		l.unsound[d.Name] = l.unsound[d.Name] || len(l.faults) > before
	}
	for _, d := range f.declared {
		if f.settleLength(d) {
			f.spellOut(d)
		}
		if len(l.plan.Test.Groups) > maxFlatGroups {
			d.t.fault("", "with their steps, parts and companions there are more than %d groups", maxFlatGroups)
			return
		}
	}
}

func (f *flattener) find(name string) *declared {
	if at := slices.IndexFunc(f.declared, func(d *declared) bool { return d.Name == name }); at >= 0 {
		return f.declared[at]
	}
	return nil
}

// source finds a group that host refers to, if it is one steady warm load.
func (f *flattener) source(host *declared, key, name string) *declared {
	d := f.find(name)
	var is string
	switch {
	case d == nil:
		var names []string
		for _, other := range f.declared {
			if other != host {
				names = append(names, other.Name)
			}
		}
		host.t.fault(key, "no group is named %q; %s", name, usertext.Suggest(name, names))
		return nil
	case d == host:
		is = "this group itself"
	case d.Role == manifest.RoleRepeat:
		is = "a repeat"
	case d.Kind == manifest.KindTool:
		is = "a tool"
	case d.Cold:
		is = "cold"
	case d.Range != nil:
		is = "a range"
	case d.Sweep != "":
		is = "a sweep"
	default:
		return d
	}
	host.t.fault(key, "%s takes warm groups with one load each, and %s is %s", key, name, is)
	return nil
}

func (f *flattener) canRepeat(host *declared, name string) bool {
	d := f.source(host, "repeat", name)
	if d != nil && d.Rate > 0 {
		host.t.fault("repeat", "a repeat takes turns, which the open loop of %s cannot; name it in with to run it alongside", name)
		return false
	}
	return d != nil
}

func (f *flattener) canAccompany(host *declared, name string) bool {
	switch d := f.source(host, "with", name); {
	case d == nil:
	case d.t.has("with"):
		host.t.fault("with", "%s has a with of its own; list every companion here instead", name)
	case slices.Contains(host.repeat, name):
		host.t.fault("with", "%s cannot both take turns and run alongside", name)
	case host.Cold && (d.Engine == host.Engine || d.SharesAnEngine(&host.Group)):
		host.t.fault("with", "%s uses the server that this cold group stops after every request", name)
	default:
		return true
	}
	return false
}

// settleLength gives a group its default length, and reports whether it takes a
// turn of its own. One with no length that is named in a with does not.
func (f *flattener) settleLength(d *declared) bool {
	if d.t.has("requests") || d.t.has("duration") || d.Role == manifest.RoleRepeat {
		d.Requests = cmp.Or(d.Requests, d.replayRequests)
		return true
	}
	if slices.ContainsFunc(f.declared, func(host *declared) bool { return slices.Contains(host.with, d.Name) }) {
		d.t.refuse("needs a turn of its own, and this group only runs alongside another; give it requests or a duration", "cooldown")
		return false
	}
	if d.Requests = cmp.Or(d.replayRequests, d.defaultRequests, defaultRequests); d.Cold || d.Kind == manifest.KindTool {
		d.Requests = defaultSlowRequests
	}
	d.Requests = max(d.Requests, d.mostClients())
	return true
}

func (f *flattener) spellOut(d *declared) {
	if d.Sweep == "" || d.Range != nil {
		f.add(d.Group, d.with)
	}
	for _, value := range d.steps {
		step := d.Group
		step.Name, step.Role, step.Parent = manifest.StepName(d.Name, value), manifest.RoleStep, d.Name
		switch d.Sweep {
		case "rate":
			step.Rate = value
		case manifest.SweepLength:
			step.InputTokens = int(value)
		default:
			step.Concurrency = int(value)
		}
		f.add(step, d.with)
	}
	for _, name := range d.repeat {
		source := f.find(name)
		f.add(inside(d.Name, manifest.RolePart, source), source.with)
	}
}

func (f *flattener) add(group manifest.Group, with []string) {
	test := &f.l.plan.Test
	test.Groups = append(test.Groups, group)
	for _, name := range with {
		test.Groups = append(test.Groups, inside(group.Name, manifest.RoleCompanion, f.find(name)))
	}
}

// inside copies a group to run within parent, which decides when it starts and ends.
func inside(parent string, role manifest.Role, source *declared) manifest.Group {
	group := source.Group
	group.Name, group.Role, group.Parent, group.Source = parent+"/"+source.Name, role, parent, source.Name
	group.Requests, group.DurationMS, group.Cooldown, group.Steady = 0, 0, nil, nil
	return group
}
