package analysis

import (
	"cmp"
	"fmt"
	"math"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

const remedyCache = "Check the group's cache setting, and whether its prompts share an opening."

// conditionDetectors find a group that did not run as the plan declares, and a record that cannot be trusted.
var conditionDetectors = []detector{{
	code: "record_damaged", effect: summary.Note, looks: atRun, find: recordDamaged,
	when: "a file of the record could not be read whole; the run is then `unfinished` too", remedy: remedyFetch,
}, {
	code: "manifest_changed", effect: summary.BlocksPass, weakens: everything, looks: atHeld, find: manifestChanged, view: asReason,
	when: "the manifest is not the one that was frozen", remedy: remedyFetch,
}, {
	code: "limit_changed", effect: summary.ExcusesFailure, weakens: everything, looks: atBreach, find: manifestChanged, view: asReason,
	when: "a limit is breached, but the manifest is not the one that was frozen", remedy: remedyFetch,
}, {
	code: "prompt_cache_hit", effect: summary.BlocksPass, weakens: everything, looks: atGroup, find: cacheHit,
	when: "the plan declares a miss, and a prompt came from the cache", remedy: remedyCache,
}, {
	code: "prompt_cache_miss", effect: summary.BlocksPass, weakens: everything, looks: atGroup, find: cacheMiss,
	when: "the plan declares a hit, and a prompt was not in the cache", remedy: remedyCache,
}, {
	code: "wrong_input_tokens", effect: summary.BlocksPass, weakens: everything, looks: atGroup, find: wrongInputTokens, view: asReason,
	when:   fmt.Sprintf("the median made-up prompt is over %g %% and one token from `input_tokens`", 100*manifest.LengthTolerance),
	remedy: remedyPromptCount,
}}

const (
	remedyFetch       = "Fetch the folder again and check it with 'edgesoak verify', or repeat the run."
	remedyPromptCount = "Check that the server counts every prompt, and cuts none."
)

func recordDamaged(a *analyser, _ target) (found findings) {
	for _, damage := range a.Summary.Record.Damage {
		found = append(found, saw("%s", damage)...)
	}
	return found
}

func manifestChanged(a *analyser, _ target) findings {
	return sawIf(a.damaged(trace.ManifestFile), "the manifest has changed, so this may not be the limit that was frozen")
}

func cacheHit(_ *analyser, t target) findings {
	c := cmp.Or(t.figures.Cache, &summary.Cache{})
	return sawIf(c.Declared == manifest.CacheMiss && c.Hits > 0,
		"%d of %d prompts came from the server's cache, although the plan declares a miss", c.Hits, c.Hits+c.Misses)
}

func cacheMiss(_ *analyser, t target) findings {
	c := cmp.Or(t.figures.Cache, &summary.Cache{})
	return sawIf(c.Declared == manifest.CacheHit && c.Misses > 0,
		"%d of %d prompts were not in the server's cache, although the plan declares a hit", c.Misses, c.Hits+c.Misses)
}

// A product adds text of its own, so there the count says nothing.
func wrongInputTokens(_ *analyser, t target) findings {
	wanted, counted := float64(t.group.plan.InputTokens), metrics.Median(t.figures.InputTokens)
	return sawIf(wanted > 0 && t.figures.Via == manifest.ViaServer && math.Abs(counted-wanted) > max(1, manifest.LengthTolerance*wanted),
		"the server counted %g tokens in a prompt, although the plan declares input_tokens = %g", counted, wanted)
}
