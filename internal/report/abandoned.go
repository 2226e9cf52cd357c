package report

import (
	"fmt"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
)

// abandoned has a line for each group whose users gave up.
func (r *run) abandoned() (list layout.List) {
	for _, g := range r.started(func(g *summary.Group) bool { return g.Abandoned > 0 && g.Role != string(manifest.RoleRepeat) }) {
		after := "How long the server went on working is told only with one client, by a server that shows when it is busy."
		if busy := g.BusyAfterAbandonMS; busy != nil {
			after = fmt.Sprintf("The server was idle again within %s ms (median), and %s ms at worst.",
				human.Figure(busy.P50), human.Figure(busy.Max))
		}
		list = append(list, layout.Item{Text: fmt.Sprintf("%s: %d abandoned of %d sent. %s", g.Name, g.Abandoned, g.Attempts, after)})
	}
	return list
}
