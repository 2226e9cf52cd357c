package manifest

import (
	"strings"
	"testing"
)

func TestWhichGroupsRunTogether(t *testing.T) {
	test := Test{Groups: []Group{
		{Name: "B", Role: RoleSingle, Engine: "main"},
		{Name: "D", Role: RoleSingle, Engine: "main"},
		{Name: "D/x", Role: RoleCompanion, Parent: "D", Engine: "other"},
		{Name: "E", Role: RoleRepeat},
		{Name: "E/B", Role: RolePart, Parent: "E", Engine: "main"},
		{Name: "E/D", Role: RolePart, Parent: "E", Engine: "main"},
		{Name: "E/D/x", Role: RoleCompanion, Parent: "E/D", Engine: "other"},
		{Name: "E/y", Role: RoleCompanion, Parent: "E", Engine: "other"},
	}}
	for name, want := range map[string]struct {
		sharedWith   string
		sharesEngine bool
	}{
		"B":     {},
		"D":     {"D/x", false},
		"D/x":   {"D", false},
		"E":     {"E/D/x E/y", false},
		"E/B":   {"E/y", false},
		"E/D":   {"E/D/x E/y", false},
		"E/D/x": {"E/D E/y", true},
		"E/y":   {"E E/D/x", true},
	} {
		group := test.Find(name)
		if with, shares := strings.Join(test.SharedWith(group), " "), test.SharesEngine(group); with != want.sharedWith ||
			shares != want.sharesEngine {
			t.Errorf("%s: with %q, shares its engine: %v; want %+v", name, with, shares, want)
		}
	}
}
