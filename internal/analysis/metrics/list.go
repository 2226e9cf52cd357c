package metrics

import (
	"cmp"
	"iter"
	"slices"
)

// BytesPerRequest is the most that a request without marks adds to the memory of an analysis and its report.
const BytesPerRequest = 130

// List is a sequence of requests that never changes. They are packed, so a
// *Request that it hands to a loop or a function is only lent: it must not be
// changed, and the next one overwrites it. [Request.Clone] gives one to keep.
//
// Lists that are made from one another share their requests.
type List struct {
	store *store
	rows  []uint32
	// amend, if set, changes each request as it is read.
	amend func(*Request)
}

// ListOf packs requests.
func ListOf(requests ...*Request) List {
	var b Builder
	for _, r := range requests {
		b.Add(r)
	}
	return b.List()
}

// Len is the number of requests.
func (l List) Len() int { return len(l.rows) }

// Cursor returns a function that gives the request at an index. Its next call overwrites that request.
func (l List) Cursor() func(i int) *Request {
	c := l.store.newCursor()
	if l.amend == nil {
		return func(i int) *Request { return c.read(l.rows[i]) }
	}
	amended := new(Request)
	return func(i int) *Request {
		*amended = *c.read(l.rows[i])
		l.amend(amended)
		return amended
	}
}

// At returns a request to keep.
func (l List) At(i int) *Request { return l.Cursor()(i).Clone() }

// All lends each request, with its index.
func (l List) All() iter.Seq2[int, *Request] {
	return func(yield func(int, *Request) bool) {
		at := l.Cursor()
		for i := range l.rows {
			if !yield(i, at(i)) {
				return
			}
		}
	}
}

// Values lends each request.
func (l List) Values() iter.Seq[*Request] {
	return func(yield func(*Request) bool) {
		l.All()(func(_ int, r *Request) bool { return yield(r) })
	}
}

// Index is that of the first request that is chosen, or -1.
func (l List) Index(chosen func(*Request) bool) int {
	for i, r := range l.All() {
		if chosen(r) {
			return i
		}
	}
	return -1
}

// Any reports whether a request is chosen.
func (l List) Any(chosen func(*Request) bool) bool { return l.Index(chosen) >= 0 }

// Count is the number of requests that are chosen.
func (l List) Count(chosen func(*Request) bool) (n int) {
	for _, r := range l.All() {
		if chosen(r) {
			n++
		}
	}
	return n
}

// Slice returns the requests from one index up to another.
func (l List) Slice(from, to int) List { return List{l.store, l.rows[from:to], l.amend} }

// Filter returns the requests that are chosen.
func (l List) Filter(chosen func(*Request) bool) List {
	var kept selection
	for i, r := range l.All() {
		if chosen(r) {
			kept.add(l, i)
		}
	}
	return kept.of(l)
}

// GroupBy splits a list by a key, and keeps the order.
func GroupBy[K comparable](l List, key func(*Request) K) map[K]List {
	members := map[K]*selection{}
	for i, r := range l.All() {
		s := members[key(r)]
		if s == nil {
			s = new(selection)
			members[key(r)] = s
		}
		s.add(l, i)
	}
	groups := make(map[K]List, len(members))
	for k, s := range members {
		groups[k] = s.of(l)
	}
	return groups
}

// selection takes no memory for as long as it is one unbroken stretch of a list.
type selection struct {
	from, to  int
	scattered []uint32
}

func (s *selection) add(l List, i int) {
	switch {
	case s.scattered != nil:
		s.scattered = append(s.scattered, l.rows[i])
	case s.from == s.to:
		s.from, s.to = i, i+1
	case s.to == i:
		s.to++
	default:
		s.scattered = slices.Concat(l.rows[s.from:s.to], l.rows[i:i+1])
	}
}

func (s *selection) of(l List) List {
	if s.scattered == nil {
		return l.Slice(s.from, s.to)
	}
	return List{l.store, slices.Clone(s.scattered), l.amend}
}

// SortedBy orders the requests by a number. Equal ones keep their order.
func (l List) SortedBy(number func(*Request) float64) List {
	numbers, order := make([]float64, l.Len()), make([]uint32, l.Len())
	for i, r := range l.All() {
		numbers[i], order[i] = number(r), uint32(i)
	}
	if slices.IsSorted(numbers) {
		return l
	}
	slices.SortFunc(order, func(a, b uint32) int { return cmp.Or(cmp.Compare(numbers[a], numbers[b]), cmp.Compare(a, b)) })
	for i, from := range order {
		order[i] = l.rows[from]
	}
	return List{l.store, order, l.amend}
}

// Amended returns the requests as amend changes them. It is called at each reading,
// and must leave alone what a request points to.
func (l List) Amended(amend func(*Request)) List {
	if l.amend == nil {
		return List{l.store, l.rows, amend}
	}
	return List{l.store, l.rows, func(r *Request) { l.amend(r); amend(r) }}
}

// Added says how many requests were added to the [Builder] before the one at an index.
func (l List) Added(i int) int { return int(l.rows[i]) }
