package manifest

import (
	"maps"
	"slices"

	"edgesoak/internal/analysis/summary"
)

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

// Shape says which figures a group will have. The caller adds the names of
// meters and probes, and of the classes when the group does not limit them.
func (t *Test) Shape(group *Group) summary.Shape {
	shape := summary.Shape{
		Kind:         group.Kind,
		Product:      group.Via == ViaProduct,
		Cold:         group.Cold,
		OpenLoop:     group.Rate > 0,
		Steady:       t.Outermost(group).Steady != nil,
		Deadline:     group.SLO.DeadlineMS != nil,
		AnswerChecks: group.AnswerChecks,
		Shared:       len(t.SharedWith(group)) > 0,
	}
	if len(group.Mix) > 0 {
		shape.Classes = slices.Sorted(maps.Keys(group.Mix))
	} else if len(group.Classes) > 0 {
		shape.Classes = group.Classes
	}
	if group.Role == RoleRepeat {
		shape.Kind = string(RoleRepeat)
		for _, part := range t.Inside(group.Name, RolePart) {
			shape.Deadline = shape.Deadline || part.SLO.DeadlineMS != nil
			shape.AnswerChecks = shape.AnswerChecks || part.AnswerChecks
		}
	}
	return shape
}
