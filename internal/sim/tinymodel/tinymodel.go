// Package tinymodel writes a 1.5 MB GGUF model with random weights, which real
// llama.cpp loads. It only ever says two-letter words, one token each, so every
// reply is valid text and reaches its limit; and n two-letter words in a prompt
// are exactly n tokens.
package tinymodel

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
)

const (
	embedding   = 64
	heads       = 2
	headSize    = embedding / heads
	feedForward = 256
	alignment   = 32

	chatTemplate = "{% for m in messages %}<|im_start|>{{ m['role'] }}\n{{ m['content'] }}<|im_end|>\n{% endfor %}" +
		"{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

// The GGUF types of values.
const (
	typeUint32  = 4
	typeInt32   = 5
	typeFloat32 = 6
	typeBool    = 7
	typeString  = 8
	typeArray   = 9
)

// Write writes the model to path. The same bytes come out every time.
func Write(path string) error { return WriteDeep(path, usualBlocks) }

const usualBlocks = 4

// WriteDeep writes a model of so many blocks. Each takes a quarter of a megabyte, and its share of the time.
func WriteDeep(path string, blocks int) error { return write(path, file{blocks: blocks}) }

// WriteDecider writes the same model with the keys that make llama-server answer
// /v1/systemone with it. Its decisions mean nothing.
func WriteDecider(path string) error {
	const template = "{{ state }}\n{{ instructions }}\n{% for o in options %}{{ o.key }}: {{ o.description }}\n{% endfor %}"
	f := file{blocks: usualBlocks}
	f.key("llama.decision.type", typeString, appendString(nil, "openjev"))
	f.key("tokenizer.chat_template.systemone", typeString, appendString(nil, template))
	f.key("tokenizer.ggml.add_space_prefix", typeBool, []byte{0}) // each letter must be one token
	return write(path, f)
}

// Words returns a prompt of count tokens. Variants differ from the first word on.
func Words(count, variant int) string {
	words := make([]string, count)
	for i := range words {
		word := (variant*101 + i*7) % (26 * 26)
		words[i] = string([]byte{'a' + byte(word/26), 'a' + byte(word%26)})
	}
	return strings.Join(words, " ")
}

func write(path string, f file) error {
	tokens, kinds, firstWord := vocabulary()
	f.describe(tokens, kinds)
	f.data = make([]byte, 0, (f.blocks+3)<<18) // growing it would leave megabytes of garbage
	f.weigh(len(tokens), firstWord)
	return os.WriteFile(path, f.bytes(), 0o644)
}

func vocabulary() (tokens []string, kinds []uint32, firstWord int) {
	const normal, unknown, control, rawByte = 1, 2, 3, 6
	add := func(kind uint32, texts ...string) {
		for _, text := range texts {
			tokens, kinds = append(tokens, text), append(kinds, kind)
		}
	}
	add(unknown, "<unk>")
	add(control, "<s>", "</s>")
	for b := range 256 {
		add(rawByte, fmt.Sprintf("<0x%02X>", b))
	}
	add(control, "<|im_start|>", "<|im_end|>")
	add(normal, "▁")
	for c := '!'; c <= '~'; c++ {
		add(normal, string(c))
	}
	// The tokenizer reaches a word only by merging through its first letter.
	for c := 'a'; c <= 'z'; c++ {
		add(normal, "▁"+string(c))
	}
	firstWord = len(tokens)
	for word := range rune(26 * 26) {
		add(normal, "▁"+string('a'+word/26)+string('a'+word%26))
	}
	return tokens, kinds, firstWord
}

// file collects the three parts of a GGUF file.
type file struct {
	keys, descriptors, data []byte
	keyCount, tensorCount   uint64
	blocks                  int
}

var order = binary.LittleEndian

func appendString(out []byte, text string) []byte {
	return append(order.AppendUint64(out, uint64(len(text))), text...)
}

func pad(data []byte) []byte { return append(data, make([]byte, -len(data)&(alignment-1))...) }

func (f *file) key(name string, kind uint32, value []byte) {
	f.keys = append(order.AppendUint32(appendString(f.keys, name), kind), value...)
	f.keyCount++
}

func (f *file) describe(tokens []string, kinds []uint32) {
	text := func(name, value string) { f.key(name, typeString, appendString(nil, value)) }
	number := func(name string, value int) { f.key(name, typeUint32, order.AppendUint32(nil, uint32(value))) }
	perToken := func(name string, kind uint32, add func(out []byte, token int) []byte) {
		value := order.AppendUint64(order.AppendUint32(nil, kind), uint64(len(tokens)))
		for token := range tokens {
			value = add(value, token)
		}
		f.key(name, typeArray, value)
	}
	text("general.architecture", "llama")
	text("general.name", "edgesoak tiny model")
	number("llama.context_length", 8192)
	number("llama.embedding_length", embedding)
	number("llama.block_count", f.blocks)
	number("llama.feed_forward_length", feedForward)
	number("llama.attention.head_count", heads)
	number("llama.attention.head_count_kv", 1)
	number("llama.rope.dimension_count", headSize)
	f.key("llama.attention.layer_norm_rms_epsilon", typeFloat32, order.AppendUint32(nil, math.Float32bits(1e-5)))
	text("tokenizer.ggml.model", "llama")
	text("tokenizer.chat_template", chatTemplate)
	number("tokenizer.ggml.unknown_token_id", 0)
	number("tokenizer.ggml.bos_token_id", 1)
	number("tokenizer.ggml.eos_token_id", 2)
	f.key("tokenizer.ggml.add_bos_token", typeBool, []byte{1})
	perToken("tokenizer.ggml.tokens", typeString, func(out []byte, token int) []byte { return appendString(out, tokens[token]) })
	perToken("tokenizer.ggml.scores", typeFloat32, func(out []byte, _ int) []byte { return order.AppendUint32(out, 0) })
	perToken("tokenizer.ggml.token_type", typeInt32, func(out []byte, token int) []byte { return order.AppendUint32(out, kinds[token]) })
	number("general.file_type", 0)
}

// tensor adds a matrix of 32-bit floats, or with one row a vector.
func (f *file) tensor(name string, columns, rows int, weight func(row, column int) float64) {
	shape := []int{columns, rows}
	if rows == 1 {
		shape = shape[:1]
	}
	f.descriptors = order.AppendUint32(appendString(f.descriptors, name+".weight"), uint32(len(shape)))
	for _, size := range shape {
		f.descriptors = order.AppendUint64(f.descriptors, uint64(size))
	}
	f.descriptors = order.AppendUint64(order.AppendUint32(f.descriptors, 0), uint64(len(f.data)))
	f.tensorCount++
	for i := range rows * columns {
		f.data = order.AppendUint32(f.data, math.Float32bits(float32(weight(i/columns, i%columns))))
	}
	f.data = pad(f.data)
}

// weigh adds the tensors. Channel 0 is 1 in every embedding and no block writes
// to it, so the output layer can use it to rule out every token but the words.
func (f *file) weigh(tokens, firstWord int) {
	random := rand.New(rand.NewPCG(1, 2))
	noise := func(fanIn int) float64 { return (random.Float64() - 0.5) * math.Sqrt(12/float64(fanIn)) }
	one := func(int, int) float64 { return 1 }
	inward := func(int, int) float64 { return noise(embedding) }
	outward := func(fanIn int) func(row, _ int) float64 {
		return func(row, _ int) float64 { return float64(min(row, 1)) * noise(fanIn) / 10 }
	}

	f.tensor("token_embd", embedding, tokens, func(_, column int) float64 {
		if column == 0 {
			return 1
		}
		return noise(1)
	})
	f.tensor("output_norm", embedding, 1, one)
	f.tensor("output", embedding, tokens, func(token, column int) float64 {
		switch {
		case token < firstWord && column == 0:
			return -100
		case token < firstWord || column == 0:
			return 0
		}
		return noise(embedding)
	})
	for block := range f.blocks {
		prefix := fmt.Sprintf("blk.%d.", block)
		f.tensor(prefix+"attn_norm", embedding, 1, one)
		f.tensor(prefix+"attn_q", embedding, embedding, inward)
		f.tensor(prefix+"attn_k", embedding, headSize, inward)
		f.tensor(prefix+"attn_v", embedding, headSize, inward)
		f.tensor(prefix+"attn_output", embedding, embedding, outward(embedding))
		f.tensor(prefix+"ffn_norm", embedding, 1, one)
		f.tensor(prefix+"ffn_gate", embedding, feedForward, inward)
		f.tensor(prefix+"ffn_up", embedding, feedForward, inward)
		f.tensor(prefix+"ffn_down", feedForward, embedding, outward(feedForward))
	}
}

func (f *file) bytes() []byte {
	head := order.AppendUint64(order.AppendUint64(order.AppendUint32([]byte("GGUF"), 3), f.tensorCount), f.keyCount)
	return append(pad(append(append(head, f.keys...), f.descriptors...)), f.data...)
}
