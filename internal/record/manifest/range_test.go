package manifest

import (
	"strings"
	"testing"
)

func TestARangeIsSpelledOutInOrderAndKeepsItsIdentity(t *testing.T) {
	m := Manifest{Test: Test{Groups: []Group{
		{Name: "load", Role: RoleRange, Rate: 0.1, Range: &Range{From: 0.1, To: 5}},
		{Name: "load/Q", Role: RoleCompanion, Parent: "load", Source: "Q"},
		{Name: "B", Role: RoleSingle},
		{Name: "late", Role: RoleRange, Concurrency: 2, Range: &Range{From: 2, To: 9}},
	}}}
	before, _ := canonicalHash(m.Test)
	m.SpellOutRanges([]string{"B", "B/2", "load/10", "load/10/Q", "load/0.7", "load/2", "load/NaN", "load/2"})
	var names []string
	for _, group := range m.Test.Groups {
		names = append(names, group.Name)
	}
	if got, want := strings.Join(names, " "), "load/0.7 load/0.7/Q load/2 load/2/Q load/10 load/10/Q B late/2"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if after, _ := canonicalHash(m.FrozenTest()); after != before || m.Test.Find("load/0.7").Rate != 0.7 {
		t.Errorf("the frozen test has changed, or the step is %+v", m.Test.Find("load/0.7"))
	}
}
