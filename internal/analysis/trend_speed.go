package analysis

import (
	"math"
	"slices"
	"sort"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
)

// thirds are the requests of the first and the last third of a time. A share of the
// requests would not do: a slow stretch gives few, so a median hides it.
type thirds struct {
	first metrics.List
	last  ending
	// shorter are the last sixth and twelfth, if they were much slower. The last third's median can hide those in the same way.
	shorter []ending
}

// ending is the last share of a time.
type ending struct {
	share    string
	fromMS   float64
	requests metrics.List
	// slowerBy is how much slower like requests clearly were than in the first third, or 0. slowerIn names the time that shows it.
	slowerBy float64
	slowerIn string
}

// sentBetween takes requests in the order they were sent.
func sentBetween(requests metrics.List, fromMS, toMS float64) metrics.List {
	at := requests.Cursor()
	firstFrom := func(ms float64) int {
		return sort.Search(requests.Len(), func(i int) bool { return at(i).SentMS >= ms })
	}
	return requests.Slice(firstFrom(fromMS), firstFrom(toMS))
}

// compareThirds gives a timed group its figures of speed. It needs no sensor, so it can run while those are read.
func (a *analyser) compareThirds(g *group) {
	fromMS, toMS, timed := a.timedSpan(g)
	if !timed {
		return
	}
	g.whole.thirds = thirdsOf(g.whole.requests, fromMS, toMS)
	if g.steady != nil && g.steadyWindow.startMS < toMS {
		g.steady.thirds = thirdsOf(g.steady.requests, g.steadyWindow.startMS, toMS)
	}
	first, last := g.whole.thirds.first, g.whole.thirds.last.requests
	g.trend = &summary.Trend{
		StartMS: summary.Round(fromMS), EndMS: summary.Round(toMS), Slower: g.whole.thirds.last.slowerBy > 0,
		FirstN: first.Count((*Request).Succeeded), LastN: last.Count((*Request).Succeeded),
	}
	if g.isRepeat() {
		return
	}
	ratio := func(figure func(*Request) float64) *float64 {
		return metrics.Rate(metrics.Median(metrics.Distribute(last, figure)), metrics.Median(metrics.Distribute(first, figure)))
	}
	if g.trend.LatencyP50 = ratio(latency); metrics.KindOf(g.plan.Kind).Streams {
		g.trend.TTFTP50, g.trend.TPOTP50 = ratio(ttft), ratio(tpot)
	}
}

func thirdsOf(requests metrics.List, fromMS, toMS float64) *thirds {
	thirdMS := (toMS - fromMS) / 3
	t := &thirds{first: sentBetween(requests, math.Inf(-1), fromMS+thirdMS)}
	t.last = endingOf(requests, "third", toMS-thirdMS, t.first)

	// A short ending may be a hiccup. So it must be twice as slow as each stretch of its length in the first third.
	const shortestMS, fewest, leastFactor = 10e3, 3, 2
	for _, cut := range []struct {
		share   string
		inThird int
	}{{"sixth", 2}, {"twelfth", 4}} {
		lengthMS := thirdMS / float64(cut.inThird)
		end := endingOf(requests, cut.share, toMS-lengthMS, t.first)
		counts := end.slowerBy >= leastFactor && lengthMS >= shortestMS && end.requests.Count((*Request).Succeeded) >= fewest
		for i := 0; counts && i < cut.inThird; i++ {
			startMS := fromMS + float64(float64(i)*lengthMS)
			counts = endingOf(requests, cut.share, end.fromMS, sentBetween(requests, startMS, startMS+lengthMS)).slowerBy >= leastFactor
		}
		if counts {
			t.shorter = append(t.shorter, end)
		}
	}
	return t
}

// endingOf sets the requests from a time on against earlier ones.
func endingOf(requests metrics.List, share string, fromMS float64, first metrics.List) ending {
	end := ending{share: share, fromMS: fromMS, requests: sentBetween(requests, fromMS, math.Inf(1))}
	for _, time := range []struct {
		name   string
		figure func(*Request) float64
		// byReply is set if it depends on the length of the reply.
		byReply bool
	}{{"time to the first token", ttft, false}, {"time per token", tpot, false}, {"latency", latency, true}} {
		earlier, later := sampleTimes(first, time.figure, time.byReply), sampleTimes(end.requests, time.figure, time.byReply)
		if by := slowerBeyondNoise(earlier, later); by > end.slowerBy {
			end.slowerBy, end.slowerIn = by, time.name
		}
	}
	return end
}

// requestKind holds what makes requests alike in their cost. Lengths go by steps of a fifth.
type requestKind struct {
	group, class        string
	turn, prompt, reply int
}

type timedRequest struct {
	kind requestKind
	ms   float64
}

// sampleTimes takes the times of evenly spread successes, in the order they were sent.
func sampleTimes(requests metrics.List, figure func(*Request) float64, byReply bool) (times []timedRequest) {
	const most = 1000
	step := func(tokens float64) int {
		_, exponent := math.Frexp(tokens * tokens * tokens * tokens)
		return exponent
	}
	at, count := requests.Cursor(), min(requests.Len(), most)
	for i := range count {
		r := at(i * requests.Len() / count)
		if !r.Succeeded() || !(figure(r) > 0) {
			continue
		}
		kind := requestKind{group: r.Group, class: r.Class, turn: int(r.ConversationTurn), prompt: step(r.InputTokens)}
		if byReply {
			kind.reply = step(r.OutputTokens)
		}
		times = append(times, timedRequest{kind, figure(r)})
	}
	return times
}

// slowerBeyondNoise returns by what factor the later times are longer, or 0 unless that stands out from the noise.
// Each time is set against the earlier ones of its own kind, so that long prompts at the end of a file are no slow-down.
func slowerBeyondNoise(earlier, later []timedRequest) float64 {
	const leastFactor, fewestEarlier, z99 = 1.1, 3, 2.33
	byKind := map[requestKind][]float64{}
	for _, r := range earlier {
		byKind[r.kind] = append(byKind[r.kind], r.ms)
	}
	usual := map[requestKind]float64{}
	for kind, times := range byKind {
		usual[kind] = middleOf(times)
	}
	before, after := batchFactors(earlier, usual), batchFactors(later, usual)
	if len(before) < fewestEarlier || len(after) == 0 {
		return 0
	}
	// This is the rank test of Mann and Whitney. A very slow server may give it too few samples, and needs none.
	longer, pairs := 0, len(before)*len(after)
	for _, a := range after {
		for _, b := range before {
			if a > b {
				longer++
			}
		}
	}
	z := float64(2*longer-pairs) / math.Sqrt(float64(pairs*(len(before)+len(after)+1))/3)
	if factor := middleOf(after) / middleOf(before); factor >= leastFactor && (z >= z99 || slices.Min(after) > 2*slices.Max(before)) {
		return factor
	}
	return 0
}

// batchFactors divides each time by the usual one of its kind, and returns the medians of a few batches
// of neighbours. Neighbours wait in the same queue, so they are not independent samples.
func batchFactors(requests []timedRequest, usual map[requestKind]float64) (medians []float64) {
	const mostBatches = 12
	var factors []float64
	for _, r := range requests {
		if ms, seen := usual[r.kind]; seen {
			factors = append(factors, r.ms/ms)
		}
	}
	for i, batches := 0, min(len(factors), mostBatches); i < batches; i++ {
		medians = append(medians, middleOf(factors[i*len(factors)/batches:(i+1)*len(factors)/batches]))
	}
	return medians
}

// middleOf sorts the values, and returns their median.
func middleOf(values []float64) float64 {
	slices.Sort(values)
	return float64((values[(len(values)-1)/2] + values[len(values)/2]) / 2)
}
