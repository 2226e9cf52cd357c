package plan

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/record/seriesfile"
)

// isFlag tells a flag from a value such as -1.
func isFlag(word string) bool {
	_, err := strconv.ParseFloat(word, 64)
	return strings.HasPrefix(word, "-") && err != nil
}

// flagNames holds the names of each flag that has several.
type flagNames [][]string

// commonFlags are known even where the server cannot be asked, as in a dry run on another machine.
var commonFlags = flagNames{
	{"-t", "--threads"}, {"-tb", "--threads-batch"}, {"-c", "--ctx-size"}, {"-np", "--parallel"},
	{"-b", "--batch-size"}, {"-ub", "--ubatch-size"}, {"-ngl", "--gpu-layers", "--n-gpu-layers"},
	{"-ctk", "--cache-type-k"}, {"-ctv", "--cache-type-v"}, {"-fa", "--flash-attn"}, {"-C", "--cpu-mask"},
	{"-kvu", "--kv-unified"}, {"-nkvo", "--no-kv-offload"}, {"-cb", "--cont-batching"}, {"-cram", "--cache-ram"},
	{"-md", "--model-draft"}, {"-cmoe", "--cpu-moe"}, {"-ncmoe", "--n-cpu-moe"}, {"-sm", "--split-mode"},
}

// helpFlags matches the names with which a line of help begins, as in "-sm,   --split-mode {none,row}".
var helpFlags = regexp.MustCompile(`(?m)^ {0,6}(--?\w[\w-]*(?:, +--?\w[\w-]*)+)`)

func flagsInHelp(help string) (all flagNames) {
	for _, match := range helpFlags.FindAllStringSubmatch(help, -1) {
		// A switch shares its line with its opposite, as in "-kvo, --kv-offload, -nkvo, --no-kv-offload".
		// A short name belongs to the long one after it.
		var on, off []string
		side := &on
		for _, name := range slices.Backward(strings.Fields(strings.ReplaceAll(match[1], ",", ""))) {
			if strings.HasPrefix(name, "--no-") {
				side = &off
			} else if strings.HasPrefix(name, "--") {
				side = &on
			}
			*side = append(*side, strings.ReplaceAll(name, "_", "-"))
		}
		all = append(all, on, off)
	}
	return all
}

func (f flagNames) same(a, b string) bool {
	a, b = strings.ReplaceAll(a, "_", "-"), strings.ReplaceAll(b, "_", "-")
	return a == b || slices.ContainsFunc(f, func(names []string) bool { return slices.Contains(names, a) && slices.Contains(names, b) })
}

// with sets a flag in args, in the place and the spelling that it has
// there, if it has. True gives it alone, and false leaves it out.
func (f flagNames) with(args []*node, flag string, value *node) []*node {
	word := func(n *node) string { return seriesfile.ValueText(n.value) }
	kept, at, joined := []*node{}, -1, false
	for i := 0; i < len(args); i++ {
		name, _, hasValue := strings.Cut(word(args[i]), "=")
		if !f.same(name, flag) {
			kept = append(kept, args[i])
			continue
		}
		if flag, at, joined = name, len(kept), hasValue; !joined && i+1 < len(args) && !isFlag(word(args[i+1])) {
			i++
		}
	}
	if at < 0 {
		at = len(kept)
	}
	switch {
	case value.value == false:
		return kept
	case value.value == true:
		return slices.Insert(kept, at, &node{value.place, flag})
	case joined:
		return slices.Insert(kept, at, &node{value.place, flag + "=" + word(value)})
	}
	return slices.Insert(kept, at, &node{value.place, flag}, &node{value.place, word(value)})
}
