// Package starter holds the prompts that init writes: short questions, and
// questions about a made-up service manual.
//
// Each check asks only that the answer uses one word of the question's subject.
// Any working chat model does so, however small, and word salad does not.
package starter

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"edgesoak/internal/record/manifest"
)

// A line of questions reads "question | words", where a word also matches its
// longer forms. There are three questions for each section of the manual.
var (
	//go:embed short.txt
	shortQuestions string
	//go:embed manual.txt
	manual string
	//go:embed questions.txt
	manualQuestions string
)

// manualWords pass an answer that quotes the wrong part of the manual, as very small models do.
var manualWords = []string{"station", "water", "manual", "code"}

type prompt struct {
	ID     string   `json:"id"`
	Class  string   `json:"class"`
	Expect []string `json:"expect"`
	Prompt string   `json:"prompt"`

	question string
	words    []string
}

func prompts() []prompt {
	var set []prompt
	counts := map[string]int{}
	add := func(class, context, line string) {
		counts[class]++
		question, words, _ := strings.Cut(strings.TrimSpace(line), " | ")
		p := prompt{
			ID: fmt.Sprintf("%s%s-%02d", manifest.EasyStarterID, class, counts[class]), Class: class, Prompt: question,
			question: question, words: strings.Fields(words),
		}
		if context != "" {
			p.Prompt = context + "\n\nAnswer from the manual above, briefly. " + question
			p.words = append(p.words, manualWords...)
		}
		p.Expect = []string{`/\b(` + strings.Join(p.words, "|") + `)/`}
		set = append(set, p)
	}
	for line := range strings.Lines(shortQuestions) {
		add("short", "", line)
	}
	sections, questions := strings.Split(strings.TrimSpace(manual), "\n\n"), strings.Split(manualQuestions, "\n")
	// Neighbours open with different sections, so that they share no cached prefix.
	for round := range 2 {
		for i, section := range sections {
			add("troubleshooting", section, questions[3*i+round])
		}
	}
	for i := range sections {
		from := (i + len(sections)/2) % len(sections)
		add("long", strings.Join(slices.Concat(sections[from:], sections[:from]), "\n\n"), questions[3*i+2])
	}
	return set
}

// File returns a prompt file with the classes short, troubleshooting and long.
// A long prompt and its answer fit a slot of 4096 tokens.
func File() []byte {
	var file bytes.Buffer
	encoder := json.NewEncoder(&file)
	for _, p := range prompts() {
		_ = encoder.Encode(p) // text always encodes, and a buffer takes it
	}
	return file.Bytes()
}

// Texts tells the starter set, which says nothing about the product's own traffic, from rewritten prompts.
func Texts() (texts []string) {
	for _, p := range prompts() {
		texts = append(texts, p.Prompt)
	}
	return texts
}

var cachedPrompts = sync.OnceValue(prompts)

// Subject returns a word that passes the check of the starter question with
// which text ends, or "" for any other text. The simulated model answers with it.
func Subject(text string) string {
	for _, p := range cachedPrompts() {
		if strings.HasSuffix(text, p.question) {
			return p.words[0]
		}
	}
	return ""
}
