package report

import (
	"cmp"
	"fmt"
	"math"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
)

// trustedLines say, under a kind's table, what a trusted model makes of its groups, and which model that is.
func (r *run) trustedLines(kind *metrics.Kind, groups []*summary.Group) []layout.Block {
	if reference := r.manifest.Test.Reference; kind.Name == manifest.KindFidelity && len(groups) > 0 && reference != nil {
		floor := reference.Floor
		return []layout.Block{sameTopByClass(groups), layout.Paragraph(fmt.Sprintf(
			"The floor: same top token %s, KL divergence %s. That is how far the reference, %s, is from itself with %s.",
			human.Percent(floor.SameTopToken), human.Short(floor.KL), reference.Model, floor.Changes))}
	}
	trusted := r.analysed.ScoredBy()
	if trusted == nil || !kind.Has(metrics.Surprise) {
		return nil
	}
	surprise := parsed(metrics.Surprise.Name)[0]
	var parts []string
	for _, g := range groups {
		if reading := surprise.Lookup(g); reading.Value != nil && reading.Interval != nil {
			evidence := joinKnown(", ", intervalText(surprise, reading.Interval), human.Count(reading.Interval.Prompts, "prompt"))
			parts = append(parts, fmt.Sprintf("%s %s (%s)", g.Name, cellText(surprise, *reading.Value), evidence))
		}
	}
	heading := "Surprise of " + trusted.Model + " at the answers, with its 95 % interval: "
	return []layout.Block{
		layout.Paragraph(labelled(heading, joinKnown(", ", parts...), ". It is 0 where that model would have written the same.")),
	}
}

// sameTopByClass shows damage that only some prompts meet, such as the long ones.
func sameTopByClass(groups []*summary.Group) layout.Paragraph {
	metric := parsed("fidelity.same_top_token")[0]
	var parts []string
	for _, g := range groups {
		var classes []string
		for _, class := range classRows(g) {
			if value := class.read(metric).Value; value != nil {
				classes = append(classes, human.Clip(class.name, 24)+" "+cellText(metric, *value))
			}
		}
		parts = append(parts, labelled(g.Name+" ", joinKnown(", ", classes...), ""))
	}
	return layout.Paragraph(labelled("Same top token by class: ", joinKnown("; ", parts...), "."))
}

// addFidelity draws a dot for each prompt that was stepped through, so that decay with heat or time shows.
func (t *timeline) addFidelity(r *run) {
	reference := r.manifest.Test.Reference
	if reference == nil {
		return
	}
	p := t.panel(layout.Panel{
		Title: "Same top token as the reference", Note: "a dot for each prompt", Unit: "%", Dots: true,
		Levels: []layout.Level{{Name: "floor", Value: summary.Round(100 * reference.Floor.SameTopToken)}},
	})
	lines := map[string]*thinner{}
	for a := range r.attempts() {
		if a.plan == nil || a.plan.Kind != manifest.KindFidelity || !a.Succeeded() {
			continue
		}
		name := cmp.Or(a.plan.Source, a.plan.Name)
		if lines[name] == nil {
			lines[name] = t.line(p, name, math.Inf(1))
		}
		lines[name].addRequest(a.ID, a.SentMS, 100*a.Number("same_top")/a.Number("positions"))
	}
}
