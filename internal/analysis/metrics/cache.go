package metrics

import (
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// A server reuses any prefix, even a lone BOS or the chat template's opening,
// so only a large part of the prompt makes a hit.
const (
	WholeHitShare  = 0.75
	partHitShare   = 0.25
	templateTokens = 64
	wantedHitShare = 0.5 // some servers cache in whole blocks only
)

func (r *Request) cacheHit(declared string) bool {
	share := r.CachedTokens / r.InputTokens
	switch {
	case r.CachedTokens <= 1:
		return false
	case declared == manifest.CacheHit:
		return share >= wantedHitShare
	}
	return share >= WholeHitShare || r.CachedTokens > templateTokens && share >= partHitShare
}

func fillCache(p Pool, f *summary.Requests) {
	if p.Cache == "" {
		return
	}
	cache := &summary.Cache{Declared: p.Cache, Observed: trace.Unknown}
	var cached, input float64
	for _, r := range p.Requests.All() {
		if !r.Succeeded() || !known(r.CachedTokens) || !(r.InputTokens > 0) {
			continue
		}
		cached, input = cached+r.CachedTokens, input+r.InputTokens
		switch {
		case r.ConversationTurn > 1 && p.Turn == 0: // it is meant to find its history, whatever the plan declares
		case r.cacheHit(p.Cache):
			cache.Hits++
		default:
			cache.Misses++
		}
	}
	cache.CachedShare = Ratio(cached, input)
	switch {
	case cache.Hits > 0 && cache.Misses > 0:
		cache.Observed = "mixed"
	case cache.Hits > 0:
		cache.Observed = manifest.CacheHit
	case cache.Misses > 0:
		cache.Observed = manifest.CacheMiss
	}
	f.Cache = cache
}
