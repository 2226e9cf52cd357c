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
)

// lead is the row of a pattern, with the one thing to change next. It may explain a breach of the figures that rest on explains.
func lead(code, pattern string, explains evidence, find func(*analyser, target) findings, when, remedy string) detector {
	return detector{
		code: code, effect: summary.Note, weakens: explains, looks: atLead, find: find, view: asLead,
		pattern: pattern, when: when, remedy: remedy,
	}
}

var waits = slices.Concat(speed, evidence{metrics.Schedule})

var leadDetectors = []detector{
	lead("oom_kill", "the kernel killed a process for memory", nil, oomLead, "a lead: the first OOM kill", remedyMemory),
	lead("weights_reread", "the weights are read again from storage", waits, rereadLead,
		"a lead: a warm server read over 16 MiB and 5 % of its model from storage",
		"Free enough memory for the model to stay resident: a smaller context is the first thing to try."),
	lead("swap_rises", "the stream slows as swapping rises", speed, swapLead,
		"a lead: the group slowed down while swapping doubled. Slowed down means that its last fifth is 15 % slower than its "+
			"first fifth, or than its earlier group",
		"Free memory: a smaller context is the first thing to try."),
	lead("clocks_fall", "the stream slows as the clocks fall", speed, clocksLead,
		"a lead: the group slowed down as for `swap_rises`, while the clock fell by 5 %, or throttling rose by 10 % of the time",
		"Improve the cooling, for a start by running once with the enclosure open."),
	lead("concurrency", "trouble only under concurrency", waits, concurrencyLead,
		"a lead: a group is in trouble, but the same prompts under less load are not",
		"Lower the load by one step, to find what the device can carry."),
	lead("product_path", "the product does worse than its server", waits, productLead,
		"a lead: the product is in trouble, and the server is not. With no criterion: the product takes twice as long as the "+
			"server, and at least 250 ms longer",
		"Mark the product's steps as spans (edgesoak mark), to see which one takes the time."),
	lead("slow_stage", "one stage of a voice turn takes longest", nil, slowStageLead,
		"a lead: over 10 % of the voice turns miss the SLO's bound on the first audio", "Shorten the stage that takes longest."),
	lead("slow_first_token", "a slow first token with a steady stream", speed, firstTokenLead,
		"a lead: TTFT misses its bound while the stream keeps its own, and the board was not throttled",
		"Shorten the prompt, or keep its fixed opening in the server's cache."),
	lead("cache_hit", "a prompt cache hit flatters the first token", nil, cacheLead,
		"a lead: the cache served a group that declares a miss. Or, under `observe`, it served three quarters of the prompt "+
			"tokens",
		"Turn the server's prompt cache off, or use prompts that do not repeat."),
	lead("idle_busy", "the idle baseline was not idle", nil, func(a *analyser, t target) findings {
		return idleBusy(a, t).in(summary.IdleGroup)
	},
		"a lead: as the warning", remedyIdle),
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
	ttftRatio, latencyRatio := metrics.Median(mine.TTFTMS)/metrics.Median(theirs.TTFTMS),
		metrics.Median(mine.LatencyMS)/metrics.Median(theirs.LatencyMS)
	if ttftRatio >= latencyRatio {
		return "TTFT" + of, metrics.Median(mine.TTFTMS), metrics.Median(theirs.TTFTMS)
	}
	return "latency" + of, metrics.Median(mine.LatencyMS), metrics.Median(theirs.LatencyMS)
}

// clearlySlower is the ratio at which a difference is worth a lead.
const clearlySlower = 1.15

func concurrencyLead(a *analyser, t target) findings {
	g, figures, trouble := t.group, t.figures, a.trouble(t.group)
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
	found := saw("%s, while %s had no such trouble", trouble, twin.plan.Name)
	longerGaps := metrics.Median(figures.MaxGapMS) >= clearlySlower*metrics.Median(a.Summary.Group(twin.plan.Name).MaxGapMS)
	if what, mine, theirs := a.waits(g, twin); mine >= clearlySlower*theirs {
		found[0].Message += fmt.Sprintf("; median %s is %s here and %s there", what, human.Duration(mine), human.Duration(theirs))
	} else if figures.Success == figures.Scheduled && !longerGaps {
		return nil // the same prompts are as quick as alone, so the cause lies elsewhere
	}
	slots := a.Manifest.Config.Engines[g.plan.Engine].Slots
	if slots != nil && *slots < g.plan.Concurrency && metrics.KindOf(g.plan.Kind).Streams {
		return found.remedy(fmt.Sprintf("Give the server a slot for each client: it has %d for %d.", *slots, g.plan.Concurrency))
	} else if len(figures.SharedWith) > 0 {
		return found.remedy(fmt.Sprintf("Run it without %s, to see what sharing the board costs.", strings.Join(figures.SharedWith, " and ")))
	}
	return found
}

func productLead(a *analyser, t target) findings {
	const farSlower, noticeableMS = 2, 250
	g, figures := t.group, t.figures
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
	switch {
	case trouble == "" && !(unjudged && mine >= farSlower*theirs && mine-theirs >= noticeableMS):
		return nil
	case figures.Timeout+figures.Error > 0 && !(mine >= clearlySlower*theirs):
		return saw("%s, while %s had no such trouble straight to the server", trouble, twin.plan.Name).
			remedy("Read the first message of the product's failures, and run that prompt through the product by hand.")
	case mine > theirs:
		trouble = strings.TrimPrefix(fmt.Sprintf("%s; median %s is %s through the product, and %s straight to the server in %s",
			trouble, what, human.Duration(mine), human.Duration(theirs), twin.plan.Name), "; ")
	}
	found, longestMS := saw("%s", trouble), 0.0
	for _, name := range slices.Sorted(maps.Keys(figures.Spans)) {
		if ms := metrics.Median(figures.Spans[name]); ms > longestMS {
			longestMS, found[0].Remedy = ms, fmt.Sprintf("Shorten the product's longest span, %s (median %s).", name, human.Duration(ms))
		}
	}
	return found
}

func firstTokenLead(a *analyser, t target) findings {
	name, figures, successes := t.figures.Name, t.figures, t.successes()
	slow := cmp.Or(a.failedCriterion(name, "ttft_ms"), missedSLO(successes, "missed the TTFT bound", (*Request).MissesTTFT))
	uneven := cmp.Or(a.failedCriterion(name, "tpot_ms", "max_gap_ms"), missedSLO(successes, "missed the gap bound", (*Request).MissesGap))
	explained := throttledFor(t, tellingThrottle) != nil ||
		slices.ContainsFunc(a.findings, func(f listed) bool { return f.row.view == asLead && f.Group == name && f.row.weakens != nil })
	if slow == "" || uneven != "" || explained || figures.TPOTMS == nil || len(a.test.Criteria) > 0 && !a.judged(t.group.plan) {
		return nil
	}
	seen := fmt.Sprintf("%s, while tokens then come every %s", slow, human.Duration(figures.TPOTMS.P50))
	thinkingMS := metrics.Median(metrics.Distribute(successes, func(r *Request) float64 { return r.SentMS + r.TTFTMS - r.FirstTokenMS }))
	switch half := metrics.Median(figures.TTFTMS) / 2; {
	case thinkingMS > half:
		return saw("%s; reasoning text comes first, for %s at the median", seen, human.Duration(thinkingMS)).
			remedy("Turn the model's reasoning off, or give it a smaller budget.")
	case figures.Server == nil:
		return saw("%s", seen)
	case metrics.Median(figures.Server.PromptMS) >= half:
		return saw("%s; the server's own median for the prompt is %s", seen, human.Duration(metrics.Median(figures.Server.PromptMS)))
	}
	return saw("%s; the server's own median for the prompt is only %s", seen, human.Duration(metrics.Median(figures.Server.PromptMS))).
		remedy("Look at what the request waits for before the server works on it: a free slot, or whatever stands in front.")
}

func cacheLead(_ *analyser, t target) findings {
	cache := t.figures.Cache
	// A product may well reuse its system prompt; whole prompts it would hardly see twice.
	if cache == nil || cache.Hits == 0 || cache.Declared == manifest.CacheHit ||
		cache.Declared == manifest.CacheObserve && orNaN(cache.CachedShare) < metrics.WholeHitShare {
		return nil
	}
	return saw("%d of %d prompts, and %s of all prompt tokens, came from the cache",
		cache.Hits, cache.Hits+cache.Misses, human.Percent(*cache.CachedShare))
}
