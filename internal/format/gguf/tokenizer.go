package gguf

import (
	"crypto/sha256"
	"fmt"
	"os"
)

// Tokenizer returns a checksum of the tokens of the model at path, and its chat template. Either is empty if the file has none.
func Tokenizer(path string) (vocabulary, template string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", "", err
	}
	defer file.Close()
	d := newDecoder(file)
	if err := d.preamble(); err != nil {
		return "", "", err
	}
	d.number(8) // tensors
	for keys := d.number(8); keys > 0 && d.err == nil; keys-- {
		key, kind := d.text(), d.number(4)
		if key == "tokenizer.ggml.tokens" && kind == typeArray {
			vocabulary = d.checksumTokens()
		} else if text, _, _ := d.value(kind, 0); key == "tokenizer.chat_template" {
			template = text
		}
	}
	if d.err != nil {
		return "", "", errCutHeader
	}
	return vocabulary, template, nil
}

// checksumTokens leaves out the tokens written as <name> or [name], since publishers of one model often rename its unused ones.
func (d *decoder) checksumTokens() string {
	if d.number(4) != typeString {
		d.err = errCutHeader
	}
	sum := sha256.New()
	for id, count := uint64(0), d.number(8); id < count && d.err == nil; id++ {
		token := d.take(d.number(8))
		if n := len(token); n > 2 && (token[0] == '<' && token[n-1] == '>' || token[0] == '[' && token[n-1] == ']') {
			continue
		}
		fmt.Fprintf(sum, "%d %s\n", id, token)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:8])
}
