package run

import (
	"math"
	"testing"

	"edgesoak/internal/record/manifest"
)

func TestTheTimeLeftAddsUpTheGroupsToCome(t *testing.T) {
	c := newCourse(&manifest.Test{Groups: []manifest.Group{
		{Name: "B", Requests: 60, Concurrency: 2, ThinkMS: 1000},
		{Name: "E", Role: manifest.RoleRepeat, DurationMS: 3600e3},
		{Name: "E/B", Role: manifest.RolePart, Parent: "E"},
		{Name: "open", Requests: 100, Rate: 0.5, DurationMS: 1000e3},
	}})
	if left := c.leftS("idle", 30); !math.IsNaN(left) {
		t.Errorf("%v s are left before any request has shown its pace", left)
	}
	c.requests, c.requestMS = 2, 8000
	for _, at := range []struct {
		begun         int
		phase         string
		phaseS, wantS float64
	}{
		{0, "idle", 30, 30 + 150 + 3600 + 200},
		{1, "running", math.Inf(1), 150 + 3600 + 200},
		{1, "running", 70, 70 + 3600 + 200},
		{2, "cooling", 1800, 3600 + 200},
		{3, "running", 5, 5},
	} {
		c.begun = at.begun
		if left := c.leftS(at.phase, at.phaseS); left != at.wantS {
			t.Errorf("%+v: %v s are left", at, left)
		}
	}
}
