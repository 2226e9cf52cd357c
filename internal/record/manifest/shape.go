package manifest

// Find returns the named group, or nil.
func (t *Test) Find(name string) *Group {
	for i := range t.Groups {
		if t.Groups[i].Name == name {
			return &t.Groups[i]
		}
	}
	return nil
}

// Host returns the group that a part or companion runs inside, or nil for any other.
func (t *Test) Host(group *Group) *Group {
	if group.Role != RolePart && group.Role != RoleCompanion {
		return nil
	}
	// A host's name is a prefix of its guest's, so no chain of hosts is a loop.
	if len(group.Parent) >= len(group.Name) {
		return nil
	}
	return t.Find(group.Parent)
}

// Outermost returns the group that takes its turn in plan order and has this
// one inside it; that may be the group itself.
func (t *Test) Outermost(group *Group) *Group {
	for host := t.Host(group); host != nil; host = t.Host(group) {
		group = host
	}
	return group
}

// Named returns the groups that a criterion's name stands for: one, or all the steps of a sweep.
func (t *Test) Named(name string) []Group {
	if group := t.Find(name); group != nil {
		return []Group{*group}
	}
	return t.Inside(name, RoleStep)
}
