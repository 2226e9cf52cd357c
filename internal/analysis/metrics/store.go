package metrics

import (
	"math"
	"math/bits"
	"slices"

	"edgesoak/trace"
)

// store holds requests in about 30 bytes each, a tenth of their size as structs,
// and gives every number back bit for bit. Neighbours are much alike, so a block
// of them keeps only how far each number lies above the block's least.
type store struct {
	blocks []block
	// Tables that the rows point into.
	commons []common
	prompts []string
	spans   [][]Span
}

const blockRows = 1024

type block struct {
	columns [floatColumns + intColumns]column
	rowBits uint
	words   []uint64
	ids     string
}

// column says how one field of a block's rows is written.
type column struct {
	least int64
	// scale turns a float into a whole number. With 0, its own bits are kept.
	scale float64
	// at is its first bit in a row.
	at    uint16
	width uint8
	// leastIsNaN is set if a scaled column has a NaN.
	leastIsNaN bool
}

// row is a request with all that is not a number replaced by its place in a table.
// spansAt counts from 1.
type row struct {
	Request
	server                                   trace.ServerTimings
	hasServer                                int
	commonAt, promptAt, spansAt, idAt, idLen int
}

const floatColumns, intColumns = 18 + MaxNumbers, 9

// fields lists what a block keeps. Every number of a [Request] must be here.
func (r *row) fields() ([floatColumns]*float64, [intColumns]*int) {
	floats := [floatColumns]*float64{
		&r.LaunchMS, &r.ScheduledMS, &r.SentMS, &r.FirstTokenMS, &r.DoneMS,
		&r.TTFTMS, &r.TPOTMS, &r.MaxGapMS, &r.LatencyMS, &r.FirstVisibleMS, &r.StartupMS, &r.BusyAfterAbandonMS,
		&r.InputTokens, &r.CachedTokens, &r.OutputTokens, &r.PacedTokens,
		&r.server.PromptMS, &r.server.PredictedMS,
	}
	for i := range r.numbers {
		floats[floatColumns-MaxNumbers+i] = &r.numbers[i]
	}
	return floats, [...]*int{
		&r.Turn, &r.server.PromptTokens, &r.server.PredictedTokens, &r.hasServer,
		&r.commonAt, &r.promptAt, &r.spansAt, &r.idAt, &r.idLen,
	}
}

// Builder gathers requests into a [List]. Its zero value is ready for use.
type Builder struct {
	store
	commonAt map[common]int
	promptAt map[string]int
	n        int
	// The block that is being filled, column by column.
	floats [floatColumns][]float64
	ints   [intColumns][]int64
	ids    []byte
}

// Add keeps a copy of r.
func (b *Builder) Add(r *Request) {
	if b.n++; b.commonAt == nil {
		b.commonAt, b.promptAt = map[common]int{}, map[string]int{}
	}
	next := row{
		Request: *r, commonAt: place(&b.commons, b.commonAt, r.common), promptAt: place(&b.prompts, b.promptAt, r.PromptID),
		idAt: len(b.ids), idLen: len(r.ID),
	}
	b.ids = append(b.ids, r.ID...)
	if r.Server != nil {
		next.server, next.hasServer = *r.Server, 1
	}
	if r.Spans != nil {
		b.spans = append(b.spans, r.Spans)
		next.spansAt = len(b.spans)
	}
	floats, ints := next.fields()
	for c, v := range floats {
		b.floats[c] = append(b.floats[c], *v)
	}
	for c, v := range ints {
		b.ints[c] = append(b.ints[c], int64(*v))
	}
	if b.n%blockRows == 0 {
		b.closeBlock()
	}
}

// place finds a value in a table, or adds it.
func place[T comparable](table *[]T, index map[T]int, value T) int {
	at, ok := index[value]
	if !ok {
		at = len(*table)
		*table, index[value] = append(*table, value), at
	}
	return at
}

// List returns the requests in the order in which they were added. The builder is then empty.
func (b *Builder) List() List {
	if b.n%blockRows != 0 {
		b.closeBlock()
	}
	l := List{store: new(b.store), rows: make([]uint32, b.n)}
	for i := range l.rows {
		l.rows[i] = uint32(i)
	}
	*b = Builder{}
	return l
}

func (b *Builder) closeBlock() {
	k := block{ids: string(b.ids)}
	rows := len(b.ints[0])
	// One pass finds the widths, and so the size of a row; the second writes.
	scratch := make([]int64, rows)
	codes := func(c int) []int64 {
		if c >= floatColumns {
			return b.ints[c-floatColumns]
		}
		k.columns[c].encode(scratch, b.floats[c])
		return scratch
	}
	for c := range k.columns {
		least, most := int64(math.MaxInt64), int64(math.MinInt64)
		for _, code := range codes(c) {
			least, most = min(least, code), max(most, code)
		}
		col := &k.columns[c]
		col.least, col.at, col.width = least, uint16(k.rowBits), uint8(bits.Len64(uint64(most-least)))
		k.rowBits += uint(col.width)
	}
	k.words = make([]uint64, uint(rows)*k.rowBits/64+2) // a reader always takes two words
	for c := range k.columns {
		if k.columns[c].width == 0 {
			continue
		}
		for i, code := range codes(c) {
			bit, v := uint(i)*k.rowBits+uint(k.columns[c].at), uint64(code-k.columns[c].least)
			k.words[bit/64] |= v << (bit % 64)
			k.words[bit/64+1] |= v >> (64 - bit%64)
		}
	}
	b.blocks, b.ids = append(b.blocks, k), b.ids[:0]
	for c := range b.floats {
		b.floats[c] = b.floats[c][:0]
	}
	for c := range b.ints {
		b.ints[c] = b.ints[c][:0]
	}
}

// encode picks the coarsest scale that loses nothing: counts, microseconds, or the six decimals of a figure.
func (c *column) encode(codes []int64, values []float64) {
	for _, c.scale = range [...]float64{1, 1e3, 1e6} {
		if c.encodeScaled(codes, values) {
			return
		}
	}
	c.scale, c.leastIsNaN = 0, false
	for i, v := range values {
		codes[i] = int64(math.Float64bits(v))
	}
}

func (c *column) encodeScaled(codes []int64, values []float64) (exact bool) {
	const largest = 1 << 53
	least := int64(largest)
	for i, v := range values {
		if !known(v) {
			continue
		}
		codes[i] = int64(math.RoundToEven(v * c.scale))
		if !(math.Abs(v*c.scale) < largest) || math.Float64bits(float64(codes[i])/c.scale) != math.Float64bits(v) {
			return false
		}
		least = min(least, codes[i])
	}
	for i, v := range values {
		if !known(v) {
			codes[i], c.leastIsNaN = least-1, true
		}
	}
	return true
}

// cursor unpacks one row after another into the same place. An analysis does so
// some fifty times for each request, so it touches only what differs from the last row.
type cursor struct {
	row
	store *store
	block *block
	// The block's varying columns.
	floats []unpacker[float64]
	ints   []unpacker[int]
	// inPlace is the index of the common part that the row holds.
	inPlace int
}

type unpacker[T any] struct {
	column
	mask uint64
	into *T
}

func (s *store) newCursor() *cursor { return &cursor{store: s, inPlace: -1} }

func (c *cursor) enter(k *block) {
	c.block, c.floats, c.ints = k, slices.Grow(c.floats[:0], floatColumns), slices.Grow(c.ints[:0], intColumns)
	floats, ints := c.fields()
	for i, into := range floats {
		if *into = k.columns[i].float(k.columns[i].least); k.columns[i].width > 0 {
			c.floats = append(c.floats, unpacker[float64]{k.columns[i], 1<<k.columns[i].width - 1, into})
		}
	}
	for i, into := range ints {
		col := k.columns[floatColumns+i]
		if *into = int(col.least); col.width > 0 {
			c.ints = append(c.ints, unpacker[int]{col, 1<<col.width - 1, into})
		}
	}
}

// bitsAt returns the 64 bits from one on.
func bitsAt(words []uint64, bit uint) uint64 {
	high, low := words[bit/64+1], words[bit/64]
	return low>>(bit%64) | high<<1<<(^bit%64)
}

func (c *cursor) read(index uint32) *Request {
	k := &c.store.blocks[index/blockRows]
	if k != c.block {
		c.enter(k)
	}
	words, start := k.words, uint(index%blockRows)*k.rowBits
	for i := range c.floats {
		u := &c.floats[i]
		*u.into = u.float(u.least + int64(bitsAt(words, start+uint(u.at))&u.mask))
	}
	for i := range c.ints {
		u := &c.ints[i]
		*u.into = int(u.least + int64(bitsAt(words, start+uint(u.at))&u.mask))
	}
	if c.inPlace != c.commonAt {
		c.inPlace, c.common = c.commonAt, c.store.commons[c.commonAt]
	}
	c.PromptID, c.ID, c.Server, c.Spans = c.store.prompts[c.promptAt], k.ids[c.idAt:][:c.idLen], nil, nil
	if c.hasServer > 0 {
		c.Server = &c.server
	}
	if c.spansAt > 0 {
		c.Spans = c.store.spans[c.spansAt-1]
	}
	return &c.Request
}

func (c *column) float(code int64) float64 {
	if c.scale == 0 {
		return math.Float64frombits(uint64(code))
	} else if c.leastIsNaN && code == c.least {
		return math.NaN()
	}
	return float64(code) / c.scale
}
