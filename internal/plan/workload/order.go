package workload

import (
	"cmp"
	"maps"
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
