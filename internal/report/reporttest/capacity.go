package reporttest

import "edgesoak/internal/record/manifest"

// Capacity is a range that holds at two clients, and at three only makes them wait.
func Capacity() *Run {
	r, slo := New("capacity"), manifest.SLO{TTFTMS: new(500.0)}
	for _, step := range []struct{ clients, ttftMS float64 }{{1, 100}, {16, 950}, {2, 50}, {3, 900}} {
		g := manifest.Group{Name: manifest.StepName("B", step.clients), Concurrency: int(step.clients)}
		r.Group(g, 60, func(int) Reply { return Reply{TTFTMS: step.ttftMS, TPOTMS: 10, Tokens: 3} })
	}
	r.Manifest.Test.Groups = []manifest.Group{{
		Name: "B", Role: manifest.RoleRange, Kind: manifest.KindChat, Via: manifest.ViaServer, Engine: manifest.DefaultEngine,
		Sweep: "concurrency", SLO: slo, Range: &manifest.Range{From: 1, To: 16, Attainment: 0.95},
	}}
	return r
}
