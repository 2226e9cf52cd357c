package manifest

import "slices"

// RunTogether reports whether two groups can load the board at the same time.
// A companion runs during its host, and so during all else that runs inside its host.
func (t *Test) RunTogether(a, b *Group) bool {
	accompanies := func(companion, group *Group) bool {
		return companion.Role == RoleCompanion && t.within(group, companion.Parent)
	}
	return a.Name != b.Name && (accompanies(a, b) || accompanies(b, a))
}

// within reports whether a group is the named one, or runs inside it.
func (t *Test) within(group *Group, name string) bool {
	for ; group != nil; group = t.Host(group) {
		if group.Name == name {
			return true
		}
	}
	return false
}

// Engines names the engines that a group's requests pass through, its own first.
func (g *Group) Engines() (names []string) {
	for _, name := range []string{g.Engine, g.Listen, g.Speak} {
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// SharesAnEngine reports whether any engine serves both groups.
func (g *Group) SharesAnEngine(other *Group) bool {
	return slices.ContainsFunc(g.Engines(), func(name string) bool { return slices.Contains(other.Engines(), name) })
}

// SharesEngine reports whether another group may load this one's engine at the same time.
func (t *Test) SharesEngine(group *Group) bool {
	return slices.ContainsFunc(t.Groups, func(other Group) bool {
		return other.Role != RoleRepeat && (other.Engine == group.Engine || other.SharesAnEngine(group)) && t.RunTogether(group, &other)
	})
}

// SharedWith names the groups that run together with this one. A repeat stands
// for its parts: it is named in their place, and has their companions too.
func (t *Test) SharedWith(group *Group) []string {
	var names []string
	for _, other := range t.Groups {
		together := t.RunTogether(group, &other)
		switch {
		case other.Role == RolePart:
			together = together && other.Name == group.Parent
		case group.Role == RoleRepeat && other.Role == RoleCompanion:
			together = t.within(&other, group.Name)
		}
		if together {
			names = append(names, other.Name)
		}
	}
	return names
}
