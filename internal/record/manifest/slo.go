package manifest

import "slices"

// HasSLO reports whether any bound applies to a group's requests, or for a repeat to those of any part.
func (t *Test) HasSLO(group *Group) bool {
	return group.SLO != SLO{} || slices.ContainsFunc(t.Inside(group.Name, RolePart), func(part Group) bool { return part.SLO != SLO{} })
}
