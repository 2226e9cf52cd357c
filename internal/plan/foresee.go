package plan

import (
	"fmt"
	"slices"
	"strings"

	"edgesoak/inference"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/manifest"
)

// Foresee says what a server is known to ignore in the requests that the plan
// sends it. The name is that of an engine, or [ProductSubject].
func (p *Plan) Foresee(name string, server *inference.Server) (doubts []string) {
	groups := map[string][]string{}
	traffic := workload.NewTraffic(&p.Inputs, p.Test.Seed, false)
	for _, group := range p.Test.Groups {
		goesThere := group.Via == manifest.ViaServer && group.Engine == name || group.Via == manifest.ViaProduct && name == ProductSubject
		if !goesThere || !metrics.KindOf(group.Kind).Requests {
			continue
		}
		source := traffic.Source(group)
		request := source.Warmups()[0]
		if group.InputTokens == 0 { // made-up prompts need a server first
			request = source.Primer()
		}
		request.Call.FixedLength, request.Call.Cache = group.FixedLength, group.Cache
		for _, doubt := range server.Foresee(request.Call) {
			if groups[doubt] == nil {
				doubts = append(doubts, doubt)
			}
			if declared, _, _ := strings.Cut(group.Name, "/"); !slices.Contains(groups[doubt], declared) {
				groups[doubt] = append(groups[doubt], declared)
			}
		}
	}
	for i, doubt := range doubts {
		doubts[i] = fmt.Sprintf("group %s: %s", strings.Join(groups[doubt], ", "), doubt)
	}
	return doubts
}
