package gguf

import (
	"errors"
	"fmt"
	"os"
)

const (
	defaultAlignment = 32
	maxDimensions    = 8
)

// blocks gives, by a tensor's type, how many bytes hold how many weights.
var blocks = map[uint64]struct{ weights, bytes uint64 }{
	0: {1, 4}, 1: {1, 2}, 30: {1, 2}, // F32, F16, BF16
	2: {32, 18}, 3: {32, 20}, 6: {32, 22}, 7: {32, 24}, 8: {32, 34}, // Q4_0, Q4_1, Q5_0, Q5_1, Q8_0
	10: {256, 84}, 11: {256, 110}, 12: {256, 144}, 13: {256, 176}, 14: {256, 210}, // Q2_K to Q6_K
	20: {32, 18}, 23: {256, 136}, // IQ4_NL, IQ4_XS
}

// Check fails for a file that no server could load: one that is no GGUF file,
// or is shorter than its header says. A version that is not known here passes.
func Check(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file; name a .gguf file", path)
	}
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	switch least, err := newDecoder(file).leastSize(); {
	case errors.Is(err, errOtherVersion):
	case err != nil:
		return fmt.Errorf("%s: %w", path, err)
	case uint64(info.Size()) < least:
		return fmt.Errorf("%s is cut short: it has %d bytes, and its header promises %d; copy the file again", path, info.Size(), least)
	}
	return nil
}

// leastSize returns where the last tensor ends, or with one of an unknown type where it begins.
func (d *decoder) leastSize() (uint64, error) {
	if _, err := d.header(); err != nil || d.tensors == 0 {
		return 0, err
	}
	var end uint64
	for left := d.tensors; left > 0 && d.err == nil; left-- {
		end = max(end, d.tensorEnd())
	}
	if d.err != nil {
		return 0, errCutHeader
	}
	dataStart := (d.offset + d.alignment - 1) / d.alignment * d.alignment
	return dataStart + end, nil
}

// tensorEnd reads one tensor's description. The result counts from the start of the data.
func (d *decoder) tensorEnd() uint64 {
	d.text()
	weights, dimensions := uint64(1), d.number(4)
	if dimensions > maxDimensions {
		d.err = errCutHeader
		return 0
	}
	for range dimensions {
		weights *= d.number(8)
	}
	block, known := blocks[d.number(4)]
	start := d.number(8)
	if !known {
		return start
	}
	return start + weights/block.weights*block.bytes
}
