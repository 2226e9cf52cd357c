// Package gguf reads what the header of a GGUF model file says about it.
package gguf

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
)

const (
	// maxHeader is several times the largest vocabulary in use.
	maxHeader  = 256 << 20
	maxText    = 64 << 10
	maxNesting = 8
)

var (
	errCutHeader    = errors.New("the GGUF header is cut short or damaged; copy the file again")
	errOtherVersion = errors.New("cannot be read; versions 2 and 3, little-endian, can")
)

// The types of a key's value.
const (
	typeUint8 = iota
	typeInt8
	typeUint16
	typeInt16
	typeUint32
	typeInt32
	typeFloat32
	typeBool
	typeString
	typeArray
	typeUint64
	typeInt64
	typeFloat64
)

var typeSizes = [...]uint64{
	typeUint8: 1, typeInt8: 1, typeBool: 1, typeUint16: 2, typeInt16: 2,
	typeUint32: 4, typeInt32: 4, typeFloat32: 4, typeUint64: 8, typeInt64: 8, typeFloat64: 8,
}

// fileTypes names the values of general.file_type.
var fileTypes = [...]string{
	0: "F32", 1: "F16", 2: "Q4_0", 3: "Q4_1", 7: "Q8_0", 8: "Q5_0", 9: "Q5_1", 10: "Q2_K",
	11: "Q3_K_S", 12: "Q3_K_M", 13: "Q3_K_L", 14: "Q4_K_S", 15: "Q4_K_M", 16: "Q5_K_S", 17: "Q5_K_M",
	18: "Q6_K", 19: "IQ2_XXS", 20: "IQ2_XS", 21: "Q2_K_S", 22: "IQ3_XS", 23: "IQ3_XXS", 24: "IQ1_S",
	25: "IQ4_NL", 26: "IQ3_S", 27: "IQ3_M", 28: "IQ2_S", 29: "IQ2_M", 30: "IQ4_XS", 31: "IQ1_M",
	32: "BF16", 36: "TQ1_0", 37: "TQ2_0", 38: "MXFP4_MOE", 39: "NVFP4", 40: "Q1_0",
}

// Header holds a model's facts. What the file does not give is zero.
type Header struct {
	Architecture  string
	Quantization  string // such as Q4_K_M
	ContextLength int    // as trained
	// Shard counts from 0. Shards is 0 for a model in one file.
	Shard, Shards int
}

// ReadFile reads the header of the file at path. Errors name the file.
func ReadFile(path string) (Header, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return Header{}, fmt.Errorf("%s is not a regular file; name a .gguf file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return Header{}, err
	}
	defer file.Close()
	header, err := Read(file)
	if err != nil {
		return Header{}, fmt.Errorf("%s: %w", path, err)
	}
	return header, nil
}

// Read reads a header, in constant memory however large the vocabulary.
func Read(source io.Reader) (Header, error) { return newDecoder(source).header() }

func newDecoder(source io.Reader) *decoder {
	return &decoder{source: bufio.NewReaderSize(io.LimitReader(source, maxHeader), maxText), alignment: defaultAlignment}
}

func (d *decoder) header() (header Header, err error) {
	if err := d.preamble(); err != nil {
		return Header{}, err
	}
	d.tensors = d.number(8)
	for keys := d.number(8); keys > 0 && d.err == nil; keys-- {
		key := d.text()
		text, number, isNumber := d.value(d.number(4), 0)
		switch {
		case key == "general.architecture":
			header.Architecture = text
		case !isNumber || number >= 1<<31:
		case key == "general.alignment":
			d.alignment = max(number, 1)
		case key == "general.file_type":
			header.Quantization = quantization(number)
		case key == header.Architecture+".context_length":
			header.ContextLength = int(number)
		case key == "split.no":
			header.Shard = int(number)
		case key == "split.count":
			header.Shards = int(number)
		}
	}
	if errors.Is(d.err, io.EOF) {
		return Header{}, errCutHeader
	}
	if d.err != nil {
		return Header{}, d.err
	}
	return header, nil
}

func quantization(fileType uint64) string {
	if fileType < uint64(len(fileTypes)) && fileTypes[fileType] != "" {
		return fileTypes[fileType]
	}
	return "file type " + strconv.FormatUint(fileType, 10)
}

// ShardPaths returns every file of the model whose first file is at path.
func (h Header) ShardPaths(path string) ([]string, error) {
	if h.Shards <= 1 {
		return []string{path}, nil
	}
	suffix := func(shard int) string { return fmt.Sprintf("-%05d-of-%05d.gguf", shard+1, h.Shards) }
	stem, named := strings.CutSuffix(path, suffix(h.Shard))
	if !named || h.Shards > 1<<16 {
		return nil, fmt.Errorf("%s is shard %d of %d, so its name must end in %s", path, h.Shard+1, h.Shards, suffix(h.Shard))
	}
	if h.Shard != 0 {
		return nil, fmt.Errorf("%s is shard %d of %d; name the first, %s", path, h.Shard+1, h.Shards, stem+suffix(0))
	}
	paths := make([]string, h.Shards)
	for shard := range paths {
		paths[shard] = stem + suffix(shard)
	}
	return paths, nil
}

// decoder keeps its first error, after which it reads only zeros.
type decoder struct {
	source *bufio.Reader
	err    error
	// What the header says of the data that follows it, and how much has been read.
	tensors, alignment, offset uint64
}

func (d *decoder) preamble() error {
	start, _ := d.source.Peek(32)
	switch text := string(start); {
	case text == "":
		return errors.New("the file is empty; copy the model again")
	case strings.HasPrefix(text, "version https://git-lfs"):
		return errors.New("this is a Git LFS pointer, not the model; fetch it with git lfs pull")
	case strings.HasPrefix(strings.TrimSpace(text), "<"):
		return errors.New("this is a web page, not a model; download the file itself")
	case !strings.HasPrefix(text, "GGUF"):
		return fmt.Errorf("not a GGUF file: it begins with %q", text[:min(len(text), 8)])
	}
	d.take(4)
	if version := d.number(4); d.err == nil && version != 2 && version != 3 {
		return fmt.Errorf("GGUF version %d %w", version, errOtherVersion)
	}
	return nil
}

// take returns the next size bytes, or passes over them if they are too many to keep.
func (d *decoder) take(size uint64) (data []byte) {
	if d.err == nil && size > maxHeader {
		d.err = io.EOF
	}
	if d.err == nil && size <= maxText {
		data, d.err = d.source.Peek(int(size))
	}
	if d.err != nil {
		return nil
	}
	_, d.err = d.source.Discard(int(size))
	d.offset += size
	return data
}

func (d *decoder) number(size uint64) uint64 {
	var wide [8]byte
	copy(wide[:], d.take(size))
	return binary.LittleEndian.Uint64(wide[:])
}

func (d *decoder) text() string { return string(d.take(d.number(8))) }

func (d *decoder) value(kind uint64, depth int) (text string, number uint64, isInteger bool) {
	switch {
	case d.err != nil:
	case kind > typeFloat64 || depth > maxNesting:
		d.err = fmt.Errorf("the GGUF header is damaged: it holds a value of type %d at depth %d", kind, depth)
	case kind == typeString && depth > 0:
		d.take(d.number(8))
	case kind == typeString:
		text = d.text()
	case kind == typeArray:
		element := d.number(4)
		for count := d.number(8); count > 0 && d.err == nil; count-- {
			d.value(element, depth+1)
		}
	default:
		return "", d.number(typeSizes[kind]), kind != typeFloat32 && kind != typeFloat64
	}
	return text, 0, false
}
