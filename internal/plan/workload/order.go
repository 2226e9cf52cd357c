package workload

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"

	"edgesoak/internal/record/manifest"
)

// promptCycle goes through a group's prompts, round and round. Chance plays no
// part, so two devices get the same work however few requests they finish.
type promptCycle struct {
	queues []queue
	total  float64 // of the weights
}

// queue is the prompts of one class, or else all of a group's.
type queue struct {
	indexes        []int32
	next           int
	weight, credit float64
}

func newPromptCycle(s Selection, group manifest.Group, trial bool) promptCycle {
	indexes := s.indexes
	switch {
	case group.Cache == manifest.CacheHit:
		// A slot holds one prompt, so a second one could not be a hit.
		indexes = []int32{s.longest()}
	case trial:
		// The longest is the one that may time out.
		indexes = []int32{s.longest(), indexes[0]}
	case group.SampleOf != nil:
		return sampleCycle(s, group)
	case len(group.Mix) > 0 || group.Order == manifest.OrderSpread:
		return cycleByClass(s, group.Mix)
	}
	return promptCycle{queues: []queue{{indexes: indexes, weight: 1}}, total: 1}
}

// cycleByClass weighs each class as the mix says, or else by its number of prompts.
func cycleByClass(s Selection, mix map[string]float64) promptCycle {
	byClass := map[string][]int32{}
	for _, index := range s.indexes {
		class := s.Class(s.set.prompts[index])
		byClass[class] = append(byClass[class], index)
	}
	var c promptCycle
	for _, class := range slices.Sorted(maps.Keys(byClass)) {
		weight := cmp.Or(mix[class], float64(len(byClass[class])))
		c.queues, c.total = append(c.queues, queue{indexes: byClass[class], weight: weight}), c.total+weight
	}
	return c
}

// sampleCycle lets a few requests stand for a whole group, however its file is sorted.
func sampleCycle(s Selection, group manifest.Group) promptCycle {
	if whole := group; group.SampleOf.Requests > 0 {
		whole.Order, whole.SampleOf = group.SampleOf.Order, nil
		sent, cycle := map[int32]bool{}, newPromptCycle(s, whole, false)
		for left := group.SampleOf.Requests; left > 0 && len(sent) < s.Len(); {
			index := cycle.next()
			sent[index], left = true, left-max(int(s.set.prompts[index].Turns), 1)
		}
		s.indexes = slices.Sorted(maps.Keys(sent))
	}
	c := cycleByClass(s, group.Mix)
	for i, q := range c.queues {
		slices.SortStableFunc(q.indexes, func(a, b int32) int { return cmp.Compare(s.set.prompts[a].Bytes, s.set.prompts[b].Bytes) })
		c.queues[i].indexes = fromTheMiddle(q.indexes)
	}
	return c
}

// fromTheMiddle takes the middle item, then the middle of each half, of each quarter, and so on.
func fromTheMiddle(items []int32) (order []int32) {
	taken := make([]bool, len(items))
	for n := uint32(1); len(order) < len(items); n++ {
		// With their bits reversed, 1, 2, 3, 4 are the fractions 1/2, 1/4, 3/4, 1/8.
		if at := uint64(bits.Reverse32(n)) * uint64(len(items)) >> 32; !taken[at] {
			order, taken[at] = append(order, items[at]), true
		}
	}
	return order
}

// next returns the index of the next prompt. The class that is furthest behind its share goes first.
func (c *promptCycle) next() int32 {
	due := &c.queues[0]
	for i := range c.queues {
		c.queues[i].credit += c.queues[i].weight
		if c.queues[i].credit > due.credit {
			due = &c.queues[i]
		}
	}
	due.credit -= c.total
	index := due.indexes[due.next]
	due.next = (due.next + 1) % len(due.indexes)
	return index
}

// FirstRequests gives, for each class of a group's prompts, the number of the first request that is of it.
func (in *Inputs) FirstRequests(group manifest.Group) map[string]int {
	// A class that a mix all but leaves out may take longer than any run.
	const never = 1 << 20
	s := in.Select(group)
	classes := s.Classes()
	if len(classes) == 0 || group.Cache == manifest.CacheHit {
		return nil
	}
	firsts, cycle := map[string]int{}, newPromptCycle(s, group, false)
	for number := 1; number < never && len(firsts) < len(classes); number++ {
		p := s.set.prompts[cycle.next()]
		firsts[s.Class(p)] = cmp.Or(firsts[s.Class(p)], number)
		if !group.Cold {
			number += max(int(p.Turns)-1, 0)
		}
	}
	for _, class := range classes {
		firsts[class] = cmp.Or(firsts[class], never)
	}
	return firsts
}

// UnsentClasses lists the classes that a group has not reached after so many requests.
func (in *Inputs) UnsentClasses(group manifest.Group, requests int) []string {
	firsts := in.FirstRequests(group)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(firsts)), func(class string) bool { return firsts[class] <= requests })
}
