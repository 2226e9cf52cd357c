package powerlog

import (
	"encoding/binary"
	"math"
	"slices"
)

// record is one reading's numbers as the file has them.
type record [fields]float64

const (
	fieldLine = iota
	fieldTime
	// A dated time counts from its midnight, which is kept for both orders of day and month.
	fieldMidnight
	fieldMidnightDayFirst
	// The watts are fieldValue times fieldFactor, which is a unit's size or the amps.
	fieldValue
	fieldFactor
	fieldStatus // an index of Log.statuses
	fields
)

const blockRecords = 1024

// store keeps records exactly, in less memory than their text took. A log can
// be a pipe, or newest first, so the file cannot simply be read again.
type store struct {
	blocks [][fields]column
	open   []record
}

func (s *store) len() int { return len(s.blocks)*blockRecords + len(s.open) }

func (s *store) add(r record) {
	if s.open = append(s.open, r); len(s.open) < blockRecords {
		return
	}
	var block [fields]column
	for field := range block {
		block[field] = pack(s.open, field)
	}
	s.blocks, s.open = append(s.blocks, block), s.open[:0]
}

// reader returns a function that gives the record at an index. It is quick for neighbouring ones.
func (s *store) reader() func(i int) *record {
	unpacked, current := make([]record, blockRecords), -1
	return func(i int) *record {
		block := i / blockRecords
		if block == len(s.blocks) {
			return &s.open[i%blockRecords]
		}
		if block != current {
			current = block
			for field, c := range s.blocks[block] {
				c.unpack(unpacked, field)
			}
		}
		return &unpacked[i%blockRecords]
	}
}

// column is one field of a block. Loggers write short decimals that change
// evenly, so each number is kept as a count of 1/per, and only as the change in
// its step. Zeros at the end are left off: a field that stays equal takes no room.
type column struct {
	per   float64
	bytes []byte
}

// The even codes are changes of the step. These stand for numbers that are no such count.
const (
	codeNaN = 1
	codeRaw = 3 // eight bytes follow
)

func countOf(value, per float64) (count int64, exact bool) {
	scaled := math.Round(value * per)
	return int64(scaled), math.Abs(scaled) < 1<<53 && scaled/per == value
}

func pack(records []record, field int) column {
	c := column{per: 1}
	for i := range records {
		for per := c.per; per <= 1e9; per *= 10 {
			if _, exact := countOf(records[i][field], per); exact {
				c.per = per
				break
			}
		}
	}
	bytes := make([]byte, 0, 9*blockRecords)
	var last, step int64
	used := 0
	for i := range records {
		value := records[i][field]
		count, exact := countOf(value, c.per)
		change := count - last - step
		switch {
		case exact:
			bytes = binary.AppendUvarint(bytes, uint64(change<<1^change>>63)<<1)
			last, step = count, count-last
		case math.IsNaN(value):
			bytes = append(bytes, codeNaN)
		default:
			bytes = binary.LittleEndian.AppendUint64(append(bytes, codeRaw), math.Float64bits(value))
		}
		if !exact || change != 0 {
			used = len(bytes)
		}
	}
	c.bytes = slices.Clone(bytes[:used])
	return c
}

func (c column) unpack(records []record, field int) {
	var last, step int64
	bytes := c.bytes
	for i := range records {
		code, n := binary.Uvarint(bytes) // 0 when none are left
		switch bytes = bytes[n:]; code {
		case codeNaN:
			records[i][field] = math.NaN()
		case codeRaw:
			records[i][field], bytes = math.Float64frombits(binary.LittleEndian.Uint64(bytes)), bytes[8:]
		default:
			step += int64(code>>2) ^ -int64(code>>1&1)
			last += step
			records[i][field] = float64(last) / c.per
		}
	}
}
