package analysis

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/record/manifest"
)

// plannedClasses gives the number of the request at which each of a group's
// classes is first sent, or 0 where the manifest does not say.
func (a *analyser) plannedClasses(plan *manifest.Group) map[string]int {
	if plan.Cache == manifest.CacheHit {
		return nil // one prompt is sent again and again
	}
	if classes, ok := a.Manifest.PromptClasses[plan.Name]; ok {
		return classes
	}
	if classes, ok := a.Manifest.PromptClasses[plan.Parent]; ok && plan.Role == manifest.RoleStep {
		return classes
	}
	classes := map[string]int{}
	for _, class := range slices.AppendSeq(slices.Clone(plan.Classes), maps.Keys(plan.Mix)) {
		classes[class] = 0
	}
	return classes
}

// ClassList names classes of prompts in a message.
func ClassList(classes []string) string {
	const most = 5
	switch n := len(classes); {
	case n == 1:
		return "the class " + classes[0]
	case n > most:
		return fmt.Sprintf("the classes %s and %d more", strings.Join(classes[:most], ", "), n-most)
	}
	return "the classes " + strings.Join(classes, ", ")
}

// ClassAdvice says how a group can come to send all its classes.
func ClassAdvice(plan *manifest.Group) string {
	if len(plan.Mix) > 0 || plan.Order == manifest.OrderSpread {
		return "send more requests, or leave that class out"
	}
	return `set order = "spread", send more requests, or name the classes that the group is for`
}

// projectClasses is a trial's word on the classes that the full plan will not reach.
func (a *analyser) projectClasses(g *group, requests float64) {
	classes := a.plannedClasses(g.plan)
	late := filter(slices.Sorted(maps.Keys(classes)), func(class string) bool { return float64(classes[class]) > requests })
	if len(late) == 0 {
		return
	}
	g.willMiss = fmt.Sprintf("its %.0f requests will not reach a prompt of %s", requests, ClassList(late))
	for i := range a.Summary.Trial.Criteria {
		need := &a.Summary.Trial.Criteria[i]
		metric, _ := metrics.Parse(need.Metric) // the trial lists only those that it could parse
		if need.Group == g.plan.Name && need.Enough && (!g.plan.Cold || requests >= float64(len(classes)) && isWaitForAPrompt(metric)) {
			need.Enough, need.Reason = false, g.willMiss+"; "+ClassAdvice(g.plan)
		}
	}
}
