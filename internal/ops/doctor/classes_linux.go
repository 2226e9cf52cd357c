package doctor

import (
	"fmt"

	"edgesoak/internal/analysis"
	"edgesoak/internal/plan"
)

// checkClasses warns of a group that will end before it has sent all its classes of prompts.
// Where that depends on the device's speed, only a trial can tell.
func (r *Report) checkClasses(p *plan.Plan) {
	for _, group := range p.Test.Groups {
		requests := group.Requests
		if arrivals := int(group.Rate*group.DurationMS/1000) + 1; group.Rate > 0 && group.DurationMS > 0 &&
			(requests == 0 || arrivals < requests) {
			requests = arrivals * max(1, group.Turns)
		}
		unsent := p.Inputs.UnsentClasses(group, requests)
		if requests == 0 || len(unsent) == 0 {
			continue
		}
		outcome := ""
		if len(p.Test.Criteria) > 0 && !group.Cold {
			outcome = ", so the group cannot pass"
		}
		r.warn("group "+group.Name, fmt.Sprintf("its %d requests will not reach a prompt of %s%s; %s",
			requests, analysis.ClassList(unsent), outcome, analysis.ClassAdvice(&group)))
	}
}
