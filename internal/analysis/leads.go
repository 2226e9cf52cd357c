package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/traits"
)

// A pattern looks at one group, and returns nil if it does not see itself there.
type pattern func(g *group, figures *summary.Group) *summary.Lead

// findLeads names each pattern once, for the first group that shows it.
func (a *analyser) findLeads() {
	add := func(lead *summary.Lead) {
		if lead != nil {
			a.Summary.Leads = append(a.Summary.Leads, *lead)
		}
	}
	add(a.oomLead())
	for _, look := range []pattern{
		a.rereadLead, swapLead, clocksLead, a.concurrencyLead, a.productLead, a.firstTokenLead, cacheLead,
	} {
		for i, g := range a.groups {
			if !traits.Of(g.plan.Kind).Requests {
				continue
			}
			if lead := look(g, &a.Summary.Groups[i]); lead != nil {
				lead.Group = g.plan.Name
				add(lead)
				break
			}
		}
	}
	add(a.idleLead())
}

// missShare is the share of a group's requests that must miss the SLO before that is a pattern.
const missShare = 0.1

// failedCriterion puts the group's first failed criterion on one of the figures into words.
func (a *analyser) failedCriterion(name string, figures ...string) string {
	for _, c := range a.Summary.Criteria {
		if c.Group != name || c.Result != summary.Fail {
			continue
		}
		metric, err := metrics.Parse(c.Metric)
		if err == nil && metric.OfRequests() && metric.Figure() != "answer_pass_rate" &&
			(len(figures) == 0 || slices.Contains(figures, metric.Figure())) {
			return breach(c)
		}
	}
	return ""
}

func missedSLO(requests metrics.List, what string, misses func(*Request) bool) string {
	requests = requests.Filter(func(r *Request) bool { return !r.Unfinished() })
	if n := requests.Count(misses); float64(n) > missShare*float64(requests.Len()) {
		return fmt.Sprintf("%d of %d requests %s", n, requests.Len(), what)
	}
	return ""
}

// trouble says how a group fell short of what the plan asks, and is empty if it did not.
func (a *analyser) trouble(g *group) string {
	if len(a.test.Criteria) > 0 && !a.judged(g.plan) {
		return ""
	}
	if failed := a.failedCriterion(g.plan.Name); failed != "" {
		return failed
	}
	if g.whole.dropped > g.whole.ownDrops && len(a.test.Criteria) == 0 {
		return human.Count(g.whole.dropped, "arrival") + " found no free slot"
	}
	return missedSLO(g.whole.requests, "failed or missed the SLO", func(r *Request) bool { return !r.Qualifies() })
}

// healthyTwin returns a warm group with the same server and prompts that is in no trouble.
func (a *analyser) healthyTwin(g *group, fits func(other *group) bool) *group {
	classes := func(g *group) []string { return slices.Sorted(maps.Keys(a.Summary.Group(g.plan.Name).Classes)) }
	// A part of the same repeat or sweep met the board in much the same state.
	siblings := filter(a.groups, func(other *group) bool { return g.plan.Parent != "" && other.plan.Parent == g.plan.Parent })
	var twin *group
	var vouched []string
	for _, other := range append(siblings, a.groups...) {
		if other == g || other.plan.Kind != g.plan.Kind || other.plan.Engine != g.plan.Engine || other.plan.Cold != g.plan.Cold ||
			!other.whole.requests.Any((*Request).Succeeded) || !fits(other) || a.trouble(other) != "" {
			continue
		}
		if mine := classes(g); len(mine) == 0 || slices.ContainsFunc(classes(other), func(c string) bool { return slices.Contains(mine, c) }) {
			twin, vouched = cmp.Or(twin, other), append(vouched, classes(other)...)
		}
	}
	// Trouble that is mostly in prompts which no healthy group sent may lie in those prompts.
	misses := g.whole.requests.Filter(func(r *Request) bool { return r.Class != "" && !r.Unfinished() && !r.Qualifies() })
	if 2*misses.Count(func(r *Request) bool { return slices.Contains(vouched, r.Class) }) < misses.Len() {
		return nil
	}
	return twin
}

func (a *analyser) concurrent(g *group) bool {
	return overlap(g.whole.requests) || g.whole.dropped > 0 || len(a.test.SharedWith(g.plan)) > 0
}

// waits sets two groups' typical waits side by side, for a class that both sent where there is one.
func (a *analyser) waits(g, twin *group) (what string, mineMS, twinMS float64) {
	x, y := a.Summary.Group(g.plan.Name), a.Summary.Group(twin.plan.Name)
	mine, theirs, of := &x.Requests, &y.Requests, ""
	for _, class := range slices.Sorted(maps.Keys(x.Classes)) {
		if y.Classes[class] != nil {
			mine, theirs = x.Classes[class], y.Classes[class]
			if len(x.Classes) > 1 || len(y.Classes) > 1 {
				of = " of class " + class
			}
			break
		}
	}
	ttftRatio, latencyRatio := metrics.Median(mine.TTFTMS)/metrics.Median(theirs.TTFTMS), metrics.Median(mine.LatencyMS)/metrics.Median(theirs.LatencyMS)
	if ttftRatio >= latencyRatio {
		return "TTFT" + of, metrics.Median(mine.TTFTMS), metrics.Median(theirs.TTFTMS)
	}
	return "latency" + of, metrics.Median(mine.LatencyMS), metrics.Median(theirs.LatencyMS)
}

// clearlySlower is the ratio at which a difference is worth a lead.
const clearlySlower = 1.15

func (a *analyser) concurrencyLead(g *group, figures *summary.Group) *summary.Lead {
	trouble := a.trouble(g)
	if trouble == "" || !a.concurrent(g) {
		return nil
	}
	// A sweep's lower steps count as calmer, even if their requests overlapped.
	twin := a.healthyTwin(g, func(other *group) bool {
		lowerStep := other.plan.Role == manifest.RoleStep && other.plan.Parent == g.plan.Parent && load(*other.plan) < load(*g.plan)
		return other.plan.Via == g.plan.Via && (!a.concurrent(other) || lowerStep)
	})
	if twin == nil {
		return nil
	}
	evidence := fmt.Sprintf("%s, while %s had no such trouble", trouble, twin.plan.Name)
	if what, mine, theirs := a.waits(g, twin); mine >= clearlySlower*theirs {
		evidence += fmt.Sprintf("; median %s is %s here and %s there", what, human.Duration(mine), human.Duration(theirs))
	} else if figures.Success == figures.Scheduled && !(metrics.Median(figures.MaxGapMS) >= clearlySlower*metrics.Median(a.Summary.Group(twin.plan.Name).MaxGapMS)) {
		// The same prompts are as quick as alone, so the cause lies elsewhere.
		return nil
	}
	next := "Lower the load by one step, to find what the device can carry."
	if slots := a.Manifest.Config.Engines[g.plan.Engine].Slots; slots != nil && *slots < g.plan.Concurrency && traits.Of(g.plan.Kind).Streams {
		next = fmt.Sprintf("Give the server a slot for each client: it has %d for %d.", *slots, g.plan.Concurrency)
	} else if len(figures.SharedWith) > 0 {
		next = fmt.Sprintf("Run it without %s, to see what sharing the board costs.", strings.Join(figures.SharedWith, " and "))
	}
	return &summary.Lead{Code: "concurrency", Pattern: "trouble only under concurrency", Evidence: evidence, Next: next}
}

func (a *analyser) productLead(g *group, figures *summary.Group) *summary.Lead {
	const farSlower, noticeableMS = 2, 250
	if g.plan.Via != manifest.ViaProduct {
		return nil
	}
	twin := a.healthyTwin(g, func(other *group) bool {
		return other.plan.Via == manifest.ViaServer && a.concurrent(other) == a.concurrent(g)
	})
	if twin == nil {
		return nil
	}
	what, mine, theirs := a.waits(g, twin)
	trouble := a.trouble(g)
	// A product that has passed its own criteria is as slow as it is meant to be.
	unjudged := a.named(g.plan, func(manifest.Criterion) bool { return true }) == nil
	if trouble == "" && !(unjudged && mine >= farSlower*theirs && mine-theirs >= noticeableMS) {
		return nil
	}
	lead := &summary.Lead{
		Code: "product_path", Pattern: "the product does worse than its server", Evidence: trouble,
		Next: "Mark the product's steps as spans (edgesoak mark), to see which one takes the time.",
	}
	if failed := figures.Timeout + figures.Error; failed > 0 && !(mine >= clearlySlower*theirs) {
		lead.Evidence += fmt.Sprintf(", while %s had no such trouble straight to the server", twin.plan.Name)
		lead.Next = "Read the first message of the product's failures, and run that prompt through the product by hand."
		return lead
	}
	if mine > theirs {
		lead.Evidence = strings.TrimPrefix(fmt.Sprintf("%s; median %s is %s through the product, and %s straight to the server in %s",
			trouble, what, human.Duration(mine), human.Duration(theirs), twin.plan.Name), "; ")
	}
	var longestMS float64
	for _, name := range slices.Sorted(maps.Keys(figures.Spans)) {
		if ms := metrics.Median(figures.Spans[name]); ms > longestMS {
			longestMS, lead.Next = ms, fmt.Sprintf("Shorten the product's longest span, %s (median %s).", name, human.Duration(ms))
		}
	}
	return lead
}

func (a *analyser) firstTokenLead(g *group, figures *summary.Group) *summary.Lead {
	name, successes := g.plan.Name, g.whole.requests.Filter((*Request).Succeeded)
	slow := cmp.Or(a.failedCriterion(name, "ttft_ms"), missedSLO(successes, "missed the TTFT bound", (*Request).MissesTTFT))
	uneven := cmp.Or(a.failedCriterion(name, "tpot_ms", "max_gap_ms"), missedSLO(successes, "missed the gap bound", (*Request).MissesGap))
	explained := slices.ContainsFunc(a.Summary.Leads, func(l summary.Lead) bool {
		return l.Group == name && (l.Code == "concurrency" || l.Code == "product_path")
	})
	if slow == "" || uneven != "" || explained || figures.TPOTMS == nil || len(a.test.Criteria) > 0 && !a.judged(g.plan) {
		return nil
	}
	lead := &summary.Lead{
		Code: "slow_first_token", Pattern: "a slow first token with a steady stream",
		Evidence: fmt.Sprintf("%s, while tokens then come every %s", slow, human.Duration(figures.TPOTMS.P50)),
		Next:     "Shorten the prompt, or keep its fixed opening in the server's cache.",
	}
	thinking := metrics.Distribute(successes, func(r *Request) float64 { return r.SentMS + r.TTFTMS - r.FirstTokenMS })
	switch half := metrics.Median(figures.TTFTMS) / 2; {
	case metrics.Median(thinking) > half:
		lead.Evidence += fmt.Sprintf("; reasoning text comes first, for %s at the median", human.Duration(metrics.Median(thinking)))
		lead.Next = "Turn the model's reasoning off, or give it a smaller budget."
	case figures.Server == nil:
	case metrics.Median(figures.Server.PromptMS) >= half:
		lead.Evidence += fmt.Sprintf("; the server's own median for the prompt is %s", human.Duration(metrics.Median(figures.Server.PromptMS)))
	default:
		lead.Evidence += fmt.Sprintf("; the server's own median for the prompt is only %s", human.Duration(metrics.Median(figures.Server.PromptMS)))
		lead.Next = "Look at what the request waits for before the server works on it: a free slot, or whatever stands in front."
	}
	return lead
}

func cacheLead(_ *group, figures *summary.Group) *summary.Lead {
	cache := figures.Cache
	// A product may well reuse its system prompt; whole prompts it would hardly see twice.
	if cache == nil || cache.Hits == 0 || cache.Declared == manifest.CacheHit ||
		cache.Declared == manifest.CacheObserve && orNaN(cache.CachedShare) < metrics.WholeHitShare {
		return nil
	}
	return &summary.Lead{
		Code: "cache_hit", Pattern: "a prompt cache hit flatters the first token",
		Evidence: fmt.Sprintf("%d of %d prompts, and %s of all prompt tokens, came from the cache", cache.Hits, cache.Hits+cache.Misses, human.Percent(*cache.CachedShare)),
		Next:     "Turn the server's prompt cache off, or use prompts that do not repeat.",
	}
}

func (a *analyser) idleLead() *summary.Lead {
	i := slices.IndexFunc(a.Summary.Warnings, func(w summary.Warning) bool { return w.Code == "idle_busy" })
	if i < 0 {
		return nil
	}
	return &summary.Lead{
		Code: "idle_busy", Group: summary.IdleGroup, Pattern: "the idle baseline was not idle",
		Evidence: strings.TrimPrefix(a.Summary.Warnings[i].Message, "the board was not idle during the baseline: "),
		Next:     "Stop what is busy, or declare it as [[background]] if the product has it too.",
	}
}
