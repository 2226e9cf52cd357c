package gguf

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/sim/tinymodel"
)

// encode lays values out as GGUF does.
func encode(values ...any) []byte {
	data := []byte("GGUF")
	for _, value := range values {
		if text, ok := value.(string); ok {
			data = append(binary.LittleEndian.AppendUint64(data, uint64(len(text))), text...)
		} else {
			data, _ = binary.Append(data, binary.LittleEndian, value)
		}
	}
	return data
}

// firstShard has its file type after the arrays, where llama-quantize puts it.
var firstShard = encode(uint32(3), uint64(0), uint64(8),
	"general.architecture", uint32(8), "qwen3",
	"qwen3.context_length", uint32(4), uint32(40960),
	"qwen3.rope.freq_base", uint32(6), float32(1e6),
	"tokenizer.ggml.tokens", uint32(9), uint32(8), uint64(2), "a", "bc",
	"nested", uint32(9), uint32(9), uint64(1), uint32(12), uint64(1), float64(1),
	"general.file_type", uint32(4), uint32(15),
	"split.no", uint32(2), uint16(0),
	"split.count", uint32(2), uint16(2))

func TestRead(t *testing.T) {
	header, err := Read(bytes.NewReader(firstShard))
	if want := (Header{Architecture: "qwen3", Quantization: "Q4_K_M", ContextLength: 40960, Shards: 2}); header != want || err != nil {
		t.Errorf("%+v, %v", header, err)
	}
	for size := range firstShard {
		if header, err := Read(bytes.NewReader(firstShard[:size])); err == nil {
			t.Fatalf("the first %d bytes gave %+v", size, header)
		}
	}
}

func TestTheTinyModel(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tiny.gguf")
	if err := tinymodel.Write(path); err != nil {
		t.Fatal(err)
	}
	if header, err := ReadFile(path); header != (Header{Architecture: "llama", Quantization: "F32", ContextLength: 8192}) || err != nil {
		t.Errorf("%+v, %v", header, err)
	}
}

func TestWhatPeopleMistakeForAModel(t *testing.T) {
	for want, content := range map[string][]byte{
		"is empty":         {},
		"Git LFS pointer":  []byte("version https://git-lfs.github.com/spec/v1\n"),
		"web page":         []byte("\n<!DOCTYPE html>"),
		"not a GGUF file":  []byte("PK\x03\x04"),
		"version 50331648": []byte("GGUF\x00\x00\x00\x03"),
		"type 13":          encode(uint32(3), uint64(0), uint64(1), "key", uint32(13)),
		"cut short":        encode(uint32(3), uint64(0), uint64(1), uint64(1<<63)),
	} {
		path := filepath.Join(t.TempDir(), "model.gguf")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadFile(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestShardPaths(t *testing.T) {
	paths, err := Header{Shards: 2}.ShardPaths("m-00001-of-00002.gguf")
	if !slices.Equal(paths, []string{"m-00001-of-00002.gguf", "m-00002-of-00002.gguf"}) || err != nil {
		t.Errorf("%q, %v", paths, err)
	}
	if _, err := (Header{Shard: 1, Shards: 2}).ShardPaths("m-00002-of-00002.gguf"); err == nil ||
		!strings.Contains(err.Error(), "name the first, m-00001-of-00002.gguf") {
		t.Errorf("a later shard: %v", err)
	}
	if _, err := (Header{Shards: 2}).ShardPaths("renamed.gguf"); err == nil ||
		!strings.Contains(err.Error(), "must end in -00001-of-00002.gguf") {
		t.Errorf("a renamed shard: %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(firstShard)
	f.Fuzz(func(t *testing.T, data []byte) {
		header, err := Read(bytes.NewReader(data))
		if err != nil && header != (Header{}) || header.ContextLength < 0 || header.Shard < 0 || header.Shards < 0 {
			t.Errorf("%+v, %v", header, err)
		}
	})
}
